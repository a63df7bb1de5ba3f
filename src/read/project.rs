//! Project labels: the working directory's name, and its Git remote without credentials.

use std::path::{Path, PathBuf};

use url::Url;

use crate::event::{Project, Repository};
use crate::name::Name;
use crate::text;

pub fn of(work_dir: &Path) -> Project {
    // Either separator, because a home can be read from another system, as under WSL.
    let path = work_dir.to_string_lossy();
    let name = path
        .rsplit(['/', '\\'])
        .find(|part| !part.is_empty())
        .unwrap_or("/");
    let config = work_dir
        .ancestors()
        .find_map(git_dir)
        .and_then(|dir| text::read(&dir.join("config")).ok());
    Project {
        name: Name::new(name),
        repository: config.and_then(|config| repository(origin_url(&config)?)),
    }
}

fn git_dir(dir: &Path) -> Option<PathBuf> {
    let git = dir.join(".git");
    if git.is_dir() {
        return Some(git);
    }
    // A worktree or submodule, whose `.git` is a file that points to the real one.
    let linked = dir.join(text::read(&git).ok()?.strip_prefix("gitdir:")?.trim());
    Some(
        linked.join(
            text::read(&linked.join("commondir"))
                .unwrap_or_default()
                .trim(),
        ),
    )
}

fn origin_url(config: &str) -> Option<&str> {
    let section = config
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != r#"[remote "origin"]"#)
        .skip(1);
    let mut entries = section
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    entries
        .find(|(key, _)| key.trim() == "url")
        .map(|(_, url)| url.trim().trim_matches('"'))
}

/// `None` for a remote on this machine, whose path is private.
fn repository(remote: &str) -> Option<Repository> {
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
    let (owner, name) = path.rsplit_once('/').filter(|_| !path.contains('@'))?;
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
    fn credentials_never_survive() {
        for remote in [
            "https://user:secret@example.com/acme/shop.git",
            "https://secret@example.com/acme/shop/?token=secret#secret",
            "git@example.com:acme/shop.git",
            "ssh://git:secret@example.com:2222/acme/shop",
        ] {
            let Repository { name, owner, url } = repository(remote).unwrap();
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
            assert_eq!(repository(remote), None, "{remote}");
        }
    }
}
