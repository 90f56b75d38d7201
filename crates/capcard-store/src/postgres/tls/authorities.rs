//! The authorities that are trusted, and the way from a server's certificate to one of them.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, Error, OtherError, RootCertStore};
use webpki::{EndEntityCert, KeyUsage, VerifiedPath};

use super::certificate::{Algorithms, Certificate};

#[derive(Debug)]
pub(super) struct Authorities {
    roots: Vec<Certificate>,
    /// Those whose issuer is here too, so that the issuer's limits hold for them.
    intermediates: Vec<Certificate>,
    /// Why the first that was left out cannot be read.
    unread: Option<String>,
    /// Public authorities issue only what rustls takes, so nothing else is taken from them.
    are_public: bool,
    algorithms: Algorithms<'static>,
}

impl Authorities {
    /// `source` says, for messages, where the certificates are from.
    pub(super) fn new(
        certificates: &[CertificateDer<'_>],
        source: &str,
        are_public: bool,
        algorithms: Algorithms<'static>,
    ) -> Self {
        let (all, unread) = read(certificates, source);
        // One that cannot be read may be the issuer of any other.
        let (intermediates, roots) = all.iter().cloned().partition(|it| {
            it.has_issuer_in(&all, algorithms) || (unread.is_some() && !it.is_self_issued())
        });
        Self { roots, intermediates, unread, are_public, algorithms }
    }

    pub(super) fn verify(
        &self,
        server: &CertificateDer<'_>,
        sent: &[CertificateDer<'_>],
        name: Option<&ServerName<'_>>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let server = Certificate::parse(server).map_err(|why| {
            limit(format!("capcard cannot read the server's certificate ({why})"))
        })?;
        let (sent, unread) = read(sent, "the server's chain");
        // As in OpenSSL, the trusted copy of an authority counts, and not the server's.
        let sent = (sent.iter())
            .filter(|sent| !self.intermediates.iter().any(|own| own.is_same_holder(sent)));
        let intermediates: Vec<_> = self.intermediates.iter().chain(sent).collect();

        let outcome = self.verify_read(&server, &intermediates, name, now);
        match (outcome, self.unread.as_ref().or(unread.as_ref())) {
            // libpq may find a chain through the one that was left out.
            (Err(error), Some(why)) if is_distrust(&error) => Err(limit(why.clone())),
            (outcome, _) => outcome,
        }
    }

    fn verify_read(
        &self,
        server: &Certificate,
        intermediates: &[&Certificate],
        name: Option<&ServerName<'_>>,
        now: UnixTime,
    ) -> Result<(), Error> {
        server.check_as_server(now)?;
        if !self.are_public && server.is_beyond_rustls(name) {
            server.verify_chain(intermediates, &self.roots, now, self.algorithms)?;
            return Ok(name.map_or(Ok(()), |name| server.verify_name(name))?);
        }

        // rustls looks at neither a root's dates nor whether it is an authority.
        let (mut anchors, mut roots) = (RootCertStore::empty(), Vec::new());
        let mut skipped = None;
        for root in self.roots.iter().filter(|root| root.is_usable_root(now)) {
            match anchors.add(root.der()) {
                Ok(()) => roots.push(root),
                Err(why) => skipped = Some(format!("capcard cannot read a root ({why})")),
            }
        }
        let (der, ders) = (server.der(), Vec::from_iter(intermediates.iter().map(|it| it.der())));
        let parsed = ParsedCertificate::try_from(&der)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &anchors, &ders, now, self.algorithms)
            .map_err(|error| skipped.filter(|_| is_distrust(&error)).map_or(error, limit))?;

        // rustls names the faults that it finds but does not show the chain, so webpki looks again
        // for one that also keeps the limits that both ignore.
        let fault = OnceCell::new();
        let check = |path: &VerifiedPath<'_>| {
            let root = (anchors.roots.iter().zip(&roots))
                .find_map(|(anchor, root)| std::ptr::eq(anchor, path.anchor()).then_some(*root));
            let issuers: Option<Vec<_>> = (path.intermediate_certificates())
                .map(|used| intermediates.iter().copied().find(|it| it.der() == used.der()))
                .chain([root])
                .collect();
            let issuers = issuers.ok_or(webpki::Error::UnknownIssuer)?;
            server.check_issuers(&issuers, now).map_err(|error| {
                fault.get_or_init(|| error);
                webpki::Error::UnknownIssuer
            })
        };
        let leaf = EndEntityCert::try_from(&der).map_err(|_| CertificateError::BadEncoding)?;
        let (algorithms, usage) = (self.algorithms, KeyUsage::server_auth());
        leaf.verify_for_usage(algorithms, &anchors.roots, &ders, now, usage, None, Some(&check))
            .map_err(|error| {
                let other = || CertificateError::Other(OtherError(Arc::new(error)));
                fault.get().cloned().unwrap_or_else(other)
            })?;
        name.map_or(Ok(()), |name| verify_server_name(&parsed, name))
    }
}

/// Whether libpq would turn down the server's certificate too.
pub(super) fn is_distrust(error: &Error) -> bool {
    use CertificateError::*;
    matches!(
        error,
        Error::InvalidCertificate(
            UnknownIssuer
                | Expired
                | ExpiredContext { .. }
                | NotValidYet
                | NotValidYetContext { .. }
        )
    )
}

/// Those that can be read, and why the first of the rest cannot.
fn read(certificates: &[CertificateDer<'_>], source: &str) -> (Vec<Certificate>, Option<String>) {
    let (mut all, mut unread) = (Vec::new(), None);
    for (number, der) in (1_usize..).zip(certificates) {
        match Certificate::parse(der) {
            Ok(certificate) => all.push(certificate),
            Err(why) => {
                unread.get_or_insert(format!(
                    "capcard cannot read certificate {number} in {source} ({why}), and finds no \
                     valid chain without it; reissue or remove it"
                ));
            }
        }
    }
    (all, unread)
}

/// A failure that is this client's and not the certificate's.
fn limit(why: String) -> Error {
    Error::Other(OtherError(Arc::new(io::Error::other(why))))
}
