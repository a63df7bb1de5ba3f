//! Each folder of `src/` imports only what `docs/architecture.md` says, and content stays in the tap and the viewer.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::*;

type Imports = BTreeMap<String, BTreeSet<String>>;

fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The first cell of a row is the folder, and the last lists its imports.
fn documented() -> Imports {
    let page = fs::read_to_string(repository("docs/architecture.md")).unwrap();
    let names = |cell: &str| -> BTreeSet<_> {
        let quoted = cell.split('`').skip(1).step_by(2);
        quoted
            .map(|name| name.trim_end_matches('/').to_owned())
            .collect()
    };
    let table = page
        .lines()
        .skip_while(|line| !line.ends_with("| Imports |"));
    let rows = table.skip(2).take_while(|line| line.starts_with('|'));
    let row = |line: &str| {
        let cells: Vec<_> = line.trim_matches('|').split('|').collect();
        (
            names(cells[0]).pop_first().unwrap(),
            names(cells[cells.len() - 1]),
        )
    };
    rows.map(row).collect()
}

/// The top modules that `code` names. `depth` is how many `super`s lead from it to the crate.
fn imports(code: &str, depth: usize) -> BTreeSet<String> {
    let code: String = code.split_whitespace().collect::<Vec<_>>().join(" ");
    let upwards = "super::".repeat(depth);
    let paths = code
        .split("crate::")
        .skip(1)
        .chain(code.split(&upwards).skip(1));
    let mut names = BTreeSet::new();
    for path in paths {
        let Some(group) = path.strip_prefix('{') else {
            names.extend(path.split(|c| !is_in_name(c)).next().map(str::to_owned));
            continue;
        };
        let mut nesting = 0;
        for member in group.split_inclusive([',', '{', '}']) {
            if nesting == 0 {
                let name = member.trim().split(|c| !is_in_name(c)).next();
                names.extend(name.map(str::to_owned));
            }
            nesting += i32::from(member.ends_with('{')) - i32::from(member.ends_with('}'));
            if nesting < 0 {
                break;
            }
        }
    }
    names.remove("");
    names
}

fn actual() -> Imports {
    let source = repository("src");
    let mut all = Imports::new();
    for file in files_under(&source) {
        let parts: Vec<_> = file.strip_prefix(&source).unwrap().iter().collect();
        if parts.len() > 1 && file.extension().is_some_and(|ending| ending == "rs") {
            let depth = parts.len() - usize::from(file.ends_with("mod.rs"));
            let folder = parts[0].to_str().unwrap().to_owned();
            all.entry(folder)
                .or_default()
                .extend(imports(&code(&file), depth));
        }
    }
    let folders: BTreeSet<_> = all.keys().cloned().collect();
    for (folder, names) in &mut all {
        names.retain(|name| name != folder && folders.contains(name));
    }
    all
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code =
        "use crate::{a::{x, y}, b,\n c::z}; crate::d::f(); super::super::e::g(); super::h();";
    assert_eq!(Vec::from_iter(imports(code, 2)), ["a", "b", "c", "d", "e"]);
}

#[test]
fn each_folder_imports_only_what_the_page_says() {
    let (documented, actual) = (documented(), actual());
    assert_eq!(
        Vec::from_iter(documented.keys()),
        Vec::from_iter(actual.keys())
    );
    for (folder, names) in &actual {
        let more: Vec<_> = names.difference(&documented[folder]).collect();
        assert!(more.is_empty(), "{folder} imports {more:?}");
    }
}

#[test]
fn the_page_allows_no_cycle() {
    let mut left = documented();
    while !left.is_empty() {
        let above = left.clone();
        left.retain(|_, names| names.iter().any(|name| above.contains_key(name)));
        assert!(left.len() < above.len(), "a cycle among {left:?}");
    }
}

#[test]
fn nothing_that_exports_can_reach_a_transcript() {
    let source = repository("src");
    let names_it = |file: &Path| {
        let code = code(file);
        code.contains("transcript::")
            || code.contains("::transcript")
            || imports(&code, 2).contains("viewer")
    };
    let allowed = ["viewer", "cli/show.rs"].map(|path| source.join(path));
    let mut users = files_under(&source);
    users.retain(|file| names_it(file));
    assert!(users.contains(&allowed[1]));
    users.retain(|file| !allowed.iter().any(|path| file.starts_with(path)));
    assert!(users.is_empty(), "{users:?}");
}

#[test]
fn nothing_that_exports_can_reach_a_capture() {
    let source = repository("src");
    let allowed = ["tap", "viewer", "cli/tap.rs", "cli/show.rs"].map(|path| source.join(path));
    let mut users = files_under(&source);
    users.retain(|file| imports(&code(file), 2).contains("tap"));
    assert!(users.contains(&allowed[2]));
    users.retain(|file| !allowed.iter().any(|path| file.starts_with(path)));
    assert!(users.is_empty(), "{users:?}");

    let documented = documented();
    let importers = documented.iter().filter(|(_, names)| names.contains("tap"));
    let importers: Vec<_> = importers.map(|(folder, _)| folder).collect();
    assert_eq!(importers, ["cli", "viewer"]);
    for way_out in ["store", "encode", "transport", "export"] {
        assert!(!documented["tap"].contains(way_out));
    }
}
