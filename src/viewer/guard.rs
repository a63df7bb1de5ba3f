//! Who may see a page, and what a page may do. It shows private text that a model or a web page wrote.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::login::Login;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub async fn admit(State(login): State<Arc<Login>>, request: Request, next: Next) -> Response {
    let mut response = answer(&login, request, next).await;
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn answer(login: &Login, request: Request, next: Next) -> Response {
    if !is_our_host(&request, login.port()) {
        let why = "This page is served only as 127.0.0.1 or localhost.\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    // Before the cookie, so that a browser that is logged in already uses up the code too.
    if login.redeem(request.uri().query().unwrap_or_default(), Instant::now()) {
        return match login.cookie() {
            Ok(cookie) => ([(header::SET_COOKIE, cookie)], next.run(request).await).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        };
    }
    if !is_logged_in(&request, login) {
        let why = "Open the address that `kimi-otel view` printed, then this one again.\n";
        return (StatusCode::UNAUTHORIZED, why).into_response();
    }
    next.run(request).await
}

/// Another name is a site that has pointed its DNS at this machine.
fn is_our_host(request: &Request, port: u16) -> bool {
    let host = request.headers().get(header::HOST);
    ["127.0.0.1", "localhost"]
        .iter()
        .any(|name| host.is_some_and(|host| *host == format!("{name}:{port}")))
}

fn is_logged_in(request: &Request, login: &Login) -> bool {
    let mut headers = request.headers().get_all(header::COOKIE).iter();
    // Another local server's cookie may have put more than ASCII in the header.
    headers.any(|cookies| login.knows(&String::from_utf8_lossy(cookies.as_bytes())))
}
