//! The text of a `$ref`. Only those that stay inside their own schema are supported.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The JSON pointer or the anchor that `reference` names; `None` if it leads outside the schema.
pub(crate) fn target(reference: &str) -> Option<Cow<'_, str>> {
    Some(percent_decode_str(reference.strip_prefix('#')?).decode_utf8_lossy())
}

/// The `$ref` whose [`target`] is `pointer`.
pub(crate) fn to(pointer: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~');
    format!("#{}", utf8_percent_encode(pointer, ESCAPED))
}
