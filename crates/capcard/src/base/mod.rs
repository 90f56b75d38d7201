//! Plain values that every other folder uses: text, JSON, time, limits, calls and verdicts.

pub(crate) mod ask_id;
pub(crate) mod call;
mod cause_json;
pub(crate) mod digest;
pub(crate) mod host_code;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod log_target;
pub(crate) mod mark_id;
pub(crate) mod narrowing;
pub(crate) mod principal;
pub(crate) mod random;
pub mod reason;
pub(crate) mod span;
pub(crate) mod store_error;
pub mod text;
pub(crate) mod time;
pub(crate) mod timer;
pub(crate) mod tool_selection;
pub(crate) mod trust;
pub(crate) mod unavailable;
pub(crate) mod verdict;
