//! A type for each kind of id. Most are hashes, so that they say nothing about what they name.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Fingerprint;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl From<Fingerprint> for $name {
            fn from(fingerprint: Fingerprint) -> Self {
                Self(fingerprint.0)
            }
        }
    )*};
}

ids! {
    HomeId,
    /// A wire at one path.
    WireId,
    /// A session, wherever its folder is.
    SessionKey,
    /// One agent of one session, wherever its wire is.
    AgentKey,
    /// One spelling of a directory's path.
    DirectoryId,
    ProjectId,
    SpanId,
    EndpointId,
    /// A row number: envelopes are few.
    EnvelopeId,
}

impl HomeId {
    pub fn of(home: &Path) -> Self {
        Fingerprint::of(home.as_os_str().as_encoded_bytes()).into()
    }
}

impl WireId {
    pub fn of(file: &Path) -> Self {
        Fingerprint::of(file.as_os_str().as_encoded_bytes()).into()
    }
}

impl SessionKey {
    pub fn of(session: &str) -> Self {
        Fingerprint::of(session).into()
    }
}

impl AgentKey {
    pub fn of(session: &str, agent: &str) -> Self {
        Fingerprint::of(session).and(agent).into()
    }
}

impl SpanId {
    /// The id of a second span that is made from the same event.
    pub fn child(self, role: &str) -> Self {
        Fingerprint(self.0).and(role).into()
    }
}

impl EndpointId {
    /// `url` has no query, since a key there can change while the endpoint stays.
    pub fn of(url: &str) -> Self {
        let url = url.trim_end_matches('/');
        Fingerprint::of(url.replacen("://localhost", "://127.0.0.1", 1)).into()
    }
}
