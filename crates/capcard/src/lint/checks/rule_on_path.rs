use super::*;
use crate::checks::expr::Expression;

pub(super) const LINT: Code = Code {
    name: "rule-on-path",
    severity: Severity::Warning,
    summary: "A rule, a mark, a `lock` or a budget's `per` reads a path as it is spelt.",
    explanation: "\
        One file has many spellings: `a`, `./a`, its absolute path and any link to it. An \
        expression sees the one that the model chose, so another spelling gets past a rule, \
        takes another lock or starts a new counter. `pathAllow` and `pathDeny` go by the \
        file itself.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]},
    "rules": [{"require": "!args.path.startsWith('private/')", "reason": "private"}]
  }]
}"#;

const MENDED: &str = r#"{
  "name": "notes",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "tools": [{
    "name": "read_note", "writes": false,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]},
    "pathDeny": ["private/"]
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let tool = granted.tool;
        let meters = tool.meters.iter().chain(&tool.warn_meters);
        let keys = meters.filter_map(|meter| meter.per.as_ref()).chain(&tool.lock);
        let keys = keys.chain(tool.marks.iter().flat_map(|mark| &mark.when));
        for expression in granted.rule_expressions().chain(keys) {
            let mut paths = tool.resources.paths.iter();
            let Some(path) = paths.find(|path| reads(expression, &path.name)) else { continue };
            let message =
                format!("this reads the path {} as the model spelt it", quoted(&path.name));
            let problem = finding(expression.text.span, message)
                .label("`./` in front makes it another string")
                .help("use the tool's `pathAllow` or `pathDeny`; lock and count by an id");
            report.on_tool(tool, problem);
        }
    }
}

fn reads(expression: &Expression, argument: &str) -> bool {
    expression.expr.reads().iter().any(|read| read.argument() == Some(Some(argument)))
}
