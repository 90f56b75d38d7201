//! Runs a permitted call on the server, and reports how it ended.

use std::path::Path;
use std::sync::Arc;

use capcard::{HandlerError, Outcome, Permit, Tool};

use super::error::RequestError;
use super::paths::arguments;
use super::{Connection, Output, Progress};
use crate::log;

impl Connection {
    /// The outcome, and for a call that ran, the output as the server rendered it.
    pub(crate) async fn forward(
        &self,
        permit: Permit,
        tool: &Tool,
        card_file: Option<&Path>,
        progress: Option<Arc<Progress>>,
    ) -> (Outcome, Option<Output>) {
        let calling = async {
            let arguments = arguments(permit.context(), tool.writes(), card_file, &self.protected)?;
            let progress = progress.as_ref().map(Arc::downgrade);
            let output = Output::read(self.call(tool.name(), arguments, progress).await?)?;
            if output.is_error {
                return Err(RequestError::Refused(output.error_text()).redacted(&self.secrets));
            }
            Ok(output)
        };
        let answer = calling.await;
        drop(progress);
        match answer {
            Ok(output) => {
                (permit.report(Ok(output.value(tool.result_schema()))).await, Some(output))
            }
            Err(error) => (permit.report(Err(failure(error, tool))).await, None),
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
        RequestError::Lost(_) if tool.writes() => HandlerError::unknown(error),
        RequestError::Lost(_) | RequestError::Refused(_) | RequestError::SessionEnded => {
            HandlerError::failed(error)
        }
    };
    error.tell_model()
}
