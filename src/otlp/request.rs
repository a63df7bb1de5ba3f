//! One export request, in protobuf.

use super::{Envelope, Labels, logs, spans};
use crate::journal::{Installation, Outgoing, Stream};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub body: Vec<u8>,
    /// How many events or series went into it.
    pub items: usize,
}

/// A request with no data, which shows whether an endpoint takes a signal.
pub fn probe() -> Vec<u8> {
    Envelope::new(&Labels::default(), false, &Installation::default()).wrap(|_| {})
}

/// A request with the first of `items` and as many more as fit `most_bytes`. They are all log
/// records or all spans.
pub fn records<'a>(
    envelope: &Envelope,
    items: impl IntoIterator<Item = &'a Outgoing>,
    most_bytes: usize,
) -> Request {
    let mut count = 0;
    let body = envelope.wrap(|scope| {
        for item in items {
            let before = scope.0.len();
            match item.stream {
                Stream::Log(name) => logs::write(scope, envelope, item, name),
                Stream::Spans | Stream::Counters => spans::write(scope, envelope, item),
            }
            if count > 0 && scope.0.len() > most_bytes {
                scope.0.truncate(before);
                break;
            }
            count += 1;
        }
    });
    Request { body, items: count }
}
