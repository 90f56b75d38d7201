//! Finds a call that shows a fault: one that has the values a lint names, and that the checks allow.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::generate::{Candidates, Choices, facts_and_arguments};
use super::{Operand, Term, Terms};
use crate::base::json::Json;
use crate::base::narrowing::Narrowing;
use crate::base::principal::Identity;
use crate::base::time::Moment;
use crate::base::verdict::Cause;
use crate::card::policy::{Permission, Policy, Tool};
use crate::checks::expr::Trace;
use crate::checks::resources::{FilledLists, Root};
use crate::decide::{
    DecisionInput, FactSource, Findings, Locking, LookupResults, Phase, PreparedCall, judge,
};
use crate::store::{SessionRow, TracePage};
use crate::{Call, Limits, Principal};

const TRIES: usize = 200;
/// A Wednesday morning, which a rule on office hours is likely to pass.
const NOW: &str = "2030-01-02T11:00:00Z";

/// What a call must have to show a fault. The rest of it is generated.
pub(crate) struct Sought<'p> {
    pub(crate) tool: &'p Tool,
    /// Each by its path, as `paths` would name it, with the values of which any will do.
    arguments: Vec<(String, Vec<Value>)>,
    facts: Map<String, Value>,
    is_tainted: bool,
}

/// One try.
struct Attempt {
    facts: Value,
    arguments: Value,
    said: Option<String>,
}

/// How far a refused call got: the position of the check, then that of the rule.
type Progress = (usize, usize);

impl<'p> Sought<'p> {
    pub(crate) fn call_of(tool: &'p Tool) -> Self {
        Self { tool, arguments: Vec::new(), facts: Map::new(), is_tainted: false }
    }

    /// The argument at `path` has one of `values`. In a list of objects, each item has it.
    pub(crate) fn with(mut self, path: &str, values: impl IntoIterator<Item = Value>) -> Self {
        self.arguments.push((path.to_owned(), values.into_iter().collect()));
        self
    }

    /// As [`Self::with`], for an argument that is a string or a list of them.
    pub(crate) fn with_text(self, path: &str, text: &str) -> Self {
        self.with(path, [json!(text), json!([text])])
    }

    pub(crate) fn with_fact(mut self, name: &str, value: Value) -> Self {
        self.facts.insert(name.to_owned(), value);
        self
    }

    /// The session is tainted, and its user has said only the values that are generated.
    pub(crate) fn tainted(self) -> Self {
        Self { is_tainted: true, ..self }
    }

    /// Events whose last call is allowed. Each try is taken from `tries_left`.
    pub(crate) fn find(
        &self,
        policy: &Policy,
        root: Option<&Root>,
        tries_left: &mut usize,
    ) -> Option<Vec<Value>> {
        let mut candidates = Candidates::new(policy, policy, &[self.tool], None);
        let given = self.arguments.iter().flat_map(|(_, values)| values);
        candidates.add_numbers(given.filter_map(|value| match Operand::of_json(value) {
            Operand::Number(number) => Some(number),
            _ => None,
        }));
        let (mut best, mut furthest) = (Choices::default(), (0, 0));
        for seed in 0..TRIES {
            *tries_left = tries_left.checked_sub(1)?;
            let mut choices = best.varied(seed);
            let attempt = self.attempt(policy, &candidates, &mut choices)?;
            match self.refusal(policy, root, &attempt) {
                None => return Some(self.events(attempt)),
                Some(progress) if progress >= furthest => (best, furthest) = (choices, progress),
                Some(_) => {}
            }
        }
        None
    }

    fn attempt(
        &self,
        policy: &Policy,
        candidates: &Candidates,
        choices: &mut Choices,
    ) -> Option<Attempt> {
        let (mut facts, mut arguments) =
            facts_and_arguments(policy, self.tool, candidates, choices);
        facts.as_object_mut()?.extend(self.facts.clone());
        let mut others = arguments.clone();
        for (path, values) in &self.arguments {
            set(&mut arguments, path, &choices.pick(format!("sought {path}"), values)?);
            set(&mut others, path, &Value::Null);
        }
        let said =
            Some(texts(&others).join(" and ")).filter(|it| self.tool.uses.said && !it.is_empty());
        Some(Attempt { facts, arguments, said })
    }

    /// `None` if the call is allowed, with no ask and within every budget.
    fn refusal(&self, policy: &Policy, root: Option<&Root>, attempt: &Attempt) -> Option<Progress> {
        let limits = Limits::default();
        let given = |name: &str| {
            let value = Json::borrow(attempt.facts.get(name)?, Limits::HOST_DEPTH, usize::MAX);
            Some(value.ok()?.into_owned())
        };
        let facts = policy.facts.iter().map(|fact| match given(&fact.name.value) {
            Some(value) => FactSource::value(policy, fact, &Arc::new(value), &limits),
            None => FactSource::missing(),
        });
        let identities = policy
            .principal
            .iter()
            .filter_map(|it| Some((it.value.as_str(), Identity::of(&given(&it.value)?)?)));
        let lists = FilledLists::new(Principal::of(identities));
        let session = SessionRow {
            tracked: self.is_tainted,
            tainted_by: self.is_tainted.then(|| "a document".into()),
            skills: self.tool.skills.iter().take(1).cloned().collect(),
            ..SessionRow::default()
        };
        let mut trace = Trace::default();
        if let Some(said) = &attempt.said {
            trace.add(&TracePage::Said(said.clone()));
        }
        let input = DecisionInput {
            policy,
            limits: &limits,
            root,
            session: &session,
            narrowing: &Narrowing::default(),
            facts: &facts.collect::<Vec<_>>(),
            lists: &lists,
            fetched: &LookupResults::default(),
            phase: Phase::Enforcing,
            late_asks: &[],
            trace: Some(&trace),
            now: Moment::parse(NOW).unwrap_or_default(),
            source: Some("user"),
            locking: Locking::Preview,
            is_counted: false,
            explains: false,
        };
        let (call, mut found) =
            (Call::new(self.tool.name(), attempt.arguments.clone()), Findings::default());
        let progress = |cause: &Cause| {
            let rule = self.tool.rules.iter().position(|rule| rule.refusal.span == cause.span);
            (cause.check.position(), rule.unwrap_or(0))
        };
        match judge(&input, &PreparedCall::new(policy, &lists, &call, &limits), &mut found) {
            Err(_) => Some((0, 0)),
            Ok(Err(denial)) => Some(progress(found.asks.first().unwrap_or(&denial))),
            Ok(Ok(_)) => {
                let is_over = found.charges.iter().any(|charge| charge.amount > charge.max);
                let is_asked = self.tool.permission != Permission::Allow;
                found
                    .asks
                    .first()
                    .map(progress)
                    .or((is_over || is_asked).then_some((usize::MAX, 0)))
            }
        }
    }

    fn events(&self, Attempt { facts, arguments, said }: Attempt) -> Vec<Value> {
        let (mut events, mut session, mut terms) = (Vec::new(), Map::new(), Terms::default());
        let reads_now = self.tool.expressions().any(|expression| {
            let id = terms.add(&expression.expr);
            terms.mentions(id, |term| *term == Term::Now)
        });
        events.extend(reads_now.then(|| json!({"clock": NOW})));
        session.extend((facts != json!({})).then(|| ("facts".into(), facts)));
        session.extend(self.is_tainted.then(|| ("trust".into(), "tracked".into())));
        events.extend((!session.is_empty()).then(|| json!({"session": session})));
        events.extend(said.map(|said| json!({"user": said})));
        events.extend(self.is_tainted.then(|| json!({"document": "any text"})));
        events.extend(self.tool.skills.first().map(|skill| json!({"skill": skill})));
        events.push(json!({"tool": self.tool.name(), "arguments": arguments, "source": "user"}));
        events
    }
}

fn set(within: &mut Value, path: &str, value: &Value) {
    match (within, path.split_once('.')) {
        (Value::Array(items), _) if !items.is_empty() => {
            items.iter_mut().for_each(|item| set(item, path, value))
        }
        (Value::Object(members), Some((name, rest))) if !members.contains_key(path) => {
            set(members.entry(name).or_insert(json!({})), rest, value);
        }
        (Value::Object(members), _) => _ = members.insert(path.to_owned(), value.clone()),
        // The value must be in the call, even if that makes the call invalid.
        (other, _) => *other = json!([{path: value}]),
    }
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        Value::Null | Value::Bool(_) => Vec::new(),
    }
}
