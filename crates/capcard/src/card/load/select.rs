//! Turns the entries of a `tools` list into tools: exact names, globs and `@groups`.

use std::collections::{BTreeMap, HashMap, HashSet};

use globset::GlobSet;

use super::{Loader, values};
use crate::base::json::Kinds;
use crate::base::text::{near_miss, quoted};
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::Group;
use crate::checks::schema::Schema;
use crate::syntax::{Content, Edit, Node, Problem, Problems, Text};

/// What holding one tool against a glob or a group costs, and what selecting it costs.
const TEST_COST: usize = 16;
const NAME_COST: usize = 96;

/// What a selection needs to know of a tool.
pub(super) struct Candidate<'t> {
    pub(super) name: &'t str,
    pub(super) writes: bool,
    /// Whether its own entry denies it, or the layer that is selecting.
    pub(super) is_denied: bool,
    /// `None` if it has an error.
    pub(super) args: Option<&'t Schema>,
}

/// The tools and the groups that one file selects from.
pub(super) struct Selector<'t> {
    tools: Vec<Candidate<'t>>,
    positions: HashMap<&'t str, usize>,
    is_layer: bool,
    groups: BTreeMap<String, LoadedGroup>,
    /// In a layer, the entries that selected nothing.
    empty: Vec<Text>,
}

struct LoadedGroup {
    name: Text,
    /// `None` if it has an error.
    tools: Option<Vec<usize>>,
    is_used: bool,
}

fn is_glob(entry: &str) -> bool {
    entry.contains(['*', '?', '[', '{'])
}

/// A set, since building one can fail where building a single matcher would panic.
fn matcher(entry: &Text, key: &str, problems: &mut Problems) -> Option<GlobSet> {
    let set = GlobSet::new([values::name_glob(entry, key, problems)?]).ok();
    if set.is_none() {
        let message = format!("{} in `{key}` is too intricate", quoted(&entry.value));
        problems.push(Problem::error("too-large", entry.span, message));
    }
    set
}

impl<'t> Selector<'t> {
    pub(super) fn new(tools: Vec<Candidate<'t>>, is_layer: bool) -> Self {
        let positions = tools.iter().enumerate().map(|(at, tool)| (tool.name, at)).collect();
        Self { tools, positions, is_layer, groups: BTreeMap::new(), empty: Vec::new() }
    }

    /// The groups, and the entries that selected nothing.
    pub(super) fn finish(self) -> (Vec<Group>, Vec<Text>) {
        let groups = self.groups.into_values().map(|LoadedGroup { name, tools, is_used }| {
            let tools = tools.iter().flatten().filter_map(|&at| self.tools.get(at));
            Group { name, tools: tools.map(|tool| tool.name.to_owned()).collect(), is_used }
        });
        (groups.collect(), self.empty)
    }

    fn names(&self) -> impl Iterator<Item = &'t str> + Clone {
        self.tools.iter().map(|tool| tool.name)
    }

    fn matching(&self, test: impl Fn(usize, &Candidate<'_>) -> bool) -> Vec<usize> {
        let tools = self.tools.iter().enumerate();
        tools.filter(|&(at, tool)| test(at, tool)).map(|(at, _)| at).collect()
    }

    /// The tool with this very name. In a layer, no tool's name can take over a glob or a group.
    fn exact(&self, entry: &str) -> Option<usize> {
        let is_pattern = is_glob(entry) || entry.starts_with('@');
        self.positions.get(entry).copied().filter(|_| !self.is_layer || !is_pattern)
    }

    fn is_denied(&self, position: usize) -> bool {
        self.tools.get(position).is_none_or(|tool| tool.is_denied)
    }
}

impl Loader<'_, '_> {
    /// The `tools` list of a loop or a skill.
    pub(super) fn tool_list(
        &mut self,
        node: &Node,
        selector: &mut Selector<'_>,
    ) -> Option<ToolSelection> {
        let mut names = HashSet::new();
        for entry in node.texts("tools", self.problems)? {
            let selected = self.select(&entry, selector).unwrap_or_default();
            for tool in selected.into_iter().filter_map(|at| selector.tools.get(at)) {
                if !self.spend(NAME_COST + tool.name.len(), entry.span) {
                    return Some(ToolSelection::Only(names));
                }
                names.insert(tool.name.to_owned());
            }
        }
        Some(ToolSelection::Only(names))
    }

    /// As [`Self::tool_list`], where an empty list would make the `what` do nothing.
    pub(super) fn governed_tools(
        &mut self,
        node: &Node,
        what: &str,
        selector: &mut Selector<'_>,
    ) -> Option<ToolSelection> {
        if let Some(list) = node.get("tools")
            && matches!(&list.content, Content::List(items) if items.is_empty())
        {
            let message = format!("`tools` is `[]`, so this {what} applies to nothing");
            self.problems.push(Problem::error("invalid-value", list.span, message));
        }
        self.tool_list(node, selector)
    }

    /// `None` after an error.
    fn select(&mut self, entry: &Text, selector: &mut Selector<'_>) -> Option<Vec<usize>> {
        let mut selected = match (selector.exact(&entry.value), entry.value.strip_prefix('@')) {
            // The file with `tools` may name a tool that it denies.
            (Some(position), _) if !selector.is_layer => return Some(vec![position]),
            (None, Some(group)) => self.members(entry, group, selector)?,
            _ => self.named(entry, "tools", selector)?,
        };
        let has_denied = !selected.is_empty();
        selected.retain(|&position| !selector.is_denied(position));
        if selected.is_empty() && selector.is_layer {
            selector.empty.push(entry.clone());
        } else if selected.is_empty() {
            let help = match entry.value.as_str() {
                _ if has_denied => "every tool that it matches is denied; remove it",
                "@reads" => "no granted tool has `writes: false`",
                "@writes" => "no granted tool has `writes: true`",
                _ => "no granted tool meets all of the group's conditions",
            };
            self.problems.push(selects_nothing(entry).help(help));
        }
        Some(selected)
    }

    fn members(
        &mut self,
        entry: &Text,
        group: &str,
        selector: &mut Selector<'_>,
    ) -> Option<Vec<usize>> {
        if !self.spend(TEST_COST * selector.tools.len(), entry.span) {
            return None;
        }
        if matches!(group, "writes" | "reads") {
            return Some(selector.matching(|_, tool| tool.writes == (group == "writes")));
        }
        if let Some(group) = selector.groups.get_mut(group) {
            group.is_used = true;
            return group.tools.clone();
        }
        let message = format!("this file has no group {}", quoted(&entry.value));
        let own = selector.groups.keys().take(2_000).map(|name| format!("@{name}"));
        let known: Vec<_> = own.chain(["@writes".into(), "@reads".into()]).collect();
        let problem = Problem::error("unknown-name", entry.span, message);
        self.problems.push(
            self.problems.advised(problem, &entry.value, || known.iter().map(String::as_str)),
        );
        None
    }

    /// The tools that a name or a glob under `key` matches, denied ones too.
    fn named(&mut self, entry: &Text, key: &str, selector: &Selector<'_>) -> Option<Vec<usize>> {
        if let Some(position) = selector.exact(&entry.value) {
            return Some(vec![position]);
        }
        if !is_glob(&entry.value) {
            if selector.is_layer && !selector.groups.contains_key(&entry.value) {
                return Some(Vec::new());
            }
            let message = format!("the card has no tool {}", quoted(&entry.value));
            let problem = Problem::error("unknown-name", entry.span, message);
            self.problems.push(if selector.groups.contains_key(&entry.value) {
                problem
                    .help(format!("for the group, write {}", quoted(&format!("@{}", entry.value))))
            } else {
                self.problems.corrected(problem, &entry.value, || selector.names(), Edit::set_text)
            });
            return None;
        }
        if !self.spend(
            super::cost::name_glob(&entry.value) + TEST_COST * selector.tools.len(),
            entry.span,
        ) {
            return None;
        }
        let glob = matcher(entry, key, self.problems)?;
        let matched = selector.matching(|_, tool| glob.is_match(tool.name));
        if matched.is_empty() && !selector.is_layer {
            self.problems.push(selects_nothing(entry).help(glob_advice(&entry.value, selector)));
            return None;
        }
        Some(matched)
    }

    pub(super) fn groups(&mut self, card: &Node, selector: &mut Selector<'_>) {
        for (name, node) in card.entries("groups", self.problems) {
            let fault = match name.value.as_str() {
                "writes" | "reads" => Some("is built in"),
                name if name.starts_with('@') => {
                    Some("starts with `@`, which belongs only where it is used")
                }
                _ => None,
            };
            if let Some(fault) = fault {
                let message = format!("the group name {} {fault}", quoted(&name.value));
                self.problems.push(Problem::error("invalid-value", name.span, message));
            }
            let before = self.problems.count();
            let tools = self.group(node, selector).filter(|_| self.problems.count() == before);
            let group = LoadedGroup { name: name.clone(), tools, is_used: false };
            selector.groups.insert(name.value.clone(), group);
        }
    }

    fn group(&mut self, node: &Node, selector: &mut Selector<'_>) -> Option<Vec<usize>> {
        if !node.is_object_of("a group", &["tools", "writes", "hasArgs", "except"], self.problems) {
            return None;
        }
        if ["tools", "writes", "hasArgs"].iter().all(|key| node.get(key).is_none()) {
            let message = "a group needs one of `tools`, `writes` and `hasArgs`";
            let problem = Problem::error("missing-key", node.span, message);
            self.problems.push(problem.help("`tools: [\"*\"]` is every tool"));
        }
        for key in ["tools", "hasArgs"] {
            if let Some(list) = node
                .get(key)
                .filter(|it| matches!(&it.content, Content::List(items) if items.is_empty()))
            {
                let message = format!("`{key}` is `[]`; give it an entry, or remove it");
                self.problems.push(Problem::error("invalid-value", list.span, message));
            }
        }
        let (listed, excepted) =
            (self.group_list(node, "tools", selector), self.group_list(node, "except", selector));
        let writes = node.flag("writes", self.problems);
        let arguments = node.texts("hasArgs", self.problems).unwrap_or_default();
        if !self.spend((NAME_COST + TEST_COST * arguments.len()) * selector.tools.len(), node.span)
        {
            return None;
        }
        let has_arguments = |args: &Schema| {
            let top = args.top().as_kind(Kinds::MAP);
            arguments.iter().all(|it| top.declares(&it.value) || top.requires(&it.value))
        };
        Some(selector.matching(|at, tool| {
            !tool.is_denied
                && listed.as_ref().is_none_or(|listed| listed.contains(&at))
                && excepted.as_ref().is_none_or(|excepted| !excepted.contains(&at))
                && writes.is_none_or(|writes| writes == tool.writes)
                && (arguments.is_empty() || tool.args.is_none_or(has_arguments))
        }))
    }

    /// A group's `tools` or `except`; `None` if it has none.
    fn group_list(
        &mut self,
        node: &Node,
        key: &str,
        selector: &Selector<'_>,
    ) -> Option<HashSet<usize>> {
        let mut positions = HashSet::new();
        for entry in node.texts(key, self.problems)? {
            if entry.value.starts_with('@') && selector.exact(&entry.value).is_none() {
                let message = format!(
                    "a group's `{key}` holds names and globs, not the group {}",
                    quoted(&entry.value)
                );
                let problem = Problem::error("invalid-value", entry.span, message);
                self.problems.push(
                    problem.help("repeat that group's conditions here, such as `writes: true`"),
                );
                continue;
            }
            positions.extend(self.named(&entry, key, selector).into_iter().flatten());
        }
        Some(positions)
    }
}

fn selects_nothing(entry: &Text) -> Problem {
    Problem::error(
        "empty-selection",
        entry.span,
        format!("{} selects no tool", quoted(&entry.value)),
    )
}

/// Suggests a glob for the tools whose names start nearly as this one does.
fn glob_advice(glob: &str, selector: &Selector<'_>) -> String {
    let start = glob.split(['*', '?', '[', '{']).next().unwrap_or_default();
    let starts = selector.names().filter_map(|name| name.get(..start.len()));
    match near_miss(start, starts).filter(|likely| *likely != start) {
        Some(likely) => format!("did you mean {}?", quoted(&glob.replacen(start, likely, 1))),
        None => {
            "correct it or remove it; a glob must match a tool's whole name, case included".into()
        }
    }
}
