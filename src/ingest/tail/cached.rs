//! A value that is made from files, and made again only when one of them changes.

use std::path::Path;
use std::sync::Arc;

use super::Stamp;

pub struct Cached<T>(Option<(Vec<Option<Stamp>>, Arc<T>)>);

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Cached<T> {
    pub fn get(&mut self, files: &[impl AsRef<Path>], make: impl FnOnce() -> T) -> Arc<T> {
        // Taken first, so that a write during `make` shows as a change.
        let stamps = Stamp::of_files(files);
        self.0.take_if(|(known, _)| *known != stamps);
        Arc::clone(&self.0.get_or_insert_with(|| (stamps, Arc::new(make()))).1)
    }
}
