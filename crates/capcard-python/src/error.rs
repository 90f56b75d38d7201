//! The library's errors, as the exceptions of `capcard.errors`.

use std::fmt::Display;

use capcard::store::StoreError;
use capcard::wire::ToolsError;
use capcard::{
    ApprovalError, BuildError, CardError, OperationsError, RecoveryError, SessionError,
    ShutdownError,
};
use pyo3::prelude::*;
use serde_json::{Value, json};

use crate::{json, records};

/// An exception that is not made yet, so that it needs no GIL.
pub(crate) struct Error {
    class: &'static str,
    message: String,
    detail: Value,
}

impl Error {
    pub(crate) fn new(class: &'static str, message: impl Display, detail: Value) -> Self {
        Self { class, message: message.to_string(), detail }
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        Python::attach(|py| {
            let make = || {
                let class = py.import("capcard.errors")?.getattr(error.class)?;
                class.call1((error.message, json::to_python(py, &error.detail)?))
            };
            make().map_or_else(|failure| failure, Self::from_value)
        })
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::new("StoreError", &error, json!(error.kind()))
    }
}

impl From<CardError> for Error {
    fn from(error: CardError) -> Self {
        Self::new("CardError", &error, records::diagnostics(error.diagnostics()))
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::new("BuildError", &error, error.problems().collect())
    }
}

impl From<ShutdownError> for Error {
    fn from(error: ShutdownError) -> Self {
        Self::new("ShutdownError", &error, error.in_flight().into())
    }
}

impl From<SessionError> for Error {
    fn from(error: SessionError) -> Self {
        let kind = match error {
            SessionError::Store(error) => return error.into(),
            SessionError::Unknown(_) => "unknown",
            SessionError::OtherTrust(_) => "other_trust",
            SessionError::OtherPrincipal(_) => "other_principal",
            SessionError::UnknownLoop(_) => "unknown_loop",
            SessionError::UnknownSkill(_) => "unknown_skill",
            SessionError::UnknownTool(_) => "unknown_tool",
            SessionError::NotTracked => "not_tracked",
            SessionError::BadFacts(_) => "bad_facts",
            SessionError::OnlyParent => "only_parent",
            _ => "other",
        };
        Self::new("SessionError", error, kind.into())
    }
}

impl From<ApprovalError> for Error {
    fn from(error: ApprovalError) -> Self {
        let kind = match error {
            ApprovalError::Store(error) => return error.into(),
            ApprovalError::Unknown => "unknown",
            ApprovalError::Expired => "expired",
            ApprovalError::Answered(_) => "answered",
            ApprovalError::Refused(_) => "refused",
            ApprovalError::BadCursor => "bad_cursor",
            _ => "other",
        };
        Self::new("ApprovalError", error, kind.into())
    }
}

impl From<RecoveryError> for Error {
    fn from(error: RecoveryError) -> Self {
        let kind = match error {
            RecoveryError::Store(error) => return error.into(),
            RecoveryError::Unknown => "unknown",
            RecoveryError::MayBeRunning => "may_be_running",
            _ => "other",
        };
        Self::new("RecoveryError", error, kind.into())
    }
}

impl From<OperationsError> for Error {
    fn from(error: OperationsError) -> Self {
        let kind = match error {
            OperationsError::Store(error) => return error.into(),
            OperationsError::MissingName(_) => "missing_name",
            OperationsError::NotSuspended(_) => "not_suspended",
            _ => "other",
        };
        Self::new("OperationsError", error, kind.into())
    }
}

impl From<ToolsError> for Error {
    fn from(error: ToolsError) -> Self {
        match error {
            ToolsError::Session(error) => error.into(),
            error => Self::new("ProviderError", error, "tools".into()),
        }
    }
}
