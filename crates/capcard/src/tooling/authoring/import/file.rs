//! Makes and renews the definitions file that a card names.

use std::collections::HashSet;

use super::Import;
use super::changes::{self, DefinitionChange};
use super::listing::{ImportError, Listing, ONE_PAGE, first_message};
use super::stored::{Definitions, Prose};
use crate::Card;
use crate::base::text::quoted;
use crate::tooling::authoring::print::{one_line, string};

/// Makes and renews the text of a definitions file. Reading and saving it is left to the caller.
///
/// ```
/// use capcard::authoring::DefinitionsFile;
///
/// let file = DefinitionsFile::new("network.tools.json");
/// let import = file.import("network", r#"[{"name": "ping"}]"#)?;
/// assert!(import.card().contains(r#""definitions": "network.tools.json""#));
///
/// let saved = import.definitions().unwrap();
/// let update = file.update(saved, r#"[{"name": "ping"}, {"name": "trace"}]"#)?;
/// assert_eq!(update.changes()[0].to_string(), "`trace`: added");
/// # Ok::<(), capcard::authoring::ImportError>(())
/// ```
#[derive(Debug, Clone)]
pub struct DefinitionsFile {
    path: String,
    prose: Prose,
}

/// How a list of tools differs from a definitions file, and the file's new text.
#[derive(Debug, Clone)]
pub struct DefinitionsUpdate {
    text: Option<String>,
    changes: Vec<DefinitionChange>,
    warnings: Vec<String>,
    hints: Vec<String>,
}

impl DefinitionsFile {
    /// `path` is the card's `definitions`: the way from the card's folder to the file.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), prose: Prose::Kept }
    }

    /// Keeps only names and what checks a value: no descriptions, titles, examples or hints. The
    /// file records this, so later updates add none.
    #[must_use]
    pub fn without_descriptions(self) -> Self {
        Self { prose: Prose::Dropped, ..self }
    }

    /// As [`import`](super::import), but the schemas and descriptions are in
    /// [`Import::definitions`], and the card has one line a tool.
    ///
    /// # Errors
    /// As [`import`](super::import), and if the list has no tool that can be imported.
    pub fn import(&self, name: &str, list: &str) -> Result<Import, ImportError> {
        let mut listing = read(list)?;
        if listing.tools.is_empty() {
            return Err(nothing_usable(&listing));
        }
        // With no descriptions, none can tell of a default.
        listing.has_defaults &= self.prose == Prose::Kept;
        let definitions = Definitions::of(&listing, self.prose).text(&self.path)?;
        let card = self.card(name, &listing);
        let loaded = Card::loader().file(&self.path, definitions.as_str()).parse(&card);
        loaded.map_err(|error| ImportError(first_message(&error)))?;
        Ok(Import::new(card, Some(definitions), listing))
    }

    /// Checks that `text` is a definitions file, and so may be replaced by an update.
    ///
    /// # Errors
    /// Says why it is not one, as when it is a card.
    pub fn validate(&self, text: &str) -> Result<(), ImportError> {
        self.stored(text).map(drop)
    }

    /// Compares the file's `text` with a `list` of tools, in any form that
    /// [`import`](super::import) takes. Order and layout make no difference.
    ///
    /// A tool that is still listed, but can no longer be imported, keeps its definition.
    ///
    /// # Errors
    /// If `text` is not a definitions file, or if `list` would empty it by mistake: it cannot be
    /// read, is a card, is one page of several, or has no usable tool.
    pub fn update(&self, text: &str, list: &str) -> Result<DefinitionsUpdate, ImportError> {
        let old = self.stored(text)?;
        let listing = read(list)?;
        if listing.is_partial {
            return Err(ImportError(format!(
                "{ONE_PAGE}; give them all, or ask the server itself"
            )));
        }
        let prose = if self.prose == Prose::Dropped { self.prose } else { old.prose };
        let mut new = Definitions::of(&listing, prose);
        let unusable = new.left_out.iter().filter(|name| !new.tools.contains_key(*name));
        let stale: Vec<_> =
            unusable.filter(|name| old.tools.contains_key(*name)).cloned().collect();
        new.keep_from(&old);
        if listing.tools.is_empty() && (stale.is_empty() || stale.len() < old.tools.len()) {
            return Err(nothing_usable(&listing));
        }

        let changes = changes::between(&old, &new, &listing.left_out);
        let is_current = changes.is_empty() && prose == old.prose;
        let text = if is_current { None } else { Some(new.text(&self.path)?) };
        let Listing { tools, mut warnings, .. } = listing;
        for name in stale {
            let what = "keeps its earlier definition, which the server may no longer take";
            warnings.push(format!("{} {what}", quoted(&name)));
        }
        let changed: HashSet<_> = changes.iter().map(DefinitionChange::tool).collect();
        let changed = tools.into_iter().filter(|tool| changed.contains(tool.name.as_str()));
        let hints = changed.flat_map(|tool| tool.hints).collect();
        Ok(DefinitionsUpdate { text, changes, warnings, hints })
    }

    fn stored(&self, text: &str) -> Result<Definitions, ImportError> {
        Definitions::read(&self.path, text)
            .map_err(|why| ImportError(format!("not a definitions file: {why}")))
    }

    fn card(&self, name: &str, listing: &Listing) -> String {
        let mut card = String::from("{\n");
        let top = [
            ("name", Some(name)),
            ("instructions", listing.instructions.as_deref()),
            ("definitions", Some(self.path.as_str())),
        ];
        for (key, value) in top {
            if let Some(value) = value {
                card += &format!("  \"{key}\": {},\n", one_line(&string(value)));
            }
        }
        let tools: Vec<_> = listing.tools.iter().map(|it| one_line(&it.short_entry())).collect();
        card + &format!("  \"tools\": [\n    {}\n  ]\n}}\n", tools.join(",\n    "))
    }
}

impl DefinitionsUpdate {
    /// The text to save, or `None` if the file is up to date.
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// The drift, in the order of the tools' names.
    pub fn changes(&self) -> &[DefinitionChange] {
        &self.changes
    }

    /// What was dropped or left out, a line each.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The arguments of the changed tools that look like paths or URLs, a line each.
    pub fn hints(&self) -> &[String] {
        &self.hints
    }
}

fn read(list: &str) -> Result<Listing, ImportError> {
    let listing = Listing::read(list)?;
    if listing.is_card {
        return Err(ImportError("it is a card, not a list of tool definitions".into()));
    }
    Ok(listing)
}

fn nothing_usable(listing: &Listing) -> ImportError {
    if listing.left_out.is_empty() {
        return ImportError("it lists no tools".into());
    }
    ImportError(format!("none of its tools can be imported\n{}", listing.warnings.join("\n")))
}
