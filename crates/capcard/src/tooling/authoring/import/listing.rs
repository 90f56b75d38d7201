//! Reads a list of tool definitions, and cleans each tool or leaves it out.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::definition::{Definition, definitions, is_card};
use super::{clean, hints};
use crate::Card;
use crate::base::json::mend;
use crate::base::text::{listed, quoted};
use crate::syntax::{CardError, Content, Diagnostic, Node, Problems, Source};
use crate::tooling::authoring::print::{node, object, pretty, string};

/// Why nothing could be imported.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(pub(super) String);

#[derive(Default)]
pub(super) struct Listing {
    pub(super) tools: Vec<ListedTool>,
    pub(super) left_out: Vec<LeftOut>,
    pub(super) instructions: Option<String>,
    pub(super) warnings: Vec<String>,
    /// Whether the server has further pages of tools.
    pub(super) is_partial: bool,
    pub(super) is_card: bool,
    pub(super) has_defaults: bool,
    has_output_schemas: bool,
}

/// A tool that a card can take.
pub(super) struct ListedTool {
    pub(super) name: String,
    pub(super) description: Option<String>,
    pub(super) args: Option<Node>,
    pub(super) is_read_only: bool,
    pub(super) hints: Vec<String>,
}

pub(super) struct LeftOut {
    pub(super) name: String,
    /// If not, `name` only says where in the list it is.
    pub(super) is_named: bool,
    pub(super) cause: String,
}

impl Listing {
    pub(super) fn read(text: &str) -> Result<Self, ImportError> {
        let (tree, faults) = parse("", &without_half_characters(text), "the list")?;
        let found = definitions(&tree).ok_or_else(no_list)?;
        let is_inside = |fault: &Diagnostic, definition: &Definition<'_>| {
            definition.span.range().contains(&fault.problem.span.range().start)
        };
        let is_outside = |fault: &&Diagnostic| !found.iter().any(|one| is_inside(fault, one));
        if let Some(fault) = faults.diagnostics().iter().find(is_outside) {
            return Err(unreadable(fault, "the list"));
        }

        let mut listing = Self { is_card: is_card(&tree), ..Self::default() };
        let mut names = HashSet::new();
        for definition in &found {
            let fault = faults.diagnostics().iter().find(|fault| is_inside(fault, definition));
            let added = match fault {
                Some(fault) => Err(fault.message().to_owned()),
                None if !names.insert(&definition.name) => {
                    Err("an earlier tool has its name".into())
                }
                None => listing.add(definition),
            };
            if let Err(cause) = added {
                let name = definition.name.clone();
                listing.warnings.push(format!("left out {}: {cause}", quoted(&name)));
                listing.left_out.push(LeftOut { name, is_named: definition.is_named, cause });
            }
        }
        let result = tree.get("result").unwrap_or(&tree);
        if let Some(cursor) = result.get("nextCursor").and_then(Node::as_str) {
            // Some servers end their last page with an empty cursor.
            listing.is_partial = !cursor.is_empty();
            listing.warnings.push(ONE_PAGE.into());
        }
        let instructions = result.get("instructions").and_then(Node::as_str);
        listing.instructions = instructions.filter(|it| !it.trim().is_empty()).map(str::to_owned);
        listing.has_output_schemas = found.iter().any(|it| it.has_output_schema);
        Ok(listing)
    }

    /// The hints that concern no one tool.
    pub(super) fn remarks(&self) -> Vec<String> {
        let remarks = [
            (
                self.has_defaults,
                "each `default` is now in its description, and is not sent for the model",
            ),
            (
                self.has_output_schemas,
                "`outputSchema` is not copied; to withhold other output, give a tool a `result`",
            ),
            (
                self.instructions.is_some(),
                "the server's `instructions` are on the card and go to the model; read them",
            ),
        ];
        remarks.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect()
    }

    /// The text of a card that holds every schema itself, or why it would not load.
    pub(super) fn whole_card(&self, name: &str) -> Result<String, ImportError> {
        let tools = self.tools.iter().map(ListedTool::whole_entry).collect();
        loadable(name, self.instructions.as_deref(), tools).map_err(ImportError)
    }

    fn add(&mut self, definition: &Definition<'_>) -> Result<(), String> {
        if let Some(fault) = &definition.fault {
            return Err(fault.clone());
        }
        let shown = quoted(&definition.name);
        let (args, dropped) = definition.arguments.map(clean::schema).unzip();
        let dropped = dropped.unwrap_or_default();
        let hints = args.iter().flat_map(|args| hints::hints(&definition.name, args));
        let tool = ListedTool {
            name: definition.name.clone(),
            description: definition.description.map(str::to_owned),
            is_read_only: definition.is_read_only,
            hints: hints.map(|hint| format!("{shown}: {hint}")).collect(),
            args,
        };
        loadable("import", None, vec![tool.whole_entry()])?;
        self.tools.push(tool);
        self.has_defaults |= dropped.has_defaults;
        for pattern in &dropped.patterns {
            let why =
                "which is invalid, too large or not linear in time; check the value in a rule";
            self.warnings.push(format!("{shown}: dropped the pattern {}, {why}", quoted(pattern)));
        }
        for reference in &dropped.references {
            let why = "which leads to no schema; any value passes there";
            self.warnings.push(format!("{shown}: dropped the `$ref` {}, {why}", quoted(reference)));
        }
        if !dropped.keywords.is_empty() {
            let keywords = listed(dropped.keywords.iter().map(String::as_str));
            self.warnings
                .push(format!("{shown}: dropped {keywords}, which no validator would check"));
        }
        Ok(())
    }
}

impl ListedTool {
    /// Its entry on a card that names a definitions file.
    pub(super) fn short_entry(&self) -> Node {
        self.entry(None, None)
    }

    fn whole_entry(&self) -> Node {
        self.entry(self.description.as_deref(), self.args.clone())
    }

    fn entry(&self, description: Option<&str>, args: Option<Node>) -> Node {
        object([
            ("name", Some(string(&self.name))),
            ("description", description.map(string)),
            ("permission", Some(string("ask"))),
            ("writes", Some(node(Content::Bool(!self.is_read_only)))),
            ("args", args),
        ])
    }
}

pub(super) const ONE_PAGE: &str =
    "the list has a `nextCursor`, so it is only one page of the tools";

/// The tree of a file's text, and the faults that did not keep it from being read. Messages call
/// the text `what`.
pub(super) fn parse(file: &str, text: &str, what: &str) -> Result<(Node, CardError), ImportError> {
    let most = crate::Limits::default().card_bytes;
    if text.len() > most {
        return Err(ImportError(format!("{what} is larger than {} MiB", most >> 20)));
    }
    let source = Arc::new(Source::new(file.to_owned(), None, text));
    let mut problems = Problems::default();
    let tree = source.tree(&mut problems).filter(|_| !problems.is_full());
    let faults = problems.into_error(&source);
    match tree {
        Some(tree) => Ok((tree, faults)),
        None => Err(faults.diagnostics().first().map_or_else(no_list, |it| unreadable(it, what))),
    }
}

pub(super) fn unreadable(fault: &Diagnostic, what: &str) -> ImportError {
    let message = fault.message().replacen("the card", what, 1);
    ImportError(format!("line {}: {message}", fault.line()))
}

/// JSON with U+FFFD for each lone surrogate, as JavaScript leaves when it cuts a description short.
fn without_half_characters(text: &str) -> Cow<'_, str> {
    let is_json = text.trim_start_matches('\u{feff}').trim_start().starts_with(['{', '[']);
    if is_json { mend(text.as_bytes()) } else { text.into() }
}

fn no_list() -> ImportError {
    let message = "found no tool definitions; give an MCP `tools/list` result, \
                   or a list of OpenAI or Anthropic tools";
    ImportError(message.into())
}

/// The text of a card with these tools, or why it would not load.
fn loadable(name: &str, instructions: Option<&str>, tools: Vec<Node>) -> Result<String, String> {
    let card = object([
        ("name", Some(string(name))),
        ("instructions", instructions.map(string)),
        ("tools", Some(node(Content::List(tools)))),
    ]);
    let text = pretty(&card) + "\n";
    match Card::parse(&text) {
        Ok(_) => Ok(text),
        Err(error) => Err(first_message(&error)),
    }
}

pub(super) fn first_message(error: &CardError) -> String {
    error.diagnostics().iter().take(1).map(Diagnostic::message).collect()
}
