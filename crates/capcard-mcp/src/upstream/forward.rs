//! Runs a permitted call on the server, and reports how it ended.

use std::path::PathBuf;
use std::sync::Arc;

use capcard::internal::ticket_paths;
use capcard::{Dispatcher, HandlerError, Outcome, Permit, Ticket, Tool};

use super::error::RequestError;
use super::paths::PathRules;
use super::{Connection, Output, Progress};
use crate::log;

/// How a forwarded call ended, as far as this side can tell.
pub(crate) enum Forwarded {
    /// The outcome, and for a call that the server answered, the output as the server rendered it.
    Ended(Outcome, Option<Output>),
    /// Why a write has no answer, though the server may still be at work on it.
    Unanswered(String),
}

impl Connection {
    pub(crate) async fn forward(
        &self,
        permit: Permit,
        tool: &Tool,
        card_files: &[PathBuf],
        progress: Option<Arc<Progress>>,
        cancelled: impl Future<Output = ()>,
    ) -> Forwarded {
        let calling = async {
            let (call, protected) = (permit.context(), &self.protected);
            let rules =
                PathRules { root: call.root(), writes: tool.writes(), card_files, protected };
            let arguments = rules.arguments(call.arguments(), call.paths())?;
            Output::read(&self.call(tool.name(), arguments, progress, cancelled).await?)
        };
        match calling.await {
            Ok(output) if output.is_error() => {
                let error = RequestError::Refused(output.error_text()).redacted(&self.secrets);
                let outcome = permit.report(Err(failure(error, tool))).await;
                let passes = output.has_content() && !output.holds_any(&self.secrets);
                Forwarded::Ended(outcome, passes.then_some(output))
            }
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

    /// Why the ticket's call would not be forwarded even if it were approved now.
    pub(crate) async fn check_forwardable(
        &self,
        dispatcher: &Dispatcher,
        ticket: &Ticket,
        card_files: &[PathBuf],
    ) -> Result<(), String> {
        let checking = async {
            if let Some((root, paths)) = ticket_paths(dispatcher, ticket) {
                let writes = dispatcher.card().tool(ticket.tool()).is_none_or(Tool::writes);
                let rules =
                    PathRules { root: Some(&root), writes, card_files, protected: &self.protected };
                rules.arguments(ticket.arguments(), &paths)?;
            }
            self.check_reachable(ticket.tool()).await
        };
        checking.await.map_err(|error| error.in_own_words().to_string())
    }
}

fn failure(error: RequestError, tool: &Tool) -> HandlerError {
    if !matches!(error, RequestError::Refused(_)) {
        log::warn(format_args!("`{}`: {}", tool.name(), error.clone().in_own_words()));
    }
    let error = if tool.result_schema().is_some() { error.in_own_words() } else { error };
    let error = match error {
        RequestError::NotSent(_) | RequestError::Rejected(_) => {
            HandlerError::nothing_happened(error)
        }
        RequestError::Unreadable(_) if tool.writes() => HandlerError::unknown(error),
        RequestError::Lost(_) | RequestError::Unreadable(_) | RequestError::Refused(_) => {
            HandlerError::failed(error)
        }
    };
    error.tell_model()
}
