//! A card's `tests`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

/// A transcript with the verdicts that it should get. It starts in a fresh session.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Test {
    /// What it shows.
    name: String,
    /// What happens, in order.
    events: Vec<Event>,
}

/// One thing that happens in a session.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Event {
    /// Opens a session, or returns to the one with this id.
    session: Option<Session>,
    /// A message from the user.
    user: Option<String>,
    /// A document that the model was shown. It taints a tracked session.
    document: Option<String>,
    /// Replaces the named facts.
    facts: Option<BTreeMap<String, Value>>,
    /// Loads a skill.
    skill: Option<String>,
    /// Sets the time, in RFC 3339.
    clock: Option<String>,
    /// Calls this tool.
    tool: Option<String>,
    /// The arguments for `tool`.
    arguments: Option<Value>,
    /// One call as the model emitted it, as text or JSON.
    call: Option<Value>,
    /// Where the call's instruction came from: `user`, or anything else.
    source: Option<String>,
    /// The call's output, if it runs.
    result: Option<Value>,
    /// The call's error, if it runs.
    error: Option<Value>,
    /// What a person says if the call needs approval.
    answer: Option<Answer>,
    /// A label for the call, for a later `approve` or `reject`.
    r#as: Option<String>,
    /// Approves and redeems the ticket of the call with this label.
    approve: Option<String>,
    /// Rejects the ticket of the call with this label.
    reject: Option<String>,
    /// The name of whoever gives an `approve` or a `reject`.
    by: Option<String>,
    /// That person's roles.
    roles: Option<Vec<String>>,
    /// The approvals that the ticket already has, as a recording states them.
    votes: Option<Vec<Vote>>,
    /// Redeems the ticket of the call with this label, and gives no answer.
    redeem: Option<String>,
    /// The verdict that the call or the answer should get.
    expect: Option<Expectation>,
    /// The child session that the call or the answer came through: `{tools?, readOnly?, loops?}`.
    child: Option<BTreeMap<String, Value>>,
    /// The label of a call whose ticket was approved before this call was made.
    approved: Option<String>,
    /// Labels for earlier calls on its lock whose outcome is unknown, to try `afterUnknown`.
    #[schemars(rename = "unknownCalls")]
    unknown_calls: Option<Vec<String>>,
    /// A remark for the reader.
    note: Option<String>,
}

/// One person's approval.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
struct Vote {
    /// Their name.
    by: String,
    /// Their roles.
    roles: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[schemars(inline, deny_unknown_fields)]
struct Session {
    /// Names the session, so that a later event can return to it.
    id: Option<String>,
    /// How the source of a call is known. Default: `stated`.
    trust: Option<Trust>,
    /// The session's facts.
    facts: Option<BTreeMap<String, Value>>,
    /// The loop that it is confined to.
    r#loop: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Trust {
    /// Each call's `source` is believed.
    Stated,
    /// A document or an untrusted output taints the session.
    Tracked,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum Answer {
    Approve,
    Reject,
}

#[derive(JsonSchema)]
#[schemars(inline, deny_unknown_fields)]
struct Expectation {
    /// The decision.
    decision: Decision,
    /// The reason. Absent, any will do.
    reason: Option<String>,
    /// The reasons of the checks with `else: warn` that it trips, in order. Absent, any will do.
    warnings: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum Decision {
    Allow,
    Deny,
    NeedsApproval,
}
