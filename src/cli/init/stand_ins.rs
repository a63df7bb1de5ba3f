//! Offers a stand-in for a subscription's model that has no price.

use std::io::Write;

use anyhow::Result;

use super::questions::Questions;
use crate::model::subscription;
use crate::report::grouped;
use crate::setup::{ConfigFile, Findings};

/// A price is never guessed, so it takes an answer or `--yes`.
pub fn offer(
    file: &mut ConfigFile,
    findings: &mut Findings,
    questions: &Questions,
    is_agreed: bool,
    out: &mut impl Write,
) -> Result<()> {
    for (model, calls) in findings.unpriced.clone() {
        let table = format!("prices.{model}");
        let Some(like) = subscription::last_priced(&model).filter(|_| !file.has(&table)) else {
            continue;
        };
        let lack = match calls {
            0 => format!("{model} has no published price"),
            _ => format!("{model} has no published price ({} calls)", grouped(calls)),
        };
        let question = format!("{lack}. Use that of {like}, the last priced model behind it?");
        if is_agreed || questions.asks && questions.confirm(&question, true)? {
            file.set(&format!("{table}.like"), &like.into());
            findings.unpriced.remove(&model);
            writeln!(
                out,
                "{lack}, so that of {like} stands in. Its cost is marked `stand_in`."
            )?;
        }
    }
    Ok(())
}
