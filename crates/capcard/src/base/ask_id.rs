//! Names an ask by its content, so that an approval does not outlive an edit to what was asked.
//!
//! Tickets store these names. Changing a byte of what is hashed would void stored approvals.

use std::fmt::Display;
use std::time::Duration;

use compact_str::CompactString;

use serde::{Deserialize, Serialize};

use super::digest;

/// It has no default, so no two asks can share a name by an oversight.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct AskId(CompactString);

impl AskId {
    /// The ask of `permission: ask`.
    pub(crate) const PERMISSION: Self = Self(CompactString::const_new("permission"));
    /// The ask of a `tainted` that has no condition.
    pub(crate) const TAINTED: Self = Self(CompactString::const_new("tainted"));

    pub(crate) fn of_rule(condition: &impl Display) -> Self {
        Self::hashed(&format!("rule {condition}"))
    }

    /// The same ask, raised only where `when` holds.
    pub(crate) fn when(&self, when: &impl Display) -> Self {
        Self::hashed(&format!("{} when {when}", self.0))
    }

    /// The same ask in the layer with this `name`, whose facts and marks are its own.
    pub(crate) fn in_layer(&self, name: &str) -> Self {
        Self::hashed(&format!("{} in {name}", self.0))
    }

    pub(crate) fn of_tainted(condition: &impl Display) -> Self {
        Self::hashed(&format!("tainted {condition}"))
    }

    /// `of` and `per` are the text of the budget's expressions, and `max` is that or a number.
    pub(crate) fn of_budget(
        name: &str,
        max: &str,
        window: Option<Duration>,
        of: Option<String>,
        per: Option<String>,
    ) -> Self {
        let millis = window.map_or(0, |window| window.as_millis());
        let content = serde_json::json!([name, of, per]);
        Self::hashed(&format!("budget {max} {millis} {content}"))
    }

    /// The ask of `afterUnknown` about these calls. Another unknown call makes it another ask.
    pub(crate) fn of_unknown_calls(calls: &[String]) -> Self {
        Self::hashed(&format!("unknown {}", serde_json::json!(calls)))
    }

    /// The same ask about these paths, each as it was written and where it led.
    pub(crate) fn with_files(&self, files: &[(&str, impl AsRef<str>)]) -> Self {
        let pairs = files.iter().map(|(written, file)| {
            format!("({}, {})", in_quotes(written), in_quotes(file.as_ref()))
        });
        Self::hashed(&format!("{} [{}]", self.0, pairs.collect::<Vec<_>>().join(", ")))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    fn hashed(content: &str) -> Self {
        Self(digest::of_text(content).chars().take(24).collect())
    }
}

/// For each check that can ask, the digest of the values that an approval of it is bound to.
#[derive(Debug, Default)]
pub(crate) struct Bindings(pub(crate) Vec<(AskId, String)>);

impl Bindings {
    pub(crate) fn get(&self, ask: &AskId) -> Option<&str> {
        self.0.iter().find(|(id, _)| id == ask).map(|(_, digest)| digest.as_str())
    }
}

/// If a later Unicode makes a character printable, a ticket that holds it only asks again.
fn in_quotes(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        if c == '\'' { quoted.push(c) } else { quoted.extend(c.escape_debug()) }
    }
    quoted + "\""
}
