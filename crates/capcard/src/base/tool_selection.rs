//! Which tools a loop, a child session, a budget, a rule or a skill is about.

use std::collections::HashSet;

/// Every tool, or the ones with the listed names. Selecting a tool does not grant it.
#[derive(Debug, Clone, Default)]
pub(crate) enum ToolSelection {
    #[default]
    All,
    Only(HashSet<String>),
}

impl ToolSelection {
    pub(crate) fn contains(&self, name: &str) -> bool {
        self.listed().is_none_or(|names| names.contains(name))
    }

    /// The names, unless it is every tool.
    pub(crate) fn listed(&self) -> Option<&HashSet<String>> {
        match self {
            Self::All => None,
            Self::Only(names) => Some(names),
        }
    }

    /// Keeps only the tools that are also among `names`.
    pub(crate) fn narrow_to(&mut self, mut names: HashSet<String>) {
        names.retain(|name| self.contains(name));
        *self = Self::Only(names);
    }
}
