//! Asks an endpoint whether it takes a signal, with a request that holds no data.

use tokio::runtime::Handle;

use crate::encode;
use crate::transport::{Cancel, Client, Endpoint, Obstacle, Reply, Transport};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acceptance {
    Accepted,
    NoPipeline(String),
    Unreachable(String),
    Refused(String),
}

pub fn probe(endpoint: &Endpoint, runtime: &Handle) -> Acceptance {
    let mut client = match Client::new(endpoint.clone(), runtime.clone(), Cancel::default()) {
        Ok(client) => client,
        Err(error) => return Acceptance::Refused(error.to_string()),
    };
    let packing = client.packing();
    match packing.pack(encode::probe(endpoint.signal, packing.json)) {
        Ok(body) => judge(client.send(body, &mut || {})),
        Err(error) => Acceptance::Refused(format!("cannot compress a request: {error}")),
    }
}

fn judge(reply: Reply) -> Acceptance {
    match reply {
        Reply::Accepted { .. } => Acceptance::Accepted,
        // Loki's answer to a request with no records.
        Reply::Refused(reason) if reason.contains("at least one valid stream") => {
            Acceptance::Accepted
        }
        Reply::Refused(reason) => {
            Acceptance::Refused(format!("{reason}; check the protocol and the compression"))
        }
        Reply::Blocked {
            reason,
            obstacle: Obstacle::NoPipeline,
            ..
        } => Acceptance::NoPipeline(reason),
        Reply::Unavailable { reason, .. } => Acceptance::Unreachable(reason),
        Reply::Blocked { reason, .. } | Reply::TooLarge(reason) => Acceptance::Refused(reason),
    }
}
