//! Protocols, TLS and credentials.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kimi_otel::model::Signal;
use kimi_otel::transport::{
    Arrival, Cancel, Client, Compression, Credential, Endpoint, Obstacle, Reply, Secret, Transport,
};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio::runtime::Runtime;

use crate::support::*;

const PROTOCOLS: [&str; 3] = ["http/protobuf", "http/json", "grpc"];

fn endpoint(url: &str, protocol: &str) -> Endpoint {
    Endpoint {
        signal: Signal::Logs,
        url: url.parse().unwrap(),
        protocol: protocol.parse().unwrap(),
        compression: Compression::None,
        timeout: Duration::from_secs(60),
        credentials: Vec::new(),
        ca_file: None,
        proxy: None,
        client_identity: Vec::new(),
    }
}

fn with_client<T>(endpoint: Endpoint, cancel: &Cancel, work: impl FnOnce(Client) -> T) -> T {
    let runtime = Runtime::new().unwrap();
    work(Client::new(endpoint, runtime.handle().clone(), cancel.clone()).unwrap())
}

/// The reply to an empty request in protobuf.
fn reply_of(endpoint: Endpoint) -> Reply {
    with_client(endpoint, &Cancel::default(), |mut client| {
        client.send(Bytes::new(), &mut || {})
    })
}

fn is_accepted(reply: &Reply) -> bool {
    matches!(reply, Reply::Accepted { rejected: 0, .. })
}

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
        let headers = user.sink.log().headers[0].clone();
        let is_gzipped =
            headers.contains_key("content-encoding") || headers.contains_key("grpc-encoding");
        assert_eq!(is_gzipped, compression == "gzip");
        user.run(&["doctor", "--protocol", protocol]).ok();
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
        ("http/protobuf", 4 << 20),
        ("http/json", 8 << 20),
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

/// As `openssl req -x509` makes it.
fn self_signed(common_name: &str, hosts: &[&str], years: [i32; 2]) -> (Certificate, KeyPair) {
    let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
    let mut fields = CertificateParams::new(hosts).unwrap();
    fields.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    fields
        .distinguished_name
        .push(DnType::CommonName, common_name);
    [fields.not_before, fields.not_after] = years.map(|year| rcgen::date_time_ymd(year, 1, 1));
    let key = KeyPair::generate().unwrap();
    (fields.self_signed(&key).unwrap(), key)
}

/// Of a server that presents a certificate and signs with `key`, in TLS 1.2 and in 1.3.
fn replies_over_tls(presented: &Certificate, key: &KeyPair, trusted: &Certificate) -> [Reply; 2] {
    [
        (&rustls::version::TLS12, "http/protobuf"),
        (&rustls::version::TLS13, "grpc"),
    ]
    .map(|(version, protocol)| {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let key = provider.key_provider.load_private_key(key).unwrap();
        let identity = CertifiedKey::new(vec![presented.der().clone()], key);
        let server = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        let user = User::with_sink(Sink::start(Some(Arc::new(server).into())));
        write(&user.path("ca.pem"), trusted.pem());
        reply_of(Endpoint {
            ca_file: Some(user.path("ca.pem")),
            ..endpoint(&user.sink.url, protocol)
        })
    })
}

const VALID_YEARS: [i32; 2] = [2020, 2200];

#[test]
fn a_self_signed_certificate_is_trusted_for_its_names_and_dates() {
    for (common_name, hosts, years, fault) in [
        ("collector", &["127.0.0.1"][..], VALID_YEARS, None),
        ("127.0.0.1", &[], VALID_YEARS, None),
        ("other.test", &[], VALID_YEARS, Some("host name")),
        ("127.0.0.1", &["other.test"], VALID_YEARS, Some("host name")),
        ("127.0.0.1", &["127.0.0.1"], [2020, 2021], Some("dates")),
        ("127.0.0.1", &[], [2199, 2200], Some("dates")),
    ] {
        let (certificate, key) = self_signed(common_name, hosts, years);
        for reply in replies_over_tls(&certificate, &key, &certificate) {
            let is_right =
                fault.map_or(is_accepted(&reply), |fault| reply.reason().contains(fault));
            assert!(is_right, "{common_name} {hosts:?} {years:?}: {reply:?}");
        }
    }
}

#[test]
fn a_self_signed_certificate_vouches_only_for_itself_and_its_key() {
    let (trusted, _) = self_signed("127.0.0.1", &[], VALID_YEARS);
    let (other, other_key) = self_signed("127.0.0.1", &[], VALID_YEARS);
    for presented in [&other, &trusted] {
        for reply in replies_over_tls(presented, &other_key, &trusted) {
            assert!(reply.reason().starts_with("TLS failed"), "{reply:?}");
        }
    }
}

#[test]
fn no_reply_holds_a_key_from_the_url() {
    let sink = Sink::start(None);
    sink.set(Mood::Status(401));
    let unanswered = sink.url.replace("http:", "https:");
    for origin in [&sink.url, &unanswered] {
        for protocol in PROTOCOLS {
            let url = format!("{origin}/sesame%2B1/v1/logs?key=sesame%2F2&v=sesame3");
            let endpoint = endpoint(&url, protocol);
            assert_eq!(endpoint.to_string(), format!("{origin}/(hidden)/v1/logs"));
            let reply = reply_of(endpoint);
            assert!(!reply.reason().contains("sesame"), "{reply:?}");
            assert_eq!(reply.reason().contains("(hidden)"), *origin == sink.url);
        }
    }
}

#[test]
fn a_grpc_call_is_judged_by_who_answered_it() {
    let sink = Sink::start(None);
    let reply = |status, headers, body: &'static [u8]| {
        sink.set(Mood::Answering(status, headers, body));
        reply_of(endpoint(&sink.url, "grpc"))
    };
    assert!(matches!(
        reply(401, &[], b"who?"),
        Reply::Blocked {
            obstacle: Obstacle::Credentials,
            ..
        }
    ));
    assert!(matches!(reply(413, &[], b"<html>"), Reply::TooLarge(_)));
    assert!(matches!(
        reply(503, &[("retry-after", "7")], b""),
        Reply::Unavailable { retry_after: Some(wait), .. } if wait.as_secs() == 7
    ));
    for status in [200, 400] {
        assert!(reply(status, &[], b"OK").reason().contains("not gRPC"));
    }
    assert!(is_accepted(&reply(200, &[("grpc-status", "0")], b"")));
    let garbled = &[("grpc-status", "14"), ("grpc-status-details-bin", "?")];
    assert!(matches!(
        reply(200, garbled, b""),
        Reply::Unavailable { .. }
    ));
}

#[test]
fn a_grpc_message_takes_the_largest_body_and_is_not_sent_over_the_limit() {
    let sink = Sink::start(None);
    sink.set(Mood::Answering(200, &[("grpc-status", "0")], b""));
    with_client(
        endpoint(&sink.url, "grpc"),
        &Cancel::default(),
        |mut client| {
            let most = client.packing().most_bytes;
            let mut send = |bytes| client.send(vec![0; bytes].into(), &mut || {});
            assert!(is_accepted(&send(most)));
            assert!(matches!(send(2 * most), Reply::TooLarge(_)));
        },
    );
    assert_eq!(sink.log().headers.len(), 1);
}

#[test]
fn a_port_of_the_wrong_kind_gets_its_cure() {
    const HTTP_1: &[u8] = b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n\r\n";
    const HTTP_2_SETTINGS: &[u8] = b"\0\0\0\x04\0\0\0\0\0";
    for (scheme, protocol, greeting, cure) in [
        ("http", "grpc", HTTP_1, "use --protocol http/protobuf"),
        (
            "http",
            "http/protobuf",
            HTTP_2_SETTINGS,
            "use --protocol grpc",
        ),
        ("https", "grpc", HTTP_1, "write the endpoint with http://"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let server = thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            socket.read_exact(&mut [0]).unwrap();
            socket.write_all(greeting).unwrap();
            socket
        });
        let reply = reply_of(endpoint(&url, protocol));
        assert!(reply.reason().contains(cure), "{reply:?}");
        server.join().unwrap();
    }
}

#[test]
fn the_caller_works_while_its_request_is_in_flight() {
    let sink = Sink::start(None);
    let mut calls = 0;
    let reply = with_client(
        endpoint(&sink.url, "grpc"),
        &Cancel::default(),
        |mut client| {
            client.send(Bytes::new(), &mut || {
                calls += 1;
                eventually("the request", || sink.log().bodies.len() == 1);
            })
        },
    );
    assert!(is_accepted(&reply) && calls == 1, "{reply:?} {calls}");
}

#[cfg(unix)]
#[test]
fn cancelling_ends_this_wait_and_every_later_one() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let slow_command = Credential::Command(Secret("exec sleep 60".to_owned()));
    let cancelled = Reply::Unavailable {
        reason: "no answer in time".to_owned(),
        arrival: Arrival::Possible,
        overloaded: false,
        retry_after: None,
    };
    for credentials in [vec![], vec![slow_command]] {
        let (cancel, began) = (Cancel::default(), Instant::now());
        let endpoint = Endpoint {
            credentials,
            ..endpoint(&url, "http/protobuf")
        };
        with_client(endpoint, &cancel, |mut client| {
            let (cancel, mut calls) = (cancel.clone(), 0);
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(200));
                cancel.cancel();
            });
            for _ in 0..2 {
                assert_eq!(client.send(Bytes::new(), &mut || calls += 1), cancelled);
            }
            assert_eq!(calls, 2);
        });
        assert!(began.elapsed() < Duration::from_secs(10));
    }
}
