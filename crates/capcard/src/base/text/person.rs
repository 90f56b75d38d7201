//! When two names are one person's.

use icu_normalizer::ComposingNormalizerBorrowed;

use super::show::is_hidden;
use crate::base::digest;

/// Equal for names that differ only in case, spacing, width or invisible characters. `None` for a
/// name with nothing else in it.
pub fn person_key(name: &str) -> Option<String> {
    let nfkc = ComposingNormalizerBorrowed::new_nfkc();
    let visible = name.chars().filter(|&c| c.is_whitespace() || !is_hidden(c));
    let capitals =
        nfkc.normalize_iter(visible).flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    let folded: String = nfkc.normalize_iter(capitals.flat_map(char::to_lowercase)).collect();
    let words: Vec<_> = folded.split_whitespace().collect();
    (!words.is_empty()).then(|| digest::of_text(&words.join(" ")))
}
