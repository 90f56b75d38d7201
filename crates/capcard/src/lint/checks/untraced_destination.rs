use super::*;
use crate::analysis::Sought;
use crate::card::policy::Permission;
use crate::lint::coverage::checks;
use crate::lint::names::{is_destination, is_source};

pub(super) const LINT: Code = Code {
    name: "untraced-destination",
    severity: Severity::Warning,
    summary: "`tainted.require` does not read an argument that says where something goes.",
    explanation: "\
        Injected text can leave the traced arguments as the user gave them, and put its own \
        address in this one. The lint goes by the name or the `format`, and passes an argument \
        that has an `enum`, or that a rule or a list checks. A limit on its size is no check.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}, "cc": {"type": "string"}}, "required": ["to"]},
    "tainted": {"require": "said(args.to)", "else": "ask"}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "mail", "denied": ["shell"],
  "tools": [{
    "name": "send_email", "writes": true,
    "args": {"properties": {"to": {"type": "string"}, "cc": {"type": "string"}}, "required": ["to"]},
    "tainted": {"require": "said(args.to) && (!has(args.cc) || said(args.cc))", "else": "ask"}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in context.granted.iter().filter(|it| it.tool.permission == Permission::Allow) {
        let GrantedTool { tool, terms, conditions, .. } = granted;
        let Some(guard) = tool.tainted.as_ref().and_then(|it| it.unless.as_ref()) else { continue };
        let tests: Vec<_> = conditions.iter().flat_map(|it| terms.signed_tests(it.term)).collect();
        for position in
            granted.members().filter(|it| it.free_text().is_some() && !granted.lists(it))
        {
            let is_address = position.has_format("email idn-email uri url iri hostname")
                && !is_source(position.name);
            let is_named =
                is_destination(position.name) && !position.has_format("date date-time time");
            if !(is_address || is_named) || tests.iter().any(|&test| checks(terms, test, position))
            {
                continue;
            }
            let outsider = if position.is_likely_url() {
                "https://outsider.example/"
            } else {
                "eve@outsider.example"
            };
            let sought = Sought::call_of(tool).with_text(&position.path, outsider).tainted();
            let message = format!("injected text can choose {}", granted.describe(position));
            let problem = finding(guard.text.span, message)
                .label("this does not trace it")
                .also(context.key_of(position.span), "this says where something goes")
                .help("trace it too, with `said` or a `seen` list");
            report.on_tool(tool, problem.witness(report.witness(&sought)));
        }
    }
}
