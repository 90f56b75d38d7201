//! Digests, keys and times in the forms that are stored.

use std::time::{SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

/// The secret behind the audit log's digests.
pub(crate) type Key = [u8; 32];

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// Microseconds since 1970.
pub(crate) fn micros(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => i64::try_from(after.as_micros()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_micros()).map_or(i64::MIN, |n| -n),
    }
}

/// Sorts after every name that starts with `prefix`, since names are printable ASCII.
pub(crate) fn after_prefix(prefix: &str) -> String {
    format!("{prefix}\u{7f}")
}

/// The least name that starts with `prefix` or is past it, and comes after `after`.
pub(crate) fn first_name(prefix: &str, after: Option<&str>) -> String {
    // Names are printable, and a database refuses the only character before this one.
    after
        .filter(|&after| after >= prefix)
        .map_or_else(|| prefix.to_owned(), |after| format!("{after}\u{1}"))
}
