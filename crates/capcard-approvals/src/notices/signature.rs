//! The signature of Standard Webhooks.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// One or more keys.
#[derive(Clone)]
pub(super) struct Secrets(Vec<Hmac<Sha256>>);

impl Secrets {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let key = |secret: &str| {
            let bytes = STANDARD_NO_PAD
                .decode(secret.strip_prefix("whsec_")?.trim_end_matches('='))
                .ok()?;
            Hmac::new_from_slice(&bytes).ok().filter(|_| (24..=64).contains(&bytes.len()))
        };
        let keys: Vec<_> = text.split_whitespace().map(key).collect::<Option<_>>()?;
        (!keys.is_empty()).then_some(Self(keys))
    }

    /// The value of `webhook-signature`.
    pub(super) fn sign(&self, id: &str, time: u64, body: &str) -> String {
        let signed = format!("{id}.{time}.{body}");
        let signature = |key: &Hmac<Sha256>| {
            format!(
                "v1,{}",
                STANDARD.encode(key.clone().chain_update(&signed).finalize().into_bytes())
            )
        };
        self.0.iter().map(signature).collect::<Vec<_>>().join(" ")
    }
}
