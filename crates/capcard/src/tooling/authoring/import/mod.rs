//! A starting card from a list of tool definitions.

mod clean;
mod definition;
mod dialects;
mod edit;
mod hints;
mod references;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use self::definition::{Definition, definitions};
use super::print::{node, object, pretty, string};
use crate::Card;
use crate::base::json::mend;
use crate::base::text::{listed, quoted};
use crate::syntax::{Content, Diagnostic, Node, Problems, Source};

/// A starting card, and what its author should know about it.
#[derive(Debug, Clone, Default)]
pub struct Import {
    card: String,
    tools: Vec<String>,
    left_out: Vec<String>,
    warnings: Vec<String>,
    hints: Vec<String>,
    has_defaults: bool,
}

impl Import {
    /// The card, as strict JSON. It loads.
    pub fn card(&self) -> &str {
        &self.card
    }

    /// The names of the tools on the card.
    pub fn tools(&self) -> &[String] {
        &self.tools
    }

    /// The names of the tools that are not on the card. [`Self::warnings`] says why.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// What was dropped or left out, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What to review, a line each, such as the arguments that look like paths or URLs.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }
}

/// Why no card could be made.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

/// Makes a card called `name` from tool definitions in JSON or YAML: an MCP `tools/list` result,
/// or a list in the form of OpenAI, Anthropic, Gemini or Bedrock.
///
/// Every tool is `ask`, and a write unless it has MCP's `readOnlyHint`. An `outputSchema` does
/// not become a `result`, and a `default` moves into its description. An `instructions` beside the
/// list becomes the card's.
///
/// ```
/// let list = r#"{"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]}"#;
/// let import = capcard::authoring::import("network", list)?;
/// assert_eq!(capcard::Card::parse(import.card())?.name(), "network");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the text is not such a list, or `name` cannot be a card's. A tool whose schema is unusable
/// is left out, and takes no other with it.
pub fn import(name: &str, definitions_text: &str) -> Result<Import, ImportError> {
    let most = crate::Limits::default().card_bytes;
    if definitions_text.len() > most {
        return Err(ImportError(format!("the list is larger than {} MiB", most >> 20)));
    }
    let source =
        Arc::new(Source::new(String::new(), None, &without_half_characters(definitions_text)));
    let mut problems = Problems::default();
    let tree = source.tree(&mut problems);
    let has_too_many = problems.is_full();
    let faults = problems.into_error(&source);
    let unreadable = |fault: &Diagnostic| {
        let message = fault.message().replacen("the card", "the list", 1);
        ImportError(format!("line {}: {message}", fault.line()))
    };
    let first_fault = || faults.diagnostics().first().map_or_else(no_list, unreadable);
    let tree = tree.filter(|_| !has_too_many).ok_or_else(first_fault)?;
    let found = definitions(&tree).ok_or_else(no_list)?;
    let is_inside = |fault: &Diagnostic, definition: &Definition<'_>| {
        definition.span.range().contains(&fault.problem.span.range().start)
    };
    let is_outside = |fault: &&Diagnostic| !found.iter().any(|one| is_inside(fault, one));
    if let Some(fault) = faults.diagnostics().iter().find(is_outside) {
        return Err(unreadable(fault));
    }

    let mut import = Import::default();
    let mut names = HashSet::new();
    let mut tools = Vec::new();
    for definition in &found {
        let entry = match faults.diagnostics().iter().find(|fault| is_inside(fault, definition)) {
            Some(fault) => Err(fault.message().to_owned()),
            None if !names.insert(&definition.name) => Err("an earlier tool has its name".into()),
            None => import.entry(definition),
        };
        match entry {
            Ok(entry) => {
                tools.push(entry);
                import.tools.push(definition.name.clone());
            }
            Err(cause) => {
                import.warnings.push(format!("left out {}: {cause}", quoted(&definition.name)));
                import.left_out.push(definition.name.clone());
            }
        }
    }
    let listing = tree.get("result").unwrap_or(&tree);
    if listing.get("nextCursor").and_then(Node::as_str).is_some() {
        import
            .warnings
            .push("the list has a `nextCursor`, so it is only one page of the tools".into());
    }
    let instructions = listing.get("instructions").and_then(Node::as_str);
    let instructions = instructions.filter(|text| !text.trim().is_empty());
    let has_output_schemas = found.iter().any(|it| it.has_output_schema);
    let remarks = [
        (
            import.has_defaults,
            "each `default` is now in its description, and is not sent for the model",
        ),
        (
            has_output_schemas,
            "`outputSchema` is not copied; to withhold other output, give a tool a `result`",
        ),
        (
            instructions.is_some(),
            "the server's `instructions` are on the card and go to the model; read them",
        ),
    ];
    import.hints.extend(remarks.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
    import.card = loadable(name, instructions, tools).map_err(ImportError)?;
    Ok(import)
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
        Err(error) => Err(error.diagnostics().iter().take(1).map(Diagnostic::message).collect()),
    }
}

impl Import {
    fn entry(&mut self, definition: &Definition<'_>) -> Result<Node, String> {
        if let Some(fault) = &definition.fault {
            return Err(fault.clone());
        }
        let tool = quoted(&definition.name);
        let (args, dropped) = definition.arguments.map(clean::schema).unzip();
        let dropped = dropped.unwrap_or_default();
        let entry = object([
            ("name", Some(string(&definition.name))),
            ("description", definition.description.map(string)),
            ("permission", Some(string("ask"))),
            ("writes", Some(node(Content::Bool(!definition.is_read_only)))),
            ("args", args.clone()),
        ]);
        loadable("import", None, vec![entry.clone()])?;
        self.has_defaults |= dropped.has_defaults;
        for pattern in &dropped.patterns {
            let why =
                "which is invalid, too large or not linear in time; check the value in a rule";
            self.warnings.push(format!("{tool}: dropped the pattern {}, {why}", quoted(pattern)));
        }
        for reference in &dropped.references {
            let why = "which leads to no schema; any value passes there";
            self.warnings.push(format!("{tool}: dropped the `$ref` {}, {why}", quoted(reference)));
        }
        if !dropped.keywords.is_empty() {
            let keywords = listed(dropped.keywords.iter().map(String::as_str));
            self.warnings
                .push(format!("{tool}: dropped {keywords}, which no validator would check"));
        }
        let hints = args.iter().flat_map(|args| hints::hints(&definition.name, args));
        self.hints.extend(hints.map(|hint| format!("{tool}: {hint}")));
        Ok(entry)
    }
}
