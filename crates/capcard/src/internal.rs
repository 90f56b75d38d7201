//! Helpers that capcard's own crates share. They are not public API, and change without notice.

pub use crate::analysis::who_must_answer;
pub use crate::base::json::{mend, raw_members};
pub use crate::base::random::{random_bytes, random_id};
pub use crate::base::text::person::person_key;
pub use crate::base::text::show::{clip, near_miss};
pub use crate::base::time::parse_duration;
pub use crate::card::load::mentions_card_key;
pub use crate::dispatch::hosted::{
    GaveUp, give_up, handler_gaps, is_write, mark_running, open_tickets, wait_until_idle,
    withhold_output,
};
pub use crate::dispatch::{
    is_session_of, is_shutting_down, store_dropped_calls, ticket_paths, was_halted, was_tainted,
};
pub use crate::lint::lines::lint_error_lines;
pub use crate::state::keys::TICKETS;
pub use crate::state::{Notice, NoticeSender, without_approval};
pub use crate::tooling::editor::{
    Completion, CompletionKind, Lines, Position, Workspace, real_path,
};

/// For a path that starts with `~`.
pub const TILDE_ADVICE: &str =
    "only a shell expands `~`, and MCP clients use none, so write the whole path";

/// A file's text as a card would be read, whether or not it is one; `name` picks JSON or YAML.
pub fn parse_document(name: &str, text: &str) -> Option<serde_json::Value> {
    let source = crate::syntax::Source::new(name.to_owned(), None, text);
    Some(source.tree(&mut crate::syntax::Problems::default())?.to_json().to_value())
}
