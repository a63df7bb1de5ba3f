//! Hosted backends that drop old log records, most of them after answering that all is well.

use url::Url;

use crate::model::provider::is_in_domain;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AgeLimit {
    pub backend: &'static str,
    pub hours: u64,
}

const LIMITS: [(&str, &str, u64); 6] = [
    ("datadoghq.com", "Datadog", 18),
    ("datadoghq.eu", "Datadog", 18),
    ("ddog-gov.com", "Datadog", 18),
    ("grafana.net", "Grafana Cloud", 7 * 24),
    ("nr-data.net", "New Relic", 48),
    ("openobserve.ai", "OpenObserve", 5),
];

impl AgeLimit {
    pub fn of(endpoint: &Url) -> Option<Self> {
        let host = endpoint.host_str()?;
        let limit = LIMITS
            .iter()
            .find(|(domain, ..)| is_in_domain(host, domain));
        limit.map(|&(_, backend, hours)| Self { backend, hours })
    }

    /// Leaves time for the first run to start and to deliver.
    pub fn since(self) -> String {
        format!("{}h", self.hours - self.hours.div_ceil(7))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_host_gets_less_history_than_it_takes() {
        let since = |url: &str| AgeLimit::of(&url.parse().unwrap()).map(AgeLimit::since);
        assert_eq!(
            since("https://otlp.us5.datadoghq.com/v1/logs").unwrap(),
            "15h"
        );
        assert_eq!(
            since("https://otlp-gateway.grafana.net/otlp").unwrap(),
            "144h"
        );
        assert_eq!(since("https://nr-data.net.example.com"), None);
    }
}
