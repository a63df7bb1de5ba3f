//! A compaction, from its beginning to its end.

use serde::{Deserialize, Serialize};

use super::Emitter;
use crate::kimi::wire::record;
use crate::model::{Compaction, Detail, Millis};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Compactions {
    running: Option<(Millis, Compaction)>,
}

impl Compactions {
    pub fn began(&self) -> Option<Millis> {
        self.running.as_ref().map(|(began, _)| *began)
    }

    pub fn begin(&mut self, begin: record::Compaction, out: &Emitter<'_>) {
        let compaction = Compaction {
            trigger: begin.source.0,
            ..Compaction::default()
        };
        self.running = Some((out.now(), compaction));
    }

    pub fn applied(&mut self, applied: &record::Compaction) {
        if let Some((_, compaction)) = &mut self.running {
            compaction.pre_tokens = applied.tokens_before.0;
            compaction.post_tokens = applied.tokens_after.0;
        }
    }

    pub fn end(&mut self, success: bool, out: &mut Emitter<'_>) {
        let (began, compaction) = self.running.take().unzip();
        let duration_ms = began.map(|began| out.now().since(began));
        let compaction = Compaction {
            success,
            duration_ms,
            ..compaction.unwrap_or_default()
        };
        out.emit(
            out.fingerprint("compaction"),
            Detail::Compaction(compaction),
        );
    }
}
