use super::*;
use crate::base::json::Kinds;
use crate::checks::schema::{Role, Schema};
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "untyped-bound",
    severity: Severity::Warning,
    summary: "A schema has a bound and no `type`.",
    explanation: "\
        In JSON Schema a keyword passes every value of another type: the string `\"5000\"` \
        fits `{\"maximum\": 100}`. The same goes for `pattern`, `maxLength`, `maxItems` and \
        `properties`.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"maximum": 100}}, "required": ["rows"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "search",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"rows": {"type": "integer", "maximum": 100}}, "required": ["rows"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    context.each_position(|tool, position| {
        let place = &position.place;
        // The top of the arguments is an object whatever its schema says.
        let is_top = place.schema.role == Role::Arguments && place.certain() == [Schema::ROOT];
        if is_top || place.kinds() != Kinds::JSON {
            return;
        }
        let Some((shape, keyword, kind)) = position.bound() else { return };
        let message = format!("`{keyword}` has no `type` beside it");
        let problem = finding(context.key_of(context.keyword(shape, keyword)), message)
            .label("a value of any other type passes this")
            .help(format!("add `\"type\": \"{kind}\"`"))
            .suggestion(
                format!("add the type `{kind}`"),
                [Edit::AddMember { object: shape.span, key: "type".into(), value: kind.into() }],
            );
        report.on_either(tool, problem);
    });
}
