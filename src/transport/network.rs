//! Judges a request that got no answer.

use std::error::Error;
use std::io;

use rustls::CertificateError;

use super::{Arrival, Protocol, Reply};

pub const NO_ANSWER: &str = "no answer in time";

pub fn judge(error: &reqwest::Error, protocol: Protocol) -> Reply {
    let arrival = if error.is_connect() {
        Arrival::Never
    } else {
        Arrival::Possible
    };
    let cause = root_cause(error);
    if let Some(tls) = cause.downcast_ref::<rustls::Error>() {
        return Reply::blocked(format!("TLS failed: {tls}; {}", cure(tls)), arrival);
    }
    let reason = match protocol {
        _ if error.is_timeout() => NO_ANSWER.to_owned(),
        _ if error.is_connect() => {
            format!("cannot connect: {cause}; check the endpoint and that it is running")
        }
        Protocol::Grpc => {
            format!(
                "the connection broke: {cause}; if this is an HTTP port, use --protocol http/protobuf"
            )
        }
        _ => format!("the connection broke: {cause}; if this is a gRPC port, use --protocol grpc"),
    };
    Reply::Unavailable {
        reason,
        arrival,
        overloaded: error.is_timeout(),
        retry_after: None,
    }
}

fn cure(error: &rustls::Error) -> &'static str {
    use CertificateError::{
        Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet,
        NotValidYetContext,
    };
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                "check the certificate's dates and this machine's clock"
            }
            NotValidForName | NotValidForNameContext { .. } => {
                "write the endpoint with a host name that the certificate has"
            }
            _ => "for a private CA, set ca_file or OTEL_EXPORTER_OTLP_CERTIFICATE",
        },
        rustls::Error::AlertReceived(_) => {
            "if the server wants a client certificate, set client_certificate and client_key"
        }
        _ => "if the server does not speak TLS, write the endpoint with http://",
    }
}

pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An I/O error's `source` skips the error that it wraps.
    let wrapped = error
        .downcast_ref::<io::Error>()
        .and_then(io::Error::get_ref)
        .map(|inner| inner as _);
    wrapped.or_else(|| error.source()).map_or(error, root_cause)
}
