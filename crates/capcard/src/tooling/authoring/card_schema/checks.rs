//! Rules, budgets, marks, and the groups that select their tools.

use schemars::JsonSchema;

/// A condition on a call (`require`), or a claim on one of its arguments (`argument`).
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend("oneOf" = [{"required": ["require"]}, {"required": ["argument"]}]))]
#[schemars(extend("patternProperties" = {"^x-": {}}))]
pub(super) struct Rule {
    /// An expression. The rule is skipped where it is false. Not on a claim.
    when: Option<String>,
    /// An expression that must be true, such as `args.amount <= 100`.
    require: Option<String>,
    /// An argument that, if missing or off its schema, is refused here and with this reason.
    argument: Option<String>,
    /// What a call gets if `require` is false. Default: `deny`.
    r#else: Option<CheckElse>,
    /// The entry of this file's `approvers` that must answer it, with `else: ask`. Default: the tool's.
    approvers: Option<String>,
    /// The verdict's reason: a snake_case code that is not a built-in one.
    reason: Reason,
    /// What the model is told.
    message: Option<String>,
}

/// A rule for the tools that it lists.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend("patternProperties" = {"^x-": {}}))]
pub(super) struct SharedRule {
    /// The tools that it applies to: names, globs and `@groups`.
    tools: Vec<String>,
    #[schemars(flatten)]
    rule: Rule,
}

#[derive(JsonSchema)]
#[schemars(inline)]
struct Reason(#[schemars(pattern("^[a-z][a-z0-9_]*$"))] String);

#[derive(JsonSchema)]
#[schemars(inline, extend("examples" = ["90s", "15m", "24h", "30d"]))]
pub(super) struct Duration(
    #[schemars(pattern("^(([0-9]+[.]?[0-9]*|[.][0-9]+)(ms|s|m|h|d))+$"))] String,
);

/// A counter that each call adds to when it runs.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend("patternProperties" = {"^x-": {}}))]
pub(super) struct Budget {
    /// The tools that it counts: names, globs and `@groups`. Default: all.
    tools: Option<Vec<String>>,
    /// The most that the counter may reach.
    max: Max,
    /// An expression: what a call adds. Default: 1.
    of: Option<String>,
    /// An expression: each value has its own counter. Default: one for each session.
    per: Option<String>,
    /// How long a call counts for. It needs `per`. Default: for ever.
    window: Option<Duration>,
    /// What a call that would pass `max` gets. Default: `deny`.
    r#else: Option<CheckElse>,
    /// The entry of this file's `approvers` that must answer it, with `else: ask`. Default: the tool's.
    approvers: Option<String>,
    /// The verdict's reason. Default: `budget_exceeded`.
    reason: Option<Reason>,
    /// What the model is told.
    message: Option<String>,
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
enum Max {
    /// The same for every call.
    Number(#[schemars(range(min = 0))] f64),
    /// An expression that does not read `args`, such as `facts.plan.limit`.
    Expression(String),
}

#[derive(JsonSchema)]
#[schemars(rename_all = "lowercase")]
enum CheckElse {
    /// Refuse the call.
    Deny,
    /// Run it once a person approves it.
    Ask,
    /// Go on as if it had passed, and add the reason to the verdict's `warnings`.
    Warn,
}

/// Who must answer an ask.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Approvers {
    /// An approver needs one of these. Default: any named person.
    #[schemars(length(min = 1))]
    roles: Option<Vec<String>>,
    /// How many different people must approve. Default: 1.
    #[schemars(range(min = 1, max = 100))]
    count: Option<u8>,
    /// An expression: a name, or a list of names, that may not approve, such as `facts.user`.
    not_by: Option<String>,
}

/// Something that a session has done, for good. Expressions read it with `marked('NAME')`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct Mark {
    /// The tools whose calls set it: names, globs and `@groups`.
    tools: Vec<String>,
    /// An expression. A call sets the mark unless it is false.
    when: Option<String>,
}

/// The tools that meet every condition given. A list of tools selects them as `@NAME`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("anyOf" = [
    {"required": ["tools"]}, {"required": ["writes"]}, {"required": ["hasArgs"]}
]))]
pub(super) struct Group {
    /// Names and globs, one of which a tool must match.
    tools: Option<Vec<String>>,
    /// Whether it holds writes or reads.
    writes: Option<bool>,
    /// Top-level arguments, all of which a tool must declare.
    has_args: Option<Vec<String>>,
    /// Names and globs of the tools to leave out.
    except: Option<Vec<String>>,
}
