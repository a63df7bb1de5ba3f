//! Where an exporter's requests come from.

use std::time::Duration;

use bytes::Bytes;

use crate::encode::Request;
use crate::model::{EndpointId, Envelope, Millis};
use crate::policy::Gate;
use crate::store::{Fault, QueueId, SharedStore, StoreError, Tx};
use crate::transport::{Arrival, Packing, Size};

/// A feed has one batch open at a time. Its items are named by their places in it.
pub trait Feed: Send {
    /// Opens the next batch, and gives the request with all of it. `None` if nothing is to be sent now.
    fn next(&mut self, room: Size, now: Millis) -> Result<Option<Batch>, StoreError>;

    /// The request with only some of the open batch.
    fn part(&mut self, items: &[usize]) -> Result<Body, StoreError>;

    /// The open batch is in flight, and more is waiting.
    fn prepare(&mut self, _room: Size) {}

    fn settle(
        &mut self,
        tx: &Tx<'_>,
        items: &[usize],
        fate: Fate,
        now: Millis,
    ) -> Result<(), Fault>;

    /// How long it can rest, unless the journal changes.
    fn rest(&self, now: Millis) -> Duration;

    /// From the next batch on, nothing waits for its time.
    fn hurry(&mut self) {}

    /// It will never have more, whatever became of its last request.
    fn is_finished(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Acknowledged,
    Refused,
    Failed(Arrival),
}

pub struct Batch {
    pub body: Body,
    pub items: usize,
    /// More is waiting.
    pub is_full: bool,
}

#[derive(Clone)]
pub struct Body {
    pub bytes: Bytes,
    pub size: Size,
}

/// All that a feed knows of its destination.
pub struct Outlet {
    pub store: SharedStore,
    pub queue: QueueId,
    pub endpoint: EndpointId,
    pub gate: Gate,
    /// The one that the gate gives.
    pub envelope: Envelope,
    pub packing: Packing,
}

impl Outlet {
    /// `items` are as the endpoint would count them.
    pub fn pack(&self, request: Request, items: usize) -> Result<Body, StoreError> {
        let size = Size {
            items,
            bytes: request.body.len(),
        };
        let packed = self.packing.pack(request.body);
        packed
            .map(|bytes| Body { bytes, size })
            .map_err(|error| self.store.lock().error(Fault::Other(error.to_string())))
    }
}
