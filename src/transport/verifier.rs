//! Checks a server's certificate against the system's roots and `ca_file`.
//!
//! `openssl req -x509` marks a certificate as a CA's, and often names the host only in its common
//! name. rustls refuses both, and curl takes them. So a certificate that is itself in `ca_file`
//! needs no chain here. Its dates, its name and the server's proof of its key are still checked.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{Certificate, TbsCertificate};

#[derive(Debug)]
pub struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    system: rustls_platform_verifier::Verifier,
}

impl Verifier {
    pub fn new(
        trusted: Vec<CertificateDer<'static>>,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, Error> {
        let system = if trusted.is_empty() {
            rustls_platform_verifier::Verifier::new(provider)?
        } else {
            rustls_platform_verifier::Verifier::new_with_extra_roots(trusted.clone(), provider)?
        };
        Ok(Self { trusted, system })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.trusted.contains(presented) {
            return self.system.verify_server_cert(
                presented,
                intermediates,
                host,
                ocsp_response,
                now,
            );
        }
        let certificate =
            Certificate::from_der(presented).map_err(|_| CertificateError::BadEncoding)?;
        let fields = certificate.tbs_certificate();
        check_dates(fields, now)?;
        if lists_hosts(fields)? {
            verify_server_name(&ParsedCertificate::try_from(presented)?, host)?;
        } else {
            check_common_name(fields, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system
            .verify_tls12_signature(message, presented, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.system
            .verify_tls13_signature(message, presented, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.system.supported_verify_schemes()
    }
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = fields.validity();
    if now < UnixTime::since_unix_epoch(validity.not_before.to_unix_duration()) {
        Err(CertificateError::NotValidYet)
    } else if now > UnixTime::since_unix_epoch(validity.not_after.to_unix_duration()) {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

/// If it does, the common name does not count (RFC 6125, 6.4.4).
fn lists_hosts(fields: &TbsCertificate) -> Result<bool, CertificateError> {
    let extension = fields
        .get_extension::<SubjectAltName>()
        .map_err(|_| CertificateError::BadEncoding)?;
    let mut names = extension.iter().flat_map(|(_, names)| &names.0);
    Ok(names.any(|name| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_))))
}

fn check_common_name(
    fields: &TbsCertificate,
    host: &ServerName<'_>,
) -> Result<(), CertificateError> {
    match fields.subject().common_name() {
        Ok(Some(name)) if covers(&name.value(), host) => Ok(()),
        _ => Err(CertificateError::NotValidForName),
    }
}

fn covers(common_name: &str, host: &ServerName<'_>) -> bool {
    match (common_name.strip_prefix("*."), host) {
        (Some(domain), ServerName::DnsName(host)) if domain.contains('.') => host
            .as_ref()
            .split_once('.')
            .is_some_and(|(_, parent)| parent.eq_ignore_ascii_case(domain)),
        _ => common_name.eq_ignore_ascii_case(&host.to_str()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label_of_a_domain() {
        for (common_name, host, want) in [
            ("Otel.a.test", "otel.a.test", true),
            ("*.a.test", "otel.a.test", true),
            ("*.a.test", "a.test", false),
            ("*.a.test", "x.otel.a.test", false),
            ("*.test", "a.test", false),
            ("*.0.0.1", "127.0.0.1", false),
        ] {
            let covered = covers(common_name, &host.try_into().unwrap());
            assert_eq!(covered, want, "{common_name} {host}");
        }
    }
}
