//! The API models behind the ids of the Kimi Code subscription.

use jiff::civil::date;
use jiff::tz::TimeZone;

use super::Millis;

pub fn is_model(id: &str) -> bool {
    api_model(id, Millis::EPOCH).is_some()
}

/// For an id that has moved on to a model with no price: the last one behind it that has.
pub fn last_priced(id: &str) -> Option<&'static str> {
    (id == "kimi-for-coding").then_some("kimi-k2.7-code")
}

pub fn api_model(id: &str, time: Millis) -> Option<&'static str> {
    match id {
        "k3.1-pro" => Some("kimi-k3.1-pro"),
        "k3.1-pro-highspeed" => Some("kimi-k3.1-pro-highspeed"),
        "k3" | "k3-256k" | "k3[1m]" | "k3-agent" | "k3-agent-swarm" => Some("kimi-k3"),
        "kimi-for-coding-highspeed" => Some("kimi-k2.7-code-highspeed"),
        "k2d6-agent" => Some("kimi-k2.6"),
        "kimi-for-coding" => for_coding(time),
        _ => None,
    }
}

/// `kimi-for-coding` is a moving name.
fn for_coding(time: Millis) -> Option<&'static str> {
    match time.local(&TimeZone::UTC).date() {
        day if day < date(2026, 4, 20) => Some("kimi-k2.5"),
        day if day < date(2026, 6, 12) => Some("kimi-k2.6"),
        day if day < date(2026, 9, 11) => Some("kimi-k2.7-code"),
        // K2.8 Preview, which has no API id or token price.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_moving_name_follows_the_date_of_the_call() {
        let on = |day: &str| {
            api_model(
                "kimi-for-coding",
                format!("{day}T12:00Z")
                    .parse::<jiff::Timestamp>()
                    .unwrap()
                    .into(),
            )
        };
        assert_eq!(on("2026-04-19"), Some("kimi-k2.5"));
        assert_eq!(on("2026-04-20"), Some("kimi-k2.6"));
        assert_eq!(on("2026-06-12"), Some("kimi-k2.7-code"));
        assert_eq!(on("2026-09-10"), Some("kimi-k2.7-code"));
        assert_eq!(on("2026-09-11"), None);
    }
}
