//! What Git's own files say about a directory: its repository's folder, and its remote.

use std::path::{Path, PathBuf};

use url::Url;

use crate::model::{Name, Repository};
use crate::platform::text;

/// The remote `origin` of the repository that `dir` is in, without credentials.
pub fn repository(dir: &Path) -> Option<Repository> {
    let common = common_dir(dir)?;
    of_remote(&origin_url(&text::read_file(&common.join("config")).ok()?)?)
}

/// Where the repository that `dir` is in is kept, for all its worktrees.
pub fn common_dir(dir: &Path) -> Option<PathBuf> {
    let git = dot_git(dir)?;
    Some(linked(&git).unwrap_or(git))
}

/// Where the repository is kept, if `dir` is in a worktree or a submodule.
pub fn linked_dir(dir: &Path) -> Option<PathBuf> {
    linked(&dot_git(dir)?)
}

fn dot_git(dir: &Path) -> Option<PathBuf> {
    let absolute = dir.ancestors().filter(|dir| dir.is_absolute());
    absolute
        .map(|dir| dir.join(".git"))
        .find(|git| git.exists())
}

/// There `.git` is a file that points to the real one.
fn linked(git: &Path) -> Option<PathBuf> {
    let target = git
        .with_file_name("")
        .join(text::read_file(git).ok()?.strip_prefix("gitdir:")?.trim());
    let common = text::read_file(&target.join("commondir")).unwrap_or_default();
    Some(target.join(common.trim()))
}

fn origin_url(config: &str) -> Option<String> {
    let mut is_origin = false;
    for line in config.lines().map(str::trim) {
        let entry = match line
            .strip_prefix('[')
            .and_then(|header| header.split_once(']'))
        {
            Some((section, entry)) => {
                let words: Vec<_> = section.split_whitespace().collect();
                is_origin = matches!(words[..], [name, r#""origin""#] if name.eq_ignore_ascii_case("remote"));
                entry
            }
            None => line,
        };
        if let Some((key, written)) = entry.split_once('=')
            && is_origin
            && key.trim().eq_ignore_ascii_case("url")
        {
            return Some(value(written));
        }
    }
    None
}

/// Without its quotes, and without the comment that `;` or `#` begins outside them.
fn value(written: &str) -> String {
    let (mut value, mut is_quoted) = (String::new(), false);
    for c in written.chars() {
        match c {
            '"' => is_quoted = !is_quoted,
            ';' | '#' if !is_quoted => break,
            _ => value.push(c),
        }
    }
    value.trim().to_owned()
}

/// `None` for a remote on this machine, whose path is private.
fn of_remote(remote: &str) -> Option<Repository> {
    let url = if remote.contains("://") {
        Url::parse(remote).ok()?
    } else {
        let (host, path) = remote.rsplit('@').next()?.split_once(':')?;
        (host.len() > 1 && !host.contains('/')).then_some(())?;
        Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()?
    };
    let path = url.path().trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    // An `@` this far in is the end of a password that has a slash.
    let (owner, name) = path
        .rsplit_once('/')
        .filter(|_| !path.contains(['@', ';']))?;
    let (scheme, port) = match url.scheme() {
        web @ ("http" | "https") => (web, url.port().map(|port| format!(":{port}"))),
        _ => ("https", None),
    };
    let url = format!(
        "{scheme}://{}{}/{path}",
        url.host_str()?,
        port.unwrap_or_default()
    );
    Some(Repository {
        name: Name::new(name),
        owner: Name::new(owner),
        url: Name::new(&url),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_is_no_part_of_a_remote() {
        for config in [
            "[remote \"origin\"]\n\turl = git@a.test:b/c ; was secret",
            "[remote \"origin\"] # mine\n# url = secret\nURL=\"git@a.test:b/c\"#secret",
            "[remote \"old\"]\nurl = secret\n[Remote \"origin\"] url = git@a.test:b/c",
        ] {
            assert_eq!(
                origin_url(config).as_deref(),
                Some("git@a.test:b/c"),
                "{config}"
            );
        }
    }

    #[test]
    fn credentials_never_survive() {
        for remote in [
            "https://user:secret@example.com/acme/shop.git",
            "https://secret@example.com/acme/shop/?token=secret#secret",
            "git@example.com:acme/shop.git",
            "ssh://git:secret@example.com:2222/acme/shop",
        ] {
            let Repository { name, owner, url } = of_remote(remote).unwrap();
            assert_eq!(
                (&*owner, &*name, &*url),
                ("acme", "shop", "https://example.com/acme/shop"),
                "{remote}"
            );
        }
        for remote in [
            "/srv/git/shop.git",
            "file:///srv/git/shop",
            r"C:\git\shop",
            "https://me:12/secret@example.com/a/b",
        ] {
            assert_eq!(of_remote(remote), None, "{remote}");
        }
    }
}
