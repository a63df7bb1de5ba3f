//! Which email, if any, is sent as `user.email`.

use anyhow::Result;

use super::as_a_service_sees;
use super::questions::Questions;
use crate::cli::args::{Init, Neighbour};
use crate::config::Environment;
use crate::model::Name;
use crate::platform::UserDirs;
use crate::setup::{self, ConfigFile, claude_code};

pub fn choose(
    file: &mut ConfigFile,
    options: &Init,
    questions: &Questions,
    dirs: &UserDirs,
    environment: &Environment,
) -> Result<()> {
    let claudes = || claude_code::email(dirs, environment);
    let labels = as_a_service_sees(file)?
        .destination(&file.destination)?
        .labels;
    if options.claude_email || options.git_email {
        let email = options.claude_email.then(claudes).flatten();
        match email.or_else(|| options.git_email.then(setup::git_email)?) {
            Some(email) => file.set("user_email", &email.into()),
            // One such machine must not fail the roll-out to a fleet.
            None => tracing::warn!(
                "found no email to send: sign in to Claude Code for --claude-email, or set Git's global user.email for --git-email"
            ),
        }
    } else if questions.asks {
        let found = [
            (claudes(), "as Claude Code does"),
            (setup::git_email(), "from Git"),
        ];
        ask(file, labels.user_email, found, questions)?;
    } else if options.from == Some(Neighbour::ClaudeCode)
        && labels.user_email.is_none()
        && let Some(email) = claudes()
    {
        let email = Name::new(&email);
        tracing::info!("Claude Code reports you as {email}; with --claude-email, so do we");
    }
    Ok(())
}

/// The default is what is sent now.
fn ask(
    file: &mut ConfigFile,
    present: Option<String>,
    found: [(Option<String>, &str); 2],
    questions: &Questions,
) -> Result<()> {
    let mut choices = vec![];
    choices.extend(present.is_some().then_some((present, "as configured")));
    choices.push((None, ""));
    for (email, source) in found {
        if choices.iter().all(|(other, _)| *other != email) {
            choices.push((email, source));
        }
    }
    let describe = |(email, source): &(Option<String>, &str)| match email {
        Some(email) => format!("{}, {source}", Name::new(email)),
        None => "No".to_owned(),
    };
    let names: Vec<_> = choices.iter().map(describe).collect();
    let chosen = questions.select("Send an email as user.email?", &names)?;
    match choices.swap_remove(chosen) {
        _ if chosen == 0 => {}
        (Some(email), _) => file.set("user_email", &email.into()),
        (None, _) => {
            file.remove("user_email");
            if as_a_service_sees(file)?.is_set(&file.destination, "user_email") {
                // It would be inherited.
                file.set("user_email", &"".into());
            }
        }
    }
    Ok(())
}
