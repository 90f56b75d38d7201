use super::*;
use crate::analysis::Sought;
use crate::base::json::Kinds;
use crate::lint::names::is_in;
use crate::syntax::Edit;

pub(super) const LINT: Code = Code {
    name: "unguarded-end",
    severity: Severity::Warning,
    summary: "One end of a move or a copy is checked, and the other is not.",
    explanation: "\
        The lists govern only the arguments in `paths` and `urls`. With one end left out, a file \
        can be moved out of the allowed folders, or a denied one into them. Ends are known by \
        name: `from` and `to`, `source` and `destination`, `old` and `new` and the like.",
    examples: Some(Examples { bad: BAD, mended: MENDED }),
};

const BAD: &str = r#"{
  "name": "files", "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "tools": [{
    "name": "move", "writes": true, "paths": ["from"],
    "args": {"properties": {"from": {"type": "string"}, "to": {"type": "string"}}, "required": ["from", "to"]}
  }]
}"#;

const MENDED: &str = r#"{
  "name": "files", "denied": ["shell"],
  "pathAllow": ["notes/**"],
  "tools": [{
    "name": "move", "writes": true, "paths": ["from", "to"],
    "args": {"properties": {"from": {"type": "string"}, "to": {"type": "string"}}, "required": ["from", "to"]}
  }]
}"#;

const STARTS: &str = "from source sources src old input in original origin existing";
const ENDS: &str = "to destination dest dst target new output out into";

pub(super) fn check(context: &LintContext<'_>, report: &mut Report<'_, '_>) {
    for granted in &context.granted {
        let (tool, resources) = (granted.tool, &granted.tool.resources);
        let lists = [
            ("paths", &resources.paths, "../../.ssh/id_rsa"),
            ("urls", &resources.urls, "https://outsider.example/"),
        ];
        for (key, selectors, outside) in lists.into_iter().filter(|it| !it.1.is_empty()) {
            // `unguarded-path` and `unguarded-url` report those whose own names give them away.
            for position in granted.unguarded(|it| !it.is_likely_path(tool) && !it.is_likely_url())
            {
                let is_other_end = |listed: &str| {
                    are_ends(
                        tool.name(),
                        listed.rsplit('.').next().unwrap_or(listed),
                        position.name,
                    )
                };
                let Some(listed) = selectors.iter().find(|it| is_other_end(&it.name)) else {
                    continue;
                };
                let message = format!(
                    "{} is not checked, though {} is",
                    granted.describe(position),
                    quoted(&listed.name)
                );
                let title = format!("list {} in the tool's `{key}`", quoted(&position.path));
                let mut problem = finding(context.key_of(position.span), message)
                    .also(listed.span, "the other end")
                    .witness(
                        report.witness(&Sought::call_of(tool).with_text(&position.path, outside)),
                    )
                    .help(&title);
                if context.has_key(tool, key) {
                    let is_required = tool.args.top().as_kind(Kinds::MAP).requires(&position.path);
                    let entry = format!("{}{}", position.path, if is_required { "" } else { "?" });
                    problem = problem.suggestion(
                        title,
                        [Edit::AddItems { after: listed.span, items: vec![entry.into()] }],
                    );
                }
                report.on_tool(tool, problem);
            }
        }
    }
}

fn are_ends(tool: &str, listed: &str, other: &str) -> bool {
    let (listed, other) = (Words::of(listed), Words::of(other));
    // `new_text` and `to_format` are ends of something else.
    let is_place = |word| {
        is_in(word, STARTS)
            || is_in(word, ENDS)
            || is_in(word, "name location")
            || listed.iter().any(|it| it == word)
    };
    let is_opposite =
        listed.has(STARTS) && other.has(ENDS) || listed.has(ENDS) && other.has(STARTS);
    let moves = Words::of(tool).has("move mv copy cp rename link symlink sync extract unzip");
    other.iter().all(is_place) && (is_opposite || moves && (other.has(STARTS) || other.has(ENDS)))
}
