//! The built-in reason codes. Rules and budgets add their own.

macro_rules! reasons {
    ($($(#[$doc:meta])* $name:ident = $code:literal;)*) => {
        $($(#[$doc])* pub const $name: &str = $code;)*
        pub(crate) const BUILT_IN: &[&str] = &[$($code),*];
    };
}

reasons! {
    /// The call is allowed.
    OK = "ok";
    /// The session is over.
    HALTED = "halted";
    /// Bad or cut-off JSON, a repeated key, no name or two.
    MALFORMED_CALL = "malformed_call";
    /// The call is past a size or depth limit.
    TOO_LARGE = "too_large";
    /// The tool is on `denied`, or has `permission: deny`.
    DENIED = "denied";
    /// The tool is not on the card, the session's loop or a loaded skill.
    UNKNOWN_TOOL = "unknown_tool";
    /// The arguments are off their schema.
    BAD_ARGUMENTS = "bad_arguments";
    /// A write on a read-only loop.
    WRITE_NOT_ON_THIS_LOOP = "write_not_on_this_loop";
    /// The instruction may not have come from the user.
    UNTRUSTED_SOURCE = "untrusted_source";
    /// A path is not granted.
    PATH_NOT_ALLOWED = "path_not_allowed";
    /// A URL's host is not granted.
    HOST_NOT_ALLOWED = "host_not_allowed";
    /// An expression could not be evaluated.
    RULE_ERROR = "rule_error";
    /// A fact was not supplied, is off its schema, or its lookup failed.
    FACT_UNAVAILABLE = "fact_unavailable";
    /// A budget with no reason of its own would be passed.
    BUDGET_EXCEEDED = "budget_exceeded";
    /// The tool has `permission: ask`.
    APPROVAL_REQUIRED = "approval_required";
    /// A person rejected this call.
    APPROVAL_REJECTED = "approval_rejected";
    /// The ticket is older than `approvalTtl`.
    APPROVAL_EXPIRED = "approval_expired";
    /// The ticket was never issued, or is spent or void.
    UNKNOWN_APPROVAL = "unknown_approval";
    /// The store, the audit log, a lock or the approver did not answer.
    UNAVAILABLE = "unavailable";
    /// The handler ran, but its output is off the `result` schema or too large, and is withheld.
    BAD_RESULT = "bad_result";
}
