//! The texts of all the files of one card.

use std::sync::Arc;

use super::{Source, Span};

/// Clones share the texts.
#[derive(Debug, Clone)]
pub(crate) struct Sources {
    pub(crate) loaded: Arc<Source>,
    /// Numbered from 1.
    others: Arc<[Arc<Source>]>,
}

impl Sources {
    pub(crate) fn new(loaded: Arc<Source>, others: &[Arc<Source>]) -> Self {
        Self { loaded, others: others.into() }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Source> {
        self.shared().map(|source| &**source)
    }

    pub(crate) fn shared(&self) -> impl Iterator<Item = &Arc<Source>> {
        std::iter::once(&self.loaded).chain(&*self.others)
    }

    #[inline]
    pub(crate) fn are_several(&self) -> bool {
        !self.others.is_empty()
    }

    /// The file that `span` is in.
    pub(crate) fn of(&self, span: Span) -> &Source {
        self.other(span).unwrap_or(&self.loaded)
    }

    /// The name of that file, unless it is the one that was loaded.
    pub(crate) fn name_of(&self, span: Span) -> Option<&str> {
        self.other(span).map(|source| source.name.as_str())
    }

    fn other(&self, span: Span) -> Option<&Source> {
        Some(self.others.get(usize::from(span.file).checked_sub(1)?)?)
    }
}

impl From<&Arc<Source>> for Sources {
    fn from(only: &Arc<Source>) -> Self {
        Self::new(Arc::clone(only), &[])
    }
}
