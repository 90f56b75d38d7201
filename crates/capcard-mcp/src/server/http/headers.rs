//! The checks on a request's headers that need no body.

use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::uri::Authority;
use http::{Method, StatusCode};

use super::Refusal;
use super::body::{EVENTS, JSON};

pub(super) const SESSION_ID: &str = "mcp-session-id";

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// The names that the service answers under, and the pages that it answers.
#[derive(Debug, Clone, Default)]
pub(super) struct Sites {
    pub(super) hosts: Vec<String>,
    pub(super) origins: Vec<String>,
}

impl Sites {
    pub(super) fn check(&self, head: &Parts) -> Result<(), Refusal> {
        // HTTP/2 has no `Host`. A request that has both must pass with each.
        let hosts = [single(head, "host")?, head.uri.authority().map(Authority::as_str)];
        if hosts == [None, None] || !hosts.into_iter().flatten().all(|it| self.has_host(it)) {
            let why = "this Host is not served; the host's `allow_host` names those that are";
            return Err(Refusal::new(StatusCode::FORBIDDEN, why));
        }
        if let Some(origin) = single(head, "origin")?
            && !self.origins.iter().any(|it| it.eq_ignore_ascii_case(origin))
        {
            let why = "this Origin is not served; the host's `allow_origin` names those that are";
            return Err(Refusal::new(StatusCode::FORBIDDEN, why));
        }
        Ok(())
    }

    fn has_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let mut allowed = self.hosts.iter().map(String::as_str).chain(LOOPBACK);
        !host.contains('@')
            && allowed.any(|it| {
                it.eq_ignore_ascii_case(host) || it.eq_ignore_ascii_case(authority.host())
            })
    }
}

/// A header's one value. A proxy might read another of several.
pub(super) fn single<'a>(head: &'a Parts, name: &str) -> Result<Option<&'a str>, Refusal> {
    let mut values = head.headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(Refusal::bad_request(format!("the header {name} is repeated, or is not ASCII"))),
    }
}

pub(super) fn check_media_types(head: &Parts) -> Result<(), Refusal> {
    let is_post = head.method == Method::POST;
    // A page can post a form or plain text to any site without asking it first.
    if is_post && single(head, CONTENT_TYPE.as_str())?.map(essence).as_deref() != Some(JSON) {
        let why = format!("the Content-Type must be {JSON}");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, why));
    }
    let lists = head.headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let accepted: Vec<_> = lists.flat_map(|list| list.split(',')).map(essence).collect();
    let accepts =
        |wanted| accepted.is_empty() || accepted.iter().any(|it| it == wanted || it == "*/*");
    if !accepts(EVENTS) || (is_post && !accepts(JSON)) {
        let why = format!("the client must accept both {JSON} and {EVENTS}");
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, why));
    }
    Ok(())
}

/// A media type without its parameters.
fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}
