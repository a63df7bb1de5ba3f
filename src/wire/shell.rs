//! Whether a shell command makes a commit or opens a pull request.

use memchr::memmem;

use crate::event::Work;

pub fn work(script: &[u8]) -> Work {
    let mut work = Work::default();
    if memmem::find(script, b"commit").is_none() && memmem::find(script, b"create").is_none() {
        return work;
    }
    for command in commands(&String::from_utf8_lossy(script)) {
        let is_prefix = |word: &&str| word.contains('=') || matches!(*word, "then" | "do" | "env" | "{");
        let words: Vec<&str> = command.into_iter().skip_while(is_prefix).collect();
        match words[..] {
            _ if words.iter().any(|word| matches!(*word, "--dry-run" | "--help")) => {}
            ["git", ref arguments @ ..] if git_subcommand(arguments) == Some("commit") => work.commits += 1,
            ["gh", "pr", "create", ..] | ["glab", "mr", "create", ..] => work.pull_requests += 1,
            _ => {}
        }
    }
    work
}

fn git_subcommand<'a>(mut arguments: &[&'a str]) -> Option<&'a str> {
    loop {
        arguments = match arguments {
            ["-C" | "-c", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments.first().copied(),
        };
    }
}

/// The words of each simple command. Quoted text stays inside its word, and here-documents are dropped.
fn commands(script: &str) -> Vec<Vec<&str>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let (mut start, mut quote, mut escaped) = (0, None, false);
    let (mut opened, mut inside): (Option<&str>, Option<&str>) = (None, None);
    for (at, c) in script.char_indices().chain([(script.len(), '\n')]) {
        match (c, quote) {
            _ if inside.is_some() => {
                if c == '\n' {
                    inside = inside.filter(|end| script[start..at].trim() != *end);
                    start = at + 1;
                }
            }
            _ if escaped => escaped = false,
            ('\\', None | Some('"')) => escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) => quote = (c != open).then_some(open),
            (' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')', None) => {
                let word = &script[start..at];
                start = at + 1;
                if word.starts_with("<<") && !word.starts_with("<<<") || opened == Some("") {
                    opened = Some(word.trim_matches(['<', '-', '\'', '"']));
                } else if !word.is_empty() {
                    words.push(word);
                }
                if !matches!(c, ' ' | '\t') {
                    commands.push(std::mem::take(&mut words));
                }
                if c == '\n' {
                    inside = opened.take();
                }
            }
            _ => {}
        }
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_count_not_their_mentions() {
        for (script, commits, pull_requests) in [
            ("git add -A&&git commit -m 'x; git commit' && gh pr create --fill", 1, 1),
            ("A=b git -C repo -c user.name=x commit -m \"$(cat <<'E'\nx\nE\n)\"", 1, 0),
            ("cat > notes << 'END'\ngit commit\nit's\nEND\ngit commit -F notes", 1, 0),
            ("echo git commit; git log --grep commit; git commit --dry-run", 0, 0),
            ("git commit-tree x; gh pr view create", 0, 0),
        ] {
            assert_eq!(
                work(script.as_bytes()),
                Work { commits, pull_requests, ..Work::default() },
                "{script}"
            );
        }
    }
}
