//! Tells a URL from a relative path that has a colon in it.

/// Schemes that tools open even with no `/` after the colon, as in `file:keys/k`.
const SLASHLESS_SCHEMES: &str =
    "file ftp ftps sftp http https ws wss blob classpath concat jar javascript mailto view-source";

/// Whether a tool that takes a path or a URL would take `text` for a URL.
pub(super) fn is_url(text: &str) -> bool {
    if !text.contains(':') {
        return false;
    }
    // URL parsers skip leading white space.
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let (first, is_before_slash) = text.split_once('/').map_or((text, false), |it| (it.0, true));
    let Some((schemes, rest)) = first.rsplit_once(':') else { return false };
    // Schemes nest, as in `jar:file:a` and `zip::s3://b`.
    let mut schemes = schemes.split(':');
    let Some(outer) = schemes.clone().next().filter(|outer| is_scheme(outer)) else { return false };
    let is_slashless =
        |scheme: &str| SLASHLESS_SCHEMES.split(' ').any(|it| it.eq_ignore_ascii_case(scheme));
    is_before_slash && rest.is_empty()
        || schemes.any(is_slashless)
        || outer.eq_ignore_ascii_case("data") && text.contains(',')
}

/// RFC 3986 has no `_` in a scheme, but some tools take one.
fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
}
