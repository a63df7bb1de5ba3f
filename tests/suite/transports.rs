//! Protocols, TLS and credentials.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use crate::support::*;

const PROTOCOLS: [&str; 3] = ["http/protobuf", "http/json", "grpc"];

#[test]
fn every_protocol_carries_the_same_plain_or_gzipped() {
    let want = User::with_case("c-fork").printed(&[]);
    for (protocol, compression) in PROTOCOLS
        .into_iter()
        .flat_map(|protocol| [(protocol, "none"), (protocol, "gzip")])
    {
        let user = User::with_case("c-fork")
            .with("KIMI_OTEL_TOKEN", TOKEN)
            .with("OTEL_EXPORTER_OTLP_COMPRESSION", compression);
        user.sink.log().demands = Some(format!("Bearer {TOKEN}"));
        let sent = user.export(&["--protocol", protocol, ALL_SIGNALS[0], ALL_SIGNALS[1]]);
        sent.assert_has(&want.distinct_outputs());
        assert_eq!(
            (sent.logs.len(), sent.spans.len()),
            (want.logs.len(), want.spans.len()),
            "{protocol} {compression}"
        );
    }
}

#[test]
fn a_private_ca_and_a_client_certificate() {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let leaf = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .unwrap();
    let server = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap();
    let server = server.with_client_cert_verifier(verifier);
    let mut server = server
        .with_single_cert(
            vec![leaf.der().clone()],
            PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
        )
        .unwrap();
    server.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

    for protocol in PROTOCOLS {
        let user = User::with_sink(Sink::start(Some(Arc::new(server.clone()).into())))
            .having("fixtures/cases/a-requests/home");
        for (name, pem) in [
            ("ca.pem", authority.pem()),
            ("me.pem", leaf.pem()),
            ("me.key", key.serialize_pem()),
        ] {
            write(&user.path(name), pem);
        }
        let user = user.with("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        user.run(&["doctor"]).exits(1).says("ca_file");
        let user = user.with("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem");
        user.run(&["doctor"]).exits(1);
        let user = user
            .with("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "me.pem")
            .with("OTEL_EXPORTER_OTLP_CLIENT_KEY", "me.key");
        user.export(&[]).assert_has(&[57]);
    }
}

#[cfg(unix)]
#[test]
fn headers_come_from_a_variable_or_a_command() {
    let user = User::with_case("a-requests").with(
        "OTEL_EXPORTER_OTLP_HEADERS",
        "Authorization=Basic%20YTpi==, x-team = a",
    );
    user.sink.log().demands = Some("Basic YTpi==".to_owned());
    assert_eq!(user.export(&["--state-dir", "one"]).calls().len(), 1);
    user.sink.log().demands = Some("Bearer printed".to_owned());
    user.configure(&format!(
        "endpoint = '{}'\nheaders_command = '''echo '{{\"Authorization\": \"Bearer printed\"}}' '''",
        user.sink.url
    ));
    assert_eq!(user.export(&["--state-dir", "two"]).calls().len(), 1);
    assert!(
        !user
            .sink
            .log()
            .headers
            .last()
            .unwrap()
            .contains_key("x-team")
    );
}

#[test]
fn a_partial_rejection_is_shown_and_not_repeated() {
    for protocol in ["http/protobuf", "grpc"] {
        let user = User::with_case("a-requests");
        user.sink.set(Mood::PartlyRejecting);
        user.run(&["export", "--protocol", protocol, "--signals", "logs"])
            .ok()
            .says("rejected 2: too old");
        assert_eq!(
            (
                user.status()["signals"]["logs"]["rejected"].as_u64(),
                user.sink.take().calls().len()
            ),
            (Some(2), 1)
        );
        assert_eq!(user.export(&["--protocol", protocol]).logs, []);
    }
}

#[test]
fn a_catch_up_goes_oldest_first_in_requests_that_fit() {
    for (protocol, limit) in [
        ("http/protobuf", 1 << 20),
        ("http/json", 1 << 20),
        ("grpc", 50_000),
    ] {
        let user = User::new();
        let wires = ["a", "b"].map(|name| Writer::new(&user.home(), name));
        (1..=4000).for_each(|output| wires[output as usize % 2].call(output));
        user.sink.set(Mood::Limit(limit));
        let sent = user.export(&["--protocol", protocol, "--signals", "logs"]);
        assert!(sent.logs.len() == 4000 && sent.logs.is_sorted_by(|a, b| a.time < b.time));
        let log = user.sink.log();
        assert_eq!(
            log.headers.len() > log.bodies.len(),
            protocol == "grpc",
            "only the small limit is ever hit"
        );
    }
}
