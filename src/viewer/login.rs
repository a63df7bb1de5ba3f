//! How a browser proves that it is this user's.
//!
//! It logs in with the token that `view` prints, or with a code that works once. Only the code is
//! put on a command line, which other users can read. Either earns a cookie that is derived from a
//! secret in the state folder, and so outlives this process.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::model::hex;
use crate::platform;

const SECRET_FILE: &str = "view-secret";
const KEY_BYTES: usize = 16;
const CODE_LASTS: Duration = Duration::from_mins(2);
const COOKIE_LASTS: Duration = Duration::from_hours(365 * 24);

pub struct Login {
    port: u16,
    token: String,
    code: Mutex<Option<Code>>,
    secret: Mutex<Secret>,
}

struct Code {
    text: String,
    expires: Instant,
}

enum Secret {
    /// Read at each request, so that deleting the file takes effect at once.
    File(PathBuf),
    ForThisRun(String),
}

impl Login {
    /// Without a `state_dir` that can be written, a login lasts for this run.
    pub fn new(port: u16, state_dir: Option<&Path>) -> io::Result<Self> {
        let mut secret = match state_dir {
            Some(dir) => Secret::File(dir.join(SECRET_FILE)),
            None => Secret::ForThisRun(random_key()?),
        };
        secret.read_or_make()?;
        Ok(Self {
            port,
            token: random_key()?,
            code: Mutex::default(),
            secret: Mutex::new(secret),
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Works as long as this process runs.
    pub fn token_url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// Works once, and not for long.
    pub fn code_url(&self, now: Instant) -> io::Result<String> {
        let text = random_key()?;
        let url = format!("http://127.0.0.1:{}/?code={text}", self.port);
        let expires = now + CODE_LASTS;
        *lock(&self.code) = Some(Code { text, expires });
        Ok(url)
    }

    /// Whether a URL's `query` logs a browser in. It uses up the code, if it has that.
    pub fn redeem(&self, query: &str, now: Instant) -> bool {
        let code = lock(&self.code).take_if(|code| has(query, '&', "code", &code.text));
        code.is_some_and(|code| now < code.expires) || has(query, '&', "token", &self.token)
    }

    /// Whether a `Cookie` header is that of a browser that has logged in.
    pub fn knows(&self, cookies: &str) -> bool {
        let secret = lock(&self.secret).read();
        secret.is_some_and(|secret| {
            has(
                cookies,
                ';',
                &self.cookie_name(),
                &self.cookie_value(&secret),
            )
        })
    }

    /// The `Set-Cookie` header for a browser that has just logged in.
    pub fn cookie(&self) -> io::Result<String> {
        let secret = lock(&self.secret).read_or_make()?;
        // Lax, so that a dashboard's link to a call works.
        Ok(format!(
            "{}={}; Max-Age={}; HttpOnly; SameSite=Lax; Path=/",
            self.cookie_name(),
            self.cookie_value(&secret),
            COOKIE_LASTS.as_secs()
        ))
    }

    /// Cookies are shared between ports, so the name has ours.
    fn cookie_name(&self) -> String {
        format!("kimi_otel_{}", self.port)
    }

    fn cookie_value(&self, secret: &str) -> String {
        hex(&Sha256::digest(format!("{}:{secret}", self.port)))
    }
}

impl Secret {
    fn read(&self) -> Option<String> {
        match self {
            Self::ForThisRun(secret) => Some(secret.clone()),
            // Opening a pipe would hang.
            Self::File(path) if !path.is_file() => None,
            // A file that was cut short would give a cookie that can be guessed.
            Self::File(path) => fs::read_to_string(path)
                .ok()
                .filter(|secret| secret.len() == 2 * KEY_BYTES),
        }
    }

    fn read_or_make(&mut self) -> io::Result<String> {
        if let Some(secret) = self.read() {
            return Ok(secret);
        }
        let secret = random_key()?;
        if let Self::File(path) = self
            && let Err(error) = write_private(path, &secret)
        {
            tracing::warn!(
                "cannot write {}: {error}; a browser stays logged in only while this `view` runs",
                path.display()
            );
            *self = Self::ForThisRun(secret.clone());
        }
        Ok(secret)
    }
}

/// A temporary file is its owner's only, whatever the mode of the file that it replaces.
fn write_private(path: &Path, text: &str) -> io::Result<()> {
    let dir = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    platform::create_private_dir(dir)?;
    let mut file = NamedTempFile::new_in(dir)?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// Whether `pairs` has `name=key`.
fn has(pairs: &str, separator: char, name: &str, key: &str) -> bool {
    let mut values = pairs
        .split(separator)
        .filter_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='));
    // Comparing hashes tells nothing by its timing.
    values.any(|value| Sha256::digest(value) == Sha256::digest(key))
}

fn random_key() -> io::Result<String> {
    let mut bytes = [0; KEY_BYTES];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex(&bytes))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_expires_after_two_minutes() {
        let (login, now) = (Login::new(1, None).unwrap(), Instant::now());
        for (seconds, works) in [(119, true), (120, false)] {
            let url = login.code_url(now).unwrap();
            let (_, query) = url.split_once('?').unwrap();
            let later = now + Duration::from_secs(seconds);
            assert_eq!(login.redeem(query, later), works);
        }
    }

    #[test]
    fn a_cookie_is_for_one_port() {
        let dir = tempfile::tempdir().unwrap();
        let [one, two] = [1, 2].map(|port| Login::new(port, Some(dir.path())).unwrap());
        let cookie = one.cookie().unwrap();
        assert!(one.knows(&cookie));
        assert!(!two.knows(&cookie.replace("kimi_otel_1", "kimi_otel_2")));
    }
}
