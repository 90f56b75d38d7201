//! What OpenSSL asks of every chain, and the certificates that it takes and rustls does not: X.509
//! v1, self-signed, marked as an authority, or naming the host only as their common name.
//! PostgreSQL's own manual makes these.
//!
//! x509-cert parses them and webpki checks each signature. A chain with a constraint that is not
//! checked is refused.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, OtherError};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Profile, TbsCertificateInner};
use x509_cert::der::asn1::BitStringRef;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{self, AnyRef, Decode, DecodeOwned, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::serial_number::SerialNumber;

/// The most certificates above the server's that are looked at, which bounds the work.
const LONGEST_CHAIN: usize = 8;

/// Netscape's forerunner of the extended key usage, which OpenSSL still obeys, and two of its bits.
const NETSCAPE_TYPE: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.113730.1.1");
const NETSCAPE_SERVER: u8 = 0x40;
const NETSCAPE_AUTHORITY: u8 = 0x04;

pub(super) type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

/// OpenSSL takes a serial number of any length, and nothing here reads it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct AnySerial;

impl Profile for AnySerial {
    fn check_serial_number(_: &SerialNumber<Self>) -> der::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Certificate {
    der: CertificateDer<'static>,
    fields: TbsCertificateInner<AnySerial>,
    signature: Vec<u8>,
    constraints: Option<BasicConstraints>,
    usage: Option<KeyUsage>,
    purposes: Option<ExtendedKeyUsage>,
    netscape_type: Option<u8>,
    names: Vec<GeneralName>,
}

impl Certificate {
    /// Fails also if an extension that is read here is damaged or repeated.
    pub(super) fn parse(der: &CertificateDer<'_>) -> Result<Self, String> {
        fn extension<T: DecodeOwned + AssociatedOid>(
            fields: &TbsCertificateInner<AnySerial>,
        ) -> Result<Option<T>, String> {
            let found = fields.get::<T>().map_err(|why| format!("extension {}: {why}", T::OID))?;
            Ok(found.map(|(_, extension)| extension))
        }
        let whole = CertificateInner::<AnySerial>::from_der(der).map_err(|why| why.to_string())?;
        let fields = whole.tbs_certificate;
        if fields.signature != whole.signature_algorithm {
            return Err("it names two signature algorithms".into());
        }
        let netscape_type = (fields.extensions.iter().flatten())
            .find(|extension| extension.extn_id == NETSCAPE_TYPE)
            .map(|extension| BitStringRef::from_der(extension.extn_value.as_bytes()))
            .transpose()
            .map_err(|why| format!("extension {NETSCAPE_TYPE}: {why}"))?
            .map(|bits| bits.raw_bytes().first().copied().unwrap_or(0));
        Ok(Self {
            der: der.clone().into_owned(),
            signature: whole.signature.as_bytes().ok_or("its signature is damaged")?.to_vec(),
            constraints: extension(&fields)?,
            usage: extension(&fields)?,
            purposes: extension(&fields)?,
            netscape_type,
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

    /// Without basic constraints, a root must be of version 1, which has no way to say that it is
    /// an authority, or must say so in another way.
    pub(super) fn is_usable_root(&self, now: UnixTime) -> bool {
        let is_unmarked_root = self.constraints.is_none()
            && self.is_self_issued()
            && (self.fields.version == Version::V1
                || self.usage.is_some_and(|usage| usage.key_cert_sign())
                || self.netscape_type.is_some_and(|bits| bits & NETSCAPE_AUTHORITY != 0));
        (self.is_authority() || is_unmarked_root) && self.may_sign(now)
    }

    /// Whether its issuer is another of these. A root's new key has the name of its old one, so
    /// there the signature decides.
    pub(super) fn has_issuer_in(&self, all: &[Self], algorithms: Algorithms<'_>) -> bool {
        let mut others = all.iter().filter(|other| !other.is_same_holder(self));
        if self.is_self_issued() {
            return matches!(self.issuer_among(others, algorithms), Ok(Some(_)));
        }
        others.any(|other| other.fields.subject == self.fields.issuer)
    }

    pub(super) fn is_same_holder(&self, other: &Self) -> bool {
        self.fields.subject == other.fields.subject
            && self.fields.subject_public_key_info == other.fields.subject_public_key_info
    }

    pub(super) fn check_as_server(&self, now: UnixTime) -> Result<(), CertificateError> {
        self.check_dates(now)?;
        self.check_extensions()?;
        let serves =
            |it: KeyUsage| it.digital_signature() || it.key_encipherment() || it.key_agreement();
        if !self.usage.is_none_or(serves) {
            return Err(refusal("its keyUsage is not a server's"));
        }
        if self.netscape_type.is_some_and(|bits| bits & NETSCAPE_SERVER == 0) {
            return Err(refusal("its nsCertType is not a server's"));
        }
        Ok(())
    }

    /// Checks the limits of the authorities above this certificate, of which the root is the last.
    pub(super) fn check_issuers(
        &self,
        issuers: &[&Self],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        // OpenSSL holds such a common name to name constraints, and webpki does not.
        let is_named_by_subject = self.common_name().is_some_and(|name| name.contains(&b'.'))
            && !self.names.iter().any(|name| matches!(name, GeneralName::DnsName(_)));
        let mut below = 0;
        for issuer in issuers {
            if !issuer.may_sign(now) {
                return Err(refusal("an authority in its chain lacks the usage keyCertSign"));
            }
            let limit = issuer.constraints.as_ref().and_then(|it| it.path_len_constraint);
            if limit.is_some_and(|limit| below > usize::from(limit)) {
                return Err(refusal("its chain is longer than an authority allows"));
            }
            if is_named_by_subject {
                issuer.refuse_name_constraints()?;
            }
            issuer.check_extensions()?;
            below += usize::from(!issuer.is_self_issued());
        }
        Ok(())
    }

    /// Finds and checks the chain of a certificate that is beyond rustls.
    pub(super) fn verify_chain(
        &self,
        intermediates: &[&Self],
        roots: &[Self],
        now: UnixTime,
        algorithms: Algorithms<'_>,
    ) -> Result<(), CertificateError> {
        if self.is_self_issued() && roots.iter().any(|root| root.der == self.der) {
            return Ok(());
        }
        let (mut subject, mut issuers) = (self, Vec::new());
        for _ in 0..LONGEST_CHAIN {
            let usable = roots.iter().filter(|root| root.is_usable_root(now));
            if let Some(root) = subject.issuer_among(usable, algorithms)? {
                issuers.push(root);
                issuers.iter().try_for_each(|issuer| issuer.refuse_name_constraints())?;
                return self.check_issuers(&issuers, now);
            }
            let others = (intermediates.iter().copied())
                .filter(|it| it.der != subject.der && it.is_authority() && it.may_sign(now));
            let issuer = subject.issuer_among(others, algorithms)?;
            subject = issuer.ok_or(CertificateError::UnknownIssuer)?;
            issuers.push(subject);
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
        let common_name = self.common_name().filter(|_| !self.has_name_of_kind(host));
        if self.names.iter().any(is_host)
            || common_name.is_some_and(|name| name_matches(name, &text))
        {
            return Ok(());
        }
        Err(CertificateError::NotValidForName)
    }

    fn common_name(&self) -> Option<&[u8]> {
        let mut attributes = self.fields.subject.0.iter().flat_map(|part| part.0.iter());
        attributes.find(|attribute| attribute.oid == rfc4519::CN).map(|name| name.value.value())
    }

    fn has_name_of_kind(&self, host: &ServerName<'_>) -> bool {
        self.names.iter().any(|name| match host {
            ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
            _ => matches!(name, GeneralName::DnsName(_)),
        })
    }

    pub(super) fn is_self_issued(&self) -> bool {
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
        // libpq has OpenSSL check no policy, so those extensions limit nothing.
        const KNOWN: [ObjectIdentifier; 11] = [
            BasicConstraints::OID,
            KeyUsage::OID,
            ExtendedKeyUsage::OID,
            NameConstraints::OID,
            NETSCAPE_TYPE,
            rfc5280::ID_CE_SUBJECT_ALT_NAME,
            rfc5280::ID_CE_CRL_DISTRIBUTION_POINTS,
            rfc5280::ID_CE_CERTIFICATE_POLICIES,
            rfc5280::ID_CE_POLICY_CONSTRAINTS,
            rfc5280::ID_CE_POLICY_MAPPINGS,
            rfc5280::ID_CE_INHIBIT_ANY_POLICY,
        ];
        let mut extensions = self.fields.extensions.iter().flatten();
        if extensions.any(|it| it.critical && !KNOWN.contains(&it.extn_id)) {
            return Err(refusal("its chain has an unknown critical extension"));
        }
        match &self.purposes {
            Some(purposes) if !purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    fn refuse_name_constraints(&self) -> Result<(), CertificateError> {
        if self.fields.extensions.iter().flatten().any(|it| it.extn_id == NameConstraints::OID) {
            return Err(refusal("its chain has name constraints"));
        }
        Ok(())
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
    let key = CertificateInner::<AnySerial>::from_der(der)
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
