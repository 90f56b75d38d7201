//! `hostAllow`: its entries, and the parts of a URL that they are compared with.

use std::fmt;

use url::{Host, Url};

use super::glob::Fault;
use super::placeholders::{host_stand_in, with_stand_ins};
use crate::base::text::quoted;
use crate::syntax::{Problem, Problems, Span, Text};

#[derive(Debug)]
pub(crate) struct HostList {
    pub(crate) key: Span,
    /// As written.
    pub(crate) patterns: Vec<Text>,
    /// Each entry, with the position of its pattern.
    pub(crate) entries: Vec<(HostEntry, usize)>,
    /// The principal facts that it names, for which its entries hold stand-ins.
    pub(crate) facts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct HostEntry {
    pub(crate) origin: Origin,
    /// Written with `*.`: the subdomains of the host, and not the host itself.
    pub(crate) is_wildcard: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) scheme: String,
    /// ASCII, in lower case, with no final dot.
    pub(crate) host: String,
    /// `None` is the scheme's default.
    pub(crate) port: Option<u16>,
}

impl HostList {
    pub(super) fn new(
        key: Span,
        patterns: Vec<Text>,
        principal: &[Text],
        problems: &mut Problems,
    ) -> Self {
        let (mut entries, mut facts) = (Vec::new(), Vec::new());
        for (at, pattern) in patterns.iter().enumerate() {
            let (text, named) = with_stand_ins(&pattern.value, principal, host_stand_in);
            let entry = HostEntry::parse(&text).and_then(|entry| entry.holding(&named));
            facts.extend(named);
            match entry {
                Ok(entry) => entries.push((entry, at)),
                Err(Fault(fault, help)) => {
                    let message = format!("the host {} {fault}", quoted(&pattern.value));
                    problems.push(Problem::error("invalid-host", pattern.span, message).help(help));
                }
            }
        }
        facts.sort_unstable();
        facts.dedup();
        Self { key, patterns, entries, facts }
    }
}

impl HostEntry {
    /// Itself, if the stand-in of each fact came through parsing as a part of the host's name.
    fn holding(self, facts: &[String]) -> Result<Self, Fault> {
        let is_in_place = |stand_in: String| {
            let mut labels = self.origin.host.split('.');
            !self.origin.scheme.contains(&stand_in)
                && !labels.any(|label| label.starts_with("xn--") && label.contains(&stand_in))
        };
        if facts.iter().map(|fact| host_stand_in(fact)).all(is_in_place) {
            return Ok(self);
        }
        let help = "write it as in `${facts.tenant}.shop.test`";
        Err(Fault("has a fact outside the ASCII labels of its name", help))
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        let forms = "write `api.shop.test`, `*.shop.test` or `http://localhost:8080`";
        if text.contains("${") {
            let help = "`${facts.NAME}` stands for a fact that this file lists under `principal`";
            return Err(Fault("has a placeholder that names no principal", help));
        }
        let invalid = Fault("is not a host name or an address", forms);
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        let below = rest.strip_prefix("*.");
        let authority = below.unwrap_or(rest);
        if authority.contains(['/', '\\', '?', '#']) {
            let help = "an entry grants a whole host; narrow it with a rule on the argument";
            return Err(Fault("has a path or a query", help));
        }
        if authority.contains('@') {
            return Err(Fault("has a user name", "URLs with a user name are always refused"));
        }
        if authority.contains('*') {
            return Err(Fault("has a `*` that is not its first label, before a domain", forms));
        }
        // The URL parser would drop some of these without a word.
        if text.contains(|c: char| c.is_whitespace() || c.is_control()) || scheme.contains(':') {
            return Err(invalid);
        }
        let url = Url::parse(&format!("{scheme}://{authority}")).map_err(|_| invalid)?;
        let origin = Origin::of(&url).ok_or(invalid)?;
        let is_valid = match url.host() {
            Some(Host::Domain(_)) => is_domain(&origin.host),
            _ => below.is_none(),
        };
        if is_valid { Ok(Self { origin, is_wildcard: below.is_some() }) } else { Err(invalid) }
    }

    pub(crate) fn matches(&self, origin: &Origin) -> bool {
        let own = &self.origin;
        let has_host = if self.is_wildcard {
            let labels = origin.host.strip_suffix(&own.host).and_then(|it| it.strip_suffix('.'));
            labels.is_some_and(is_domain)
        } else {
            origin.host == own.host
        };
        has_host && origin.scheme == own.scheme && origin.port == own.port
    }
}

fn is_domain(name: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    name.split('.').all(|label| !label.is_empty() && label.bytes().all(is_name_byte))
}

impl Origin {
    /// `None` for a URL with no host, and for a `file:` URL, whose host confines nothing.
    pub(super) fn of(url: &Url) -> Option<Self> {
        let host = url.host_str().filter(|_| url.scheme() != "file")?;
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        Some(Self { scheme: url.scheme().to_owned(), host, port: url.port() })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
