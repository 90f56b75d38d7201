//! Bounds on what a card, a call or a result may cost.

use std::time::Duration;

const MIB: usize = 1 << 20;

/// Deeper nesting could exhaust a thread's stack.
const DEEPEST: usize = 120;

/// Size, work and time limits. Passing one is a load error or a refusal, never a grant.
///
/// ```
/// let limits = capcard::Limits::default().call_bytes(64 * 1024).steps(10_000);
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub(crate) call_bytes: usize,
    pub(crate) call_depth: usize,
    pub(crate) result_bytes: usize,
    pub(crate) card_bytes: usize,
    pub(crate) expression_bytes: usize,
    pub(crate) expression_depth: usize,
    pub(crate) steps: usize,
    pub(crate) lookups: usize,
    pub(crate) session_bytes: usize,
    pub(crate) session_idle: Duration,
    pub(crate) handler_time: Duration,
    pub(crate) lookup_time: Duration,
    pub(crate) approver_time: Duration,
    pub(crate) lock_time: Duration,
    pub(crate) store_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            call_bytes: 4 * MIB,
            call_depth: 64,
            result_bytes: 16 * MIB,
            card_bytes: 32 * MIB,
            expression_bytes: 8 * 1024,
            expression_depth: 64,
            steps: 1_000_000,
            lookups: 256,
            session_bytes: 16 * MIB,
            session_idle: Duration::from_hours(30 * 24),
            handler_time: Duration::from_mins(1),
            lookup_time: Duration::from_secs(10),
            approver_time: Duration::from_mins(10),
            lock_time: Duration::from_secs(90),
            store_time: Duration::from_secs(15),
        }
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $kind:ty $(, at most $most:expr)?;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, limit: $kind) -> Self {
            self.$name = limit$(.min($most))?;
            self
        }
    )*};
}

impl Limits {
    setters! {
        /// The size of one call. Default: 4 MiB.
        call_bytes: usize;
        /// How deeply a call's arguments nest. Default: 64 levels; at most 120.
        call_depth: usize, at most DEEPEST;
        /// The size of a handler's output. Default: 16 MiB.
        result_bytes: usize;
        /// The size of a card, with the files that it names. Default: 32 MiB; at most 1 GiB.
        card_bytes: usize, at most 1024 * MIB;
        /// The length of one expression. Default: 8 KiB.
        expression_bytes: usize;
        /// How deeply an expression nests, with its `let`s written out. Default: 64; at most 120.
        expression_depth: usize, at most DEEPEST;
        /// Evaluation steps in one decision. Default: a million.
        steps: usize;
        /// Keys looked up in one decision. Default: 256.
        lookups: usize;
        /// What a session keeps for `said` and `seen`. Default: 16 MiB.
        session_bytes: usize;
        /// How long an unused session is kept. Default: 30 days.
        session_idle: Duration;
        /// How long a handler may take before its outcome is unknown. Default: a minute.
        handler_time: Duration;
        /// How long one lookup may take. Default: 10 seconds.
        lookup_time: Duration;
        /// How long an on-the-spot approver may take. Default: 10 minutes.
        approver_time: Duration;
        /// How long a call waits for its `lock`. Default: 90 seconds.
        lock_time: Duration;
        /// How long one use of the store or the audit sink may take. Default: 15 seconds.
        store_time: Duration;
    }

    /// The nesting allowed in facts and results, which come from the host.
    pub(crate) const HOST_DEPTH: usize = DEEPEST;
}
