//! The options for loading a card.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Card;
use super::load::{self, FileOptions, Start};
use crate::Limits;
use crate::syntax::{CardError, Problems};

/// Options for loading a [`Card`].
///
/// A card that extends others can be embedded, with no file system:
///
/// ```
/// let card = capcard::Card::loader()
///     .file("company.yaml", "name: company\ndenied: [drop_*]")
///     .parse("name: team\nextends: company.yaml\ntools: [{name: drop_table}]")?;
/// assert_eq!(card.tool("drop_table").unwrap().permission(), capcard::Permission::Deny);
/// # Ok::<(), capcard::CardError>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CardLoader {
    limits: Limits,
    name: Option<String>,
    given: BTreeMap<PathBuf, Arc<str>>,
    bases: Vec<PathBuf>,
}

impl CardLoader {
    /// Sets the limits on the size of the card and of its expressions.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Sets the file name that messages show. For text, its extension picks JSON or YAML, and
    /// its folder is the one that `extends` and `definitions` start from.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Gives the text of the file at `path`, which is then not read from the disk.
    pub fn file(mut self, path: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.given.insert(load::normalised(path.as_ref()), text.into().into());
        self
    }

    /// Imposes a layer that the card need not name, and so cannot drop. Its text comes from
    /// [`Self::file`], or else from the disk.
    pub fn base(mut self, path: impl AsRef<Path>) -> Self {
        self.bases.push(path.as_ref().to_owned());
        self
    }

    /// As [`Card::load`].
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Card, CardError> {
        let path = path.as_ref();
        let name = self.name.clone().unwrap_or_else(|| path.display().to_string());
        self.compile(name, Start::Path(path))
    }

    /// As [`Card::parse`]. The files that the text names must have been given with [`Self::file`].
    pub fn parse(&self, text: &str) -> Result<Card, CardError> {
        self.compile(self.name.clone().unwrap_or_else(|| "card".to_owned()), Start::Text(text))
    }

    fn compile(&self, name: String, start: Start<'_>) -> Result<Card, CardError> {
        let options = FileOptions { limits: &self.limits, given: &self.given, bases: &self.bases };
        let mut problems = Problems::default();
        let files = load::files(name, start, &options, &mut problems);
        match load::policy(&files, &self.limits, &mut problems) {
            Some(policy) => Ok(Card(Arc::new(policy))),
            None => Err(problems.into_error(files.sources)),
        }
    }
}
