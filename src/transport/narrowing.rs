//! Finds the items at fault in a request that was refused, by sending it again in halves.
//!
//! Each halving costs credit, which any success restores. With none left, a refused part is tested
//! by two of its items, so an endpoint that refuses everything costs three requests a batch.

use super::{Limits, Size};

/// Enough to get down to one item of the largest request.
const CREDIT: u32 = 16;
/// A smaller limit is more likely chance.
const LEAST_ITEMS_LIMIT: usize = 50;

/// Items, by their places in the batch, in order.
pub type Part = Vec<usize>;

#[derive(Debug)]
pub struct Narrowing {
    /// The last one is sent next.
    parts: Vec<Part>,
    doubt: Option<Doubt>,
    credit: u32,
    finding: Finding,
    random: fastrand::Rng,
}

/// The rest of a refused part, while single items of it are tried.
#[derive(Debug)]
struct Doubt {
    rest: Part,
    is_last_try: bool,
}

#[derive(Debug, Default)]
struct Finding {
    was_too_large: bool,
    was_refused: bool,
    has_culprit: bool,
    largest_accepted: Size,
}

impl Default for Narrowing {
    fn default() -> Self {
        Self {
            parts: Vec::new(),
            doubt: None,
            credit: CREDIT,
            finding: Finding::default(),
            random: fastrand::Rng::new(),
        }
    }
}

impl Narrowing {
    pub fn begin(&mut self, items: usize) {
        self.parts = vec![(0..items).collect()];
        self.finding = Finding::default();
    }

    /// What to send now. `None` once the whole batch is settled.
    pub fn part(&self) -> Option<&[usize]> {
        self.parts.last().map(Vec::as_slice)
    }

    /// Returns the part that was sent.
    pub fn accepted(&mut self, size: Size) -> Part {
        let part = self.parts.pop().unwrap_or_default();
        self.credit = CREDIT;
        self.parts.extend(self.doubt.take().map(|doubt| doubt.rest));
        let largest = &mut self.finding.largest_accepted;
        *largest = Size {
            items: largest.items.max(size.items),
            bytes: largest.bytes.max(size.bytes),
        };
        part
    }

    /// Returns the items that are given up, if any are yet.
    pub fn refused(&mut self, is_too_large: bool) -> Option<Part> {
        let mut part = self.parts.pop().unwrap_or_default();
        self.finding.was_too_large |= is_too_large;
        self.finding.was_refused |= !is_too_large;
        if part.len() > 1 {
            if let Some(credit) = self.credit.checked_sub(1) {
                self.credit = credit;
                self.parts.extend([part.split_off(part.len() / 2), part]);
            } else {
                // The newest first, since being too old is the usual fault of a whole batch.
                self.try_one(part.len() - 1, part, false);
            }
            return None;
        }
        match self.doubt.take() {
            Some(Doubt {
                rest,
                is_last_try: false,
            }) if rest.len() > 1 => {
                let at = self.random.usize(..rest.len());
                self.try_one(at, rest, true);
            }
            Some(Doubt { rest, .. }) if rest.len() == 1 => self.parts.push(rest),
            Some(Doubt { rest, .. }) => part.extend(rest),
            None => {}
        }
        self.finding.has_culprit = true;
        part.sort_unstable();
        Some(part)
    }

    /// Ends the batch, and returns all of it that is not settled.
    pub fn abandon(&mut self) -> Part {
        let doubted = self.doubt.take().map(|doubt| doubt.rest);
        let mut rest: Part = self.parts.drain(..).chain(doubted).flatten().collect();
        rest.sort_unstable();
        self.finding = Finding::default();
        rest
    }

    /// Of a batch that was refused as a whole and then accepted in parts: its fault was its size.
    pub fn limits_found(&self) -> Option<Limits> {
        let Finding {
            was_too_large,
            was_refused,
            has_culprit,
            largest_accepted,
        } = self.finding;
        let limits = Limits {
            items: Some(largest_accepted.items)
                .filter(|items| was_refused && *items >= LEAST_ITEMS_LIMIT),
            bytes: was_too_large.then_some(largest_accepted.bytes),
        };
        (self.parts.is_empty() && !has_culprit && limits != Limits::default()).then_some(limits)
    }

    fn try_one(&mut self, at: usize, mut rest: Part, is_last_try: bool) {
        self.parts.push(vec![rest.remove(at)]);
        self.doubt = Some(Doubt { rest, is_last_try });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Returns the items that were given up, and how many requests it took.
    fn deliver(
        narrowing: &mut Narrowing,
        items: usize,
        is_refused: impl Fn(&[usize]) -> bool,
    ) -> (Part, usize) {
        let (mut accepted, mut given_up, mut requests) = (Part::new(), Part::new(), 0);
        narrowing.begin(items);
        while let Some(part) = narrowing.part() {
            requests += 1;
            if is_refused(part) {
                given_up.extend(narrowing.refused(false).unwrap_or_default());
            } else {
                let items = part.len();
                accepted.extend(narrowing.accepted(Size { items, bytes: 0 }));
            }
        }
        let mut all = [accepted, given_up.clone()].concat();
        all.sort_unstable();
        assert_eq!(all, Part::from_iter(0..items), "each is settled once");
        given_up.sort_unstable();
        (given_up, requests)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_items_at_fault_are_given_up(bad in proptest::collection::btree_set(0..3000_usize, 0..6)) {
            let mut narrowing = Narrowing::default();
            let (given_up, requests) = deliver(&mut narrowing, 3000, |part| part.iter().any(|item| bad.contains(item)));
            prop_assert_eq!(given_up, Part::from_iter(bad.clone()));
            prop_assert!(requests <= 1 + 24 * bad.len());
            prop_assert_eq!(narrowing.limits_found(), None);
        }

        #[test]
        fn all_after_a_run_of_refused_items_arrives(too_old in 0..3000_usize) {
            let (given_up, requests) = deliver(&mut Narrowing::default(), 3000, |part| part[0] < too_old);
            prop_assert_eq!(given_up, Part::from_iter(0..too_old));
            prop_assert!(requests < 400, "{requests}");
        }
    }

    #[test]
    fn an_endpoint_that_refuses_everything_costs_three_requests_a_batch() {
        let mut narrowing = Narrowing::default();
        assert!(deliver(&mut narrowing, 3000, |_| true).1 < 64);
        assert_eq!(deliver(&mut narrowing, 3000, |_| true).1, 3);
    }

    #[test]
    fn a_batch_that_is_accepted_in_parts_shows_a_limit() {
        let mut narrowing = Narrowing::default();
        assert_eq!(
            deliver(&mut narrowing, 800, |part| part.len() > 200).0,
            [0; 0]
        );
        assert_eq!(
            narrowing.limits_found(),
            Some(Limits {
                items: Some(200),
                bytes: None
            })
        );
    }
}
