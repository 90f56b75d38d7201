//! The targets of `tracing` spans and events. Hosts filter on them, so they do not follow the
//! modules when those move.

pub(crate) const CALLS: &str = "capcard::dispatch::telemetry";
pub(crate) const LINTS: &str = "capcard::lint";
pub(crate) const OUTCOMES: &str = "capcard::dispatch::permit";
pub(crate) const RECORDING: &str = "capcard::event::recorder";
pub(crate) const STORE: &str = "capcard::state::books";
