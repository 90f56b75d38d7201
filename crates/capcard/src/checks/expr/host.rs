//! `host` in rules: the host of a URL, a host name or an e-mail address.
//!
//! The handler gets the text as it was written, and its parser is not ours. So text has a host only
//! if a browser, an HTTP library and a mail program cannot find different ones in it.

use icu_properties::CodePointSetData;
use icu_properties::props::ChangesWhenNfkcCasefolded;
use url::Host;

/// The longest name that DNS holds.
pub(super) const LONGEST_NAME: usize = 253;

/// Schemes after which `//name` is not the server that is reached.
const HOSTLESS_SCHEMES: &str =
    "about blob data file intent jar javascript sms tel vbscript view-source";

/// In ASCII and in lower case, with no final dot. An IPv6 address is in brackets.
pub(crate) fn host(text: &str) -> Option<String> {
    // Some parsers drop these, and others end the address there and start another.
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return None;
    }
    match text.split_once(':') {
        Some((scheme, address)) if scheme.eq_ignore_ascii_case("mailto") => of_address(address),
        Some((scheme, rest))
            if is_scheme(scheme)
                && let Some(rest) = rest.strip_prefix("//") =>
        {
            of_url(scheme, rest)
        }
        _ if text.contains('@') => of_address(text),
        _ => {
            let authority = authority(text);
            let found = of_authority(authority)?;
            // `tel:911` and `http:80` are not a host and a port.
            let may_be_scheme = authority.split_once(':').is_some_and(|(name, _)| {
                name.starts_with(char::is_alphabetic) && !name.contains('.')
            });
            (!may_be_scheme || found == "localhost").then_some(found)
        }
    }
}

/// It has no dot, since a tool that puts `https://` before `a.test://b.test` reaches `a.test`.
fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-'))
        && !HOSTLESS_SCHEMES.split(' ').any(|scheme| scheme.eq_ignore_ascii_case(text))
}

/// `rest` is what follows `://`.
fn of_url(scheme: &str, rest: &str) -> Option<String> {
    let is_web = ["http", "https"].iter().any(|web| web.eq_ignore_ascii_case(scheme));
    // Clients of other schemes may read a user name up to the first `/`, past any `?` or `#`.
    if !is_web && rest.split('/').next().is_some_and(|start| start.contains('@')) {
        return None;
    }
    of_authority(authority(rest))
}

/// A backslash ends it only for a browser, so one stays in it and makes it invalid.
fn authority(text: &str) -> &str {
    text.split(['/', '?', '#']).next().unwrap_or(text)
}

/// Reads a host with or without a port. A user name makes it invalid.
fn of_authority(authority: &str) -> Option<String> {
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok();
    let name = match authority.rsplit_once(':') {
        Some((name, port)) if is_port(port) => name,
        _ => authority,
    };
    if name.starts_with('[') && name.len() <= LONGEST_NAME {
        return Host::parse(name).ok().map(|address| address.to_string());
    }
    of_name(name)
}

fn of_address(address: &str) -> Option<String> {
    let (mailbox, domain) = address.split_once('@')?;
    // Other signs may quote, list or route addresses (`a%b.test@c.test`), or start a URL's path.
    let is_plain = mailbox.chars().all(|c| c.is_alphanumeric() || ".-_+'=&$*~".contains(c));
    if mailbox.is_empty() || !is_plain {
        return None;
    }
    of_name(domain)
}

/// Reads a domain name or an IPv4 address.
fn of_name(name: &str) -> Option<String> {
    let name = name.strip_suffix('.').unwrap_or(name);
    if name.chars().nth(LONGEST_NAME).is_some()
        || name.split('.').any(str::is_empty)
        || !name.chars().all(has_one_reading)
    {
        return None;
    }
    match Host::parse(name).ok()? {
        Host::Domain(domain) => Some(domain).filter(|domain| domain.len() <= LONGEST_NAME),
        // `0x7f.1` and `010.0.0.1` are one address to a browser, and another or a name elsewhere.
        Host::Ipv4(address) => Some(address.to_string()).filter(|dotted| dotted == name),
        Host::Ipv6(_) => None,
    }
}

/// Whether every version of IDNA keeps `c` in a name, but for its case. They differ over `ß`,
/// invisible characters, wide letters and the dots of other scripts.
fn has_one_reading(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    }
    let is_mapped = |c| CodePointSetData::new::<ChangesWhenNfkcCasefolded>().contains(c);
    c != '。' && c.to_lowercase().all(|lower| !lower.is_ascii() && !is_mapped(lower))
}
