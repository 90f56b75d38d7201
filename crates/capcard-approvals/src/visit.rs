//! Who is asking. A handler that takes a [`Visit`] runs only for a registered approver.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use capcard::{RegisteredApprover, TicketQuery};
use url::form_urlencoded::byte_serialize;

use crate::html::{Account, Base, Frame, Problem, Text};
use crate::single_sign_on::SingleSignOn;
use crate::site::Site;

const COOKIE: &str = "capcard_session";
const OPERATOR: &str = "operator";

/// How a request that passed the guard reached the page.
#[derive(Clone)]
pub(crate) struct Arrival {
    pub(crate) base: Base,
    pub(crate) is_secure: bool,
}

impl Arrival {
    /// A `Set-Cookie` value. `Lax` lets a link in a notice open signed in.
    pub(crate) fn cookie(&self, secret: &str, lifetime: Duration) -> String {
        let (path, seconds) = (self.base.home(), lifetime.as_secs());
        let secure = if self.is_secure { "; Secure" } else { "" };
        format!("{COOKIE}={secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }
}

/// A browser sends the cookie with the longest path first, and that one is this page's.
pub(crate) fn session_secret(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).iter();
    // Another application's cookie on this host need not be ASCII.
    let cookies = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok())
        .find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

/// A request by a registered approver. The store is asked each time, so a removal holds at once.
pub(crate) struct Visit {
    pub(crate) site: Arc<Site>,
    pub(crate) base: Base,
    pub(crate) approver: RegisteredApprover,
}

impl Visit {
    /// Suspensions and budgets belong to the whole store, so nobody who is kept to a part of it is one.
    pub(crate) fn is_operator(&self) -> bool {
        self.approver.principal().is_empty()
            && self.approver.roles().iter().any(|role| role == OPERATOR)
    }

    /// The tickets that this approver may see. Every list starts from it.
    pub(crate) fn tickets(&self) -> TicketQuery {
        let facts = self.approver.principal().iter();
        facts.fold(TicketQuery::new(), |query, (name, value)| query.principal(name, value))
    }

    pub(crate) fn frame(&self, section: &'static str) -> Frame {
        let account = Account {
            name: Text::line(self.approver.name()),
            roles: Text::line(&self.approver.roles().join(", ")),
            is_operator: self.is_operator(),
            can_sign_out: self.site.single_sign_on.is_none(),
        };
        Frame { base: self.base.clone(), section, account: Some(account) }
    }
}

impl FromRequestParts<Arc<Site>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Response> {
        let Some(Arrival { base, .. }) = parts.extensions.get::<Arrival>().cloned() else {
            return Err(StatusCode::INTERNAL_SERVER_ERROR.into_response());
        };
        let found = match &site.single_sign_on {
            Some(proxy) => by_proxy(site, proxy, &parts.headers).await.map(Some),
            None => by_cookie(site, &parts.headers).await,
        };
        match found.map_err(Problem::into_response)? {
            Some(approver) => Ok(Self { site: site.clone(), base, approver }),
            None => Err(ask_to_sign_in(parts, &base)),
        }
    }
}

async fn by_cookie(
    site: &Site,
    headers: &HeaderMap,
) -> Result<Option<RegisteredApprover>, Problem> {
    let Some(secret) = session_secret(headers) else {
        return Ok(None);
    };
    site.registry.signed_in(secret).await.map_err(Problem::store)
}

async fn by_proxy(
    site: &Site,
    proxy: &SingleSignOn,
    headers: &HeaderMap,
) -> Result<RegisteredApprover, Problem> {
    let name = proxy.name(headers).ok_or(Problem::new(
        StatusCode::UNAUTHORIZED,
        "Not signed in",
        "Open this page through your organisation's single sign-on.",
    ))?;
    // The registry takes `ı` for `i`, so that nobody counts twice. Here that would let another account in.
    let found = site.registry.get(name).await.map_err(Problem::store)?;
    found.filter(|approver| approver.name().eq_ignore_ascii_case(name.trim())).ok_or(Problem::new(
        StatusCode::FORBIDDEN,
        "Not an approver",
        "You are signed in, but your name is not registered as an approver's.",
    ))
}

fn ask_to_sign_in(parts: &Parts, base: &Base) -> Response {
    if !parts.method.is_safe() {
        let message = "You are not signed in, so nothing was changed. Sign in and try again.";
        return Problem::new(StatusCode::UNAUTHORIZED, "Not signed in", message).into_response();
    }
    let mut location = format!("{base}/sign-in");
    if let Some(wanted) = parts.uri.path_and_query().filter(|it| it.as_str() != "/") {
        location.push_str("?next=");
        location.extend(byte_serialize(wanted.as_str().as_bytes()));
    }
    Redirect::to(&location).into_response()
}
