//! What a definitions file holds, and its text.

use std::collections::{BTreeMap, BTreeSet};

use super::clean::drop_prose;
use super::definition::{is_card, is_read_only};
use super::listing::{ImportError, ListedTool, Listing, parse, unreadable};
use crate::base::text::quoted;
use crate::syntax::{Content, Node, Text};
use crate::tooling::authoring::print::{member, node, object, pretty, string};

/// `false` in a file that holds no prose, so that an update adds none.
const DESCRIPTIONS: &str = "descriptions";
/// The listed tools that could not be imported, so that each is drift only when it first appears.
const LEFT_OUT: &str = "leftOut";

/// What becomes of descriptions, titles and all else that checks no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Prose {
    Kept,
    Dropped,
}

pub(super) struct Definitions {
    pub(super) tools: BTreeMap<String, StoredTool>,
    /// The names that the file defined more than once.
    pub(super) repeated: BTreeSet<String>,
    pub(super) left_out: BTreeSet<String>,
    pub(super) prose: Prose,
    /// What else is at the top of the file, such as a notice of its licence.
    others: Vec<(Text, Node)>,
}

#[derive(Clone)]
pub(super) struct StoredTool {
    pub(super) description: Option<String>,
    pub(super) schema: Node,
    pub(super) is_read_only: bool,
}

impl Definitions {
    pub(super) fn of(listing: &Listing, prose: Prose) -> Self {
        let tools = listing.tools.iter().map(|it| (it.name.clone(), StoredTool::of(it, prose)));
        let left_out = listing.left_out.iter().filter(|it| it.is_named).map(|it| it.name.clone());
        Self {
            tools: tools.collect(),
            repeated: BTreeSet::new(),
            left_out: left_out.collect(),
            prose,
            others: Vec::new(),
        }
    }

    /// Reads the schemas as they stand, uncleaned, since that is how a card enforces them.
    pub(super) fn read(file: &str, text: &str) -> Result<Self, ImportError> {
        let (top, faults) = parse(file, text, "the file")?;
        if let Some(fault) = faults.diagnostics().first() {
            return Err(unreadable(fault, "the file"));
        }
        if is_card(&top) {
            return Err(ImportError("it is a card".into()));
        }
        let Some(Node { content: Content::List(entries), .. }) = top.get("tools") else {
            return Err(ImportError("it has no list of `tools`".into()));
        };
        let (mut tools, mut repeated) = (BTreeMap::new(), BTreeSet::new());
        for entry in entries {
            let (name, tool) = StoredTool::read(entry)?;
            if tools.insert(name.to_owned(), tool).is_some() {
                repeated.insert(name.to_owned());
            }
        }
        let prose = match top.get(DESCRIPTIONS).map(|it| &it.content) {
            Some(Content::Bool(false)) => Prose::Dropped,
            _ => Prose::Kept,
        };
        let left_out = top.get(LEFT_OUT).map_or(&[][..], Node::items).iter();
        let left_out = left_out.filter_map(Node::as_str).map(str::to_owned).collect();
        let is_own = |key: &Text| ["tools", DESCRIPTIONS, LEFT_OUT].contains(&key.value.as_str());
        let others = top.members().iter().filter(|(key, _)| !is_own(key)).cloned().collect();
        Ok(Self { tools, repeated, left_out, prose, others })
    }

    /// Takes over what a listing cannot replace: the file's other members, and the definitions of
    /// the tools that are still listed but are now left out.
    pub(super) fn keep_from(&mut self, old: &Self) {
        self.others.clone_from(&old.others);
        for name in &self.left_out {
            if let Some(tool) = old.tools.get(name) {
                self.tools.entry(name.clone()).or_insert_with(|| tool.clone().with(self.prose));
            }
        }
    }

    /// JSON with the tools and their schemas' keys in the order of their names.
    pub(super) fn text(&self, file: &str) -> Result<String, ImportError> {
        let mut top = self.others.clone();
        if self.prose == Prose::Dropped {
            top.push(member(DESCRIPTIONS, node(Content::Bool(false))));
        }
        if !self.left_out.is_empty() {
            let names = self.left_out.iter().map(|name| string(name)).collect();
            top.push(member(LEFT_OUT, node(Content::List(names))));
        }
        let tools = self.tools.iter().map(|(name, tool)| tool.entry(name)).collect();
        top.push(member("tools", node(Content::List(tools))));
        let text = pretty(&node(Content::Map(top))) + "\n";
        // The text may be too large, or be JSON that a file with a YAML name cannot hold.
        match Self::read(file, &text) {
            Ok(_) => Ok(text),
            Err(error) => Err(ImportError(format!("{} would not load: {error}", quoted(file)))),
        }
    }
}

impl StoredTool {
    fn of(tool: &ListedTool, prose: Prose) -> Self {
        let no_arguments =
            || object([("type", Some(string("object"))), ("properties", Some(object([])))]);
        let schema = tool.args.clone().unwrap_or_else(no_arguments);
        Self { description: tool.description.clone(), schema, is_read_only: tool.is_read_only }
            .with(prose)
    }

    fn with(mut self, prose: Prose) -> Self {
        if prose == Prose::Dropped {
            drop_prose(&mut self.schema);
            self.description = None;
            self.is_read_only = false;
        }
        self
    }

    fn read(entry: &Node) -> Result<(&str, Self), ImportError> {
        let lacks =
            |key| ImportError(format!("the tool on line {} has no `{key}`", entry.span.line));
        let name = entry.get("name").and_then(Node::as_str).ok_or_else(|| lacks("name"))?;
        let schema = entry.get("inputSchema").ok_or_else(|| lacks("inputSchema"))?.clone();
        let description = entry.get("description").and_then(Node::as_str).map(str::to_owned);
        Ok((name, Self { description, schema, is_read_only: is_read_only(entry) }))
    }

    fn entry(&self, name: &str) -> Node {
        let mut schema = self.schema.clone();
        sort_keys(&mut schema);
        let read_only = || object([("readOnlyHint", Some(node(Content::Bool(true))))]);
        object([
            ("name", Some(string(name))),
            ("description", self.description.as_deref().map(string)),
            ("annotations", self.is_read_only.then(read_only)),
            ("inputSchema", Some(schema)),
        ])
    }
}

fn sort_keys(value: &mut Node) {
    match &mut value.content {
        Content::List(items) => items.iter_mut().for_each(sort_keys),
        Content::Map(members) => {
            members.sort_by(|(a, _), (b, _)| a.value.cmp(&b.value));
            for (_, inner) in members {
                sort_keys(inner);
            }
        }
        _ => {}
    }
}
