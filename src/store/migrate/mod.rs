//! Brings a journal of an earlier format up to the current one. The old file is only read.

mod v1;

use rusqlite::{Connection, TransactionBehavior};

use super::open::FORMAT;
use super::{Fault, Tx};

type Step = fn(old: &Tx<'_>, new: &Tx<'_>) -> Result<(), Fault>;

/// For each earlier format, the oldest first, what copies it into an empty journal of the current one.
const LADDER: [Step; FORMAT as usize - 1] = [v1::copy];

pub fn upgrade(old: &Connection, format: u32, new: &Connection) -> Result<(), Fault> {
    let step = LADDER
        .get(format.wrapping_sub(1) as usize)
        .ok_or(Fault::Newer(format))?;
    new.set_prepared_statement_cache_capacity(128);
    let old = Tx::begin(old, TransactionBehavior::Deferred)?;
    let new = Tx::begin(new, TransactionBehavior::Immediate)?;
    step(&old, &new)?;
    new.commit()
}
