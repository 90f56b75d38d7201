//! Makes calls that are near those of a card's tests: the same, but for one argument.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;
use serde_json::{Map, Value, json};

use crate::analysis::{Bounds, globs, pattern};
use crate::base::json::Kinds;
use crate::card::policy::{Policy, Tool};
use crate::checks::expr::{Expr, Literal};
use crate::checks::resources::PathList;
use crate::checks::schema::Place;

/// The longest string or list that is made.
const LONGEST: usize = 10_000;
const DEEPEST: usize = 4;
/// The most numbers, and the most strings, that are taken from the tests' facts.
const MOST_FACTS: usize = 24;
/// The most allowed folders that a denied name is tried in.
const MOST_FOLDERS: usize = 4;

/// The values that the tests hold.
#[derive(Default)]
pub(super) struct Known {
    /// Those of arguments, by name.
    named: BTreeMap<String, Vec<Value>>,
    numbers: BTreeSet<Decimal>,
    strings: BTreeSet<String>,
}

fn decimal(value: &Value) -> Option<Decimal> {
    value.as_number()?.to_string().parse().ok()
}

impl Known {
    pub(super) fn new(tests: &[Vec<Value>]) -> Self {
        let mut known = Self::default();
        for event in tests.iter().flatten() {
            for (name, value) in
                event.get("arguments").and_then(Value::as_object).into_iter().flatten()
            {
                let values = known.named.entry(name.clone()).or_default();
                if !values.contains(value) {
                    values.push(value.clone());
                }
            }
            let facts = event.pointer("/session/facts").or(event.get("facts"));
            facts.into_iter().for_each(|facts| known.add_facts(facts));
        }
        // What is left of an amount is a common bound.
        let all = Vec::from_iter(known.numbers.iter().copied());
        let gaps = all.iter().flat_map(|a| all.iter().filter_map(|&b| a.checked_sub(b)));
        known.numbers.extend(gaps.filter(|it| it.is_sign_positive()).take(MOST_FACTS));
        known
    }

    fn add_facts(&mut self, value: &Value) {
        let mut texts = Vec::from_iter(value.as_str());
        texts.extend(value.as_object().into_iter().flat_map(Map::keys).map(String::as_str));
        let room = MOST_FACTS.saturating_sub(self.strings.len());
        self.strings.extend(texts.into_iter().take(room).map(Into::into));
        if self.numbers.len() < MOST_FACTS {
            self.numbers.extend(decimal(value));
        }
        let members = value.as_object().into_iter().flat_map(Map::values);
        members.chain(value.as_array().into_iter().flatten()).for_each(|it| self.add_facts(it));
    }
}

/// Makes the calls of one tool.
pub(super) struct Calls<'a> {
    tool: &'a Tool,
    known: &'a Known,
    /// The constants of the tool's expressions and budgets, and the paths that it is denied.
    numbers: BTreeSet<Decimal>,
    strings: BTreeSet<String>,
}

impl<'a> Calls<'a> {
    pub(super) fn new(policy: &Policy, tool: &'a Tool, known: &'a Known) -> Self {
        let (mut numbers, mut strings) = (BTreeSet::new(), BTreeSet::new());
        for expression in tool.expressions() {
            expression.expr.walk(&mut |expr| match expr {
                Expr::Literal(Literal::Number(number)) => _ = numbers.insert(*number),
                Expr::Literal(Literal::String(text)) => _ = strings.insert(text.clone()),
                _ => {}
            });
        }
        numbers.extend(tool.meters.iter().filter_map(|it| policy.budgets.get(it.budget)?.max));
        strings.extend(policy.tool(tool.name()).into_iter().flat_map(denied_paths));
        Self { tool, known, numbers, strings }
    }

    /// `seed` as a call of this tool, then each call that differs from that in one place.
    pub(super) fn near(&self, seed: &Value) -> Vec<Value> {
        let top = self.tool.args.top();
        let arguments = self.object(&top, seed.get("arguments").unwrap_or(&Value::Null), 0);
        let others = self.others(&top, "", &arguments, 0);
        let call = |arguments| {
            let source = seed.get("source").map(|it| ("source".to_owned(), it.clone()));
            let call = [("tool".into(), self.tool.name().into()), ("arguments".into(), arguments)];
            Value::Object(call.into_iter().chain(source).collect())
        };
        [arguments].into_iter().chain(others).map(call).collect()
    }

    /// Those members of `like` that fit here, and any other that is required.
    fn object(&self, place: &Place<'_>, like: &Value, depth: usize) -> Value {
        let map = place.as_kind(Kinds::MAP);
        let mut members = like.as_object().cloned().unwrap_or_default();
        members.retain(|name, _| map.member(name).is_some());
        for name in map.names().filter(|name| map.requires(name)) {
            let Some(member) = map.member(name) else { continue };
            if members.get(name).is_none_or(|value| !is_listed(&member, value)) {
                members.insert(name.to_owned(), self.plain(&member, name, depth + 1));
            }
        }
        members.into()
    }

    fn plain(&self, place: &Place<'_>, name: &str, depth: usize) -> Value {
        let mut known = self.known.named.get(name).into_iter().flatten();
        if let Some(value) = known.find(|it| is_listed(place, it)) {
            return value.clone();
        }
        let kinds = [Kinds::STRING, Kinds::NUMBER, Kinds::BOOL, Kinds::MAP, Kinds::LIST];
        let kind = kinds.into_iter().find(|&kind| depth < DEEPEST && place.kinds().meets(kind));
        let Some(kind) = kind else { return Value::Null };
        if let Some(first) = place.choices(kind).and_then(<[Value]>::first) {
            return first.clone();
        }
        let bounds = Bounds::of(place, kind);
        let least = [Decimal::ONE].into_iter().chain(bounds.ends()).find(|&it| bounds.hold(it));
        let size = least.and_then(|it| usize::try_from(it).ok()).unwrap_or(1).min(LONGEST);
        match kind {
            Kinds::STRING => {
                let sample = place.patterns().into_iter().find_map(pattern::sample);
                sample.unwrap_or_else(|| "a".repeat(size)).into()
            }
            Kinds::NUMBER => least.and_then(number).unwrap_or(json!(1)),
            Kinds::MAP => self.object(place, &Value::Null, depth),
            Kinds::LIST => json!([self.plain(&place.as_kind(kind).element(0), "", depth + 1)]),
            _ => true.into(),
        }
    }

    /// Values to try in place of `value`.
    fn others(&self, place: &Place<'_>, name: &str, value: &Value, depth: usize) -> Vec<Value> {
        let kind = kind_of(value);
        let ends = Bounds::of(place, kind).ends();
        let bounds = ends.chain(self.numbers.iter().chain(&self.known.numbers).copied());
        let bounds = Vec::from_iter(bounds.chain([Decimal::ZERO]));
        let steps = [Decimal::ONE, Decimal::ZERO, Decimal::NEGATIVE_ONE];
        let near = || bounds.iter().flat_map(|it| steps.map(|by| it.checked_add(by))).flatten();
        let sizes = || near().filter_map(|it| usize::try_from(it).ok()).filter(|&it| it <= LONGEST);
        let mut found = Vec::new();
        match value {
            _ if depth > DEEPEST => {}
            Value::Number(_) => found.extend(near().filter_map(number)),
            Value::Bool(flag) => found.push(json!(!flag)),
            Value::String(text) => {
                let texts = self.strings.iter().chain(&self.known.strings);
                found.extend(texts.map(|it| json!(it)));
                found.extend(
                    [format!("{text}x"), format!("x{text}"), format!("{text} ")].map(Value::from),
                );
                found.extend(
                    self.strings.iter().flat_map(|it| {
                        [json!(format!("{text}{it}")), json!(format!("{it}{text}"))]
                    }),
                );
                found.extend(sizes().map(|size| json!("a".repeat(size))));
            }
            Value::Array(items) => {
                let inner = place.as_kind(kind).element(0);
                let first =
                    items.first().cloned().unwrap_or_else(|| self.plain(&inner, "", depth + 1));
                found.extend(
                    self.others(&inner, "", &first, depth + 1).into_iter().map(|it| json!([it])),
                );
                found.extend(sizes().map(|size| json!(vec![&first; size])));
            }
            Value::Object(members) => {
                found = self.other_objects(&place.as_kind(kind), members, depth)
            }
            Value::Null => {}
        }
        let listed = place.choices(kind).unwrap_or_default().iter();
        let seen = self.known.named.get(name).into_iter().flatten();
        found.extend(listed.chain(seen).cloned());
        found
    }

    fn other_objects(
        &self,
        map: &Place<'_>,
        members: &Map<String, Value>,
        depth: usize,
    ) -> Vec<Value> {
        let mut found = Vec::new();
        for name in BTreeSet::from_iter(map.names().chain(members.keys().map(String::as_str))) {
            let Some(member) = map.member(name) else { continue };
            let mut without = members.clone();
            let value =
                without.remove(name).unwrap_or_else(|| self.plain(&member, name, depth + 1));
            for other in self.others(&member, name, &value, depth + 1).into_iter().chain([value]) {
                let mut with = without.clone();
                with.insert(name.to_owned(), other);
                found.push(with.into());
            }
            found.push(without.into());
        }
        found
    }
}

/// A path for each deny pattern, alone and in allowed folders, whichever file has the lists.
fn denied_paths(tool: &Tool) -> Vec<String> {
    let (mut folders, mut paths) = (Vec::new(), Vec::new());
    let samples = |list: &PathList| {
        Vec::from_iter(list.globs.iter().map(|(glob, _)| globs::sample(glob, true)))
    };
    for lists in tool.resources.lists() {
        folders.extend(lists.path_allow.iter().flat_map(samples));
        paths.extend(lists.path_deny.iter().flat_map(samples));
    }
    let folders = folders.iter().take(MOST_FOLDERS);
    let inside = folders.flat_map(|folder| paths.iter().map(move |it| format!("{folder}/{it}")));
    inside.chain(paths.iter().cloned()).collect()
}

fn number(value: Decimal) -> Option<Value> {
    value.normalize().to_string().parse().ok()
}

fn kind_of(value: &Value) -> Kinds {
    match value {
        Value::Null => Kinds::NULL,
        Value::Bool(_) => Kinds::BOOL,
        Value::Number(_) => Kinds::NUMBER,
        Value::String(_) => Kinds::STRING,
        Value::Array(_) => Kinds::LIST,
        Value::Object(_) => Kinds::MAP,
    }
}

/// Whether it has a type that the place takes, and is in any `enum` there.
fn is_listed(place: &Place<'_>, value: &Value) -> bool {
    let kind = kind_of(value);
    place.kinds().meets(kind) && place.choices(kind).is_none_or(|all| all.contains(value))
}

/// The sum of the numbers in a value, which stands for how much a call spends.
pub(super) fn amount(value: &Value) -> Decimal {
    let members = value.as_object().into_iter().flat_map(Map::values);
    let inner = members.chain(value.as_array().into_iter().flatten()).map(amount);
    inner.fold(decimal(value).unwrap_or_default(), Decimal::saturating_add)
}
