//! What one file can name: its tools, facts and `let`s, read as far as they are sound.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use super::workspace::{File, Workspace, real_path};
use crate::Limits;
use crate::card::load::picked_tools;
use crate::checks::expr::{Inspected, Lets, Names, Site};
use crate::checks::schema::{Compiler, Role, Schema};
use crate::syntax::{Allowance, Content, Node, Problems, Span, Text};

pub(super) struct Scope {
    pub(super) file: Arc<File>,
    /// The file and its bases, or all those of an open card that is on top of it.
    pub(super) files: Vec<Arc<File>>,
    pub(super) tools_file: Arc<File>,
    pub(super) definitions: Vec<Arc<File>>,
    compiler: Compiler,
    /// Each tool's arguments, compiled on first use.
    arguments: Vec<OnceCell<Option<Schema>>>,
}

fn node(content: Content) -> Node {
    Node { span: Span::TOP, content }
}

fn object<'k>(members: impl IntoIterator<Item = (&'k str, Node)>) -> Node {
    let key = |name: &str| Text { value: name.to_owned(), span: Span::TOP };
    node(Content::Map(members.into_iter().map(|(name, it)| (key(name), it)).collect()))
}

pub(super) fn name_of(entry: &Node) -> &str {
    entry.get("name").and_then(Node::as_str).unwrap_or_default()
}

impl Scope {
    pub(super) fn new(workspace: &Workspace, path: &Path) -> Option<Self> {
        let (file, real) = (workspace.draft(path)?, real_path(path));
        let has_tools = |file: &Arc<File>| file.tree.get("tools").is_some();
        let cards = std::iter::once(path).chain(workspace.open_cards());
        let files = cards
            .map(|card| workspace.with_bases(card))
            .find(|all| {
                all.iter().any(has_tools) && all.iter().any(|it| real_path(&it.path) == real)
            })
            .unwrap_or_else(|| workspace.with_bases(path));
        let tools_file = Arc::clone(files.iter().find(|it| has_tools(it)).unwrap_or(&file));
        let named = tools_file.named("definitions");
        let definitions = named.iter().filter_map(|path| workspace.file(path)).collect();
        let arguments = tools_file.list("tools").iter().map(|_| OnceCell::new()).collect();
        Some(Self {
            file,
            files,
            tools_file,
            definitions,
            compiler: Compiler::default(),
            arguments,
        })
    }

    pub(super) fn tools(&self) -> &[Node] {
        self.tools_file.list("tools")
    }

    /// The members of one of the objects at the top of this file.
    pub(super) fn entries(&self, key: &str) -> &[(Text, Node)] {
        self.file.tree.get(key).map(Node::members).unwrap_or_default()
    }

    pub(super) fn remembered(&self) -> impl Iterator<Item = &Text> {
        let lists = self.file.list("tools").iter().filter_map(|tool| tool.get("remember"));
        lists.flat_map(Node::members).map(|(name, _)| name)
    }

    pub(super) fn definition(&self, tool: &str) -> Option<(&File, &Node)> {
        self.definitions.iter().find_map(|file| {
            Some((&**file, file.list("tools").iter().find(|it| name_of(it) == tool)?))
        })
    }

    pub(super) fn description<'s>(&'s self, entry: &'s Node) -> &'s str {
        let defined = || self.definition(name_of(entry))?.1.get("description");
        entry.get("description").or_else(defined).and_then(Node::as_str).unwrap_or_default()
    }

    fn compile(&self, schema: &Node, role: Role) -> Option<Schema> {
        self.compiler.compile(schema, role, &mut Problems::default())
    }

    fn arguments(&self, tool: usize) -> Option<&Schema> {
        let entry = self.tools().get(tool)?;
        let compile = || {
            let defined = || self.definition(name_of(entry))?.1.get("inputSchema");
            match entry.get("args").or_else(defined) {
                Some(schema @ Node { content: Content::Map(_), .. }) => {
                    self.compile(schema, Role::Arguments)
                }
                listed => {
                    let names = listed.into_iter().flat_map(Node::items).filter_map(Node::as_str);
                    let properties = object(names.map(|name| (name, object([]))));
                    self.compile(&object([("properties", properties)]), Role::Arguments)
                }
            }
        };
        self.arguments.get(tool)?.get_or_init(compile).as_ref()
    }

    /// The positions of the tools that the `tools` list of `owner` selects, if it has one.
    fn selected_by(&self, owner: &Node) -> Option<Vec<usize>> {
        // Only `hasArgs` needs every schema.
        let needs_all = self.entries("groups").iter().any(|(_, it)| it.get("hasArgs").is_some());
        let all = self.tools().iter().enumerate();
        let tools =
            all.clone().map(|(at, it)| (it, needs_all.then(|| self.arguments(at)).flatten()));
        let picked = picked_tools((&self.file.source, &self.file.tree), tools, owner)?;
        let names = picked.listed()?;
        Some(all.filter(|(_, it)| names.contains(name_of(it))).map(|(at, _)| at).collect())
    }

    /// The entries of the tools that one name, glob or group selects.
    pub(super) fn select(&self, selector: &str) -> Vec<&Node> {
        let list = node(Content::List(vec![node(Content::String(selector.to_owned()))]));
        let selected = self.selected_by(&object([("tools", list)])).unwrap_or_default();
        selected.into_iter().filter_map(|at| self.tools().get(at)).collect()
    }

    /// The tools for which the value at `path` is checked.
    fn tools_at(&self, path: &[&str]) -> Vec<usize> {
        let listed = match *path {
            ["tools", position, ..] => Some(position.parse().into_iter().collect()),
            ["rules", position, ..] => (position.parse::<usize>().ok())
                .and_then(|at| self.selected_by(self.file.list("rules").get(at)?)),
            [key @ ("budgets" | "marks"), name, ..] => {
                self.file.tree.get(key).and_then(|all| self.selected_by(all.get(name)?))
            }
            ["tests", test, "events", event, ..] => {
                let test =
                    test.parse::<usize>().ok().and_then(|at| self.file.list("tests").get(at));
                let event = || test?.get("events")?.items().get(event.parse::<usize>().ok()?);
                let name = event().and_then(|it| it.get("tool").or(it.get("name"))?.as_str());
                let position = self.tools().iter().position(|it| Some(name_of(it)) == name);
                Some(position.into_iter().collect())
            }
            _ => None,
        };
        listed.unwrap_or_else(|| (0..self.tools().len()).collect())
    }

    pub(super) fn lets(&self) -> Lets {
        let limits = Limits::default();
        let (allowance, problems) = (&mut Allowance::new(&limits), &mut Problems::default());
        Lets::load(self.entries("let"), (&self.file.source, &limits), allowance, problems)
    }

    /// The type of `expression` if it stood at `path`, for each tool there that gives it one.
    pub(super) fn inspect(&self, path: &[&str], expression: &str) -> Vec<Inspected> {
        let (limits, lets) = (Limits::default(), self.lets());
        let facts: Vec<_> = (self.entries("facts").iter())
            .map(|(name, schema)| (name.value.as_str(), self.compile(schema, Role::Fact)))
            .collect();
        let mut names = Names::bare(&self.file.source, &limits, &lets);
        let numbered = facts.iter().enumerate();
        names.facts = numbered.map(|(at, (name, schema))| (*name, (at, schema.as_ref()))).collect();
        names.seen = self.remembered().map(|name| name.value.as_str()).collect();
        names.tools = self.tools().iter().map(name_of).collect();
        names.marks = self.entries("marks").iter().map(|(name, _)| name.value.as_str()).collect();
        let tools = self.tools_at(path);
        if tools.is_empty() {
            let site = Site { tool: "", args: None, result: None };
            return names.inspect(expression, site).into_iter().collect();
        }
        let remembers = matches!(path, ["tools", _, "remember", ..]);
        let for_tool = |at: usize| {
            let result = self.tools().get(at)?.get("result").filter(|_| remembers);
            let result = result.and_then(|schema| self.compile(schema, Role::Result));
            let result = remembers.then_some(result.as_ref());
            names.inspect(expression, Site { tool: "", args: self.arguments(at), result })
        };
        tools.into_iter().filter_map(for_tool).collect()
    }
}
