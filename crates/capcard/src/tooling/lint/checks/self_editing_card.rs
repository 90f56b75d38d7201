use super::*;

pub(super) const LINT: Code = Code {
    name: "self-editing-card",
    severity: Severity::Warning,
    summary: "A write's paths reach the card's own file.",
    explanation: "\
        A model that can write the card can grant itself anything at the next load. Deny the \
        file, or keep it outside the root. The lint runs only when it is given a root \
        (`--root`). The examples are saved as `card.json` in that root.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "editor",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "tools": [{
    "name": "write", "writes": true,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "editor",
  "denied": ["shell"],
  "pathAllow": ["**"],
  "pathDeny": ["card.json"],
  "tools": [{
    "name": "write", "writes": true,
    "args": {"properties": {"path": {"type": "string"}}, "required": ["path"]}
  }]
}"#;

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    let (Some(root), Some(file)) = (context.root, &context.policy.sources.loaded.path) else {
        return;
    };
    // Where the file is, and the name by which it is loaded: that may be a link.
    let spellings = [file.canonicalize(), std::path::absolute(file)];
    let spellings: Vec<_> = spellings.iter().flatten().filter_map(|path| path.to_str()).collect();
    for GrantedTool { tool, .. } in context.writes().filter(|it| it.tool.resources.has_paths()) {
        let resources = &tool.resources;
        if !spellings.iter().any(|path| resources.allows_path(root, &Default::default(), path)) {
            continue;
        }
        let message = format!("{} can write to this card's own file", quoted(tool.name()));
        let problem = finding(tool.name.span, message).help("add the card's file to `pathDeny`");
        let allows = resources.card.path_allow.iter().chain(&resources.own.path_allow);
        report.on_tool(tool, allows.fold(problem, |it, list| it.also(list.key, "this reaches it")));
    }
}
