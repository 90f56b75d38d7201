//! Runs a permitted call on the server, and reports how it ended.

use std::path::Path;
use std::sync::Arc;

use capcard::{HandlerError, Outcome, Permit, Tool};

use super::fault::Fault;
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
            let arguments = arguments(permit.context(), tool.writes(), card_file, &self.private)?;
            let progress = progress.as_ref().map(Arc::downgrade);
            let output = Output::read(self.call(tool.name(), arguments, progress).await?)?;
            if output.is_error {
                return Err(Fault::Refused(output.error_text()).without(&self.secrets));
            }
            Ok(output)
        };
        let answer = calling.await;
        drop(progress);
        match answer {
            Ok(output) => {
                (permit.report(Ok(output.value(tool.result_schema()))).await, Some(output))
            }
            Err(fault) => (permit.report(Err(failure(fault, tool))).await, None),
        }
    }
}

fn failure(fault: Fault, tool: &Tool) -> HandlerError {
    if !matches!(fault, Fault::Refused(_)) {
        log::warn(format_args!("`{}`: {fault}", tool.name()));
    }
    let error = match fault {
        Fault::Refused(_) if tool.result_schema().is_some() => HandlerError::failed(
            "[its error text is withheld, since the tool has a `result` schema]",
        ),
        Fault::NotSent(_) => HandlerError::nothing_happened(fault),
        Fault::Lost(_) if tool.writes() => HandlerError::unknown(fault),
        Fault::Lost(_) | Fault::Refused(_) | Fault::SessionEnded => HandlerError::failed(fault),
    };
    error.tell_model()
}
