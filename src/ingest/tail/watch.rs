//! File events, as hints only: they can be lost, and some mounts give none.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use notify::event::{CreateKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

/// Linux takes a watch for each folder, from a budget that other programs need too. Elsewhere
/// one watch covers a whole tree.
const IS_BY_FOLDER: bool = cfg!(target_os = "linux");

#[derive(Debug)]
pub enum Hint {
    /// A file was made or written.
    File(PathBuf),
    /// A folder was made, or something was moved or removed.
    Tree(PathBuf),
    /// Events were lost.
    Lost,
}

pub struct Watch {
    watcher: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
}

impl Watch {
    pub fn new(hint: impl Fn(Hint) + Send + 'static) -> Self {
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let is_tree = matches!(
                    event.kind,
                    EventKind::Create(CreateKind::Folder | CreateKind::Any)
                        | EventKind::Modify(ModifyKind::Name(_))
                        | EventKind::Remove(_)
                );
                for path in event.paths {
                    hint(if is_tree {
                        Hint::Tree(path)
                    } else {
                        Hint::File(path)
                    });
                }
            }
            _ => hint(Hint::Lost),
        };
        // The default mask includes opens, so our own reads would wake us.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(handle, config);
        Self {
            watcher: watcher.inspect_err(polling_instead).ok(),
            folders: HashSet::default(),
        }
    }

    pub fn is_working(&self) -> bool {
        self.watcher.is_some()
    }

    /// Watches the top of a tree anew, and forgets what was watched below it.
    pub fn root(&mut self, root: &Path) {
        self.retain(|folder| !folder.starts_with(root));
        let mode = if IS_BY_FOLDER {
            RecursiveMode::NonRecursive
        } else {
            RecursiveMode::Recursive
        };
        self.watch(root, mode);
    }

    /// Watches a folder below a root, also if another of that name was watched before.
    pub fn folder(&mut self, folder: &Path) {
        if IS_BY_FOLDER {
            self.watch(folder, RecursiveMode::NonRecursive);
        }
    }

    pub fn covers(&self, folder: &Path) -> bool {
        !IS_BY_FOLDER || self.folders.contains(folder)
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&Path) -> bool) {
        for folder in self.folders.extract_if(|folder| !is_wanted(folder)) {
            // A folder that is gone has lost its watch already.
            let _ = self
                .watcher
                .as_mut()
                .map(|watcher| watcher.unwatch(&folder));
        }
    }

    fn watch(&mut self, folder: &Path, mode: RecursiveMode) {
        match self
            .watcher
            .as_mut()
            .map(|watcher| watcher.watch(folder, mode))
        {
            Some(Ok(())) => {
                self.folders.insert(folder.to_owned());
            }
            Some(Err(error)) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                polling_instead(&error);
                // Gives back the watches that were set.
                self.watcher = None;
                self.folders.clear();
            }
            // It is gone, or cannot be read, which a scan will report.
            Some(Err(_)) | None => {}
        }
    }
}

fn polling_instead(error: &notify::Error) {
    // The error's own text would name a workspace folder.
    let cause = match &error.kind {
        notify::ErrorKind::MaxFilesWatch => "the system's limit on watches is reached".to_owned(),
        notify::ErrorKind::Io(error) => error.kind().to_string(),
        _ => "not supported here".to_owned(),
    };
    tracing::warn!("cannot watch for changes ({cause}); polling instead");
}
