//! Who may see a page, and what a page may do. It shows private text that a model or a web page wrote.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub struct Guard {
    pub port: u16,
    pub token: String,
}

impl Guard {
    /// Another name is a site that has pointed its DNS at this machine.
    fn is_our_host(&self, request: &Request) -> bool {
        let host = request
            .headers()
            .get(header::HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host == format!("{name}:{}", self.port))
    }

    /// Cookies are shared between ports, so the name has ours.
    fn cookie_name(&self) -> String {
        format!("kimi_otel_{}", self.port)
    }

    fn has_token(&self, pairs: &str, separator: char, name: &str) -> bool {
        let mut values = pairs
            .split(separator)
            .filter_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='));
        // Comparing hashes tells nothing by its timing.
        values.any(|value| Sha256::digest(value) == Sha256::digest(&self.token))
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut cookies = request
        .headers()
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|cookies| cookies.to_str().ok());
    let in_cookie = cookies.any(|cookies| guard.has_token(cookies, ';', &guard.cookie_name()));
    let in_query = guard.has_token(request.uri().query().unwrap_or_default(), '&', "token");
    let mut response = if !guard.is_our_host(&request) {
        (
            StatusCode::FORBIDDEN,
            "This page is served only as 127.0.0.1 or localhost.\n",
        )
            .into_response()
    } else if !in_cookie && !in_query {
        (
            StatusCode::UNAUTHORIZED,
            "Open the address that `kimi-otel view` printed, then this one again.\n",
        )
            .into_response()
    } else {
        let mut response = next.run(request).await;
        // Lax, so that a dashboard's link to a call works.
        let cookie = HeaderValue::try_from(format!(
            "{}={}; HttpOnly; SameSite=Lax; Path=/",
            guard.cookie_name(),
            guard.token
        ));
        response.headers_mut().extend(
            cookie
                .ok()
                .filter(|_| in_query)
                .map(|cookie| (header::SET_COOKIE, cookie)),
        );
        response
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}
