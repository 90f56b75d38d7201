//! What an HTTP status that is not a success says about whether the request ran.

use reqwest::StatusCode;
use rmcp::model::{ErrorCode, ErrorData};

use crate::upstream::error::{Rejection, RequestError};

/// These are given before a request reaches a tool. The others, such as 303, 408, 409 and all of
/// 5xx, may follow work that was done.
const BEFORE_RUNNING: [u16; 20] = [
    301, 307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 410, 411, 413, 414, 415, 421, 426, 429,
    431,
];

/// The errors that the protocol raises itself. A tool may raise any other.
const PROTOCOL_ERRORS: [ErrorCode; 6] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];

pub(super) struct FailedResponse {
    pub(super) status: StatusCode,
    /// The JSON-RPC error in its body.
    pub(super) error: Option<ErrorData>,
    /// Whether that error has the request's id.
    pub(super) is_answer: bool,
    /// Whether the request named a session.
    pub(super) had_session: bool,
    pub(super) retry_after_seconds: Option<u32>,
}

impl FailedResponse {
    pub(super) fn meaning(self) -> RequestError {
        let code = self.status.as_u16();
        let ends_session = match code {
            404 | 410 => self.had_session,
            // After a restart many servers answer 400, and some of them echo the id.
            400 => !self.is_answer || (self.had_session && self.mentions_session()),
            _ => false,
        };
        let is_protocols = self.error.as_ref().is_some_and(|it| PROTOCOL_ERRORS.contains(&it.code));
        let may_be_tools = code == 400 && !ends_session && !is_protocols;
        if may_be_tools || !BEFORE_RUNNING.contains(&code) {
            return match self.error.filter(|_| self.is_answer) {
                Some(error) => error.into(),
                None => RequestError::Lost(format!("the server answered HTTP {code}")),
            };
        }
        let what = match code {
            _ if ends_session && self.had_session => "has ended its session",
            301 | 307 | 308 => "has moved, and redirects are not followed",
            401 | 407 => "wants credentials",
            403 => "forbids it",
            429 => "is getting too many requests",
            _ => "rejected the request",
        };
        let advice = match self.retry_after_seconds {
            Some(seconds) => format!("; try again in {seconds} s"),
            None if ends_session && self.had_session => "; the call can be made again".into(),
            None => String::new(),
        };
        RequestError::Rejected(Rejection {
            why: format!("the server {what} (HTTP {code}), so nothing ran{advice}"),
            said: self.error.map(|error| error.message.into_owned()),
            ends_session,
        })
    }

    fn mentions_session(&self) -> bool {
        let Some(error) = &self.error else { return false };
        let message = error.message.to_lowercase();
        // A tool's complaint about an argument may well name one called `session`.
        error.code != ErrorCode::INVALID_PARAMS
            && (message.contains("session") || message.contains("not initiali"))
    }
}
