//! Every digest that the library makes. Stores and audit logs hold them, so none may change.

use blake3::Hasher;
use serde::Serialize;

/// The digest of `text`, as 64 hexadecimal digits.
pub(crate) fn of_text(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex().to_string()
}

/// The digest of a number, for a caller that needs evenly spread bytes that every run repeats.
pub(crate) fn of_seed(seed: u64) -> [u8; 32] {
    blake3::hash(&seed.to_le_bytes()).into()
}

/// The digest of `value` as compact JSON, as 64 hexadecimal digits.
pub(crate) fn of_json(value: &impl Serialize) -> String {
    finish(Hasher::new(), value)
}

/// As [`of_json`] in 32 digits, which only the holder of `key` can check a guess against.
pub(crate) fn keyed(key: &[u8; 32], value: &impl Serialize) -> String {
    finish(Hasher::new_keyed(key), value).chars().take(32).collect()
}

/// Names `key` without giving it away.
pub(crate) fn key_id(key: &[u8; 32]) -> String {
    blake3::keyed_hash(key, b"id").to_hex().chars().take(8).collect()
}

fn finish(mut hasher: Hasher, value: &impl Serialize) -> String {
    // Writing string-keyed values to a hasher cannot fail.
    let _ = serde_json::to_writer(&mut hasher, value);
    hasher.finalize().to_hex().to_string()
}

/// The digest of a series of values, each as a line of compact JSON.
#[derive(Default)]
pub(crate) struct Series(Hasher);

impl Series {
    pub(crate) fn add(&mut self, value: &impl Serialize) {
        // Writing string-keyed values to a hasher cannot fail.
        let _ = serde_json::to_writer(&mut self.0, value);
        self.0.update(b"\n");
    }

    pub(crate) fn finish(&self) -> String {
        self.0.finalize().to_hex().to_string()
    }
}
