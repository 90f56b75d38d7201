//! The certificates that libpq takes and rustls does not: X.509 v1, self-signed, marked as an
//! authority, or naming the host only as their common name. PostgreSQL's own manual makes these.
//!
//! x509-cert parses them and webpki checks each signature. A chain with a constraint that is not
//! checked here is refused.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, OtherError};
use x509_cert::Version;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{AnyRef, Decode, DecodeOwned, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};

/// The most certificates above the server's that are looked at, which bounds the work.
const LONGEST_CHAIN: usize = 8;

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
pub(super) struct Certificate {
    der: CertificateDer<'static>,
    fields: x509_cert::TbsCertificate,
    signature: Vec<u8>,
    constraints: Option<BasicConstraints>,
    usage: Option<KeyUsage>,
    purposes: Option<ExtendedKeyUsage>,
    names: Vec<GeneralName>,
}

impl Certificate {
    /// `None` also if an extension that is read here is damaged or repeated.
    pub(super) fn parse(der: &CertificateDer<'_>) -> Option<Self> {
        fn extension<T: DecodeOwned + AssociatedOid>(
            fields: &x509_cert::TbsCertificate,
        ) -> Option<Option<T>> {
            Some(fields.get::<T>().ok()?.map(|(_, extension)| extension))
        }
        let whole = x509_cert::Certificate::from_der(der).ok()?;
        let fields = whole.tbs_certificate;
        if fields.signature != whole.signature_algorithm {
            return None;
        }
        Some(Self {
            der: der.clone().into_owned(),
            signature: whole.signature.as_bytes()?.to_vec(),
            constraints: extension(&fields)?,
            usage: extension(&fields)?,
            purposes: extension(&fields)?,
            names: extension::<SubjectAltName>(&fields)?.map(|names| names.0).unwrap_or_default(),
            fields,
        })
    }

    pub(super) fn der(&self) -> CertificateDer<'_> {
        CertificateDer::from(&*self.der)
    }

    /// Whether rustls would refuse this server's certificate for its form alone.
    pub(super) fn is_beyond_rustls(&self, host: Option<&ServerName<'_>>) -> bool {
        self.fields.version != Version::V3
            || self.is_self_issued()
            || self.is_authority()
            || host.is_some_and(|host| !self.has_name_of_kind(host))
    }

    /// A root of version 1 has no way to say that it is an authority.
    pub(super) fn is_usable_root(&self, now: UnixTime) -> bool {
        let is_unmarked_root = self.constraints.is_none() && self.is_self_issued();
        (self.is_authority() || is_unmarked_root) && self.may_sign(now)
    }

    pub(super) fn verify_chain(
        &self,
        intermediates: &[CertificateDer<'_>],
        roots: &[Self],
        now: UnixTime,
        algorithms: Algorithms<'_>,
    ) -> Result<(), CertificateError> {
        self.check_dates(now)?;
        self.check_extensions()?;
        let serves =
            |it: KeyUsage| it.digital_signature() || it.key_encipherment() || it.key_agreement();
        if !self.usage.is_none_or(serves) {
            return Err(CertificateError::InvalidPurpose);
        }
        if self.is_self_issued() && roots.iter().any(|root| root.der == self.der) {
            return Ok(());
        }

        let intermediates: Vec<_> = (intermediates.iter().take(LONGEST_CHAIN))
            .filter_map(Self::parse)
            .filter(|issuer| issuer.is_authority() && issuer.may_sign(now))
            .collect();
        let mut subject = self;
        for below in 0..LONGEST_CHAIN {
            let usable = roots.iter().filter(|root| root.is_usable_root(now));
            if let Some(root) = subject.issuer_among(usable, algorithms)? {
                return root.check_as_issuer(below);
            }
            let others = intermediates.iter().filter(|issuer| issuer.der != subject.der);
            let issuer = subject.issuer_among(others, algorithms)?;
            subject = issuer.ok_or(CertificateError::UnknownIssuer)?;
            subject.check_as_issuer(below)?;
        }
        Err(CertificateError::UnknownIssuer)
    }

    /// As in libpq, the common name counts only if no alternative name is of the host's kind.
    pub(super) fn verify_name(&self, host: &ServerName<'_>) -> Result<(), CertificateError> {
        let text = host.to_str();
        let is_host = |name: &GeneralName| match (name, text.parse()) {
            (GeneralName::DnsName(name), _) => name_matches(name.as_bytes(), &text),
            (GeneralName::IpAddress(found), Ok(IpAddr::V4(ip))) => found.as_bytes() == ip.octets(),
            (GeneralName::IpAddress(found), Ok(IpAddr::V6(ip))) => found.as_bytes() == ip.octets(),
            _ => false,
        };
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = (attributes.find(|attribute| attribute.oid == rfc4519::CN))
            .filter(|_| !self.has_name_of_kind(host));
        if self.names.iter().any(is_host)
            || common_name.is_some_and(|name| name_matches(name.value.value(), &text))
        {
            return Ok(());
        }
        Err(CertificateError::NotValidForName)
    }

    fn has_name_of_kind(&self, host: &ServerName<'_>) -> bool {
        self.names.iter().any(|name| match host {
            ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
            _ => matches!(name, GeneralName::DnsName(_)),
        })
    }

    fn is_self_issued(&self) -> bool {
        self.fields.issuer == self.fields.subject
    }

    fn is_authority(&self) -> bool {
        self.constraints.as_ref().is_some_and(|constraints| constraints.ca)
    }

    fn may_sign(&self, now: UnixTime) -> bool {
        self.usage.is_none_or(|usage| usage.key_cert_sign()) && self.check_dates(now).is_ok()
    }

    fn check_dates(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = &self.fields.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    fn check_extensions(&self) -> Result<(), CertificateError> {
        const READ: [x509_cert::der::oid::ObjectIdentifier; 4] = [
            BasicConstraints::OID,
            KeyUsage::OID,
            ExtendedKeyUsage::OID,
            rfc5280::ID_CE_SUBJECT_ALT_NAME,
        ];
        for extension in self.fields.extensions.iter().flatten() {
            if extension.extn_id == NameConstraints::OID {
                return Err(refusal("its chain has name constraints"));
            }
            if extension.critical && !READ.contains(&extension.extn_id) {
                return Err(refusal("its chain has an unknown critical extension"));
            }
        }
        match &self.purposes {
            Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    /// `below` is the number of authorities between this one and the server.
    fn check_as_issuer(&self, below: usize) -> Result<(), CertificateError> {
        let limit = self.constraints.as_ref().and_then(|it| it.path_len_constraint);
        if limit.is_some_and(|limit| below > limit.into()) {
            return Err(refusal("its chain is longer than an authority allows"));
        }
        self.check_extensions()
    }

    fn issuer_among<'a>(
        &self,
        candidates: impl Iterator<Item = &'a Self>,
        algorithms: Algorithms<'_>,
    ) -> Result<Option<&'a Self>, CertificateError> {
        // The signature covers the bytes as they came, which encoding the fields might not give.
        let parts = Vec::<AnyRef<'_>>::from_der(&self.der).unwrap_or_default();
        let [signed, algorithm, _] = parts.as_slice() else {
            return Err(CertificateError::BadEncoding);
        };
        let signed = signed.to_der().map_err(|_| CertificateError::BadEncoding)?;
        let mut algorithms = algorithms.to_vec();
        algorithms.retain(|it| it.signature_alg_id().as_ref() == algorithm.value());

        let mut undecided = None;
        for issuer in candidates.filter(|issuer| issuer.fields.subject == self.fields.issuer) {
            match verify_signature(&public_key(&issuer.der)?, &algorithms, &signed, &self.signature)
            {
                Ok(()) => return Ok(Some(issuer)),
                Err(CertificateError::BadSignature) => {}
                Err(error) => undecided = Some(error),
            }
        }
        undecided.map_or(Ok(None), Err)
    }
}

/// The key in a certificate of any version.
pub(super) fn public_key(
    der: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    if let Ok(certificate) = webpki::EndEntityCert::try_from(der) {
        return Ok(certificate.subject_public_key_info());
    }
    let key = x509_cert::Certificate::from_der(der)
        .and_then(|certificate| certificate.tbs_certificate.subject_public_key_info.to_der());
    key.map(Into::into).map_err(|_| CertificateError::BadEncoding)
}

/// Uses the first of the algorithms that is for this kind of key.
pub(super) fn verify_signature(
    key: &SubjectPublicKeyInfoDer<'_>,
    algorithms: Algorithms<'_>,
    message: &[u8],
    signature: &[u8],
) -> Result<(), CertificateError> {
    let key =
        webpki::RawPublicKeyEntity::try_from(key).map_err(|_| CertificateError::BadEncoding)?;
    for algorithm in algorithms {
        match key.verify_signature(*algorithm, message, signature) {
            Ok(()) => return Ok(()),
            Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
            Err(_) => return Err(CertificateError::BadSignature),
        }
    }
    Err(refusal("it is not signed with SHA-256 or better by an RSA, P-256, P-384 or Ed25519 key"))
}

/// A leading `*.` stands for exactly one label.
fn name_matches(name: &[u8], host: &str) -> bool {
    match (name.strip_prefix(b"*."), host.split_once('.')) {
        (Some(parent), Some((_, rest))) if host.parse::<IpAddr>().is_err() => {
            !parent.is_empty() && parent.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => name.eq_ignore_ascii_case(host.as_bytes()),
    }
}

fn refusal(why: &'static str) -> CertificateError {
    CertificateError::Other(OtherError(Arc::new(std::io::Error::other(why))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names() {
        for (name, host, expected) in [
            ("DB.example", "db.EXAMPLE", true),
            ("*.example", "db.example", true),
            ("*.example", "a.db.example", false),
            ("*.example", "example", false),
            ("d*.example", "db.example", false),
            ("*.", "db.", false),
            ("*.0.0.1", "127.0.0.1", false),
            ("db.example\0.other", "db.example", false),
        ] {
            assert_eq!(name_matches(name.as_bytes(), host), expected, "{name:?} {host}");
        }
    }
}
