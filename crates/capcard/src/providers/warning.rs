//! What a host should know about the tools that it shows a model.

use std::fmt;

use super::Provider;
use crate::base::text::{listed, quoted};

/// Something about a tool's definition that the provider may refuse, or that it will not enforce.
///
/// It displays as one line that names the tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolWarning {
    tool: String,
    message: String,
}

impl ToolWarning {
    /// The tool's name. Where there are too many tools, it is the first one past the limit.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub(super) fn not_strict(tool: &str, why: &str) -> Self {
        let message = format!("{} is not strict: that mode takes no {why}", quoted(tool));
        Self { tool: tool.to_owned(), message }
    }

    pub(super) fn argument_names(tool: &str, provider: Provider, names: &[&str]) -> Self {
        let message = format!(
            "{} has {} under `patternProperties`, where a model may overlook it: {provider} takes \
             only argument names of 1 to 64 ASCII letters, digits, `_`, `-` and `.`",
            quoted(tool),
            listed(names.iter().copied()),
        );
        Self { tool: tool.to_owned(), message }
    }

    /// `None` if the provider takes this many tools.
    pub(super) fn too_many(provider: Provider, tools: &[&str]) -> Option<Self> {
        let most = provider.most_tools()?;
        let extra = tools.get(most..)?;
        let message = format!(
            "there are {} tools, and {provider} may refuse more than {most}; put some in a skill \
             or leave them off a loop. Past the limit: {}",
            tools.len(),
            listed(extra.iter().copied()),
        );
        Some(Self { tool: (*extra.first()?).to_owned(), message })
    }
}

impl fmt::Display for ToolWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
