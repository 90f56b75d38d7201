//! The addresses at which the page answers.

use std::net::IpAddr;

use axum::http::uri::Authority;
use url::Url;

use crate::error::PageError;

#[derive(Debug, Default)]
pub(crate) struct Addresses {
    public: Option<Url>,
    /// In lower case, with no port.
    hosts: Vec<String>,
}

impl Addresses {
    pub(crate) fn set_public_url(&mut self, text: &str) -> Result<(), PageError> {
        let not_a_url = PageError("the public URL must be whole, as in https://approvals.example");
        let url = Url::parse(text).map_err(|_| not_a_url.clone())?;
        let host = url.host_str().ok_or(not_a_url)?;
        if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(host)) {
            return Err(PageError(
                "the public URL must be https, because sign-in sends a token and a cookie",
            ));
        }
        let has_login = !url.username().is_empty() || url.password().is_some();
        if has_login || url.query().is_some() || url.fragment().is_some() {
            return Err(PageError("the public URL cannot have a login, a query or a fragment"));
        }
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
        if !url.path().chars().all(is_plain) || url.path().contains("//") {
            return Err(PageError(
                "the parts of the public URL's path may hold only letters, digits and -._~",
            ));
        }
        self.hosts.push(host.to_owned());
        self.public = Some(url);
        Ok(())
    }

    pub(crate) fn allow_host(&mut self, text: &str) -> Result<(), PageError> {
        let host = host_of(text).filter(|host| !host.contains('*'));
        self.hosts.push(host.ok_or(PageError(
            "an allowed host is one name or address, with no scheme, path or wildcard",
        ))?);
        Ok(())
    }

    /// Whether a `Host` header names the page. Any port does, since a tunnel changes it.
    pub(crate) fn allows(&self, authority: &str) -> bool {
        host_of(authority).is_some_and(|host| is_loopback(&host) || self.hosts.contains(&host))
    }

    /// Whether an `Origin` header names the page that is being asked as `authority`.
    pub(crate) fn is_own_origin(&self, origin: &str, authority: &str) -> bool {
        let scheme = if self.is_secure(authority) { "https://" } else { "http://" };
        origin.strip_prefix(scheme).is_some_and(|it| it.eq_ignore_ascii_case(authority))
            || self.public.as_ref().is_some_and(|url| url.origin().ascii_serialization() == origin)
    }

    /// Whether the browser must be using HTTPS. A proxy may have rewritten the host to loopback.
    pub(crate) fn is_secure(&self, authority: &str) -> bool {
        self.public.as_ref().is_some_and(|url| url.scheme() == "https")
            || !host_of(authority).is_some_and(|host| is_loopback(&host))
    }

    /// The public URL's path with no final slash, unless that leaves nothing.
    pub(crate) fn public_path(&self) -> Option<&str> {
        Some(self.public.as_ref()?.path().trim_end_matches('/')).filter(|path| !path.is_empty())
    }
}

fn host_of(authority: &str) -> Option<String> {
    let parsed: Authority = authority.parse().ok()?;
    let host = parsed.host();
    // This also refuses a login before the host, and a port that is not a number.
    let is_bare = authority == host || (authority.starts_with(host) && parsed.port().is_some());
    (is_bare && !host.is_empty() && !authority.contains('@')).then(|| host.to_ascii_lowercase())
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
