//! Loading, deciding and dispatching.

mod api;
mod approvals;
mod audit;
mod binding;
mod budgets;
mod calls;
mod cases;
mod command;
mod facts;
mod functions;
mod handlers;
mod language;
mod layers;
mod loading;
mod log_targets;
mod manual;
pub(crate) mod rig;
mod sessions;
mod sources;
mod threads;
mod unknown;
