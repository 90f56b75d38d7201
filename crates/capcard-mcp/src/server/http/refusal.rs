//! Why an HTTP request is not served.

use std::fmt::Display;

use capcard::SessionError;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use rmcp::model::{ErrorCode, ErrorData, RequestId};
use serde_json::json;

use super::body::{self, ResponseBody};
use crate::log;

/// Why a request gets no session. Nothing is run.
///
/// A [`SessionError`] converts into one with `?`: 403 if the session is somebody else's or does not
/// exist, 503 if the store is down, and otherwise 500. Its text goes to the log, not to the client.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{}: {}", .0.status, .0.error.message)]
pub struct Refusal(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    status: StatusCode,
    header: Option<(HeaderName, HeaderValue)>,
    id: Option<RequestId>,
    error: ErrorData,
}

impl Refusal {
    /// 401, with `challenge` as its `WWW-Authenticate` header: `Bearer`, or for a client that is to
    /// sign in with OAuth, `Bearer resource_metadata="https://…"`.
    pub fn unauthorized(challenge: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not signed in").header(WWW_AUTHENTICATE, challenge)
    }

    /// 403: the caller is known, and may not use these tools.
    pub fn forbidden() -> Self {
        Self::new(StatusCode::FORBIDDEN, "not allowed")
    }

    /// 503: the caller should try again.
    pub fn unavailable() -> Self {
        let why = "not available just now; nothing was run, so try again";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, why).header(RETRY_AFTER, "1")
    }

    pub(super) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        let is_ours = status.is_server_error();
        let code = if is_ours { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
        let error = ErrorData::new(code, why.into(), None);
        Self(Box::new(Details { status, header: None, id: None, error }))
    }

    pub(super) fn bad_request(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub(super) fn host_fault(why: impl Display) -> Self {
        log::warn(format_args!("cannot serve a request: {why}"));
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the server failed; nothing was run")
    }

    /// A value that no header can hold is left out.
    pub(super) fn header(mut self, name: HeaderName, value: &str) -> Self {
        self.0.header = HeaderValue::from_str(value).ok().map(|value| (name, value));
        self
    }

    pub(super) fn answering(mut self, id: &RequestId, code: ErrorCode) -> Self {
        (self.0.id, self.0.error.code) = (Some(id.clone()), code);
        self
    }

    pub(super) fn into_response(self) -> Response<ResponseBody> {
        let Details { status, header, id, error } = *self.0;
        let message = json!({"jsonrpc": "2.0", "id": id, "error": error});
        let mut response = body::json(status, message.to_string().into());
        response.headers_mut().extend(header);
        response
    }
}

impl From<SessionError> for Refusal {
    fn from(error: SessionError) -> Self {
        let refusal = match error {
            SessionError::Store(_) => Self::unavailable(),
            SessionError::Unknown(_) | SessionError::OtherPrincipal(_) => Self::forbidden(),
            _ => return Self::host_fault(error),
        };
        log::warn(format_args!("cannot open a session: {error}"));
        refusal
    }
}
