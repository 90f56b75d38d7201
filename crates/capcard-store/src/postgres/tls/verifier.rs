//! Deciding whether a server is the one that was meant.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, PeerMisbehaved, RootCertStore, SignatureScheme};

use super::certificate::{Certificate, public_key, verify_signature};

#[derive(Debug)]
pub(super) enum Trust {
    Anyone,
    /// Public authorities issue only what rustls takes, so nothing else is taken from them.
    System(RootCertStore),
    Named(Vec<Certificate>),
}

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) trust: Trust,
    pub(super) verifies_name: bool,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (name, algorithms) = (Some(name).filter(|_| self.verifies_name), self.algorithms.all);
        let verify_with_rustls = |roots: &RootCertStore| {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
            name.map_or(Ok(()), |name| verify_server_name(&parsed, name))
        };
        match &self.trust {
            Trust::Anyone => {}
            Trust::System(roots) => verify_with_rustls(roots)?,
            Trust::Named(roots) => match Certificate::parse(certificate) {
                Some(server) if server.is_beyond_rustls(name) => {
                    server.verify_chain(intermediates, roots, now, algorithms)?;
                    name.map_or(Ok(()), |name| server.verify_name(name))?;
                }
                _ => {
                    // rustls looks at neither a root's dates nor whether it is an authority.
                    let usable = roots.iter().filter(|root| root.is_usable_root(now));
                    let mut roots = RootCertStore::empty();
                    roots.add_parsable_certificates(usable.map(Certificate::der));
                    verify_with_rustls(&roots)?;
                }
            },
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let (_, algorithms) = (self.algorithms.mapping.iter())
            .find(|(scheme, _)| *scheme == signed.scheme)
            .ok_or(PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme)?;
        verify_signature(&public_key(certificate)?, algorithms, message, signed.signature())?;
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
