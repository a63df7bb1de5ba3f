//! Small files that a person may have saved.

use std::path::Path;
use std::{fs, io};

/// The file's text, in UTF-8 or in the encoding that its byte-order mark names.
pub fn read(path: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&fs::read(path)?).0.into_owned())
}

/// As [`read`], for a file that we only come across. Opening a pipe in its place would block.
pub fn read_file(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read(path)
}
