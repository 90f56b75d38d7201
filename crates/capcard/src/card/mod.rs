//! A card: its keys, how they are compiled, and the compiled policy.

pub(crate) mod load;
pub(crate) mod policy;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Limits;
use crate::base::text::{decode, quoted};
use crate::card::policy::{Policy, Tool};
use crate::syntax::{CardError, Problem, Problems, Source, Span};

/// A card that has been checked and compiled. Clones share it.
///
/// ```
/// let card = capcard::Card::parse(r#"{"name": "notes", "tools": [{"name": "search"}]}"#)?;
/// assert!(card.tool("search").is_some());
/// # Ok::<(), capcard::CardError>(())
/// ```
#[derive(Clone)]
pub struct Card(pub(crate) Arc<Policy>);

impl Card {
    /// Loads a JSON or YAML file, in UTF-8 or UTF-16.
    ///
    /// # Errors
    /// Everything that is wrong with the card. A file that cannot be read has the code `unreadable`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, CardError> {
        Self::loader().load(path)
    }

    /// Loads JSON or YAML text.
    ///
    /// # Errors
    /// Everything that is wrong with the card.
    pub fn parse(text: &str) -> Result<Self, CardError> {
        Self::loader().parse(text)
    }

    /// Loads with other limits, or under another name.
    pub fn loader() -> CardLoader {
        CardLoader::default()
    }

    /// The name that scopes its sessions, counters and tickets.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its `description`.
    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// Its `instructions`, which an MCP client is given as the server's.
    pub fn instructions(&self) -> Option<&str> {
        self.0.instructions.as_deref()
    }

    /// A hexadecimal digest of its content. Comments, layout and key order do not change it.
    pub fn digest(&self) -> &str {
        &self.0.digest
    }

    /// Its tools in the order written, those with `permission: deny` too.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.0.tools.iter()
    }

    /// The tool with exactly this name.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.0.tool(name)
    }

    /// Whether it uses `said`, and so needs to be told the user's messages.
    pub fn uses_said(&self) -> bool {
        self.0.uses_said
    }

    /// The text of a line, counted from 1, such as the one that a verdict names.
    pub fn line(&self, line: usize) -> &str {
        self.0.source.line_text(u32::try_from(line).unwrap_or(u32::MAX))
    }
}

impl fmt::Debug for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Card").field("name", &self.name()).field("digest", &self.digest()).finish()
    }
}

/// Options for loading a [`Card`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CardLoader {
    limits: Limits,
    name: Option<String>,
}

impl CardLoader {
    /// Sets the limits on the size of the card and of its expressions.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the file name that messages show. For text, its extension picks JSON or YAML.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// As [`Card::load`].
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Card, CardError> {
        let path = path.as_ref();
        let name = self.name.clone().unwrap_or_else(|| path.display().to_string());
        let mut bytes = Vec::new();
        let most = self.limits.card_bytes as u64 + 1;
        if let Err(error) = File::open(path).and_then(|f| f.take(most).read_to_end(&mut bytes)) {
            let message = format!("cannot read {}: {error}", quoted(&name));
            return Err(failure(name, "unreadable", message));
        }
        self.check_size(&name, bytes.len())?;
        match decode(&bytes) {
            Ok(text) => self.compile(name, Some(path.to_owned()), &text),
            Err(error) => Err(failure(name, "encoding", error.to_string())),
        }
    }

    /// As [`Card::parse`].
    pub fn parse(&self, text: &str) -> Result<Card, CardError> {
        let name = self.name.clone().unwrap_or_else(|| "card".to_owned());
        self.check_size(&name, text.len())?;
        self.compile(name, None, text)
    }

    fn check_size(&self, name: &str, bytes: usize) -> Result<(), CardError> {
        let most = self.limits.card_bytes;
        if bytes <= most {
            return Ok(());
        }
        Err(failure(name.to_owned(), "too-large", format!("the card is larger than {most} bytes")))
    }

    fn compile(&self, name: String, path: Option<PathBuf>, text: &str) -> Result<Card, CardError> {
        let source = Arc::new(Source::new(name, path, text));
        let mut problems = Problems::default();
        match load::policy(&source, &self.limits, &mut problems) {
            Some(policy) => Ok(Card(Arc::new(policy))),
            None => Err(problems.into_error(&source)),
        }
    }
}

/// An error about the file as a whole.
fn failure(name: String, code: &'static str, message: String) -> CardError {
    let mut problems = Problems::default();
    problems.push(Problem::error(code, Span::TOP, message));
    problems.into_error(&Arc::new(Source::new(name, None, "")))
}
