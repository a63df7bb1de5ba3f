//! Whether a shell command makes a commit or opens a pull request. As in Claude Code, a command
//! counts once for each, since its exit status cannot vouch for more.

use memchr::memmem;

use crate::model::Work;

/// Words that may stand before a command.
const PREFIXES: [&str; 12] = [
    "if", "then", "elif", "else", "do", "{", "!", "env", "time", "timeout", "command", "sudo",
];

pub fn work(script: &[u8]) -> Work {
    let mut work = Work::default();
    if memmem::find(script, b"commit").is_none() && memmem::find(script, b"create").is_none() {
        return work;
    }
    let script = String::from_utf8_lossy(script)
        .replace("\\\n", " ")
        .replace("<<", " <<");
    for command in commands(&script) {
        let is_prefix = |word: &&str| {
            PREFIXES.contains(word) || word.contains('=') || word.starts_with(char::is_numeric)
        };
        let mut words = command.into_iter().skip_while(is_prefix);
        let program = words.next().and_then(|path| path.rsplit('/').next());
        match (program, &words.collect::<Vec<_>>()[..]) {
            (_, arguments)
                if arguments
                    .iter()
                    .any(|word| matches!(*word, "--dry-run" | "--help")) => {}
            (Some("git"), arguments) if git_subcommand(arguments) == Some("commit") => {
                work.commits = 1
            }
            (Some("gh"), ["pr", "create", ..]) | (Some("glab"), ["mr", "create", ..]) => {
                work.pull_requests = 1
            }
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

/// The words of each simple command, without comments and here-documents.
fn commands(mut rest: &str) -> Vec<Vec<&str>> {
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    // The line that will end a here-document; empty until its word has been seen.
    let mut document_end = None;
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after;
        match first {
            ' ' | '\t' | '#' => {}
            '\n' | ';' | '&' | '|' | '(' | ')' => {
                commands.push(std::mem::take(&mut words));
                if let Some(end) = document_end.take_if(|_| first == '\n') {
                    rest = &rest[rest
                        .split_inclusive('\n')
                        .take_while(|line| line.trim() != end)
                        .map(str::len)
                        .sum()..];
                }
            }
            _ if token.starts_with("<<") && !token.starts_with("<<<")
                || document_end == Some("") =>
            {
                document_end = Some(token.trim_matches(['<', '-', '\'', '"']));
            }
            _ => words.push(token),
        }
    }
    commands.push(words);
    commands
}

/// Of the comment, separator or word that `script` starts with. Quoted text stays inside its word.
fn token_length(script: &str) -> usize {
    if script.starts_with('#') {
        return script.find('\n').unwrap_or(script.len());
    }
    let (mut quote, mut escaped) = (None, false);
    for (at, c) in script.char_indices() {
        match (c, quote) {
            _ if escaped => escaped = false,
            ('\\', None | Some('"')) => escaped = true,
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) => quote = (c != open).then_some(open),
            (' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')', None) => return at.max(1),
            _ => {}
        }
    }
    script.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_count_not_their_mentions() {
        for (script, commits, pull_requests) in [
            (
                "git add -A&&git commit -m 'x; git commit' && gh pr create --fill",
                1,
                1,
            ),
            (
                "A=b git -C repo -c user.name=x commit -m \"$(cat <<'E'\nx\nE\n)\"",
                1,
                0,
            ),
            ("cat > notes << 'END'\nit's\nEND\ngit commit -F notes", 1, 0),
            (
                "# don't forget\ngit add -A && \\\n git commit -m x && \\\ngh pr create",
                1,
                1,
            ),
            (
                "if timeout 60 /usr/bin/git commit -m x || git commit -n; then :; fi",
                1,
                0,
            ),
            ("cat<<EOF\ngit commit\nEOF", 0, 0),
            (
                "echo git commit; git log --grep commit; git commit --dry-run # git commit",
                0,
                0,
            ),
            ("git commit-tree x; gh pr view create", 0, 0),
        ] {
            assert_eq!(
                work(script.as_bytes()),
                Work {
                    commits,
                    pull_requests,
                    ..Work::default()
                },
                "{script}"
            );
        }
    }
}
