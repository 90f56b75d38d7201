//! Exchanges a token for a cookie, and ends that session.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use askama::Template;
use axum::extract::{ConnectInfo, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use serde::Deserialize;

use crate::html::{Base, Frame, Problem, render};
use crate::rate_limit::INTERVAL;
use crate::site::Site;
use crate::visit::{Arrival, session_secret};

const SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3_600);

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    frame: Frame,
    next: &'a str,
    alert: Option<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    token: String,
    /// The page that was asked for before signing in.
    next: String,
}

impl SignIn {
    fn page(&self, status: StatusCode, base: Base, alert: Option<&'static str>) -> Response {
        render(status, &SignInPage { frame: Frame::anonymous(base), next: self.next(), alert })
    }

    /// Only a path of this page passes, so that no link can send someone on to another site.
    fn next(&self) -> &str {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/?=&%+-_".contains(c);
        let is_ours = ["/tickets/", "/history", "/operations", "/?"]
            .iter()
            .any(|start| self.next.starts_with(start));
        let path = self.next.split('?').next().unwrap_or_default();
        if is_ours && !path.contains('%') && self.next.chars().all(is_plain) {
            &self.next
        } else {
            ""
        }
    }

    fn location(&self, base: &Base) -> String {
        match self.next() {
            "" => base.home().to_owned(),
            next if next.starts_with("/?") => format!("{}{}", base.home(), next.split_at(1).1),
            next => format!("{base}{next}"),
        }
    }
}

pub(super) async fn show(
    State(site): State<Arc<Site>>,
    Extension(arrival): Extension<Arrival>,
    Query(form): Query<SignIn>,
) -> Response {
    if site.single_sign_on.is_some() {
        return Redirect::to(arrival.base.home()).into_response();
    }
    form.page(StatusCode::OK, arrival.base, None)
}

pub(super) async fn sign_in(
    State(site): State<Arc<Site>>,
    Extension(arrival): Extension<Arrival>,
    peer: Option<Extension<ConnectInfo<SocketAddr>>>,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    if site.single_sign_on.is_some() {
        let message = "This page takes no tokens. Use your organisation's single sign-on.";
        return Err(Problem::new(StatusCode::FORBIDDEN, "Refused", message));
    }
    // A right token is never held back, or anyone who shares the address could lock everybody out.
    let found = site.registry.sign_in(form.token.trim(), SESSION_LIFETIME).await;
    let Some((secret, _)) = found.map_err(Problem::store)? else {
        let peer = peer.map(|Extension(ConnectInfo(address))| address.ip());
        if site.wrong_tokens.take(peer, Instant::now()) {
            let alert = "That token is not valid. Check that you pasted all of it.";
            return Ok(form.page(StatusCode::UNAUTHORIZED, arrival.base, Some(alert)));
        }
        let alert = "Too many wrong tokens. Wait a few seconds, then try again.";
        let page = form.page(StatusCode::TOO_MANY_REQUESTS, arrival.base, Some(alert));
        return Ok(([(header::RETRY_AFTER, INTERVAL.as_secs().to_string())], page).into_response());
    };
    let cookie = [(header::SET_COOKIE, arrival.cookie(&secret, SESSION_LIFETIME))];
    Ok((cookie, Redirect::to(&form.location(&arrival.base))).into_response())
}

pub(super) async fn sign_out(
    State(site): State<Arc<Site>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    if let Some(secret) = session_secret(&headers) {
        site.registry.sign_out(secret).await.map_err(Problem::store)?;
    }
    let cookie = [(header::SET_COOKIE, arrival.cookie("", Duration::ZERO))];
    Ok((cookie, Redirect::to(&format!("{}/sign-in", arrival.base))).into_response())
}
