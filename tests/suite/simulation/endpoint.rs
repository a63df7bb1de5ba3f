//! An endpoint that gives every kind of reply, and at which the bridge can crash.

use std::fmt;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use kimi_otel::model::{EndpointId, Signal};
use kimi_otel::transport::{Arrival, Obstacle, Packing, Reply, Transport};

use crate::support::Received;

/// What a simulated SIGKILL unwinds with.
pub struct Crash;

pub struct Backend {
    pub received: Received,
    /// The points that it may have, for all that the bridge knows.
    pub offered: Received,
    pub is_recovering: bool,
    /// No request may have any of these, whatever becomes of it.
    pub secrets: Vec<String>,
    /// From a few records, so that there are many requests, to all of them.
    most_bytes: usize,
    random: Rng,
}

impl Backend {
    pub fn new(mut random: Rng) -> Self {
        Self {
            received: Received::default(),
            offered: Received::default(),
            is_recovering: false,
            secrets: Vec::new(),
            most_bytes: 8_000 << random.u8(..4),
            random,
        }
    }
}

pub struct Endpoint {
    pub name: String,
    pub signal: Signal,
    pub backend: Arc<Mutex<Backend>>,
}

impl Transport for Endpoint {
    fn id(&self) -> EndpointId {
        EndpointId::of(&self.to_string())
    }

    fn send(&mut self, request: bytes::Bytes, meanwhile: &mut dyn FnMut()) -> Reply {
        meanwhile();
        let mut backend = self.backend.lock().unwrap();
        for secret in &backend.secrets {
            assert_eq!(
                memchr::memmem::find(&request, secret.as_bytes()),
                None,
                "{secret} in {self}"
            );
        }
        let unavailable = |arrival| Reply::Unavailable {
            reason: String::new(),
            arrival,
            overloaded: true,
            retry_after: None,
        };
        let blocked = |arrival| Reply::Blocked {
            reason: String::new(),
            arrival,
            obstacle: Obstacle::Other,
        };
        let roll = Some(backend.random.u8(..20))
            .filter(|&roll| roll < 4 || !backend.is_recovering)
            .unwrap_or(u8::MAX);
        let (is_stored, reply) = match roll {
            0 => (false, Some(unavailable(Arrival::Never))),
            1 => (false, Some(unavailable(Arrival::Possible))),
            2 | 3 => (true, Some(unavailable(Arrival::Possible))),
            4 => (false, Some(blocked(Arrival::Never))),
            5 => (backend.random.bool(), Some(blocked(Arrival::Possible))),
            // Loki stores what it can of a batch that it refuses; Prometheus stores none.
            6 if self.signal != Signal::Metrics => {
                (backend.random.bool(), Some(Reply::Refused(String::new())))
            }
            7 => (false, Some(Reply::TooLarge(String::new()))),
            8 => (
                true,
                Some(Reply::Accepted {
                    rejected: 1,
                    message: String::new(),
                }),
            ),
            9 | 10 => (roll == 9, None),
            6 | 11 | 12 => (false, Some(Reply::Refused(String::new()))),
            _ => (
                true,
                Some(Reply::Accepted {
                    rejected: 0,
                    message: String::new(),
                }),
            ),
        };
        if is_stored {
            backend.received.add_protobuf(self.signal, &request);
        }
        if self.signal == Signal::Metrics && ![0, 4].contains(&roll) {
            backend.offered.add_protobuf(self.signal, &request);
        }
        drop(backend);
        reply.unwrap_or_else(|| std::panic::resume_unwind(Box::new(Crash)))
    }

    fn packing(&self) -> Packing {
        Packing {
            json: false,
            gzip: false,
            most_bytes: self.backend.lock().unwrap().most_bytes,
        }
    }

    fn time_limit(&self) -> std::time::Duration {
        std::time::Duration::MAX
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}", self.signal, self.name)
    }
}
