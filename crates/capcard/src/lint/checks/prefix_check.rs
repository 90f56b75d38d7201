use super::*;
use crate::checks::expr::{Expr, Function, Literal};
use crate::lint::{looks_like_path, looks_like_url};

pub(super) const LINT: Code = Code {
    name: "prefix-check",
    severity: Severity::Warning,
    summary: "A rule confines a path or a URL by how it starts.",
    explanation: "\
        `docs/../../.ssh/id_rsa` starts with `docs/`, and `https://shop.test.evil.test` \
        with `https://shop.test`. `paths` and `urls` parse the value before they compare it.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "rules": [{"require": "args.url.startsWith('https://shop.test')", "reason": "other_site"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "reader",
  "denied": ["shell"],
  "hostAllow": ["shop.test"],
  "tools": [{
    "name": "fetch", "writes": false,
    "args": {"properties": {"url": {"type": "string"}}, "required": ["url"]},
    "urls": ["url"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        for position in granted.members().filter(|position| !granted.lists(position)) {
            let (list, is_url) = match position.name {
                name if looks_like_url(name) => ("urls", true),
                name if looks_like_path(granted.tool.name(), name) => ("paths", false),
                _ => continue,
            };
            for expression in granted.rule_expressions() {
                // A `/` after the host ends it.
                let is_weak = |prefix: &&str| !is_url || prefix.matches('/').count() < 3;
                if !prefixes(&expression.expr, position).iter().any(is_weak) {
                    continue;
                }
                let message = format!("a prefix does not confine {}", granted.describe(position));
                let help = format!("list {} in the tool's `{list}`", quoted(&position.path));
                report.on_tool(granted.tool, finding(expression.text.span, message).help(help));
            }
        }
    }
}

fn prefixes<'e>(expr: &'e Expr, position: &SchemaPosition<'_>) -> Vec<&'e str> {
    let mut found = Vec::new();
    expr.walk(&mut |part| {
        if let Expr::Call(Function::StartsWith, parts) = part
            && let [Expr::Read(read), Expr::Literal(Literal::String(prefix))] = parts.as_slice()
            && position.is_within(read)
        {
            found.push(prefix.as_str());
        }
    });
    found
}
