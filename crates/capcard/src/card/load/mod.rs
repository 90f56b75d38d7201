//! Checks a card's tree and compiles it into a [`Policy`], reporting every error at once.

mod budget;
mod cost;
mod rule;
mod scope;
mod tool;
mod values;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crate::Limits;
use crate::base::digest;
use crate::base::json::Number;
use crate::base::text::quoted;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::{Example, Fact, Policy, Tool};
use crate::checks::expr::{Lets, Names, Parsed, Root, sorted};
use crate::checks::pattern::Patterns;
use crate::checks::resources::Lists;
use crate::checks::schema::{Compiler, Role, Schema};
use crate::events::Event;
use crate::syntax::{Allowance, Content, Node, Problem, Problems, Source, Span, Text};

/// The keys at the top of a card. A test holds the card's JSON Schema to them.
///
/// Each has the stems, in lower case, that mark a file as a card even where the key is misspelt.
/// A key that other kinds of file also have gets none.
const CARD_KEYS: [(&str, &[&str]); 21] = [
    ("name", &[]),
    ("assignment", &["assignment"]),
    ("$schema", &[]),
    ("format", &[]),
    ("description", &[]),
    ("instructions", &[]),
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

/// What the parts of a card share while it loads.
struct Loader<'s, 'p> {
    names: Names<'s>,
    compiler: &'s Compiler,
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

    /// The `tools` list of a rule, a budget, a loop or a skill.
    fn tool_list(&mut self, node: &Node) -> Option<ToolSelection> {
        let listed = node.texts("tools", self.problems)?;
        for name in listed.iter().filter(|name| !self.names.tools.contains(name.value.as_str())) {
            let message = format!("the card has no tool {}", quoted(&name.value));
            let problem = Problem::error("unknown-name", name.span, message);
            let known = || sorted(self.names.tools.iter());
            self.problems.push(self.problems.advised(problem, &name.value, known));
        }
        Some(ToolSelection::Only(listed.into_iter().map(|name| name.value).collect()))
    }

    /// As [`Self::tool_list`], where an empty list would make the `what` do nothing.
    fn governed_tools(&mut self, node: &Node, what: &str) -> Option<ToolSelection> {
        if let Some(list) = node.get("tools")
            && matches!(&list.content, Content::List(items) if items.is_empty())
        {
            let message = format!("`tools` is `[]`, so this {what} applies to nothing");
            self.problems.push(Problem::error("invalid-value", list.span, message));
        }
        self.tool_list(node)
    }
}

/// Compiles a card. It returns `None` if anything was pushed to `problems`.
pub(crate) fn policy(
    source: &Arc<Source>,
    limits: &Limits,
    problems: &mut Problems,
) -> Option<Policy> {
    let card = source.tree(problems)?;
    let keys = CARD_KEYS.map(|(key, _)| key);
    if !is_known_format(&card, problems) || !card.is_object_of("a card", &keys, problems) {
        return None;
    }
    card.text("$schema", problems);
    let name = name(&card, problems);
    let mut allowance = Allowance::new(limits);
    if !allowance.spend(cost::tree(&card), Span::TOP, problems)
        || !allowance.spend(cost::denied(&card), card.key_span("denied"), problems)
        || !cost::pay_for_path_lists(&card, &mut allowance, problems)
    {
        return None;
    }
    let lets =
        Lets::load(card.entries("let", problems), (source, limits), &mut allowance, problems);
    let nodes = card.list("tools", problems).unwrap_or_default();
    let remembered = nodes.iter().filter_map(|tool| tool.get("remember")).flat_map(Node::members);
    let names = Names {
        source,
        limits,
        lets: &lets,
        facts: HashMap::new(),
        seen: remembered.map(|(name, _)| name.value.as_str()).collect(),
        tools: nodes.iter().filter_map(|tool| tool.get("name")?.as_str()).collect(),
        used_lets: HashSet::new(),
        patterns: Patterns::default(),
        allowance,
    };
    let mut loader = Loader { names, compiler: &Compiler::default(), problems };
    let facts: Vec<_> = (card.entries("facts", loader.problems).iter())
        .map(|(name, schema)| (name, loader.schema(schema, Role::Fact)))
        .collect();
    loader.names.facts = (facts.iter().enumerate())
        .map(|(at, (name, schema))| (name.value.as_str(), (at, schema.as_ref())))
        .collect();
    let shared = tool::CardParts {
        lists: Arc::new(Lists::load(&card, loader.problems)),
        rules: loader.rules(&card, true),
        budgets: loader.budgets(&card),
        denied: scope::denied(&card, loader.problems),
        skills: loader.skills(&card),
        has_write_flags: tool::has_write_flags(nodes, loader.problems),
    };
    let tools = loader.tools(nodes, &shared);
    let loops = loader.loops(&card);
    let used_lets = loader.names.used_lets;
    if tools.len() == nodes.len() {
        let paths = tools.iter().any(|tool| tool.resources.has_paths());
        let urls = tools.iter().any(|tool| tool.resources.has_urls());
        shared.lists.report_ungoverned(paths, urls, problems);
    }
    let unused = lets.all.iter().enumerate().filter(|(at, _)| !used_lets.contains(at));
    let policy = Policy {
        source: Arc::clone(source),
        description: card.text("description", problems).map(|text| text.value),
        instructions: card.text("instructions", problems).map(|text| text.value),
        digest: digest::of_text(&card.to_json().canonical()),
        tools_span: card.key_span("tools"),
        positions: tools.iter().map(|tool| (tool.name().into(), tool.position)).collect(),
        denied: shared.denied,
        lists: shared.lists,
        facts: with_uses(facts, &tools),
        unused_lets: unused.map(|(_, it)| Text { value: it.name.clone(), span: it.span }).collect(),
        budgets: shared.budgets.into_iter().map(|parsed| parsed.budget).collect(),
        loops,
        skills: shared.skills,
        halt: scope::halt(&card, problems),
        approval_ttl: values::duration(&card, "approvalTtl", problems)
            .unwrap_or(Duration::from_hours(24)),
        approval_ttl_span: card.key_span("approvalTtl"),
        waivers: values::waivers(&card, problems),
        examples: examples(&card, problems),
        has_write_flags: shared.has_write_flags,
        uses_said: tools.iter().any(|tool| tool.uses.said),
        tools,
        name: name?,
    };
    (problems.count() == 0).then_some(policy)
}

/// A newer card is refused for that alone: its other keys may mean anything.
fn is_known_format(card: &Node, problems: &mut Problems) -> bool {
    let Some(format) = card.get("format") else { return true };
    match format.content {
        Content::Number(Number::Int(1)) => {}
        Content::Number(newer @ (Number::Int(2..) | Number::Big(_))) => {
            let message =
                format!("the card's `format` is {newer}, and this capcard reads format 1");
            let problem = Problem::error("newer-format", format.span, message);
            problems.push(problem.help("upgrade capcard"));
            return false;
        }
        _ => problems.push(format.mismatch("format", "`1`")),
    }
    true
}

fn name(card: &Node, problems: &mut Problems) -> Option<String> {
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
    values::name(card, "a card", key, problems).map(|name| name.value)
}

fn with_uses(facts: Vec<(&Text, Option<Schema>)>, tools: &[Tool]) -> Vec<Fact> {
    let (mut read, mut whole) = (HashSet::new(), HashMap::new());
    for expression in tools.iter().flat_map(Tool::expressions) {
        read.extend(expression.expr.reads().iter().filter_map(|read| match read.root {
            Root::Fact(at, _) => Some(at),
            _ => None,
        }));
        expression.expr.whole_facts(&mut |at, span| {
            whole.entry(at).or_insert(span);
        });
    }
    let facts = facts.into_iter().enumerate().filter_map(|(at, (name, schema))| {
        let (is_read, read_whole_at) = (read.contains(&at), whole.get(&at).copied());
        Some(Fact { name: name.clone(), schema: schema?, is_read, read_whole_at })
    });
    facts.collect()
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
