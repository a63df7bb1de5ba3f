//! Whose the amounts are that a series without a session label has yet to show. With that, an
//! exclusion that comes between counting and sending still keeps them back.

use std::collections::BTreeMap;

use super::Amounts;
use super::sums::{lower, raise};
use crate::model::SessionKey;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shares {
    /// They add up to the series' total, less what it has shown.
    pub counted: BTreeMap<SessionKey, Amounts>,
    /// They are no part of the total, until their exclusion is removed.
    pub withheld: BTreeMap<SessionKey, Amounts>,
    /// Those in a delta that is not yet acknowledged.
    pub offered: Vec<SessionKey>,
}

/// What is to become of a session's share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    Count,
    Withhold,
    Forget,
}

impl Shares {
    pub fn count(&mut self, session: SessionKey, amounts: &[u64]) {
        raise(self.counted.entry(session).or_default(), amounts);
    }

    pub fn merge(&mut self, other: &Self) {
        for (session, amounts) in &other.counted {
            self.count(*session, amounts);
        }
        for (session, amounts) in &other.withheld {
            raise(self.withheld.entry(*session).or_default(), amounts);
        }
    }

    pub fn sessions(&self) -> Vec<SessionKey> {
        let all = self.counted.keys().chain(self.withheld.keys());
        all.chain(&self.offered).copied().collect()
    }

    pub(super) fn sum_of_counted(&self, size: usize) -> Amounts {
        let mut sum = vec![0; size];
        self.counted
            .values()
            .for_each(|amounts| raise(&mut sum, amounts));
        sum
    }

    /// Moves the share of `session` out of `total` or back into it. True if that rose.
    pub(super) fn apply(
        &mut self,
        session: SessionKey,
        ruling: Ruling,
        total: &mut Amounts,
    ) -> bool {
        if ruling == Ruling::Count {
            let Some(amounts) = self.withheld.remove(&session) else {
                return false;
            };
            raise(total, &amounts);
            self.count(session, &amounts);
            return true;
        }
        if let Some(amounts) = self.counted.remove(&session) {
            lower(total, &amounts);
            raise(self.withheld.entry(session).or_default(), &amounts);
        }
        if ruling == Ruling::Forget {
            self.withheld.remove(&session);
        }
        false
    }
}
