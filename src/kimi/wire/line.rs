//! One line to its records. Usually that is one, but a crash can glue a record to a torn one.

use serde::de::IgnoredAny;

use super::kind::{Depth, Kind, next_record};
use super::record::Record;

/// Bounds the work on a line that is made of nested record openings.
const MOST_RECOVERIES: usize = 16;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Sound,
    /// Some of the line could not be read.
    Damaged,
}

pub fn parse_line(line: &[u8], depth: Depth, mut each: impl FnMut(Record)) -> Condition {
    parse_line_with(line, depth, |kind, json| {
        Record::parse(kind, json).map(&mut each).is_some()
    })
}

/// Offers `accept` each record that `depth` needs, as a part of `line`. It may be offered bytes
/// that are no JSON, and must then do nothing and return false.
pub fn parse_line_with(
    line: &[u8],
    depth: Depth,
    mut accept: impl FnMut(Kind, &[u8]) -> bool,
) -> Condition {
    let line = trim(line);
    if let Some(kind) = Kind::sniff(line) {
        let settled = if kind.is_needed_at(depth) {
            accept(kind, line)
        } else {
            line.ends_with(b"}") && next_record(line).is_none()
        };
        if settled {
            return Condition::Sound;
        }
    }
    parse_fully(line, depth, accept)
}

fn parse_fully(
    mut rest: &[u8],
    depth: Depth,
    mut accept: impl FnMut(Kind, &[u8]) -> bool,
) -> Condition {
    let mut failures = 0;
    let mut condition = Condition::Sound;
    while !rest.is_empty() && failures < MOST_RECOVERIES {
        // A comma or bracket after a value shows that it is nested in a torn record.
        let whole = Kind::parse(rest)
            .filter(|&(_, end)| !matches!(rest.get(end), Some(b',' | b'}' | b']')));
        if let Some((kind, end)) = whole {
            if kind.is_needed_at(depth) && !accept(kind, &rest[..end]) {
                condition = Condition::Damaged;
            }
            rest = trim(&rest[end..]);
        } else {
            failures += 1;
            condition = Condition::Damaged;
            // Whatever its layout, a record may follow the NULs that a crash leaves.
            let after_nuls = rest.iter().position(|&byte| byte != 0).filter(|&at| at > 0);
            rest = after_nuls
                .or_else(|| next_record(rest))
                .map_or(&[], |at| &rest[at..]);
        }
    }
    condition
}

/// Whether a last line with no newline is whole, rather than the start of a record.
pub fn is_whole(line: &[u8]) -> bool {
    let line = trim(line);
    let mut values = serde_json::Deserializer::from_slice(line).into_iter::<IgnoredAny>();
    line.ends_with(b"}") && values.all(|value| value.is_ok())
}

fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(line)
        .trim_ascii()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const USAGE: &str = r#"{"type":"usage.record","model":"big","usage":{"output":7},"time":5}"#;
    const LINES: &[&str] = &[
        USAGE,
        r#"{"type":"context.append_loop_event","agentId":"main","event":{"type":"step.end","uuid":"u"},"time":6}"#,
        r#"{"type":"context.append_loop_event","event":{"type":"content.part","part":{"type":"text","text":"{\"type\":\"usage.record\"}"}}}"#,
        r#"{"type":"context.append_loop_event","event":{"type":"tool.call","name":"X","args":{"type":"usage.record","usage":{}},"n":1}}"#,
        r#"{"type":"context.append_loop_event","x":{"event":{"type":"step.end"}},"event":{"type":"step.begin"}}"#,
        r#"{"type":"tools.settled","tools":[{"parameters":{"type":"object"}}],"time":1}"#,
        r#"{"message":{"type":"usage.record","usage":{}},"type":"agent.message.appended"}"#,
        r#"{ "usage": {"output": 7}, "type": "usage.record" }"#,
        r#"{"type":"usage\u002erecord","usage":{"output":8}}"#,
    ];

    fn read(line: &[u8], depth: Depth) -> (Vec<Record>, Condition) {
        let mut records = Vec::new();
        let condition = parse_line(line, depth, |record| records.push(record));
        (records, condition)
    }

    fn usage_alone() -> Vec<Record> {
        read(USAGE.as_bytes(), Depth::Calls).0
    }

    #[test]
    fn a_record_glued_to_a_line_torn_anywhere_is_recovered() {
        for line in [LINES[0], LINES[1], LINES[2], LINES[5]] {
            for cut in 1..line.len() {
                let glued = format!("{}{USAGE}", &line[..cut]);
                assert_eq!(
                    read(glued.as_bytes(), Depth::Calls),
                    (usage_alone(), Condition::Damaged),
                    "{glued}"
                );
            }
        }
    }

    #[test]
    fn a_record_quoted_or_nested_in_another_is_not_one() {
        for line in [LINES[2], LINES[3], LINES[6]] {
            assert_eq!(
                read(line.as_bytes(), Depth::Calls),
                (vec![], Condition::Sound),
                "{line}"
            );
            assert_eq!(
                read(&line.as_bytes()[..line.len() - 1], Depth::Calls).0,
                [],
                "{line}"
            );
        }
    }

    #[test]
    fn nuls_cost_only_themselves() {
        for line in [format!("\0\0\0{USAGE}"), format!("{USAGE}\0\0\0ent\":1}}")] {
            assert_eq!(
                read(line.as_bytes(), Depth::Calls),
                (usage_alone(), Condition::Damaged)
            );
        }
    }

    #[test]
    fn absurd_nesting_is_only_a_bad_line() {
        for opening in ["[", r#"{"type":"usage.record","usage":"#, r#"[{"text":"#] {
            let line = format!(
                r#"{{"type":"turn.prompt","input":{}"#,
                opening.repeat(50_000)
            );
            assert_eq!(
                read(line.as_bytes(), Depth::Events),
                (vec![], Condition::Damaged)
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn fast_rejection_agrees_with_a_full_parse(
            pieces in prop::collection::vec((prop::sample::select(LINES), 0..300_usize), 1..4),
            depth in prop::sample::select(&[Depth::Calls, Depth::Events][..]),
        ) {
            let line: String = pieces.iter().map(|(line, cut)| &line[..line.len().min(*cut)]).collect();
            let mut plain = Vec::new();
            parse_fully(trim(line.as_bytes()), depth, |kind, json| {
                Record::parse(kind, json).map(|record| plain.push(record)).is_some()
            });
            let fast = read(line.as_bytes(), depth).0;
            // Only a full parse finds a reordered record glued to a whole one, which nothing writes.
            let reordered = pieces[1..].iter().any(|(line, _)| LINES[7..].contains(line));
            prop_assert!(fast == plain || reordered, "{line}");
        }
    }
}
