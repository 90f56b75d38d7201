//! Compiles the files of a card one after another: the file with `tools`, then each layer.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::{replace, take};
use std::sync::Arc;

use super::definitions::Definitions;
use super::facts::{self, Declaration};
use super::files::{File, Files};
use super::{CARD_KEYS, Loader, cost, layer, scope, tool, values};
use crate::Limits;
use crate::card::policy::{Budget, CardFile, Loop, Skill, Tool};
use crate::checks::expr::{Lets, Names};
use crate::checks::pattern::Patterns;
use crate::checks::resources::Lists;
use crate::checks::schema::{Compiler, Role};
use crate::syntax::{Allowance, Node, Problem, Problems, Text};

/// What the files so far have made.
#[derive(Default)]
pub(super) struct Compiled {
    pub(super) files: Vec<CardFile>,
    pub(super) tools: Vec<Tool>,
    pub(super) facts: Vec<Declaration>,
    pub(super) budgets: Vec<Budget>,
    pub(super) loops: BTreeMap<String, Loop>,
    pub(super) skills: BTreeMap<String, Skill>,
    pub(super) has_write_flags: bool,
}

/// What the files share, so that together they cost no more than one card may.
pub(super) struct FileCompiler<'a> {
    files: &'a Files,
    limits: &'a Limits,
    schemas: Compiler,
    patterns: Patterns,
    allowance: Allowance,
    pub(super) compiled: Compiled,
}

impl<'a> FileCompiler<'a> {
    pub(super) fn new(files: &'a Files, limits: &'a Limits) -> Self {
        let (schemas, patterns, compiled) = Default::default();
        Self { files, limits, schemas, patterns, allowance: Allowance::new(limits), compiled }
    }

    /// Whether loading can go on. If not, `problems` holds an error.
    pub(super) fn add(&mut self, file: &File, problems: &mut Problems) -> bool {
        let (card, source, limits) = (&file.tree, &*file.source, self.limits);
        if !card.is_extensible_object_of("a card", &CARD_KEYS.map(|(key, _)| key), problems) {
            return false;
        }
        card.text("$schema", problems);
        let name =
            name(card, problems).unwrap_or(Text { value: String::new(), span: source.top() });
        if !self.pay_for(file, problems) {
            return false;
        }
        let lets = Lets::load(
            card.entries("let", problems),
            (source, limits),
            &mut self.allowance,
            problems,
        );
        let nodes = card.list("tools", problems).unwrap_or_default();
        let remembered =
            nodes.iter().filter_map(|tool| tool.get("remember")).flat_map(Node::members);
        let marks = card.get("marks").map(Node::members).unwrap_or_default();
        let declared: Vec<Declaration>;
        let names = Names {
            source,
            limits,
            lets: &lets,
            facts: HashMap::new(),
            seen: remembered.map(|(name, _)| name.value.as_str()).collect(),
            tools: nodes.iter().filter_map(|tool| tool.get("name")?.as_str()).collect(),
            marks: marks.iter().map(|(name, _)| name.value.as_str()).collect(),
            card: &name.value,
            is_layer: !file.has_tools(),
            used_lets: HashSet::new(),
            patterns: take(&mut self.patterns),
            allowance: replace(&mut self.allowance, Allowance::new(limits)),
        };
        let mut loader =
            Loader { names, compiler: &self.schemas, approvers: Default::default(), problems };
        declared = (card.entries("facts", loader.problems).iter())
            .map(|(name, schema)| (name.clone(), loader.schema(schema, Role::Fact)))
            .collect();
        loader.names.facts = ((self.compiled.facts.len()..).zip(&declared))
            .map(|(at, (name, schema))| (name.value.as_str(), (at, schema.as_ref())))
            .collect();
        let principal = facts::principal(card, &declared, loader.problems);
        let mut compiled = CardFile {
            name: name.clone(),
            description: card.text("description", loader.problems).map(|text| text.value),
            is_layer: !file.has_tools(),
            is_imposed: file.is_imposed,
            denied: scope::denied(card, self.files.sources.are_several(), loader.problems),
            lists: Arc::new(Lists::load(card, &principal, loader.problems)),
            principal,
            handler_facts: facts::for_handlers(card, &declared, loader.problems),
            groups: Vec::new(),
            marks: marks.iter().map(|(name, _)| name.clone()).collect(),
            waivers: values::waivers(card, loader.problems),
            unused_lets: Vec::new(),
            unused_approvers: Vec::new(),
            empty_selectors: Vec::new(),
            unapplied: Vec::new(),
        };
        loader.load_approvers(card);
        if compiled.is_layer {
            layer::check_keys(card, self.files.cards.len() == 1, loader.problems);
            self.compiled.add_layer(card, &mut compiled, &mut loader);
        } else {
            let definitions = Definitions::load(card, self.files, loader.problems);
            self.compiled.add_tools(card, &definitions, &mut compiled, &mut loader);
        }
        let (unused_approvers, unapplied) = loader.finish_approvers();
        compiled.unused_approvers = unused_approvers;
        compiled.unapplied.extend(unapplied);
        let Names { used_lets, patterns, allowance, .. } = loader.names;
        (self.patterns, self.allowance) = (patterns, allowance);
        let unused = lets.all.iter().enumerate().filter(|(at, _)| !used_lets.contains(at));
        compiled.unused_lets =
            unused.map(|(_, it)| Text { value: it.name.clone(), span: it.span }).collect();
        self.compiled.files.push(compiled);
        self.compiled.facts.extend(declared);
        true
    }

    fn pay_for(&mut self, file: &File, problems: &mut Problems) -> bool {
        let (card, allowance) = (&file.tree, &mut self.allowance);
        let definitions = self.files.definitions.iter().filter(|_| file.has_tools());
        let mut trees = std::iter::once(file).chain(definitions);
        trees.all(|it| allowance.spend(cost::tree(&it.tree), it.source.top(), problems))
            && allowance.spend(cost::denied(card), card.key_span("denied"), problems)
            && cost::pay_for_path_lists(card, allowance, problems)
    }
}

impl Compiled {
    fn add_tools(
        &mut self,
        card: &Node,
        definitions: &Definitions<'_>,
        file: &mut CardFile,
        loader: &mut Loader<'_, '_>,
    ) {
        let nodes = card.get("tools").map(Node::items).unwrap_or_default();
        self.has_write_flags = tool::has_write_flags(nodes, loader.problems);
        let entries = loader.entries(nodes, &file.denied, definitions);
        let mut selector = tool::selector(&entries);
        let shared = loader.shared_parts(card, self.budgets.len(), &mut selector);
        (self.skills, self.loops) =
            (loader.skills(card, &mut selector), loader.loops(card, &mut selector));
        (file.groups, file.empty_selectors) = selector.finish();
        let parts = tool::CardParts {
            shared: &shared,
            lists: &file.lists,
            principal: &file.principal,
            skills: &self.skills,
            has_write_flags: self.has_write_flags,
        };
        self.tools = loader.tools(entries, &parts);
        if self.tools.len() == nodes.len() {
            let paths = self.tools.iter().any(|tool| tool.resources.has_paths());
            let urls = self.tools.iter().any(|tool| tool.resources.has_urls());
            file.lists.report_ungoverned(paths, urls, loader.problems);
        }
        self.budgets.extend(shared.budgets.into_iter().map(|parsed| parsed.budget));
    }

    fn add_layer(&mut self, card: &Node, file: &mut CardFile, loader: &mut Loader<'_, '_>) {
        let mut selector = layer::selector(&self.tools, &file.denied);
        let shared = loader.shared_parts(card, self.budgets.len(), &mut selector);
        if self.files.is_empty() {
            (self.skills, self.loops) =
                (loader.skills(card, &mut selector), loader.loops(card, &mut selector));
        }
        (file.groups, file.empty_selectors) = selector.finish();
        file.unapplied = loader.apply(&shared, &file.denied, &mut self.tools);
        self.budgets.extend(shared.budgets.into_iter().map(|parsed| parsed.budget));
    }

    /// Applies the layers' `denied` and lists, which come after every selection.
    pub(super) fn finish_tools(&mut self) {
        let layers = || self.files.iter().filter(|file| file.is_layer);
        for file in layers() {
            layer::deny(&mut self.tools, &file.denied);
        }
        let lists: Arc<[_]> = layers().map(|file| Arc::clone(&file.lists)).collect();
        for tool in &mut self.tools {
            tool.resources.layers = Arc::clone(&lists);
            tool::finish(tool);
        }
    }
}

fn name(card: &Node, problems: &mut Problems) -> Option<Text> {
    let key = match (card.get("name"), card.get("assignment")) {
        (Some(_), Some(_)) => {
            let message = "`assignment` is another spelling of `name`; give one of them";
            let problem = Problem::error("repeated-key", card.key_span("assignment"), message);
            problems.push(problem.also(card.key_span("name"), "`name` is given here"));
            "name"
        }
        (None, Some(_)) => "assignment",
        _ => "name",
    };
    values::name(card, "a card", key, problems)
}
