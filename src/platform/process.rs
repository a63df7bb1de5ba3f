//! Running other programs, and ourselves in the background.

use std::fs::File;
use std::io;
use std::process::{Command, Stdio};

#[cfg(unix)]
pub use std::process::Child as Detached;

#[cfg(windows)]
pub use windows_spawn::Child as Detached;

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
        // Backslashes before a quote count by halves.
        let quoted = |part: &str| {
            let backslashes = &part[part.trim_end_matches('\\').len()..];
            format!("\"{part}{backslashes}\"")
        };
        if word.matches('%').count() < 2 {
            return quoted(word);
        }
        // `cmd` expands `%NAME%` even between quotes.
        word.split('%').map(quoted).collect::<Vec<_>>().join("^%")
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The words of a script that is made of what [`quote`] gives, with a space between each two.
pub fn unquote(script: &str) -> Option<Vec<String>> {
    // No word holds a NUL, so that can stand for an escape, which must not be taken for a word's end.
    let words = |mark: char, escape: &str| {
        let inside = script.strip_prefix(mark)?.strip_suffix(mark)?;
        let inside = inside.replace(escape, "\0");
        let between = format!("{mark} {mark}");
        Some(inside.split(&between).map(String::from).collect::<Vec<_>>())
    };
    Some(if cfg!(windows) {
        let halved = |part: &str| {
            let backslashes = part.len() - part.trim_end_matches('\\').len();
            part[..part.len() - backslashes / 2].to_owned()
        };
        let restored = |word: &String| word.split('\0').map(halved).collect::<Vec<_>>().join("%");
        words('"', "\"^%\"")?.iter().map(restored).collect()
    } else {
        let restored = |word: &String| word.replace('\0', "'");
        words('\'', r"'\''")?.iter().map(restored).collect()
    })
}

/// What a program prints, if it is there and succeeds.
pub fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(text)
}

/// Starts a child that outlives our terminal, if it calls [`leave_session`], and writes only to `log`.
#[cfg(unix)]
pub fn detach(mut command: Command, log: File) -> io::Result<Detached> {
    command.stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(log).spawn()
}

/// The standard library would also hand on our caller's pipes, whose end Kimi Code waits for.
#[cfg(windows)]
pub fn detach(command: Command, log: File) -> io::Result<Detached> {
    use windows_spawn::{CreationFlags, SpawnOptions, Stdio};
    let mut alone = windows_spawn::Command::new(command.get_program());
    alone.args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => alone.env(name, value),
            None => alone.env_remove(name),
        };
    }
    if let Some(dir) = command.get_current_dir() {
        alone.current_dir(std::path::absolute(dir)?);
    }
    alone.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    let flags = CreationFlags::NEW_PROCESS_GROUP | CreationFlags::NO_WINDOW;
    alone.spawn_with(SpawnOptions::new().creation_flags(flags))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_paths_are_read_back() {
        let alphabet: Vec<char> = r" '\\%^&aé".chars().collect();
        let mut random = fastrand::Rng::with_seed(15);
        let mut name = || -> String { (0..6).filter_map(|_| random.choice(&alphabet)).collect() };
        let paths: Vec<_> = (0..500).map(|_| format!("/{}", name())).collect();
        let quoted: Vec<_> = paths.iter().map(|path| quote(path)).collect();
        assert_eq!(unquote(&quoted.join(" ")), Some(paths));
    }

    #[cfg(unix)]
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
