use super::*;
use crate::base::json::Kinds;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "invalid-default",
    severity: Severity::Warning,
    summary: "An argument's `default` does not fit its own schema.",
    explanation: "\
        A default that does not fit is never filled in. The argument stays absent, a rule \
        that reads it fails, and the handler falls back on a default that no rule has seen.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer", "maximum": 50, "default": 100}}}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer", "maximum": 50, "default": 20}}}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        for position in granted.members() {
            let place = position.place.as_kind(Kinds::JSON);
            let mut shapes = place.certain().iter().map(|&id| place.schema.shape(id));
            let Some(shape) = shapes.find(|shape| shape.default.is_some()) else { continue };
            if position.place.default().is_none() {
                let message =
                    format!("the default for {} is off its schema", granted.describe(position));
                let problem = finding(context.keyword(shape, "default"), message)
                    .label("this is never filled in")
                    .help("correct it or remove it")
                    .suggestion(
                        "remove the default",
                        [Edit::Remove(context.keyword(shape, "default"))],
                    );
                report.on_tool(granted.tool, problem);
            }
        }
    }
}
