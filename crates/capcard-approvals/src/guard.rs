//! The checks that every request passes, and the headers that every response carries.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{HttpBody, to_bytes};
use axum::extract::{NestedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::html::{Base, Problem};
use crate::site::Site;
use crate::visit::Arrival;

pub(crate) const MAX_BODY_BYTES: usize = 32 * 1024;
const BODY_TIME: Duration = Duration::from_secs(30);

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would send `Origin: null` with the page's own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // A cache must not keep arguments that the store erases.
    ("cache-control", "no-store"),
];

pub(crate) async fn guard(
    State(site): State<Arc<Site>>,
    mut request: Request,
    next: Next,
) -> Response {
    let nested = request.extensions().get::<NestedPath>().map(NestedPath::as_str);
    let base = Base::new(site.addresses.public_path().or(nested).unwrap_or_default());
    let response = match check(&site, &request) {
        Ok(is_secure) => {
            request.extensions_mut().insert(Arrival { base: base.clone(), is_secure });
            match with_whole_body(request).await {
                Ok(request) => next.run(request).await,
                Err(problem) => problem.into_response(),
            }
        }
        Err(problem) => problem.into_response(),
    };
    let mut response = Problem::explain(response, base);
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A handler finds out who is asking only after this, so a slow body cannot outlast their removal.
async fn with_whole_body(request: Request) -> Result<Request, Problem> {
    let (parts, body) = request.into_parts();
    match tokio::time::timeout(BODY_TIME, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(bytes)) => Ok(Request::from_parts(parts, bytes.into())),
        Ok(Err(_)) => Err(Problem::of(StatusCode::PAYLOAD_TOO_LARGE)),
        Err(_) => Err(Problem::of(StatusCode::REQUEST_TIMEOUT)),
    }
}

/// Says whether an acceptable request's cookie must be `Secure`.
fn check(site: &Site, request: &Request) -> Result<bool, Problem> {
    let Some(authority) = authority(request).filter(|it| site.addresses.allows(it)) else {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "Wrong address",
            "The page does not answer to this host name. Whoever runs it can allow the name.",
        ));
    };
    if !request.method().is_safe() && is_cross_site(site, request.headers(), authority) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "Refused",
            "This form was sent from another site, so nothing was changed.",
        ));
    }
    // A body that does not state its length meets the same limit while it is read.
    if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(Problem::of(StatusCode::PAYLOAD_TOO_LARGE));
    }
    Ok(site.addresses.is_secure(authority))
}

/// The one host that a request names, in its header or, as in HTTP/2, in its target.
fn authority(request: &Request) -> Option<&str> {
    let target = request.uri().authority().map(Authority::as_str);
    let mut headers = request.headers().get_all(header::HOST).iter();
    let Some(first) = headers.next() else {
        return target;
    };
    let host = first.to_str().ok()?;
    let agrees = target.is_none_or(|target| target.eq_ignore_ascii_case(host));
    (agrees && headers.next().is_none()).then_some(host)
}

/// A request with neither header is not a browser's, so it has no cookie that it was not given.
fn is_cross_site(site: &Site, headers: &HeaderMap, authority: &str) -> bool {
    if headers.contains_key("sec-fetch-site") {
        let mut relations = headers.get_all("sec-fetch-site").iter();
        return relations.any(|relation| relation != "same-origin" && relation != "none");
    }
    let is_own = |origin: &str| site.addresses.is_own_origin(origin, authority);
    headers.get_all(header::ORIGIN).iter().any(|origin| !origin.to_str().is_ok_and(is_own))
}
