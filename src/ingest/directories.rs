//! A directory's path as the hashes that exclusions compare.
//!
//! A home can be read from another system than the one that wrote it, so a path is taken apart by
//! its own look, and not by the rules of the system that we run on.

use std::path::{Path, PathBuf};

use crate::model::{DirectoryId, Fingerprint, Location};
use crate::platform::is_windows_path;
use crate::policy::Rule;

/// As many links as a system follows.
const MOST_LINKS: u32 = 40;

/// One way to write a directory.
struct Spelling {
    parts: Vec<String>,
    ignores_case: bool,
}

/// The ids of a session's `directory` and of all that it is under.
pub fn lineage(directory: &str) -> Vec<DirectoryId> {
    let mut ids = Vec::new();
    for spelling in spellings(directory)
        .into_iter()
        .chain(linked_spellings(directory))
    {
        ids.extend(spelling.exact());
        ids.extend(spelling.folded().filter(|_| spelling.ignores_case));
    }
    ids
}

/// Whether letter case matters is up to the session's file system, so a rule has both forms.
pub fn rule(directory: &str) -> Rule {
    let written = spellings(directory);
    let id = written.first().and_then(|spelling| spelling.exact().last());
    let mut targets = Location::default();
    for spelling in written.into_iter().chain(linked_spellings(directory)) {
        targets.add(
            spelling
                .exact()
                .last()
                .into_iter()
                .chain(spelling.folded().last()),
        );
    }
    Rule {
        id: id.unwrap_or(Fingerprint::of(directory).into()),
        targets,
    }
}

impl Spelling {
    fn new<'a>(root: &str, parts: impl Iterator<Item = &'a str>, ignores_case: bool) -> Self {
        let mut plain = vec![root.to_owned()];
        for part in parts {
            match part {
                "" | "." => {}
                ".." => plain.truncate(plain.len().max(2) - 1),
                _ => plain.push(part.to_owned()),
            }
        }
        Self {
            parts: plain,
            ignores_case,
        }
    }

    /// From the root down.
    fn exact(&self) -> impl Iterator<Item = DirectoryId> {
        descend(Fingerprint::default(), self.parts.iter().cloned())
    }

    fn folded(&self) -> impl Iterator<Item = DirectoryId> {
        descend(
            Fingerprint::of("any case"),
            self.parts.iter().map(|part| part.to_lowercase()),
        )
    }
}

fn descend(
    seed: Fingerprint,
    parts: impl Iterator<Item = String>,
) -> impl Iterator<Item = DirectoryId> {
    parts.scan(seed, |above, part| {
        *above = above.and(part);
        Some((*above).into())
    })
}

/// As it is written, and as the other side of WSL writes it.
fn spellings(path: &str) -> Vec<Spelling> {
    if !is_windows_path(path) {
        let is_mac = cfg!(target_os = "macos")
            || path.starts_with("/Users/")
            || path.starts_with("/Volumes/");
        let own = Spelling::new("/", path.split('/'), is_mac);
        let drive = match &own.parts[..] {
            [_, mnt, letter, rest @ ..] if mnt == "mnt" && letter.len() == 1 => Some(
                Spelling::new(&format!("{letter}:"), rest.iter().map(String::as_str), true),
            ),
            _ => None,
        };
        return std::iter::once(own).chain(drive).collect();
    }
    let path = path.replace('\\', "/");
    let path = path.strip_prefix("//?/").unwrap_or(&path);
    let parts: Vec<_> = path.split('/').collect();
    match &parts[..] {
        ["", "", server, _, inside @ ..] | ["UNC", server, _, inside @ ..] if is_wsl(server) => {
            vec![Spelling::new("/", inside.iter().copied(), false)]
        }
        ["", "", share @ ..] | ["UNC", share @ ..] => {
            vec![Spelling::new("//", share.iter().copied(), true)]
        }
        [drive, rest @ ..] => vec![Spelling::new(drive, rest.iter().copied(), true)],
        [] => Vec::new(),
    }
}

fn is_wsl(server: &str) -> bool {
    server.eq_ignore_ascii_case("wsl$") || server.eq_ignore_ascii_case("wsl.localhost")
}

fn linked_spellings(path: &str) -> Vec<Spelling> {
    if !Path::new(path).is_absolute() {
        return Vec::new();
    }
    let mut links_left = MOST_LINKS;
    spellings(&through_links(Path::new(path), &mut links_left).to_string_lossy())
}

/// Also where a link's target is missing, as on a drive that is unplugged.
fn through_links(path: &Path, links_left: &mut u32) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| {
        let mut real = PathBuf::new();
        for part in path.components() {
            real.push(part);
            if *links_left > 0
                && let Ok(target) = real.read_link()
            {
                *links_left -= 1;
                real.pop();
                real = through_links(&real.join(target), links_left);
            }
        }
        real
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Exclusions;

    fn covers(excluded: &str, directory: &str) -> bool {
        let mut location = Location {
            is_known: true,
            ..Location::default()
        };
        location.add(lineage(directory));
        !Exclusions(vec![rule(excluded)]).allow(&location)
    }

    #[test]
    fn a_windows_directory_is_covered_by_any_of_its_spellings() {
        let spellings = [
            r"C:\clients",
            "c:/Clients/",
            "/mnt/c/CLIENTS",
            r"\\?\C:\x\..\clients",
        ];
        for excluded in spellings {
            for directory in spellings {
                assert!(
                    covers(excluded, &format!("{directory}/acme")),
                    "{excluded} {directory}"
                );
            }
            assert!(!covers(excluded, r"D:\clients") && !covers(excluded, r"C:\clients2"));
        }
        assert!(covers(r"\\nas\Work", "//NAS/work/acme"));
        assert!(covers(
            "/work/clients",
            r"\\wsl.localhost\Debian\work\clients\acme"
        ));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn case_matters_only_where_the_sessions_file_system_minds_it() {
        assert!(!covers("/work/clients", "/work/Clients/acme"));
        assert!(covers("/Users/dev/clients", "/Users/dev/Clients/acme"));
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_followed_even_if_it_dangles_or_loops() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| format!("{}/{name}", dir.path().display());
        std::os::unix::fs::symlink("drive/work", path("clients")).unwrap();
        std::os::unix::fs::symlink("loop/loop", path("loop")).unwrap();
        assert!(covers(&path("clients/acme"), &path("drive/work/acme/web")));
        assert!(!covers(&path("loop"), &path("drive/work")));
    }
}
