//! Unguessable bytes, ids and keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use super::store_error::StoreError;

/// Bytes from the operating system's generator.
pub fn random_bytes<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::new(format!("no randomness: {error}")))?;
    Ok(bytes)
}

/// Ids that look like [`random_id`]'s, from one draw, since a draw is a tenth of a dispatch.
///
/// They are as unlikely to repeat, but one tells much of the next, so none may be a secret.
#[derive(Debug)]
pub(crate) struct UniqueIds {
    first: u128,
    count: AtomicU64,
}

impl UniqueIds {
    /// It is odd, so the ids do not repeat, and it changes every digit.
    const STEP: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

    pub(crate) fn new() -> Result<Self, StoreError> {
        Ok(Self { first: u128::from_le_bytes(random_bytes()?), count: AtomicU64::new(0) })
    }

    pub(crate) fn next(&self) -> Arc<str> {
        let count = u128::from(self.count.fetch_add(1, Ordering::Relaxed));
        // A fork or a restored snapshot copies the draw and the count, but not the time.
        let nanos = UNIX_EPOCH.elapsed().unwrap_or_else(|before| before.duration()).as_nanos();
        let id = self.first.wrapping_add((nanos << 64 | count).wrapping_mul(Self::STEP));
        let mut digits = [0; 32];
        // The lengths match, so it cannot fail.
        let _ = hex::encode_to_slice(id.to_be_bytes(), &mut digits);
        str::from_utf8(&digits).unwrap_or_default().into()
    }
}

/// 128 random bits, in hexadecimal.
pub fn random_id() -> Result<String, StoreError> {
    Ok(format!("{:032x}", u128::from_le_bytes(random_bytes()?)))
}
