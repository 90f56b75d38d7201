//! Runs a permitted call on the server, and reports how it ended.

use std::path::Path;
use std::sync::Arc;

use capcard::{HandlerError, Outcome, Permit, Tool};

use super::error::RequestError;
use super::paths::arguments;
use super::{Connection, Output, Progress};
use crate::log;

/// How a forwarded call ended, as far as this side can tell.
pub(crate) enum Forwarded {
    /// The outcome, and for a call that ran, the output as the server rendered it.
    Ended(Outcome, Option<Output>),
    /// Why a write has no answer, though the server may still be at work on it.
    Unanswered(String),
}

impl Connection {
    pub(crate) async fn forward(
        &self,
        permit: Permit,
        tool: &Tool,
        card_file: Option<&Path>,
        progress: Option<Arc<Progress>>,
        cancelled: impl Future<Output = ()>,
    ) -> Forwarded {
        let calling = async {
            let arguments = arguments(permit.context(), tool.writes(), card_file, &self.protected)?;
            let output =
                Output::read(self.call(tool.name(), arguments, progress, cancelled).await?)?;
            if output.is_error {
                return Err(RequestError::Refused(output.error_text()).redacted(&self.secrets));
            }
            Ok(output)
        };
        match calling.await {
            Ok(output) => {
                let outcome = permit.report(Ok(output.value(tool.result_schema()))).await;
                Forwarded::Ended(outcome, Some(output))
            }
            Err(RequestError::Lost(why)) if tool.writes() => {
                // A report would free the lock. A dropped permit keeps it until its time limit.
                drop(permit);
                log::warn(format_args!("`{}`: {why}", tool.name()));
                Forwarded::Unanswered(why)
            }
            Err(error) => Forwarded::Ended(permit.report(Err(failure(error, tool))).await, None),
        }
    }
}

fn failure(error: RequestError, tool: &Tool) -> HandlerError {
    if !matches!(error, RequestError::Refused(_)) {
        log::warn(format_args!("`{}`: {error}", tool.name()));
    }
    let error = match error {
        RequestError::Refused(_) if tool.result_schema().is_some() => HandlerError::failed(
            "[its error text is withheld, since the tool has a `result` schema]",
        ),
        RequestError::NotSent(_) => HandlerError::nothing_happened(error),
        RequestError::Unreadable(_) if tool.writes() => HandlerError::unknown(error),
        RequestError::Lost(_)
        | RequestError::Unreadable(_)
        | RequestError::Refused(_)
        | RequestError::SessionEnded => HandlerError::failed(error),
    };
    error.tell_model()
}
