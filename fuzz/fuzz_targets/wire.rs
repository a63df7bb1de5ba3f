//! Any bytes as a wire: nothing panics, and the calls are the same at either depth.
#![no_main]

use kimi_otel::kimi::resolve::{Context, Resolver};
use kimi_otel::kimi::wire::{self, Depth};
use kimi_otel::kimi::{Aliases, SessionInfo};
use kimi_otel::model::{Event, Origin};

fn calls(bytes: &[u8], depth: Depth) -> Vec<Event> {
    let (origin, aliases) = (Origin::default(), Aliases::default());
    let context = Context {
        origin: &origin,
        aliases: &aliases,
        session: &SessionInfo::default(),
    };
    let (mut resolver, mut events) = (Resolver::default(), Vec::new());
    for line in bytes.split(|&byte| byte == b'\n') {
        wire::is_whole(line);
        wire::parse_line(line, depth, |record| {
            resolver.push(record, context, &mut events)
        });
    }
    events.extend(resolver.pending().into_iter().map(|pending| pending.event));
    events
        .into_iter()
        .filter(|event| event.call().is_some())
        .map(|call| Event { turn: None, ..call })
        .collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert_eq!(calls(bytes, Depth::Calls), calls(bytes, Depth::Events));
});
