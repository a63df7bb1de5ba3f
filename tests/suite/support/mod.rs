mod received;
mod sink;
mod traffic;
mod user;
mod viewer;
mod writer;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use received::{Item, Received};
pub use sink::{Mood, Sink, TOKEN};
pub use traffic::{captured, event_stream, traffic};
pub use user::{Background, Run, User};
pub use viewer::{Page, Viewer};
pub use writer::Writer;

pub const CANARY: &str = "CANARY-7f3a";
pub const ALL_SIGNALS: [&str; 2] = ["--signals", "logs,metrics,traces"];

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn cases() -> Vec<String> {
    let names = fs::read_dir(repository("fixtures/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    names.map(|name| name.into_string().unwrap()).collect()
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect();
    files.sort();
    files
}

pub fn copy_tree(from: &Path, to: &Path) {
    for file in files_under(from) {
        write(
            &to.join(file.strip_prefix(from).unwrap()),
            fs::read(&file).unwrap(),
        );
    }
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// The limit is only there to end a test that hangs.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "never saw {what}"
        );
        thread::sleep(Duration::from_millis(20));
    }
}
