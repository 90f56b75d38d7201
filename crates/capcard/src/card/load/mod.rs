//! Checks a card's files and compiles them into a [`Policy`], reporting every error at once.

mod approvers;
mod budget;
mod cost;
mod definitions;
mod facts;
mod file;
mod files;
mod layer;
mod mark;
mod picked;
mod rule;
mod scope;
mod select;
mod shared;
mod tool;
mod trees;
mod values;

pub(crate) use files::normalised;
pub(super) use files::{FileOptions, Start, files};
pub(crate) use picked::picked_tools;
pub(crate) use trees::Trees;

use self::file::{Compiled, FileCompiler};
use self::files::Files;
use crate::Limits;
use crate::base::ask_id::AskId;
use crate::base::digest;
use crate::base::json::Kinds;
use crate::card::policy::{Example, Policy};
use crate::checks::expr::{Expression, Names, Parsed, Site};
use crate::checks::schema::Compiler;
use crate::events::Event;
use crate::syntax::{Node, Problem, Problems};

/// The keys at the top of a card. A test holds the card's JSON Schema to them.
///
/// Each has the stems, in lower case, that mark a file as a card even where the key is misspelt.
/// A key that other kinds of file also have gets none.
const CARD_KEYS: [(&str, &[&str]); 28] = [
    ("name", &[]),
    ("assignment", &["assignment"]),
    ("$schema", &[]),
    ("format", &[]),
    ("description", &[]),
    ("instructions", &[]),
    ("extends", &[]),
    ("definitions", &[]),
    ("principal", &[]),
    ("handlerFacts", &[]),
    ("groups", &[]),
    ("marks", &[]),
    ("approvers", &[]),
    ("tools", &["tool", "tols", "toos"]),
    ("denied", &["denied"]),
    ("pathAllow", &["pathallow"]),
    ("pathDeny", &[]),
    ("hostAllow", &["hostallow"]),
    ("facts", &[]),
    ("let", &[]),
    ("rules", &[]),
    ("budgets", &["budget"]),
    ("loops", &[]),
    ("skills", &[]),
    ("halt", &[]),
    ("approvalTtl", &[]),
    ("waive", &[]),
    ("tests", &[]),
];

/// Whether `text` has the stem of a key that marks a file as a card.
pub fn mentions_card_key(text: &str) -> bool {
    let text = text.to_lowercase();
    CARD_KEYS.iter().flat_map(|(_, stems)| *stems).any(|stem| text.contains(stem))
}

/// What the parts of one file share while it loads.
struct Loader<'s, 'p> {
    names: Names<'s>,
    compiler: &'s Compiler,
    approvers: approvers::FileApprovers,
    problems: &'p mut Problems,
}

impl Loader<'_, '_> {
    /// The expression under `key`, not yet checked against a tool.
    fn parse(&mut self, node: &Node, key: &str) -> Option<Parsed> {
        self.parse_value(node.get(key)?, key)
    }

    fn parse_value(&mut self, node: &Node, key: &str) -> Option<Parsed> {
        let card = (self.names.source, self.names.limits);
        Parsed::new((key, node), card, &mut self.names.allowance, self.problems)
    }

    /// Compiles an expression that several tools share, for one of them.
    fn compile_shared(
        &mut self,
        parsed: &Parsed,
        site: Site<'_>,
        wanted: (&str, Kinds),
    ) -> Option<Expression> {
        if site.tool.is_empty() {
            return self.names.compile(parsed, site, wanted, self.problems);
        }
        self.problems
            .for_tool(site.tool, |problems| self.names.compile(parsed, site, wanted, problems))
    }

    /// The ask as this file raises it. An approval of one file's ask meets no other file's.
    fn own_ask(&self, ask: AskId) -> AskId {
        if self.names.is_layer { ask.in_layer(self.names.card) } else { ask }
    }
}

/// Compiles a card. It returns `None` if `problems` holds anything.
pub(super) fn policy(files: &Files, limits: &Limits, problems: &mut Problems) -> Option<Policy> {
    layer::check_files(&files.cards, problems);
    let loaded = files.cards.iter().find(|file| file.source.file == 0)?;
    let with_tools = files.cards.iter().find(|file| file.has_tools());
    let layers = files.cards.iter().filter(|file| !file.has_tools());
    let in_order: Vec<_> = with_tools.into_iter().chain(layers).collect();
    let mut compiler = FileCompiler::new(files, limits);
    if !in_order.iter().all(|file| compiler.add(file, problems)) {
        return None;
    }
    compiler.compiled.finish_tools();
    let Compiled { files: compiled, tools, facts, budgets, loops, skills, has_write_flags } =
        compiler.compiled;
    let trees: Vec<_> = in_order.iter().map(|file| &file.tree).collect();
    for file in in_order.iter().filter(|file| file.source.file != 0) {
        // Only the loaded file's tests run, but a mistake in another's is still an error.
        examples(&file.tree, problems);
    }
    let main = with_tools.unwrap_or(loaded);
    let main_compiled = compiled.iter().find(|file| file.name.span.file == main.source.file)?;
    let (approval_ttl, approval_ttl_span) = scope::approval_ttl(&trees, problems);
    let policy = Policy {
        sources: files.sources.clone(),
        name: main_compiled.name.value.clone(),
        description: main_compiled.description.clone(),
        instructions: main.tree.text("instructions", problems).map(|text| text.value),
        digest: digest_of(files).into(),
        tools_span: main.tree.key_span("tools"),
        positions: tools.iter().map(|tool| (tool.name().into(), tool.position)).collect(),
        facts: facts::with_uses(facts, &tools, &compiled),
        principal: facts::joined_principal(&compiled, problems),
        budgets,
        loops,
        skills,
        halt: scope::halt(&trees, problems),
        lint_errors: Default::default(),
        approval_ttl,
        approval_ttl_span,
        examples: examples(&loaded.tree, problems),
        has_write_flags,
        uses_said: tools.iter().any(|tool| tool.uses.said),
        tools,
        files: compiled,
    };
    (problems.count() == 0).then_some(policy)
}

/// A card of one file has that file's digest.
fn digest_of(files: &Files) -> String {
    let all = files.cards.iter().chain(&files.definitions);
    let each: Vec<_> = all.map(|file| digest::of_text(&file.tree.to_json().canonical())).collect();
    match &*each {
        [only] => only.clone(),
        several => digest::of_json(&several),
    }
}

fn examples(card: &Node, problems: &mut Problems) -> Vec<Example> {
    let tests = card.list("tests", problems).unwrap_or_default();
    tests.iter().filter_map(|test| example(test, problems)).collect()
}

fn example(test: &Node, problems: &mut Problems) -> Option<Example> {
    if !test.is_object_of("a test", &["name", "events"], problems) {
        return None;
    }
    test.must_have("a test", "events", problems);
    let name = values::name(test, "a test", "name", problems);
    let mut events = Vec::new();
    for node in test.list("events", problems)? {
        match node.to_json().canonical().parse::<Event>() {
            Ok(event) => events.push((node.span, event)),
            Err(error) => {
                problems.push(Problem::error("invalid-event", node.span, error.to_string()))
            }
        }
    }
    Some(Example { events, name: name? })
}
