//! Asks an endpoint whether it takes a signal, with a request that holds no data.

use tokio::runtime::Handle;

use crate::otlp;
use crate::transport::{Client, Destination, Obstacle, Reply, Transport};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acceptance {
    Accepted,
    NoPipeline(String),
    Unreachable(String),
    Refused(String),
}

pub fn probe(destination: &Destination, runtime: &Handle) -> Acceptance {
    let reply = Client::new(destination.clone(), runtime.clone())
        .map(|mut client| client.send(otlp::probe()));
    match reply {
        Ok(Reply::Accepted { .. }) => Acceptance::Accepted,
        // Loki's answer to a request with no records.
        Ok(Reply::Refused(reason)) if reason.contains("at least one valid stream") => {
            Acceptance::Accepted
        }
        Ok(Reply::Blocked {
            reason,
            obstacle: Obstacle::NoPipeline,
            ..
        }) => Acceptance::NoPipeline(reason),
        Ok(Reply::Refused(reason)) => {
            Acceptance::Refused(format!("{reason}; check the protocol and the compression"))
        }
        Ok(Reply::Unavailable { reason, .. }) => Acceptance::Unreachable(reason),
        Ok(reply) => Acceptance::Refused(reply.reason().to_owned()),
        Err(error) => Acceptance::Refused(error.to_string()),
    }
}
