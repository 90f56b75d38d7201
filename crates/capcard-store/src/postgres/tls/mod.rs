//! TLS, with the checks that libpq's `sslmode` stands for.
//!
//! libpq uses OpenSSL, which takes certificates that rustls does not. But OpenSSL must be on the
//! machine or be built with Perl and make, and its forks need CMake. So rustls does the protocol
//! and checks every certificate that it can, and `certificate` checks the rest.

mod authorities;
mod certificate;
mod verifier;

use std::error::Error as _;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use capcard::store::StoreError;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateError, ClientConfig, Error};
pub(super) use tokio_postgres_rustls::MakeRustlsConnect as Connector;

use self::authorities::{Authorities, is_distrust};
use self::certificate::{Algorithms, public_key};
use self::verifier::Verifier;
use super::config::{Roots, TlsSettings};
use crate::private;

pub(super) fn connector(settings: &TlsSettings) -> Result<Connector, StoreError> {
    #[allow(deprecated, reason = "ring is small, and builds with a C compiler alone")]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier {
        authorities: authorities(&settings.roots, provider.signature_verification_algorithms.all)?,
        verifies_name: settings.verifies_name,
        algorithms: provider.signature_verification_algorithms,
    };
    let versions: Vec<_> = ([(3, &TLS13), (2, &TLS12)].into_iter())
        .filter(|(minor, _)| settings.versions.contains(minor))
        .map(|(_, version)| version)
        .collect();
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(&versions)
        .map_err(StoreError::new)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match &settings.identity {
        Some((certificate, key)) => {
            builder.with_client_cert_resolver(Arc::new(identity(certificate, key, &provider)?))
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    config.enable_sni = settings.sends_name;
    Ok(Connector::new(config))
}

/// Whether libpq would turn down the server's certificate too. Only then may `prefer` go on without
/// TLS: a connection that libpq would encrypt must not lose that to a limit of this client.
pub(super) fn is_untrusted(error: &tokio_postgres::Error) -> bool {
    tls_error(error).is_some_and(is_distrust)
}

/// A failed handshake's cause, and what to do about it.
pub(super) fn explain(error: &tokio_postgres::Error, settings: &TlsSettings) -> Option<String> {
    use CertificateError::*;
    const KEYS: &str = "capcard takes RSA keys of 2048 bits or more, P-256, P-384 and Ed25519, \
                        and signatures with SHA-256 or better";
    let error = tls_error(error)?;
    let Error::InvalidCertificate(fault) = error else {
        return Some(match error {
            Error::AlertReceived(rustls::AlertDescription::HandshakeFailure) => format!(
                "TLS failed: {error}; the server must offer TLS 1.2 or 1.3 with ECDHE, and {KEYS}"
            ),
            Error::Other(cause) => format!("TLS failed: {cause}"),
            _ => format!("TLS failed: {error}"),
        });
    };
    let complaint = match (fault, &settings.roots) {
        (UnknownIssuer | BadSignature, Roots::File(file)) => format!(
            "is not signed by a valid root in `{}`; name the right one with `sslrootcert`",
            file.display()
        ),
        (UnknownIssuer, _) => {
            "is not signed by one of the system's roots; name its root with `sslrootcert`".into()
        }
        (NotValidForName | NotValidForNameContext { .. }, _) => {
            "does not name this host; connect by a name that it has, or use `sslmode=verify-ca` \
             with `sslrootcert`"
                .into()
        }
        (Expired | ExpiredContext { .. }, _) => "or one in its chain has expired; renew it".into(),
        (NotValidYet | NotValidYetContext { .. }, _) => {
            "is not valid yet; check this machine's clock".into()
        }
        (InvalidPurpose | InvalidPurposeContext { .. }, _) => {
            "or one in its chain is not for a server; reissue it with the usage `serverAuth`".into()
        }
        (Other(cause), _) => format!(
            "is refused ({cause}); reissue it as X.509 v3 with a subjectAltName and CA:FALSE, \
             and name its root with `sslrootcert`"
        ),
        (fault, _) => format!("is refused ({fault}); {KEYS}"),
    };
    Some(format!("the server's certificate {complaint}"))
}

fn tls_error(error: &tokio_postgres::Error) -> Option<&Error> {
    error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
}

fn authorities(
    roots: &Roots,
    algorithms: Algorithms<'static>,
) -> Result<Option<Authorities>, StoreError> {
    let (found, source) = match roots {
        Roots::Anyone => return Ok(None),
        Roots::File(file) => (certificates("sslrootcert", file)?, format!("`{}`", file.display())),
        Roots::System => {
            (rustls_native_certs::load_native_certs().certs, "the system's roots".into())
        }
    };
    if found.is_empty() {
        return Err(StoreError::new("no root certificate was found: name one with `sslrootcert`"));
    }
    Ok(Some(Authorities::new(&found, &source, matches!(roots, Roots::System), algorithms)))
}

/// rustls would compare the key with the certificate itself, but it cannot read X.509 v1.
fn identity(
    certificate: &Path,
    key_file: &Path,
    provider: &CryptoProvider,
) -> Result<SingleCertAndKey, StoreError> {
    let error = |cause: &dyn Display| {
        private::error("sslkey", key_file, StoreError::new(cause.to_string()))
    };
    let chain = certificates("sslcert", certificate)?;
    let bytes = fs::read(key_file).map_err(|cause| error(&cause))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let file = fs::metadata(key_file).map_err(|cause| error(&cause))?;
        // As in libpq, root may let a group read its key.
        if file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } != 0 {
            return Err(error(&"others have access to it; `chmod 600` it"));
        }
    }
    let key = (PrivateKeyDer::from_pem_slice(&bytes).ok())
        .or_else(|| PrivateKeyDer::try_from(bytes).ok())
        .and_then(|key| provider.key_provider.load_private_key(key).ok())
        .ok_or_else(|| {
            error(
                &"it is not an RSA, P-256, P-384 or Ed25519 key, or it is encrypted; \
                  `sslpassword` is not supported, so decrypt it with `openssl pkey`",
            )
        })?;
    if key.public_key() != chain.first().and_then(|first| public_key(first).ok()) {
        return Err(error(&"it is not the key of the certificate in `sslcert`"));
    }
    Ok(CertifiedKey::new(chain, key).into())
}

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let error =
        |cause: &dyn Display| private::error(parameter, path, StoreError::new(cause.to_string()));
    let text = capcard::text::decode(&fs::read(path).map_err(|cause| error(&cause))?)
        .map_err(|_| error(&"it is not a PEM file"))?;
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(error(&"it holds no PEM certificate")),
    }
}
