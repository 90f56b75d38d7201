//! Finds what a card that loads probably does not mean.
//!
//! ```
//! let card = capcard::Card::parse(
//!     r#"{"name": "files", "denied": ["shell"], "tools": [{"name": "delete_all", "writes": false}]}"#,
//! )?;
//! let found = capcard::lint::check(&card);
//! assert_eq!(found[0].code(), "write-marked-read");
//! assert!(capcard::lint::explain(found[0].code()).is_some());
//! # Ok::<(), capcard::CardError>(())
//! ```

mod checks;
mod code;
mod context;
mod coverage;
mod errors;
mod files;
mod findings;
mod foreign;
pub(crate) mod lines;
mod names;
mod parts;
mod selectors;
mod written;

use std::io;
use std::path::Path;

pub use checks::{codes, explain};
pub use code::Code;
pub(crate) use names::{looks_like_path, looks_like_url};

use crate::checks::resources::Root;
use crate::{Card, Diagnostic, Severity};
use context::LintContext;
use findings::Findings;

/// Lints a card with no root: the findings in all its files, in the order of their texts, less
/// those that they waive.
pub fn check(card: &Card) -> Vec<Diagnostic> {
    Linter::new().check(card)
}

/// Only the findings that are errors: the guards that plainly do not do what they say. They are
/// worked out once for a card and its clones.
pub fn errors(card: &Card) -> &[Diagnostic] {
    card.0.lint_errors.get_or_init(|| {
        let context = LintContext::new(&card.0, None);
        let mut findings = Findings::new(&context);
        for (code, check) in checks::ALL.iter().filter(|it| it.0.severity == Severity::Error) {
            check(&context, &mut findings.of(code));
        }
        findings.into_diagnostics()
    })
}

/// Options for linting.
#[derive(Debug, Clone, Default)]
pub struct Linter {
    root: Option<Root>,
}

impl Linter {
    /// A linter with no root.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the folder that the card's paths will be relative to, for `self-editing-card`.
    ///
    /// # Errors
    /// If it is not a folder that can be read.
    pub fn root(self, folder: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { root: Some(Root::open(folder.as_ref())?) })
    }

    /// As [`check`], with these options.
    pub fn check(&self, card: &Card) -> Vec<Diagnostic> {
        let context = LintContext::new(&card.0, self.root.as_ref()).with_witnesses();
        let mut findings = Findings::new(&context);
        for (code, check) in checks::ALL {
            check(&context, &mut findings.of(code));
        }
        findings.into_diagnostics()
    }
}
