//! Content stays in the two modules that show it.

use std::fs;

use crate::support::*;

#[test]
fn nothing_that_exports_can_reach_a_transcript() {
    let source = repository("src");
    let names_them = |text: String| {
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        code.flat_map(|line| {
            line.split(|c: char| !c.is_alphanumeric() && c != ':' && c != '_')
                .map(str::to_owned)
                .collect::<Vec<_>>()
        })
        .any(|path| {
            path.split("::").any(|part| part == "transcript") || path.contains("crate::viewer")
        })
    };
    let users: Vec<_> = files_under(&source)
        .into_iter()
        .filter(|file| names_them(fs::read_to_string(file).unwrap()))
        .collect();
    let allowed = ["viewer", "cli/show.rs", "lib.rs"].map(|path| source.join(path));
    assert!(users.contains(&source.join("cli/show.rs")));
    assert!(
        users
            .iter()
            .all(|file| allowed.iter().any(|path| file.starts_with(path))),
        "{users:?}"
    );
}
