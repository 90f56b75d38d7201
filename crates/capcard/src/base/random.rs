//! Unguessable bytes, ids and keys.

use super::store_error::StoreError;

/// Bytes from the operating system's generator.
pub fn random_bytes<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes)
        .map_err(|error| StoreError::new(format!("no randomness: {error}")))?;
    Ok(bytes)
}

/// 128 random bits, in hexadecimal.
pub fn random_id() -> Result<String, StoreError> {
    Ok(format!("{:032x}", u128::from_le_bytes(random_bytes()?)))
}
