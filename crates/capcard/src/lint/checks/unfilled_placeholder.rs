use super::*;
use crate::checks::resources::Lists;
use crate::syntax::Problem;

pub(super) const LINT: Code = Code {
    name: "unfilled-placeholder",
    severity: Severity::Error,
    summary: "A path pattern has `${facts.NAME}`, and its file's `principal` does not list NAME.",
    explanation: "\
        There it does not stand for the fact. It is an ordinary pattern, which matches a folder named \
        `$facts.NAME`: an allow grants no tenant's files, and a deny protects none. Declare the fact \
        and list it under `principal` in the same file. Another file's `principal` does not count.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "files",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "pathDeny": ["tenants/${facts.tenant}/keys"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "files",
  "denied": ["shell"],
  "facts": {"tenant": {"type": "string"}},
  "principal": ["tenant"],
  "pathAllow": ["**"],
  "pathDeny": ["tenants/${facts.tenant}/keys"],
  "tools": [{
    "name": "read", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for problem in context.policy.files.iter().flat_map(|file| unfilled(&file.lists)) {
        report.on_card(problem);
    }
    for GrantedTool { tool, .. } in &context.granted {
        for problem in unfilled(&tool.resources.own) {
            report.on_tool(tool, problem);
        }
    }
}

fn unfilled(lists: &Lists) -> Vec<Problem> {
    let mut found = Vec::new();
    for list in lists.path_allow.iter().chain(&lists.path_deny) {
        for pattern in &list.patterns {
            let names = pattern.value.split("${facts.").skip(1).filter_map(|it| it.split_once('}'));
            for (name, _) in names.filter(|(name, _)| list.facts.iter().all(|it| it != name)) {
                let placeholder = quoted(&format!("${{facts.{name}}}"));
                let help = format!(
                    "declare {} in this file's `facts`, and list it under `principal`",
                    quoted(name)
                );
                let problem = finding(
                    pattern.span,
                    format!("{placeholder} does not stand for the fact here"),
                );
                found.push(problem.help(help));
            }
        }
    }
    found
}
