//! File events, as hints only: they miss files made right after their folder, and some mounts give none.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use notify::event::{CreateKind, ModifyKind};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::platform;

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
    /// Each root that we tried to watch, with the id that its folder had.
    roots: HashMap<PathBuf, u64>,
}

impl Watch {
    pub fn new(hint: impl Fn(Hint) + Send + 'static) -> Self {
        let handle = move |event: notify::Result<Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let tree = matches!(
                    event.kind,
                    EventKind::Create(CreateKind::Folder | CreateKind::Any)
                        | EventKind::Modify(ModifyKind::Name(_))
                        | EventKind::Remove(_)
                );
                event
                    .paths
                    .into_iter()
                    .map(if tree { Hint::Tree } else { Hint::File })
                    .for_each(&hint);
            }
            _ => hint(Hint::Lost),
        };
        // The default mask includes opens, so our own reads would wake us.
        let watcher = RecommendedWatcher::new(
            handle,
            Config::default().with_event_kinds(EventKindMask::CORE),
        );
        Self {
            watcher: watcher.inspect_err(polling_instead).ok(),
            roots: HashMap::new(),
        }
    }

    /// Watches `root` if it exists. True if it appeared, vanished or was replaced since the last call.
    pub fn keep(&mut self, root: &Path) -> bool {
        let Ok(id) = root.metadata().map(|metadata| platform::file_id(&metadata)) else {
            return self.roots.remove(root).is_some();
        };
        let is_new = self.roots.insert(root.to_owned(), id) != Some(id);
        if is_new
            && let Some(watcher) = &mut self.watcher
            && let Err(error) = watcher.watch(root, RecursiveMode::Recursive)
            && !matches!(error.kind, notify::ErrorKind::PathNotFound)
        {
            polling_instead(&error);
            // Gives back the watches that were set, which other programs need too.
            self.watcher = None;
        }
        is_new
    }

    pub fn is_working(&self) -> bool {
        self.watcher.is_some()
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
