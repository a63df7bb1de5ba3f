//! The proxy that some variables choose for an endpoint. A service has no variables.

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use crate::config::Environment;
use crate::transport::{Proxy, is_loopback};

/// By the rules of our HTTP client.
pub fn proxy_for(url: &Url, variables: &Environment) -> Option<Proxy> {
    let get = |name: &str| {
        let name = format!("{name}_proxy");
        let upper = variables.get(&name.to_uppercase());
        upper.or_else(|| variables.get(&name)).cloned()
    };
    let proxy = get(url.scheme()).or_else(|| get("all"))?;
    let matcher = Matcher::builder()
        .all(proxy.clone())
        .no(get("no").unwrap_or_default());
    matcher
        .build_lossy()
        .intercept(&url.as_str().parse().ok()?)?;
    proxy.trim().parse().ok().filter(|_| !is_loopback(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_chooses_and_no_proxy_and_loopback_go_directly() {
        let variables = [
            ("https_proxy", "me:secret@tls.example:3128"),
            ("ALL_PROXY", "http://all.example"),
            ("NO_PROXY", ".inside.example,10.0.0.0/8"),
        ];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        for (url, want) in [
            ("https://otel.example", Some("http://tls.example:3128")),
            ("http://otel.example", Some("http://all.example")),
            ("https://otel.inside.example", None),
            ("https://10.1.2.3", None),
            ("http://localhost:4318", None),
        ] {
            let proxy = proxy_for(&url.parse().unwrap(), &variables.clone().into());
            assert_eq!(proxy.map(|proxy| proxy.to_string()).as_deref(), want);
        }
    }
}
