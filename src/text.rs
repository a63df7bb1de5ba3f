//! Small files that a person may have saved.

use std::path::Path;
use std::{fs, io};

/// The file's text, in UTF-8 or in the encoding that its byte-order mark names.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned())
}
