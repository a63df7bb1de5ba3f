//! An endpoint that gives every kind of reply, and at which the bridge can crash.

use std::fmt;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use kimi_otel::journal::Fate;
use kimi_otel::signal::Signal;
use kimi_otel::transport::{Obstacle, Reply, Transport};

use crate::support::Received;

/// What a simulated SIGKILL unwinds with.
pub struct Crash;

pub struct Backend {
    pub received: Received,
    pub is_recovering: bool,
    pub random: Rng,
}

pub struct Endpoint(pub Signal, pub Arc<Mutex<Backend>>);

impl Transport for Endpoint {
    fn send(&mut self, request: Vec<u8>) -> Reply {
        let mut backend = self.1.lock().unwrap();
        let unavailable = |fate| Reply::Unavailable {
            reason: String::new(),
            fate,
            overloaded: true,
            retry_after: None,
        };
        let blocked = |fate| Reply::Blocked {
            reason: String::new(),
            fate,
            obstacle: Obstacle::Other,
        };
        let roll = Some(backend.random.u8(..20))
            .filter(|&roll| roll < 4 || !backend.is_recovering)
            .unwrap_or(u8::MAX);
        let (is_stored, reply) = match roll {
            0 => (false, Some(unavailable(Fate::NeverArrived))),
            1 => (false, Some(unavailable(Fate::MayHaveArrived))),
            2 | 3 => (true, Some(unavailable(Fate::MayHaveArrived))),
            4 => (false, Some(blocked(Fate::NeverArrived))),
            5 => (backend.random.bool(), Some(blocked(Fate::MayHaveArrived))),
            // Loki stores what it can of a batch that it refuses; Prometheus stores none.
            6 if self.0 != Signal::Metrics => {
                (backend.random.bool(), Some(Reply::Refused(String::new())))
            }
            7 if self.0 != Signal::Metrics => (false, Some(Reply::TooLarge(String::new()))),
            8 => (
                true,
                Some(Reply::Accepted {
                    rejected: 1,
                    message: String::new(),
                }),
            ),
            9 | 10 => (roll == 9, None),
            // A delta whose acknowledgement is lost and whose repeat is refused does count twice.
            11 if !backend.received.points.iter().any(|point| point.is_delta) => {
                (false, Some(Reply::Refused(String::new())))
            }
            _ => (
                true,
                Some(Reply::Accepted {
                    rejected: 0,
                    message: String::new(),
                }),
            ),
        };
        if is_stored {
            backend.received.add_protobuf(self.0, &request);
        }
        drop(backend);
        reply.unwrap_or_else(|| std::panic::resume_unwind(Box::new(Crash)))
    }

    /// A few records, so that there are many requests.
    fn most_bytes(&self) -> usize {
        8_000
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the simulation")
    }
}
