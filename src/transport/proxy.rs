//! An HTTP proxy. Its URL may hold a password, which is never shown.

use std::fmt;
use std::str::FromStr;

use url::Url;

#[derive(Clone, PartialEq, Eq)]
pub struct Proxy(Option<Url>);

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("expected an http:// or https:// proxy, such as http://proxy.example.com:3128, or `none`")]
pub struct InvalidProxy;

impl Proxy {
    /// The setting for going directly, whatever the variables say.
    pub const NONE: &str = "none";

    /// With the password.
    pub fn url(&self) -> Option<&Url> {
        self.0.as_ref()
    }
}

impl FromStr for Proxy {
    type Err = InvalidProxy;

    /// As in `HTTPS_PROXY`, `http://` may be left out.
    fn from_str(text: &str) -> Result<Self, InvalidProxy> {
        if text == Self::NONE {
            return Ok(Self(None));
        }
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = Url::parse(&format!("{scheme}{text}")).map_err(|_| InvalidProxy)?;
        // After a `/`, `?` or `#` that a password has unescaped, its start would pass for the host.
        let is_bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        let is_valid = is_bare && matches!(url.scheme(), "http" | "https");
        is_valid.then_some(Self(Some(url))).ok_or(InvalidProxy)
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(url) => f.write_str(&url.origin().ascii_serialization()),
            None => f.write_str(Self::NONE),
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
