//! Streams a file's lines from a position, through one buffer that holds the longest of them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::{Position, Stamp};
use crate::model::Fingerprint;

pub const MAX_LINE_BYTES: usize = 256 << 20;
/// Small enough to stay in a core's cache while its lines are looked at.
const READ_BYTES: usize = 128 << 10;
/// A line that outgrows this is measured before more of it is read.
const LONG_LINE_BYTES: usize = 2 << 20;
/// Several records, with their times and random ids.
const TAIL_BYTES: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    Bytes { offset: u64, bytes: &'a [u8] },
    TooLong,
}

pub struct Lines<'b> {
    file: File,
    stamp: Stamp,
    limit: usize,
    buffer: &'b mut Vec<u8>,
    /// The file offset of the buffer's first byte.
    base: u64,
    /// Read and not yet consumed. The buffer keeps `TAIL_BYTES` before it, if the file has them.
    unread: Range<usize>,
    resumed: bool,
}

impl<'b> Lines<'b> {
    /// Goes on from `position` if the file has only grown since, and otherwise starts at its beginning.
    pub fn open(
        path: &Path,
        position: Option<Position>,
        buffer: &'b mut Vec<u8>,
    ) -> io::Result<Self> {
        let file = File::open(path)?;
        let stamp = Stamp::of(path, &file.metadata()?)?;
        buffer.resize(2 * READ_BYTES, 0);
        buffer.shrink_to_fit();
        let mut lines = Self {
            file,
            stamp,
            limit: MAX_LINE_BYTES,
            buffer,
            base: 0,
            unread: 0..0,
            resumed: false,
        };
        if let Some(position) = position.filter(|position| stamp.continues(position.stamp)) {
            lines.resume(position)?;
        }
        Ok(lines)
    }

    fn resume(&mut self, position: Position) -> io::Result<()> {
        let base = position.offset.saturating_sub(TAIL_BYTES as u64);
        let length = (position.offset - base) as usize;
        self.file.seek(SeekFrom::Start(base))?;
        let tail = &mut self.buffer[..length];
        self.resumed = self.file.read_exact(tail).is_ok() && Fingerprint::of(tail) == position.tail;
        if !self.resumed {
            return self.file.rewind();
        }
        (self.base, self.unread) = (base, length..length);
        Ok(())
    }

    pub fn resumed(&self) -> bool {
        self.resumed
    }

    pub fn position(&self) -> Position {
        let start = self.unread.start;
        let tail = Fingerprint::of(&self.buffer[start.saturating_sub(TAIL_BYTES)..start]);
        Position {
            offset: self.base + start as u64,
            tail,
            stamp: self.stamp,
        }
    }

    /// `None` at the end of the file. A last line with no newline is given only if it `is_whole`.
    pub fn next(&mut self, is_whole: impl Fn(&[u8]) -> bool) -> io::Result<Option<Line<'_>>> {
        let (mut searched, mut is_measured, mut too_long) = (0, false, false);
        let length = loop {
            let unread = &self.buffer[self.unread.clone()];
            let length = if too_long {
                memchr::memchr(b'\n', unread).map(|at| at + 1)
            } else {
                line_length(unread, searched)
            };
            if let Some(length) = length {
                break length;
            }
            searched = unread.len().saturating_sub(2);
            too_long |= unread.len() > self.limit;
            if !too_long && !is_measured && unread.len() > LONG_LINE_BYTES {
                is_measured = true;
                too_long = !self.make_room_for_line()?;
            }
            if too_long {
                // What is left of it after a restart is one more bad line.
                self.unread.start = self.unread.end;
            }
            if self.fill()? == 0 {
                if !too_long && !is_whole(&self.buffer[self.unread.clone()]) {
                    return Ok(None);
                }
                break self.unread.len();
            }
        };
        let start = self.unread.start;
        self.unread.start += length;
        if too_long || length > self.limit {
            return Ok(Some(Line::TooLong));
        }
        Ok(Some(Line::Bytes {
            offset: self.base + start as u64,
            bytes: &self.buffer[start..start + length],
        }))
    }

    /// Looks ahead for the line's end, so that the buffer grows once and by no more than is needed.
    /// False if the line is past the limit.
    fn make_room_for_line(&mut self) -> io::Result<bool> {
        let resume_at = self.file.stream_position()?;
        let ahead = (&self.file).take(self.limit as u64);
        let length =
            self.unread.len() + BufReader::with_capacity(READ_BYTES, ahead).skip_until(b'\n')?;
        self.file.seek(SeekFrom::Start(resume_at))?;
        if length > self.limit {
            return Ok(false);
        }
        self.grow_to(TAIL_BYTES + length + READ_BYTES)
            .map(|()| true)
    }

    fn grow_to(&mut self, length: usize) -> io::Result<()> {
        if let Some(more) = length.checked_sub(self.buffer.len()) {
            self.buffer.try_reserve_exact(more)?;
            self.buffer.resize(length, 0);
        }
        Ok(())
    }

    fn fill(&mut self) -> io::Result<usize> {
        let spent = self.unread.start.saturating_sub(TAIL_BYTES);
        if spent > 0 {
            self.buffer.copy_within(spent..self.unread.end, 0);
            self.base += spent as u64;
            self.unread = self.unread.start - spent..self.unread.end - spent;
        }
        let room = self.unread.end..self.unread.end + READ_BYTES;
        self.grow_to(room.end)?;
        let count = self.file.read(&mut self.buffer[room])?;
        self.unread.end += count;
        if self.base == 0
            && matches!(
                self.buffer[..self.unread.end],
                [0xff, 0xfe, ..] | [0xfe, 0xff, ..]
            )
        {
            return Err(io::Error::other(
                "it was saved as UTF-16; save it as UTF-8, as Kimi Code does",
            ));
        }
        Ok(count)
    }
}

/// The end of a file as it was when it got `stamp`: enough for a record's last field.
pub fn ends(path: &Path, stamp: Stamp) -> io::Result<([u8; 128], [u8; 32])> {
    let (mut file, mut head, mut tail) = (File::open(path)?, [0; 128], [0; 32]);
    file.read_exact(&mut head)?;
    file.seek(SeekFrom::Start(
        stamp.size.saturating_sub(tail.len() as u64),
    ))?;
    file.read_exact(&mut tail).map(|()| (head, tail))
}

/// The length of the first line with its newline, which is not within the first `searched` bytes.
/// A record that was pretty-printed, from a lone `{` to the next unindented line, is one line.
fn line_length(bytes: &[u8], searched: usize) -> Option<usize> {
    let mut newlines = memchr::memchr_iter(b'\n', &bytes[searched..]).map(|at| searched + at + 1);
    if !matches!(
        bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes),
        [b'{', b'\r' | b'\n', ..]
    ) {
        return newlines.next();
    }
    newlines.find_map(|next| match bytes.get(next)? {
        b' ' | b'\t' | b'\r' | b'\n' => None,
        b'}' => Some(next + 1),
        _ => Some(next),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    fn drain(path: &Path, position: Option<Position>, limit: usize) -> (Vec<String>, Position) {
        let mut buffer = Vec::new();
        let mut lines = Lines {
            limit,
            ..Lines::open(path, position, &mut buffer).unwrap()
        };
        let mut all = Vec::new();
        while let Some(line) = lines.next(|rest| rest.ends_with(b"}")).unwrap() {
            all.push(match line {
                Line::Bytes { bytes, .. } => String::from_utf8_lossy(bytes).into_owned(),
                Line::TooLong => "too long".to_owned(),
            });
        }
        (all, lines.position())
    }

    #[test]
    fn each_line_is_read_once_however_it_was_appended() {
        let mut random = fastrand::Rng::with_seed(1);
        let lines: Vec<_> = (0..40)
            .map(|n| format!("{n}{}\n", "x".repeat(random.usize(..3 << (n % 18)))))
            .collect();
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (text, mut read, mut position) = (lines.concat(), Vec::new(), None);
        for piece in text.as_bytes().chunks(37_003) {
            file.write_all(piece).unwrap();
            let (more, reached) = drain(file.path(), position, MAX_LINE_BYTES);
            read.extend(more);
            position = Some(reached);
        }
        assert_eq!(read, lines);
    }

    #[test]
    fn a_file_rewritten_in_place_is_read_again() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "one\n").unwrap();
        let (_, position) = drain(file.path(), None, 99);
        fs::write(&file, "uno\ndos\n").unwrap();
        assert_eq!(drain(file.path(), Some(position), 99).0, ["uno\n", "dos\n"]);
    }

    #[test]
    fn a_line_past_the_limit_costs_only_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(
            &file,
            format!("a\n{}\n{{\n  \"b\": 1\n}}", "x".repeat(5 * READ_BYTES)),
        )
        .unwrap();
        assert_eq!(
            drain(file.path(), None, 99).0,
            ["a\n", "too long", "{\n  \"b\": 1\n}"]
        );
    }
}
