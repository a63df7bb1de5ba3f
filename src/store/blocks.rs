//! Long sorted lists, stored a block to a row. A row for each item would cost more than the events do.
//!
//! A block holds the items from its `first` position up to the next block's.

use std::ops::Range;

use super::{Fault, Tx};
use crate::model::Fingerprint;

const MOST_ITEMS: usize = 512;
/// Items that come after a block of this size start another, so that adding one rewrites little.
const CLOSED_AT: usize = 24;

pub trait Item: Sized {
    /// Unique in its list.
    fn position(&self) -> u64;

    fn encode(items: &[Self]) -> Vec<u8>;

    fn decode(bytes: &[u8]) -> Option<Vec<Self>>;
}

/// What a list's items are. The numbers are stored.
#[derive(Clone, Copy)]
pub enum Kind {
    Entries = 1,
    Seals = 2,
}

pub struct List<'t, 'c> {
    pub tx: &'t Tx<'c>,
    pub id: Fingerprint,
    pub kind: Kind,
}

impl<'c> Tx<'c> {
    /// Those that are not empty.
    pub(super) fn lists(&self, kind: Kind) -> Result<Vec<List<'_, 'c>>, Fault> {
        let sql = "SELECT DISTINCT list FROM blocks WHERE kind = ?";
        self.all(sql, [kind as u8], |row| {
            Ok(List {
                tx: self,
                id: row.get(0)?,
                kind,
            })
        })
    }
}

/// What is known of a block that was damaged.
pub struct Lost {
    pub positions: Range<u64>,
    pub count: u64,
}

struct Block<T> {
    first: u64,
    items: Vec<T>,
}

impl List<'_, '_> {
    pub fn count(&self) -> Result<u64, Fault> {
        self.tx
            .number("SELECT sum(count) FROM blocks WHERE list = ?", [self.id])
    }

    /// Up to `limit` items, from the position `from` on.
    pub fn read<T: Item>(&self, from: u64, limit: usize) -> Result<Vec<T>, Fault> {
        let (mut found, mut next) = (Vec::new(), self.block_of(from)?);
        while found.len() < limit
            && let Some(first) = next
        {
            let items = self.load::<T>(first)?.items;
            found.extend(items.into_iter().filter(|item| item.position() >= from));
            next = self.block_after(first)?;
        }
        found.truncate(limit);
        Ok(found)
    }

    /// The items at these positions, which are in order.
    pub fn find<T: Item>(&self, positions: &[u64]) -> Result<Vec<T>, Fault> {
        let mut found = Vec::new();
        self.visit(
            positions,
            |position| *position,
            |block: Option<Block<T>>, positions| {
                let items = block.into_iter().flat_map(|block| block.items);
                found
                    .extend(items.filter(|item| positions.binary_search(&item.position()).is_ok()));
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// `items` are in order. Each replaces one at the same position.
    pub fn insert<T: Item + Clone>(&self, items: &[T]) -> Result<(), Fault> {
        self.visit(items, T::position, |block: Option<Block<T>>, new| {
            let is_closed = |block: &Block<T>| {
                block.items.len() >= CLOSED_AT
                    && block.items.last().map(T::position) < new.first().map(T::position)
            };
            let Some(block) = block.filter(|block| !is_closed(block)) else {
                return self.store(None, new);
            };
            // The sort is stable, so the new item is the one that is kept.
            let mut merged = new.to_vec();
            merged.extend(block.items);
            merged.sort_by_key(T::position);
            merged.dedup_by_key(|item| item.position());
            self.store(Some(block.first), &merged)
        })
    }

    /// `positions` are in order.
    pub fn remove<T: Item>(&self, positions: &[u64]) -> Result<(), Fault> {
        self.visit(
            positions,
            |position| *position,
            |block: Option<Block<T>>, positions| {
                let Some(mut block) = block else {
                    return Ok(());
                };
                let before = block.items.len();
                block
                    .items
                    .retain(|item| positions.binary_search(&item.position()).is_err());
                if block.items.len() == before {
                    Ok(())
                } else {
                    self.store(Some(block.first), &block.items)
                }
            },
        )
    }

    /// Takes out the items that `is_taken`, a block at a time, and hands them to `take`.
    pub fn extract<T: Item>(
        &self,
        is_taken: impl Fn(&T) -> bool,
        mut take: impl FnMut(Vec<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut next = self.block_of(0)?;
        while let Some(first) = next {
            next = self.block_after(first)?;
            let (taken, kept): (Vec<T>, Vec<T>) =
                self.load(first)?.items.into_iter().partition(&is_taken);
            if !taken.is_empty() {
                self.store(Some(first), &kept)?;
                take(taken)?;
            }
        }
        Ok(())
    }

    pub fn take_lost(&self) -> Result<Vec<Lost>, Fault> {
        let sql = "DELETE FROM lost_blocks WHERE list = ? RETURNING first, next, count";
        self.tx.all(sql, [self.id], |row| {
            Ok(Lost {
                positions: row.get(0)?..row.get(1)?,
                count: row.get(2)?,
            })
        })
    }

    /// Calls `each` with every block that some of the sorted `wanted` belong in, and with those.
    fn visit<T: Item, W>(
        &self,
        mut wanted: &[W],
        position: impl Fn(&W) -> u64,
        mut each: impl FnMut(Option<Block<T>>, &[W]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        while let Some(lowest) = wanted.first().map(&position) {
            let Some(first) = self.block_of(lowest)? else {
                return each(None, wanted);
            };
            let end = self.block_after(first)?.unwrap_or(u64::MAX);
            let (inside, rest) =
                wanted.split_at(wanted.partition_point(|item| position(item) < end));
            each(Some(self.load(first)?), inside)?;
            wanted = rest;
        }
        Ok(())
    }

    /// The last block that begins at `position` or before, or else the first of all.
    fn block_of(&self, position: u64) -> Result<Option<u64>, Fault> {
        let sql = "SELECT coalesce(
            (SELECT max(first) FROM blocks WHERE list = ?1 AND first <= ?2),
            (SELECT min(first) FROM blocks WHERE list = ?1))";
        Ok(self
            .tx
            .one(sql, (self.id, position), |row| row.get(0))?
            .flatten())
    }

    fn block_after(&self, first: u64) -> Result<Option<u64>, Fault> {
        let sql = "SELECT min(first) FROM blocks WHERE list = ? AND first > ?";
        Ok(self
            .tx
            .one(sql, (self.id, first), |row| row.get(0))?
            .flatten())
    }

    /// A block that is damaged is set aside, and comes back empty.
    fn load<T: Item>(&self, first: u64) -> Result<Block<T>, Fault> {
        let sql = "SELECT body FROM blocks WHERE list = ? AND first = ?";
        let decode =
            |row: &rusqlite::Row<'_>| Ok(row.get_ref(0)?.as_bytes().ok().and_then(T::decode));
        let items = self.tx.one(sql, (self.id, first), decode)?.flatten();
        if items.is_none() {
            let end = self.block_after(first)?.unwrap_or(i64::MAX.cast_unsigned());
            let sql = "INSERT INTO lost_blocks SELECT list, first, ?3, count FROM blocks WHERE list = ?1 AND first = ?2";
            self.tx.execute(sql, (self.id, first, end))?;
            self.store::<T>(Some(first), &[])?;
            self.tx.set_aside("block", self.id.and_number(first))?;
        }
        Ok(Block {
            first,
            items: items.unwrap_or_default(),
        })
    }

    fn store<T: Item>(&self, replaced: Option<u64>, items: &[T]) -> Result<(), Fault> {
        if replaced.is_some() && replaced != items.first().map(T::position) {
            self.tx.execute(
                "DELETE FROM blocks WHERE list = ? AND first = ?",
                (self.id, replaced),
            )?;
        }
        for block in items.chunks(MOST_ITEMS) {
            let values = (
                self.id,
                block[0].position(),
                self.kind as u8,
                block.len(),
                T::encode(block),
            );
            self.tx.execute(
                "INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?)",
                values,
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::store::{Store, Survives, format};

    impl Item for (u64, u64) {
        fn position(&self) -> u64 {
            self.0
        }

        fn encode(items: &[Self]) -> Vec<u8> {
            format::encode(&items.to_vec())
        }

        fn decode(bytes: &[u8]) -> Option<Vec<Self>> {
            format::decode(bytes)
        }
    }

    #[test]
    fn a_list_behaves_as_a_sorted_map() {
        let store = Store::temporary().unwrap();
        let tx = store.begin(Survives::Kill).unwrap();
        let list = List {
            tx: &tx,
            id: Fingerprint(1),
            kind: Kind::Entries,
        };
        let (mut random, mut truth) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for round in 0..400 {
            let (from, spread, count) = (
                random.u64(..9_000),
                random.u64(1..3_000),
                1 << random.u8(..11),
            );
            let some: BTreeMap<_, _> = (0..count)
                .map(|_| (from + random.u64(..spread), round))
                .collect();
            let positions: Vec<_> = some.keys().copied().collect();
            let known = positions
                .iter()
                .filter_map(|at| Some((*at, *truth.get(at)?)));
            assert_eq!(
                list.find::<(u64, u64)>(&positions).unwrap(),
                Vec::from_iter(known)
            );
            if random.bool() {
                list.insert(&Vec::from_iter(some.clone())).unwrap();
                truth.extend(some);
            } else {
                list.remove::<(u64, u64)>(&positions).unwrap();
                truth.retain(|position, _| !some.contains_key(position));
            }
            let page = truth
                .range(from..)
                .take(700)
                .map(|(at, value)| (*at, *value));
            assert_eq!(
                list.read::<(u64, u64)>(from, 700).unwrap(),
                Vec::from_iter(page)
            );
            assert_eq!(list.count().unwrap(), truth.len() as u64);
        }
    }
}
