use super::*;
use crate::base::json::Kinds;
use crate::base::span::Span;

pub(super) const LINT: Code = Code {
    name: "open-arguments",
    severity: Severity::Warning,
    summary: "An object among the arguments takes names that the card does not list.",
    explanation: "\
        The model can pass anything under another name, such as `\"admin\": true`, and no \
        rule sees it. List the names under `properties`, which closes the object. For a map, \
        give `additionalProperties` the schema of its values.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {"filter": {"type": "object"}}, "required": ["filter"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "orders",
  "denied": ["shell"],
  "tools": [{
    "name": "search", "writes": false,
    "args": {"properties": {
      "filter": {"type": "object", "properties": {"state": {"type": "string"}}}
    }}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        for (at, position) in granted.positions.iter().enumerate() {
            let Some(span) = opening(context, position, at == 0) else { continue };
            let subject =
                if at == 0 { quoted(granted.tool.name()) } else { granted.describe(position) };
            let message = format!("{subject} takes names that the card does not list");
            let help = "list the names under `properties`, with no `additionalProperties`";
            report.on_tool(granted.tool, finding(span, message).help(help));
        }
    }
}

/// What lets any value in under any name.
fn opening(context: &LintContext<'_>, position: &SchemaPosition<'_>, is_top: bool) -> Option<Span> {
    let (schema, kinds) = (position.place.schema, position.place.kinds());
    let map = kinds.meets(Kinds::MAP).then(|| position.place.as_kind(Kinds::MAP))?;
    let others =
        map.shapes().flat_map(|shape| shape.additional.into_iter().chain(shape.unevaluated));
    let others: Vec<_> = others.map(|id| schema.shape(id)).collect();
    if !others.is_empty() {
        let is_open = others.iter().all(|shape| shape.kinds == Kinds::JSON);
        return others.first().filter(|_| is_open).map(|shape| context.key_of(shape.span));
    }
    let has_patterns = map.shapes().any(|shape| shape.opens);
    let is_bare = !is_top && kinds != Kinds::JSON && map.shapes().all(|it| it.properties.is_none());
    let is_listed = position.place.choices(Kinds::MAP).is_some();
    ((has_patterns || is_bare) && !is_listed).then(|| context.key_of(position.span))
}
