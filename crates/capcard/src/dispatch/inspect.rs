//! What the MCP server needs to know between decisions. Nothing here grants anything.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Dispatcher, Session};
use crate::base::json::Json;
use crate::checks::resources::FilledLists;
use crate::decide::halted;
use crate::{CheckedPath, Limits, Ticket};

/// The root, and where the paths of a ticket's call lead now. `None` if they cannot be checked.
pub fn ticket_paths(
    dispatcher: &Dispatcher,
    ticket: &Ticket,
) -> Option<(PathBuf, Vec<CheckedPath>)> {
    let (card, root) = (dispatcher.card(), dispatcher.0.registry.root.as_ref()?);
    let arguments = Json::borrow(ticket.arguments(), Limits::HOST_DEPTH, usize::MAX).ok()?;
    let lists = FilledLists::new(ticket.principal().clone());
    let paths = card.0.tool(ticket.tool())?.resources.check_paths(root, &lists, &arguments).ok()?;
    Some((root.path().to_owned(), paths))
}

/// Whether the session was halted when this handle last used the store, which is not read again.
pub fn was_halted(session: &Session) -> bool {
    halted(&session.loaded().policy, &session.latest(), false).is_some()
}

/// Whether the session was tainted when this handle last used the store.
pub fn was_tainted(session: &Session) -> bool {
    session.latest().tainted_by.is_some()
}

/// Whether this dispatcher opened the session.
pub fn is_session_of(dispatcher: &Dispatcher, session: &Session) -> bool {
    Arc::ptr_eq(&dispatcher.0, session.gate())
}

/// Whether [`Dispatcher::shutdown`] has been called. The store is not asked.
pub fn is_shutting_down(dispatcher: &Dispatcher) -> bool {
    dispatcher.0.storage.activity.is_shutting_down()
}
