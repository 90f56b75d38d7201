//! Builds a transcript from named choices. With none made, it is the plainest one.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

use super::{Bounds, Operand, Term, Terms, globs, pattern};
use crate::base::digest;
use crate::base::json::Kinds;
use crate::base::verdict::Check;
use crate::card::policy::{Policy, Tool};
use crate::checks::expr::Root;
use crate::checks::resources::{Glob, Lists, PathList, Selector, host_stand_in, path_stand_in};
use crate::checks::schema::Place;

/// Every string starts as this, so that keys and owners agree with each other.
const PLAIN: &str = "a";
/// What a principal fact is likely to be given, as a string or as an integer.
const PRINCIPALS: [&str; 2] = [PLAIN, "1"];
const DEEPEST: usize = 5;
const MOST_VALUES: usize = 400;
const REPEATS: [usize; 6] = [1, 2, 3, 4, 11, 26];

#[derive(Debug, Clone, Default)]
pub(crate) struct Choices {
    made: BTreeMap<String, usize>,
    /// The choices that the latest transcript offered, each with its number of options.
    offered: Vec<(String, usize)>,
}

impl Choices {
    pub(super) fn pick<T: Clone>(&mut self, name: String, options: &[T]) -> Option<T> {
        let at = self.made.get(&name).copied().unwrap_or(0).checked_rem(options.len())?;
        if options.len() > 1 {
            self.offered.push((name, options.len()));
        }
        options.get(at).cloned()
    }

    fn flag(&mut self, name: String) -> bool {
        self.pick(name, &[false, true]) == Some(true)
    }

    /// Makes one or two choices anew. The same `seed` gives the same result.
    pub(crate) fn varied(&self, seed: usize) -> Self {
        let hash = digest::of_seed(seed as u64);
        let mut made = self.made.clone();
        for &[a, b, c, d] in hash.as_chunks().0.iter().take(1 + seed % 2) {
            let at = usize::from(u16::from_le_bytes([a, b])).checked_rem(self.offered.len());
            if let Some((name, _)) = at.and_then(|at| self.offered.get(at)) {
                made.insert(name.clone(), usize::from(u16::from_le_bytes([c, d])));
            }
        }
        Self { made, offered: Vec::new() }
    }

    /// Each way to make just one choice anew.
    pub(crate) fn neighbours(&self) -> impl Iterator<Item = Self> {
        let all =
            self.offered.iter().flat_map(|(name, count)| (0..*count).map(move |at| (name, at)));
        all.map(|(name, at)| {
            let mut made = self.made.clone();
            made.insert(name.clone(), at);
            Self { made, offered: Vec::new() }
        })
    }

    pub(crate) fn made(&self) -> Vec<String> {
        self.made.keys().cloned().collect()
    }

    pub(crate) fn without(&self, name: &str) -> Self {
        let mut made = self.made.clone();
        made.remove(name);
        Self { made, offered: Vec::new() }
    }
}

/// The values that either card mentions, and their neighbours.
#[derive(Default)]
pub(crate) struct Candidates {
    numbers: BTreeSet<Decimal>,
    strings: BTreeSet<String>,
    paths: Vec<String>,
    urls: Vec<String>,
    facts: BTreeSet<String>,
    loops: Vec<Option<String>>,
    /// The check at which the old card is to stop the last call.
    check: Option<Check>,
    reads_earlier_calls: bool,
}

impl Candidates {
    pub(crate) fn new(old: &Policy, new: &Policy, tools: &[&Tool], check: Option<Check>) -> Self {
        let shared = new.loops.keys().filter(|name| old.loops.contains_key(*name));
        let loops = [None].into_iter().chain(shared.cloned().map(Some)).collect();
        let mut candidates = Self { loops, check, ..Self::default() };
        for policy in [new, old] {
            candidates.facts.extend(policy.principal.iter().map(|it| it.value.clone()));
            for tool in tools.iter().filter_map(|it| policy.tool(it.name())) {
                candidates.add(policy, tool);
            }
        }
        let around = |number: &Decimal| [-1, 0, 1].map(|by| number.checked_add(by.into()));
        let numbers = candidates.numbers.iter().chain([&Decimal::ZERO, &Decimal::ONE_THOUSAND]);
        candidates.numbers = numbers.flat_map(around).flatten().collect();
        candidates
    }

    /// Offers these numbers too, so that a fact can be as large as an argument.
    pub(super) fn add_numbers(&mut self, numbers: impl Iterator<Item = Decimal>) {
        self.numbers.extend(numbers);
    }

    fn add(&mut self, policy: &Policy, tool: &Tool) {
        self.reads_earlier_calls |= tool.uses.called
            || tool.uses.seen
            || tool.tainted.is_some() && self.check == Some(Check::Source);
        let mut terms = Terms::default();
        for expression in tool.expressions() {
            let id = terms.add(&expression.expr);
            for part in terms.within(id) {
                match terms.get(part).0 {
                    Term::Constant(Operand::Number(number)) => _ = self.numbers.insert(*number),
                    Term::Matches(text) => self.strings.extend(pattern::sample(text)),
                    Term::Member => {}
                    _ => self.strings.extend(
                        terms.get(part).1.iter().filter_map(|&it| terms.text(it)).map(Into::into),
                    ),
                }
            }
            self.facts.extend(expression.expr.reads().iter().filter_map(|read| match &read.root {
                Root::Fact(_, name) => Some(name.to_string()),
                _ => None,
            }));
        }
        self.numbers.extend(tool.meters.iter().filter_map(|it| policy.budgets.get(it.budget)?.max));
        for lists in tool.resources.lists() {
            self.add_lists(lists);
        }
    }

    fn add_lists(&mut self, lists: &Lists) {
        let samples = |list: &Option<PathList>| -> Vec<_> {
            let all = list.iter().flat_map(filled).take(MOST_VALUES);
            all.flat_map(|glob| [true, false].map(|deep| globs::sample(&glob, deep))).collect()
        };
        let (allowed, denied) = (samples(&lists.path_allow), samples(&lists.path_deny));
        let inside = allowed
            .iter()
            .take(4)
            .flat_map(|folder| denied.iter().map(move |it| format!("{folder}/{it}")));
        self.paths.extend(allowed.iter().chain(&denied).cloned().chain(inside));
        // A deny also covers the name that its classes spell.
        let globs = lists.path_deny.iter().flat_map(|list| &list.globs).take(MOST_VALUES);
        self.paths
            .extend(globs.map(|(glob, _)| glob.parts.join("/")).filter(|it| it.contains('[')));
        for list in lists.host_allow.iter() {
            for (entry, _) in &list.entries {
                let origin = entry.origin.to_string();
                let url =
                    if entry.is_wildcard { origin.replace("://", "://x.") } else { origin } + "/";
                let values = PRINCIPALS.iter().take(if list.facts.is_empty() {
                    1
                } else {
                    PRINCIPALS.len()
                });
                self.urls.extend(values.map(|value| fill(&url, &list.facts, host_stand_in, value)));
            }
        }
    }
}

fn fill(text: &str, facts: &[String], stand_in: fn(&str) -> String, value: &str) -> String {
    facts.iter().fold(text.to_owned(), |text, fact| text.replace(&stand_in(fact), value))
}

/// The list's patterns as they read for likely principals.
fn filled(list: &PathList) -> impl Iterator<Item = Glob> {
    let values = PRINCIPALS.iter().take(if list.facts.is_empty() { 1 } else { PRINCIPALS.len() });
    values.flat_map(move |value| {
        list.globs.iter().map(move |(glob, _)| {
            let parts = glob.parts.iter().map(|part| fill(part, &list.facts, path_stand_in, value));
            Glob { parts: parts.collect(), ..*glob }
        })
    })
}

/// Adds the members that only `other` has, so that one value may fit several declarations.
fn merge(value: &mut Value, other: Value) {
    if let (Value::Object(members), Value::Object(others)) = (value, other) {
        for (name, other) in others {
            match members.get_mut(&name) {
                Some(member) => merge(member, other),
                None => _ = members.insert(name, other),
            }
        }
    }
}

pub(crate) fn transcript(
    [new, old]: [&Policy; 2],
    tools: &[&Tool],
    candidates: &Candidates,
    choices: &mut Choices,
) -> Vec<Value> {
    let mut generator =
        ValueGenerator { candidates, choices, tool: None, values_left: MOST_VALUES };
    let mut session = Map::new();
    let mut declared = Vec::from_iter(new.facts.iter().chain(&old.facts));
    declared.retain(|fact| candidates.facts.contains(&fact.name.value));
    if declared.iter().any(|fact| !fact.namesakes.is_empty())
        && generator.choices.flag("layers first".into())
    {
        declared.reverse();
    }
    let mut facts = json!({});
    for fact in declared {
        let name = &fact.name.value;
        let is_principal = |policy: &Policy| policy.principal.iter().any(|it| it.value == *name);
        if candidates.check != Some(Check::Principal) || is_principal(new) || !is_principal(old) {
            merge(
                &mut facts,
                json!({name: generator.value(&fact.schema.top(), &format!("facts.{name}"), 0)}),
            );
        }
    }
    if facts != json!({}) {
        session.insert("facts".into(), facts);
    }
    if let Some(name) = generator.choices.pick("loop".into(), &candidates.loops).flatten() {
        session.insert("loop".into(), name.into());
    }
    let source = match tools.len() {
        1 => generator.choices.pick("source".into(), &["user", "user", "tool_output", "tainted"]),
        _ if candidates.check == Some(Check::Session) => Some("tracked"),
        _ => Some("user"),
    };
    let is_tracked = matches!(source, Some("tainted" | "tracked"));
    if is_tracked {
        session.insert("trust".into(), "tracked".into());
    }
    let mut events = Vec::new();
    if !session.is_empty() {
        events.push(json!({"session": session}));
    }
    if source == Some("tainted") {
        events.push(json!({"document": "any text"}));
    }
    if new.uses_said && generator.choices.flag("said".into()) {
        events.push(json!({"user": PLAIN}));
    }
    for &tool in tools {
        let skill = generator.choices.pick(format!("skill {}", tool.name()), &tool.skills);
        events.extend(skill.map(|skill| json!({"skill": skill})));
        generator.tool = Some(tool);
        let mut call = Map::from_iter([("tool".into(), tool.name().into())]);
        call.insert("arguments".into(), generator.object(&tool.args.top(), "", 0));
        if !is_tracked {
            call.insert("source".into(), source.into());
        }
        let is_counted = candidates.check == Some(Check::Budget) || candidates.reads_earlier_calls;
        let options = REPEATS.map(|count| if is_counted { count } else { 1 });
        let repeats = generator.choices.pick(format!("repeat {}", tool.name()), &options);
        events.extend(std::iter::repeat_n(call.into(), repeats.unwrap_or(1)));
    }
    events
}

/// The facts that `tool` reads, and arguments for it.
pub(super) fn facts_and_arguments(
    policy: &Policy,
    tool: &Tool,
    candidates: &Candidates,
    choices: &mut Choices,
) -> (Value, Value) {
    let mut generator =
        ValueGenerator { candidates, choices, tool: None, values_left: MOST_VALUES };
    let mut facts = json!({});
    for fact in policy.facts.iter().filter(|fact| candidates.facts.contains(&fact.name.value)) {
        let name = &fact.name.value;
        let value = generator.value(&fact.schema.top(), &format!("facts.{name}"), 0);
        merge(&mut facts, json!({name: value}));
    }
    generator.tool = Some(tool);
    (facts, generator.object(&tool.args.top(), "", 0))
}

struct ValueGenerator<'a> {
    candidates: &'a Candidates,
    choices: &'a mut Choices,
    /// The tool whose arguments are being generated.
    tool: Option<&'a Tool>,
    values_left: usize,
}

impl ValueGenerator<'_> {
    fn pick<T: Clone>(&mut self, what: &str, path: &str, options: &[T]) -> Option<T> {
        self.choices.pick(format!("{what} {} {path}", self.tool.map_or("", Tool::name)), options)
    }

    fn value(&mut self, place: &Place<'_>, path: &str, depth: usize) -> Value {
        self.values_left = self.values_left.saturating_sub(1);
        let kinds =
            [Kinds::STRING, Kinds::NUMBER, Kinds::BOOL, Kinds::MAP, Kinds::LIST, Kinds::NULL];
        let kinds = Vec::from_iter(kinds.into_iter().filter(|&kind| place.kinds().meets(kind)));
        let kind =
            self.pick("kind", path, &kinds).filter(|_| depth < DEEPEST && self.values_left > 0);
        let Some(kind) = kind else { return Value::Null };
        let bounds = Bounds::of(place, kind);
        let numbers = self.candidates.numbers.iter().copied();
        let sizes = || {
            let sizes = bounds.ends().chain([0, 2].map(Decimal::from)).chain(numbers.clone());
            let sizes = [Decimal::ONE].into_iter().chain(sizes).filter(|&size| bounds.hold(size));
            let sizes = sizes.filter_map(|size| usize::try_from(size).ok());
            Vec::from_iter(sizes.filter(|&size| size <= MOST_VALUES))
        };
        let options = match (place.choices(kind), kind) {
            (Some(listed), _) => listed.to_vec(),
            (_, Kinds::MAP) => return self.object(place, path, depth),
            (_, Kinds::LIST) => {
                let (size, list) = (self.pick("size", path, &sizes()), place.as_kind(kind));
                return (0..size.unwrap_or(0))
                    .map(|at| self.value(&list.element(at), path, depth + 1))
                    .collect();
            }
            (_, Kinds::STRING) => self.strings(place, path, &sizes()),
            (_, Kinds::NUMBER) => {
                let around = |end: Decimal| [0, -1, 1].map(|by| end.checked_add(by.into()));
                let ends = bounds.ends().flat_map(around).flatten();
                let all = [Decimal::ONE, Decimal::new(5, 1)].into_iter().chain(ends).chain(numbers);
                let fitting = all.filter(|&it| bounds.hold(it));
                fitting.filter_map(|it| it.normalize().to_string().parse().ok()).collect()
            }
            (_, Kinds::BOOL) => vec![true.into(), false.into()],
            _ => Vec::new(),
        };
        self.pick("value", path, &options).unwrap_or_default()
    }

    fn strings(&self, place: &Place<'_>, path: &str, sizes: &[usize]) -> Vec<Value> {
        let is_among = |list: &[Selector]| list.iter().any(|it| it.name == path);
        let listed: &[String] = match self.tool.map(|tool| &tool.resources) {
            Some(resources) if is_among(&resources.paths) => &self.candidates.paths,
            Some(resources) if is_among(&resources.urls) => &self.candidates.urls,
            _ => &[],
        };
        let given =
            |name| place.keywords(Kinds::STRING, name).into_iter().filter_map(Value::as_str);
        let formats = given("format").map(|format| match format {
            "date" => "2030-01-01",
            "date-time" => "2030-01-01T00:00:00Z",
            "email" => "a@shop.test",
            "uuid" => "00000000-0000-0000-0000-000000000000",
            _ => "https://shop.test/",
        });
        let fitting =
            place.patterns().into_iter().filter_map(pattern::sample).chain(formats.map(Into::into));
        let sized = sizes.iter().take(4).map(|&size| PLAIN.repeat(size));
        let others = self.candidates.strings.iter().cloned().chain(["b".into()]);
        listed.iter().cloned().chain(fitting).chain(sized).chain(others).map(Value::from).collect()
    }

    fn object(&mut self, place: &Place<'_>, path: &str, depth: usize) -> Value {
        let map = place.as_kind(Kinds::MAP);
        let names: BTreeSet<_> = map.names().chain([PLAIN]).collect();
        let mut members = Map::new();
        for name in names {
            let Some(member) = map.member(name) else { continue };
            let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            // At first a fact has all of its optional members, and a call has none.
            let is_given = self.tool.is_none();
            if map.requires(name) || self.pick("given", &path, &[is_given, !is_given]) == Some(true)
            {
                members.insert(name.to_owned(), self.value(&member, &path, depth + 1));
            }
        }
        members.into()
    }
}
