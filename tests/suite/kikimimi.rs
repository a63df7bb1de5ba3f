//! What kikimimi's receiver demands. It stops on two different records under one key.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

#[test]
fn our_requests_follow_its_rules() {
    for case in cases() {
        let user = User::with_case(&case);
        let sent = user.export(&["--final", "--signals", "logs", "--protocol", "http/json"]);
        let log = user.sink.log();
        assert!(
            log.headers
                .iter()
                .all(|headers| !headers.contains_key("content-encoding"))
        );
        assert!(
            log.bodies.iter().all(|body| body.len() < 2 << 20
                && !String::from_utf8_lossy(body).contains(r#""value":{}"#))
        );

        // It takes the name from `event.name` while `eventName` is unset, which decoding asserts.
        assert!(
            sent.logs
                .iter()
                .all(|log| log.name == format!("kimi_code.{}", log["event.name"].as_str().unwrap()))
        );
        let keys: BTreeSet<_> = sent
            .logs
            .iter()
            .map(|log| {
                (
                    log.pick(&["event.name", "session.id", "tool_use_id"])
                        .to_string(),
                    log.time,
                )
            })
            .collect();
        assert_eq!(keys.len(), sent.logs.len(), "{case}");
        for call in sent.calls() {
            assert!(
                [
                    "input_tokens",
                    "output_tokens",
                    "cache_read_tokens",
                    "cache_creation_tokens"
                ]
                .iter()
                .all(|key| call[key].is_u64())
            );
            assert!(
                ["main", "subagent", "auxiliary"]
                    .iter()
                    .any(|source| call["query_source"] == *source)
            );
            // It compares a repeat with stored JSON, so a cost has to survive that.
            assert_eq!(
                serde_json::from_str::<Value>(&call["cost_usd"].to_string()).unwrap(),
                call["cost_usd"]
            );
            assert_eq!(
                call["cost_usd"].is_f64(),
                call["model"] != "unknown",
                "{case}"
            );
        }
    }
}
