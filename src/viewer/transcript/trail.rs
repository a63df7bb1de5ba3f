//! The messages of every request of a session. Requests that begin alike share that beginning, so
//! this grows with the wires, and not with the sum of the requests.

use super::history::Entry;

#[derive(Debug, Default)]
pub(super) struct Trail {
    /// Each message, with the one before it.
    links: Vec<(Entry, End)>,
    /// The links of the latest request.
    latest: Vec<usize>,
}

/// A request's last message, if it has one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct End(Option<usize>);

impl Trail {
    /// If it `only_appends` to the latest request, their common start is not looked at.
    pub fn add(&mut self, messages: &[Entry], only_appends: bool) -> End {
        let pairs = self.latest.iter().zip(messages);
        let shared = if only_appends {
            pairs.len()
        } else {
            let is_same = |(link, entry): &(&usize, &Entry)| self.links[**link].0 == **entry;
            pairs.take_while(is_same).count()
        };
        self.latest.truncate(shared);
        for entry in &messages[shared..] {
            self.links.push((entry.clone(), self.end()));
            self.latest.push(self.links.len() - 1);
        }
        self.end()
    }

    fn end(&self) -> End {
        End(self.latest.last().copied())
    }

    pub fn messages(&self, End(last): End) -> Vec<Entry> {
        let links = std::iter::successors(last, |link| self.links[*link].1.0);
        let mut messages: Vec<_> = links.map(|link| self.links[link].0.clone()).collect();
        messages.reverse();
        messages
    }
}

#[cfg(test)]
mod tests {
    use super::super::source::At;
    use super::*;

    #[test]
    fn every_request_comes_back_and_each_message_is_kept_once() {
        let (mut trail, mut dice) = (Trail::default(), fastrand::Rng::with_seed(1));
        let (mut history, mut requests) = (Vec::new(), Vec::new());
        for offset in 0..500 {
            let is_undone = dice.u8(..20) == 0;
            if is_undone {
                history.truncate(dice.usize(..=history.len()));
            }
            history.push(Entry::Summary(At { offset, length: 1 }));
            requests.push((trail.add(&history, !is_undone), history.clone()));
        }
        assert_eq!(trail.links.len(), 500);
        for (end, messages) in requests {
            assert_eq!(trail.messages(end), messages);
        }
    }
}
