//! Selects tools as loading does, for an editor, in a file that need not load.

use super::select::{Candidate, Selector};
use super::{Loader, scope};
use crate::Limits;
use crate::base::tool_selection::ToolSelection;
use crate::checks::expr::{Lets, Names};
use crate::checks::schema::{Compiler, Schema};
use crate::syntax::{Node, Problems, Source};

/// What the `tools` list of `owner` selects in the file `card`; `None` if it has no such list.
/// `tools` gives each tool's entry and its arguments.
pub(crate) fn picked_tools<'t>(
    (source, card): (&Source, &Node),
    tools: impl Iterator<Item = (&'t Node, Option<&'t Schema>)>,
    owner: &Node,
) -> Option<ToolSelection> {
    let (limits, lets, problems) = (Limits::default(), Lets::default(), &mut Problems::default());
    let denied = scope::denied(card, true, problems);
    let candidates = tools.filter_map(|(entry, args)| {
        let name = entry.get("name")?.as_str()?;
        let is_denied = entry.get("permission").and_then(Node::as_str) == Some("deny")
            || denied.first_match(name).is_some();
        let writes = entry.flag("writes", problems).unwrap_or(true);
        Some(Candidate { name, writes, is_denied, args })
    });
    let mut selector = Selector::new(candidates.collect(), card.get("tools").is_none());
    let mut loader = Loader {
        names: Names::bare(source, &limits, &lets),
        compiler: &Compiler::default(),
        approvers: Default::default(),
        problems,
    };
    loader.groups(card, &mut selector);
    loader.tool_list(owner, &mut selector)
}
