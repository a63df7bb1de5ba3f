//! What each record was made with when it first may have reached an endpoint.

use super::blocks::{Item, Kind, List};
use super::format::{self, SealBlock};
use super::{Fault, QueueId, Tx};
use crate::model::{EndpointId, Fingerprint, Seal};

/// With its entry's position.
type Sealed = (u64, Seal);

impl Item for Sealed {
    fn position(&self) -> u64 {
        self.0
    }

    fn encode(items: &[Self]) -> Vec<u8> {
        let mut block = SealBlock::default();
        for (position, seal) in items {
            let mut kind = seal.clone();
            let nanos = kind
                .price
                .cost
                .as_mut()
                .map(|cost| std::mem::take(&mut cost.nanos));
            let known = block.kinds.iter().position(|known| *known == kind);
            block
                .kind_of
                .push(known.unwrap_or(block.kinds.len()) as u64);
            block.kinds.extend(known.is_none().then_some(kind));
            block.positions.push(*position);
            block.cost_nanos.push(nanos.unwrap_or(0));
        }
        format::encode(&block)
    }

    fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
        let block: SealBlock = format::decode(bytes)?;
        let seal = |((position, kind), nanos): ((&u64, &u64), &u64)| {
            let mut seal = block.kinds.get(usize::try_from(*kind).ok()?)?.clone();
            if let Some(cost) = &mut seal.price.cost {
                cost.nanos = *nanos;
            }
            Some((*position, seal))
        };
        block
            .positions
            .iter()
            .zip(&block.kind_of)
            .zip(&block.cost_nanos)
            .map(seal)
            .collect()
    }
}

/// All positions are in order.
impl<'c> Tx<'c> {
    pub fn seals(
        &self,
        queue: QueueId,
        endpoint: EndpointId,
        positions: &[u64],
    ) -> Result<Vec<Sealed>, Fault> {
        self.seal_list(queue, endpoint).find(positions)
    }

    pub fn seal(
        &self,
        queue: QueueId,
        endpoint: EndpointId,
        seals: &[Sealed],
    ) -> Result<(), Fault> {
        self.seal_list(queue, endpoint).insert(seals)
    }

    pub fn unseal(
        &self,
        queue: QueueId,
        endpoint: EndpointId,
        positions: &[u64],
    ) -> Result<(), Fault> {
        self.seal_list(queue, endpoint).remove::<Sealed>(positions)
    }

    fn seal_list(&self, queue: QueueId, endpoint: EndpointId) -> List<'_, 'c> {
        List {
            tx: self,
            id: Fingerprint(queue.0).and("seals").and_number(endpoint.0),
            kind: Kind::Seals,
        }
    }

    /// From the seals of every queue and endpoint.
    pub(super) fn unseal_everywhere(&self, positions: &[u64]) -> Result<(), Fault> {
        self.lists(Kind::Seals)?
            .iter()
            .try_for_each(|list| list.remove::<Sealed>(positions))
    }
}
