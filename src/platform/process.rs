//! Running other programs, and ourselves in the background.

use std::process::{Command, Stdio};

#[cfg(unix)]
pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

#[cfg(windows)]
pub fn shell(script: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut command = Command::new("cmd");
    // `cmd` does not read the escapes that `arg` writes. With /S it takes off just the outer quotes.
    command.raw_arg(format!("/D /S /C \"{script}\""));
    command
}

/// `word` as one word of a script for [`shell`].
pub fn quote(word: &str) -> String {
    if cfg!(windows) {
        format!("\"{word}\"")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// What a program prints, if it is there and succeeds.
pub fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(text)
}

/// The parent's half of letting a child outlive its terminal. The child calls [`leave_session`].
#[cfg(windows)]
pub fn detach(command: &mut Command) -> &mut Command {
    use std::os::windows::process::CommandExt;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
    const CREATE_NO_WINDOW: u32 = 0x0800_0000;
    command.creation_flags(CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW)
}

/// The parent's half of letting a child outlive its terminal. The child calls [`leave_session`].
#[cfg(unix)]
pub fn detach(command: &mut Command) -> &mut Command {
    command
}

pub fn leave_session() {
    #[cfg(unix)]
    if let Err(error) = rustix::process::setsid() {
        tracing::warn!("cannot leave the terminal's session ({error}), and may end with it");
    }
}

#[cfg(unix)]
pub fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

#[cfg(windows)]
pub fn user_id() -> u32 {
    0
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_reaches_its_program_unchanged() {
        let alphabet: Vec<char> = " \t\n'\"\\$`!*?;&|<>(){}~#=aé".chars().collect();
        let mut random = fastrand::Rng::with_seed(15);
        let mut word = || -> String { (0..8).filter_map(|_| random.choice(&alphabet)).collect() };
        let words: Vec<_> = (0..200).map(|_| word()).collect();
        let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
        let script = format!("printf '%s,' {}", quoted.join(" "));
        let printed = shell(&script).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), words.join(",") + ",");
    }
}
