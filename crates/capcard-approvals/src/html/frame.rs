//! What surrounds each page's content.

use std::fmt;

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::text::Text;

/// The path that the page is mounted under, with no final slash. At the root it is empty.
#[derive(Clone)]
pub(crate) struct Base(String);

impl Base {
    pub(crate) fn new(path: &str) -> Self {
        Self(path.trim_end_matches('/').to_owned())
    }

    /// The inbox's path.
    pub(crate) fn home(&self) -> &str {
        if self.0.is_empty() { "/" } else { &self.0 }
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The values of `layout.html`.
pub(crate) struct Frame {
    pub(crate) base: Base,
    /// Which link of the navigation is the current one.
    pub(crate) section: &'static str,
    pub(crate) account: Option<Account>,
}

impl Frame {
    pub(crate) fn anonymous(base: Base) -> Self {
        Self { base, section: "", account: None }
    }
}

pub(crate) struct Account {
    pub(crate) name: Text,
    pub(crate) roles: Text,
    pub(crate) is_operator: bool,
    pub(crate) can_sign_out: bool,
}

pub(crate) fn render(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => {
            tracing::error!(target: "capcard_approvals", %error, "a page could not be rendered");
            StatusCode::INTERNAL_SERVER_ERROR.into_response()
        }
    }
}
