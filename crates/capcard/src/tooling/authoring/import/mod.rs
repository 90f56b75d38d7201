//! A starting card from a list of tool definitions, and the definitions file that it may name.

mod changes;
mod clean;
mod definition;
mod dialects;
mod edit;
mod file;
mod hints;
mod listing;
mod references;
mod stored;

pub use changes::DefinitionChange;
pub use file::{DefinitionsFile, DefinitionsUpdate};
pub use listing::ImportError;
use listing::Listing;

/// A starting card, and what its author should know about it.
#[derive(Debug, Clone, Default)]
pub struct Import {
    card: String,
    tools: Vec<String>,
    left_out: Vec<String>,
    warnings: Vec<String>,
    hints: Vec<String>,
    definitions: Option<String>,
}

impl Import {
    fn new(card: String, definitions: Option<String>, listing: Listing) -> Self {
        let remarks = listing.remarks();
        let Listing { tools, left_out, warnings, .. } = listing;
        Self {
            card,
            definitions,
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
            left_out: left_out.into_iter().map(|tool| tool.name).collect(),
            warnings,
            hints: tools.into_iter().flat_map(|tool| tool.hints).chain(remarks).collect(),
        }
    }

    /// The card, as strict JSON. It loads, once its [`Self::definitions`], if any, are saved.
    pub fn card(&self) -> &str {
        &self.card
    }

    /// The text of the file that the card names, if [`DefinitionsFile::import`] made it.
    pub fn definitions(&self) -> Option<&str> {
        self.definitions.as_deref()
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
    let listing = Listing::read(definitions_text)?;
    Ok(Import::new(listing.whole_card(name)?, None, listing))
}
