//! Stores a request as chunks that are cut by their content, so that the history which each request
//! repeats is stored once, wherever in the body it has moved to.

use std::collections::HashSet;
use std::io::{self, Read};

use fastcdc::v2020::FastCDC;
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use rusqlite::{Connection, OptionalExtension};
use sha2::{Digest, Sha256};

use super::Fault;

/// Smaller chunks compress worse, and larger ones repeat more around each change.
const SMALLEST: u16 = 512;
const USUAL: u16 = 2048;
const LARGEST: u16 = 8192;

/// Returns the list of its chunks.
pub fn store(db: &Connection, request: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut find = db.prepare("SELECT id, bytes FROM chunks WHERE hash = ?")?;
    let mut put = db.prepare("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)")?;
    let mut ids = Vec::<i64>::new();
    for cut in FastCDC::new(request, SMALLEST.into(), USUAL.into(), LARGEST.into()) {
        let chunk = &request[cut.offset..][..cut.length];
        let hash = &Sha256::digest(chunk)[..16];
        let found = find.query_row([hash], |row| Ok((row.get(0)?, row.get::<_, Vec<u8>>(1)?)));
        match found.optional()? {
            Some((id, stored)) if expand(&stored).is_ok_and(|bytes| bytes == chunk) => ids.push(id),
            // A damaged chunk is written anew, or it would spoil the rest of its session.
            found => ids.push(put.insert((found.map(|(id, _)| id), hash, compress(chunk)?))?),
        }
    }
    Ok(postcard::to_stdvec(&ids)?)
}

pub fn load(db: &Connection, list: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut find = db.prepare("SELECT bytes FROM chunks WHERE id = ?")?;
    let mut request = Vec::new();
    for id in ids(list)? {
        let stored: Option<Vec<u8>> = find.query_row([id], |row| row.get(0)).optional()?;
        request.extend(expand(&stored.ok_or(Fault::Damaged)?)?);
    }
    Ok(request)
}

pub fn remove_unused(db: &Connection) -> Result<(), Fault> {
    let mut used = HashSet::new();
    let mut lists = db.prepare("SELECT request FROM bodies")?;
    for list in lists.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
        used.extend(ids(&list?)?);
    }
    let mut all = db.prepare("SELECT id FROM chunks")?;
    let all = all.query_map([], |row| row.get(0))?;
    let mut remove = db.prepare("DELETE FROM chunks WHERE id = ?")?;
    for id in all.collect::<Result<Vec<i64>, _>>()? {
        if !used.contains(&id) {
            remove.execute([id])?;
        }
    }
    Ok(())
}

fn ids(list: &[u8]) -> Result<Vec<i64>, Fault> {
    Ok(postcard::from_bytes(list)?)
}

pub fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressed = Vec::new();
    ZlibEncoder::new(bytes, Compression::default()).read_to_end(&mut compressed)?;
    Ok(compressed)
}

pub fn expand(compressed: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    let read = ZlibDecoder::new(compressed).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|_| Fault::Damaged)
}
