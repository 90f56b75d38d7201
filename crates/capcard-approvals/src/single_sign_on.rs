//! Takes the identity that a single-sign-on proxy states.

use axum::http::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::error::PageError;

const SECRET_HEADER: HeaderName = HeaderName::from_static("capcard-proxy-secret");
const MIN_SECRET_LENGTH: usize = 32;

pub(crate) struct SingleSignOn {
    name_header: HeaderName,
    /// Digests have one length, so comparing them says nothing of the secret's.
    secret_digest: [u8; 32],
}

impl SingleSignOn {
    pub(crate) fn new(header: &str, secret: &str) -> Result<Self, PageError> {
        let name_header = HeaderName::try_from(header).ok().filter(|name| name != SECRET_HEADER);
        let name_header = name_header
            .ok_or(PageError("the identity header needs a name such as X-Forwarded-Email"))?;
        let secret = secret.trim();
        if secret.len() < MIN_SECRET_LENGTH || !secret.bytes().all(|it| it.is_ascii_graphic()) {
            return Err(PageError(
                "the proxy's secret must be 32 or more ASCII characters, with no spaces",
            ));
        }
        Ok(Self { name_header, secret_digest: Sha256::digest(secret).into() })
    }

    /// The name that the proxy vouches for.
    pub(crate) fn name<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let digest: [u8; 32] = Sha256::digest(only(headers, &SECRET_HEADER)?).into();
        if !bool::from(digest.ct_eq(&self.secret_digest)) {
            return None;
        }
        let name = str::from_utf8(only(headers, &self.name_header)?).ok()?.trim();
        (!name.is_empty()).then_some(name)
    }
}

/// Of two values, one may be the client's own, so neither is taken.
fn only<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a [u8]> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?;
    values.next().is_none().then(|| first.as_bytes())
}
