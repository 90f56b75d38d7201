//! The page that says why a request was not carried out.

use std::fmt::Display;

use askama::Template;
use axum::Extension;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use capcard::ApprovalError;

use super::frame::{Base, Frame, render};
use super::text::Text;

#[derive(Clone)]
pub(crate) struct Problem {
    status: StatusCode,
    title: &'static str,
    message: &'static str,
    /// A comment that was not stored, so that it need not be written again.
    comment: Option<Text>,
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    frame: Frame,
    problem: Problem,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, title: &'static str, message: &'static str) -> Self {
        Self { status, title, message, comment: None }
    }

    pub(crate) fn of(status: StatusCode) -> Self {
        let (title, message) = match status {
            StatusCode::NOT_FOUND => ("Not found", "There is nothing at this address."),
            StatusCode::PAYLOAD_TOO_LARGE => {
                ("Too large", "What you sent is too large, so nothing was changed.")
            }
            _ if status.is_server_error() => ("Something went wrong", "Try again in a moment."),
            _ => ("Not understood", "This is not what the page's own links and forms send."),
        };
        Self::new(status, title, message)
    }

    /// The cause goes to the log alone, since it may name the store's address.
    pub(crate) fn store(error: impl Display) -> Self {
        tracing::warn!(target: "capcard_approvals", %error, "the store did not answer the approvals page");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "The store is unavailable",
            "Nothing can be shown or confirmed until it is back. If you were sending an answer or \
             a change, do not count on it: look again in a moment, and repeat it if it is missing.",
        )
    }

    pub(crate) fn listing(error: ApprovalError) -> Self {
        match error {
            ApprovalError::BadCursor => Self::of(StatusCode::BAD_REQUEST),
            error => Self::store(error),
        }
    }

    pub(crate) fn with_comment(self, comment: &str) -> Self {
        Self { comment: (!comment.is_empty()).then(|| Text::lines(comment)), ..self }
    }

    /// Gives a page to every failure that has none, those of axum's extractors included.
    pub(crate) fn explain(mut response: Response, base: Base) -> Response {
        let status = response.status();
        let kind = response.headers().get(header::CONTENT_TYPE);
        let has_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        if has_page || !(status.is_client_error() || status.is_server_error()) {
            return response;
        }
        let problem = response.extensions_mut().remove().unwrap_or_else(|| Self::of(status));
        render(status, &ProblemPage { frame: Frame::anonymous(base), problem })
    }
}

/// The guard renders it, because the guard knows where the page is mounted.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
