//! The files that `definitions` names: tools' descriptions and schemas, which grant nothing.

use std::collections::HashMap;

use super::files::Files;
use crate::base::text::quoted;
use crate::checks::expr::sorted;
use crate::syntax::{Content, Node, Problem, Problems, Span, Text};

pub(super) struct Definitions<'f> {
    by_name: HashMap<&'f str, Vec<&'f Node>>,
    /// Where the card says `definitions`; `None` if it does not.
    key: Option<Span>,
    /// Whether some could not be read, which has been reported.
    are_partial: bool,
}

/// Where a tool with no `args` gets its schema.
pub(super) enum Defined<'f> {
    /// It takes no arguments.
    Nowhere,
    Here(&'f Node),
    /// An error has been reported.
    Unknown,
}

impl<'f> Definitions<'f> {
    pub(super) fn load(card: &Node, files: &'f Files, problems: &mut Problems) -> Self {
        let (mut by_name, before) = (HashMap::<_, Vec<_>>::new(), problems.count());
        for file in &files.definitions {
            let Some(Content::List(tools)) = file.tree.get("tools").map(|tools| &tools.content)
            else {
                let message = "a file of definitions needs a list under `tools`";
                let problem = Problem::error("missing-key", file.tree.span, message);
                problems.push(problem.help("`capcard import … --definitions FILE` writes one"));
                continue;
            };
            for tool in tools {
                match tool.get("name").and_then(Node::as_str) {
                    Some(name) => by_name.entry(name).or_default().push(tool),
                    None => problems.push(Problem::error(
                        "missing-key",
                        tool.span,
                        "a definition needs a `name`",
                    )),
                }
            }
        }
        let key = card.get("definitions").map(|_| card.key_span("definitions"));
        Self { by_name, key, are_partial: files.lacks_definitions || problems.count() > before }
    }

    fn of(&self, tool: &str) -> &[&'f Node] {
        self.by_name.get(tool).map_or(&[], Vec::as_slice)
    }

    /// A granted tool may have only one definition, whether or not it takes anything from it.
    pub(super) fn check_unique(&self, tool: &Text, problems: &mut Problems) {
        if let [first, second, ..] = self.of(&tool.value) {
            let message = format!("the tool {} is defined twice", quoted(&tool.value));
            problems.push(
                Problem::error("repeated-tool", second.key_span("name"), message)
                    .also(first.key_span("name"), "first defined here")
                    .also(tool.span, "granted here")
                    .help("remove one definition"),
            );
        }
    }

    pub(super) fn description(&self, tool: &str) -> Option<String> {
        Some(self.of(tool).first()?.get("description")?.as_str()?.to_owned())
    }

    /// The schema of a granted tool that has no `args`.
    pub(super) fn schema(&self, tool: &Text, problems: &mut Problems) -> Defined<'f> {
        let Some(key) = self.key else { return Defined::Nowhere };
        let name = quoted(&tool.value);
        let problem = match self.of(&tool.value).first().map(|it| (it, it.get("inputSchema"))) {
            Some((_, Some(schema @ Node { content: Content::Map(_), .. }))) => {
                return Defined::Here(schema);
            }
            Some((_, Some(other))) => other.mismatch("inputSchema", "a JSON Schema"),
            Some((definition, None)) => {
                let message = format!("the definition of {name} needs `inputSchema`");
                Problem::error("missing-key", definition.span, message)
                    .also(tool.span, "granted here")
            }
            None if self.are_partial => return Defined::Unknown,
            None => {
                let message = format!("the tool {name} has neither `args` nor a definition");
                let problem = Problem::error("missing-definition", tool.span, message);
                let likely = crate::base::text::near_miss(&tool.value, sorted(self.by_name.keys()));
                problem.also(key, "it is in none of these").help(match likely {
                    Some(likely) => format!("did you mean {}?", quoted(likely)),
                    None => "if the server has dropped it, remove it here; otherwise renew the \
                             definitions with `capcard import … --update`, or give it `args`"
                        .to_owned(),
                })
            }
        };
        problems.push(problem);
        Defined::Unknown
    }

    /// The schema of a denied tool, which need not have one.
    pub(super) fn schema_if_any(&self, tool: &str) -> Option<&'f Node> {
        self.of(tool).first()?.get("inputSchema").filter(|it| matches!(it.content, Content::Map(_)))
    }
}
