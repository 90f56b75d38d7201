use super::*;
use crate::base::json::Kinds;
use crate::base::text::listed;

pub(super) const LINT: Code = Code {
    name: "untyped-argument",
    severity: Severity::Warning,
    summary: "An argument may be a value of any type.",
    explanation: "\
        The handler can get an object where it expects a string, and the rules that read the \
        argument are checked only when they run. A list of names under `args` is a quick \
        start; replace it with a schema. Paths and URLs pass, since they must be strings.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": ["order_id"]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "lookup", "writes": false,
    "args": {"properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let is_untyped = |position: &&SchemaPosition<'_>| {
            position.place.kinds() == Kinds::JSON
                && !position.has_keyword("type")
                && !granted.lists(position)
                && position.bound().is_none()
        };
        let untyped: Vec<_> = granted.members().filter(is_untyped).collect();
        let Some(first) = untyped.first() else { continue };
        let names = listed(untyped.iter().map(|position| position.path.as_str()));
        let message =
            format!("{} takes any type of value for {names}", quoted(granted.tool.name()));
        let help = "give each argument a `type`, in a JSON Schema under `args`";
        report.on_tool(granted.tool, finding(context.key_of(first.span), message).help(help));
    }
}
