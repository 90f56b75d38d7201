//! What the parts of a card cost to compile, for its [`Allowance`].

use super::Loader;
use crate::checks::pattern::Dialect;
use crate::checks::resources::{Glob, Sense};
use crate::checks::schema::{Role, Schema};
use crate::syntax::{Allowance, Content, Node, Problem, Problems, Span};

const VALUE: usize = 64;
const SUBSCHEMA: usize = 1_024;
const GLOB: usize = 2_048;
const GLOB_BYTE: usize = 128;

/// Each of a tool's `paths` and `urls` is compared with every other.
const MOST_SELECTORS: usize = 1_000;

pub(super) fn tree(node: &Node) -> usize {
    let inside = node.items().iter().chain(node.members().iter().map(|(_, member)| member));
    VALUE + inside.map(tree).sum::<usize>()
}

/// The `denied` list, before it is compiled.
pub(super) fn denied(card: &Node) -> usize {
    let patterns = card.get("denied").map(Node::items).unwrap_or_default();
    patterns.iter().filter_map(Node::as_str).map(name_glob).sum()
}

/// A glob over tools' names.
pub(super) fn name_glob(text: &str) -> usize {
    GLOB + GLOB_BYTE * text.len()
}

/// Pays for the path lists of every tool before any is compiled, which takes far longer.
pub(super) fn pay_for_path_lists(
    card: &Node,
    allowance: &mut Allowance,
    problems: &mut Problems,
) -> bool {
    let tools = card.get("tools").map(Node::items).unwrap_or_default();
    let lists = tools.iter().flat_map(|tool| {
        let of = |(key, sense)| Some(tool.get(key)?.items().iter().map(move |it| (it, sense)));
        [("pathAllow", Sense::Allow), ("pathDeny", Sense::Deny)].map(of)
    });
    let of_glob =
        |glob: &Glob| GLOB + GLOB_BYTE * glob.parts.iter().map(String::len).sum::<usize>();
    lists.flatten().flatten().all(|(pattern, sense)| {
        let text = pattern.as_str().unwrap_or_default();
        // A fault may show only once the braces are written out.
        let cost = Glob::parse(text, sense)
            .map_or(GLOB_BYTE * text.len(), |all| all.iter().map(of_glob).sum());
        allowance.spend(cost, pattern.span, problems)
    })
}

impl Loader<'_, '_> {
    pub(super) fn spend(&mut self, cost: usize, span: Span) -> bool {
        self.names.allowance.spend(cost, span, self.problems)
    }

    pub(super) fn schema(&mut self, node: &Node, role: Role) -> Option<Schema> {
        if !self.pay_for_schema(node, 0) {
            return None;
        }
        self.compiler.compile(node, role, self.problems)
    }

    /// As [`Self::schema`], for one that is not needed, and so may be wrong.
    pub(super) fn schema_if_valid(&mut self, node: &Node, role: Role) -> Option<Schema> {
        if !self.pay_for_schema(node, 0) {
            return None;
        }
        self.compiler.compile(node, role, &mut Problems::default())
    }

    /// Each subschema and keyword stores its JSON pointer, so the cost grows with that length.
    fn pay_for_schema(&mut self, node: &Node, pointer: usize) -> bool {
        let cost = match &node.content {
            Content::Map(members) => SUBSCHEMA + 2 * pointer * (1 + members.len()),
            Content::Bool(_) => SUBSCHEMA + 2 * pointer,
            _ => VALUE,
        };
        let own = node.get("pattern").and_then(Node::as_str);
        let named = node.get("patternProperties").map(Node::members).unwrap_or_default();
        let keys = named.iter().map(|(key, _)| (key.value.as_str(), Dialect::SchemaKey));
        let mut patterns = own.map(|own| (own, Dialect::Schema)).into_iter().chain(keys);
        self.spend(cost, node.span)
            && patterns.all(|(pattern, dialect)| self.pay_for_pattern(pattern, dialect, node.span))
            && node.items().iter().all(|item| self.pay_for_schema(item, pointer + 8))
            && (node.members().iter())
                .all(|(key, member)| self.pay_for_schema(member, pointer + 1 + key.value.len()))
    }

    /// Only counted repeats and Unicode classes make a pattern much larger than its text.
    fn pay_for_pattern(&mut self, pattern: &str, dialect: Dialect, span: Span) -> bool {
        let may_grow = pattern.contains('{') || pattern.contains(r"\p") || pattern.contains(r"\P");
        if !self.spend(4 * SUBSCHEMA + 256 * pattern.len(), span) {
            return false;
        }
        let cost = if may_grow { self.compiler.pattern(pattern, dialect).1 } else { 0 };
        // The validator compiles a key again, and a schema's pattern may be larger than a rule's.
        self.spend(2 * cost, span)
    }

    pub(super) fn has_few_selectors(&mut self, tool: &Node) -> bool {
        let is_long =
            |key: &&str| tool.get(key).is_some_and(|it| it.items().len() > MOST_SELECTORS);
        let Some(key) = ["paths", "urls"].into_iter().find(is_long) else { return true };
        let message = format!("`{key}` has more than {MOST_SELECTORS} entries");
        self.problems.push(Problem::error("too-large", tool.key_span(key), message));
        false
    }
}
