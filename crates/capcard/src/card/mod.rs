//! A card: its keys, how they are compiled, and the compiled policy.

pub(crate) mod load;
mod loader;
pub(crate) mod policy;
pub(crate) mod watching;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use loader::CardLoader;

use crate::card::policy::{Policy, Tool};
use crate::syntax::CardError;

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
    /// Loads a JSON or YAML file, in UTF-8 or UTF-16, with the files that it names.
    ///
    /// # Errors
    /// Everything that is wrong with the card. A file that cannot be read has the code `unreadable`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, CardError> {
        Self::loader().load(path)
    }

    /// Loads JSON or YAML text that names no other file. For one that does, see [`CardLoader`].
    ///
    /// # Errors
    /// Everything that is wrong with the card.
    pub fn parse(text: &str) -> Result<Self, CardError> {
        Self::loader().parse(text)
    }

    /// Loads with other limits, under another name, under a base or from embedded files.
    pub fn loader() -> CardLoader {
        CardLoader::default()
    }

    /// The name that scopes its sessions and tickets: that of the file with `tools`.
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

    /// A hexadecimal digest of all its files. Comments, layout and key order do not change it.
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

    /// The facts that say for whom a session acts: the `principal` of all its files.
    pub fn principal(&self) -> impl Iterator<Item = &str> {
        self.0.principal.iter().map(|fact| fact.value.as_str())
    }

    /// Every file on the disk that it was read from, the loaded one first, definitions too.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.sources.iter().filter_map(|source| source.path.as_deref())
    }

    /// The text of a line of the loaded file, counted from 1.
    pub fn line(&self, line: usize) -> &str {
        self.line_in(None, line)
    }

    /// The text of the line that a verdict names with its [`file`](crate::Verdict::file) and its
    /// [`line`](crate::Verdict::line). It is empty if the card has no such file.
    pub fn line_in(&self, file: Option<&str>, line: usize) -> &str {
        let source = self.0.sources.iter().find(|it| file.is_none_or(|name| it.name == name));
        source.map_or("", |source| source.line_text(u32::try_from(line).unwrap_or(u32::MAX)))
    }
}

impl fmt::Debug for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Card").field("name", &self.name()).field("digest", &self.digest()).finish()
    }
}
