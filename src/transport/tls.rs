//! Whom we trust, and who we say we are.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::verifier::Verifier;
use super::{ClientError, Endpoint, Protocol};

pub fn config(endpoint: &Endpoint) -> Result<ClientConfig, ClientError> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let trusted = match &endpoint.ca_file {
        Some(path) => {
            certificates(&read(path)?).ok_or_else(|| ClientError::Authority(path.clone()))?
        }
        None => Vec::new(),
    };
    let verifier = Verifier::new(trusted, provider.clone())?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = if endpoint.client_identity.is_empty() {
        builder.with_no_client_auth()
    } else {
        let (chain, key) = identity(&endpoint.client_identity)?;
        builder
            .with_client_auth_cert(chain, key)
            .map_err(|_| ClientError::Identity)?
    };
    config.alpn_protocols = match endpoint.protocol {
        Protocol::Grpc => vec![b"h2".to_vec()],
        Protocol::HttpProtobuf | Protocol::HttpJson => vec![b"http/1.1".to_vec()],
    };
    Ok(config)
}

/// The certificate and the key may be in one file or in two.
fn identity(
    files: &[PathBuf],
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), ClientError> {
    let parts: Result<Vec<_>, _> = files.iter().map(|path| read(path)).collect();
    let pem = parts?.join(&b'\n');
    certificates(&pem)
        .zip(PrivateKeyDer::from_pem_slice(&pem).ok())
        .ok_or(ClientError::Identity)
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty())
}

fn read(path: &Path) -> Result<Vec<u8>, ClientError> {
    fs::read(path).map_err(|error| ClientError::File(path.to_owned(), error))
}
