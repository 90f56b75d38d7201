use super::*;

pub(super) const LINT: Code = Code {
    name: "unportable-name",
    severity: Severity::Warning,
    summary: "A model provider would refuse a tool's name.",
    explanation: "\
        A name that every provider takes has at most 64 ASCII letters, digits, `_` and `-`, \
        and starts with a letter or `_`. MCP also allows dots, which several providers \
        refuse, and they refuse the whole request with it.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "tools": [{
    "name": "notes.search", "writes": false
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "tools": [{
    "name": "notes_search", "writes": false
  }]
}"#;

const LONGEST: usize = 64;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for GrantedTool { tool, .. } in &context.granted {
        let name = tool.name();
        let refused = name.chars().find(|&c| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        let why = match refused {
            Some(c) => format!("it has {}", quoted(&c.to_string())),
            None if name.len() > LONGEST => format!("it is longer than {LONGEST} characters"),
            None if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') => {
                "it does not start with a letter or `_`".to_owned()
            }
            None => continue,
        };
        let message = format!("some providers refuse the name {}", quoted(name));
        let problem = finding(tool.name.span, message).label(why);
        report.on_tool(tool, problem.help("use at most 64 ASCII letters, digits, `_` and `-`"));
    }
}
