//! Evaluates checked expressions, within a number of steps.

mod functions;
mod operators;
mod reads;
mod results;

use std::borrow::Cow;

use bumpalo::Bump;
use compact_str::CompactString;
use smallvec::SmallVec;

use super::value::{List, Value};
use super::{Each, EachKind, Expr, Read, Trace};
use crate::json::{Json, Kinds};
use crate::store::SessionRow;
use crate::time::Moment;

/// Why an expression has no value. The text is for the operator, and holds no value.
#[derive(Debug)]
pub(crate) enum Fault {
    Error(Cow<'static, str>),
    FactUnavailable(String),
    /// The answer depends on what the session could not keep.
    Forgotten,
    /// Evaluation must start again once this key of this fact is fetched.
    Lookup(usize, String),
}

impl Fault {
    #[cold]
    pub(crate) fn error(text: impl Into<Cow<'static, str>>) -> Box<Self> {
        Box::new(Self::Error(text.into()))
    }
}

pub(super) type Outcome<T> = Result<T, Box<Fault>>;

/// What an expression can read, besides the call.
pub(crate) trait World {
    /// A fact that the host gave as a value; `None` if it is a lookup.
    fn fact(&self, index: usize) -> Outcome<Option<&Json<'_>>>;
    /// One member of a lookup; `None` if there is no such key.
    fn lookup(&self, index: usize, key: &str) -> Outcome<Option<&Json<'_>>>;
    fn session(&self) -> &SessionRow;
    fn trace(&self) -> Option<&Trace>;
    fn now(&self) -> Moment;
}

/// How many bytes of text one step handles.
const BYTES_A_STEP: usize = 16;

/// Evaluates the expressions of one decision.
pub(crate) struct Machine<'a> {
    world: &'a dyn World,
    args: &'a Json<'a>,
    result: Option<&'a Json<'a>>,
    arena: &'a Bump,
    steps_left: usize,
    locals: Vec<Value<'a>>,
    /// What the latest expression read, for the operator.
    reads: SmallVec<[(&'a Read, Value<'a>); 8]>,
    /// The values that it could not trace, and to what.
    untraced: Vec<(&'a str, Value<'a>)>,
}

#[cold]
fn mismatch(user: &str, wanted: Kinds, found: Value<'_>) -> Box<Fault> {
    Fault::error(format!("{user} needs {}, not {}", wanted.describe(), found.kind().describe()))
}

impl<'a> Machine<'a> {
    pub(crate) fn new(
        world: &'a dyn World,
        args: &'a Json<'a>,
        arena: &'a Bump,
        steps: usize,
    ) -> Self {
        let (locals, reads, untraced) = Default::default();
        Self { world, args, result: None, arena, steps_left: steps, locals, reads, untraced }
    }

    pub(crate) fn with_result(self, result: &'a Json<'a>) -> Self {
        Self { result: Some(result), ..self }
    }

    /// Evaluates a whole expression.
    fn run(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        self.locals.clear();
        self.reads.clear();
        self.untraced.clear();
        self.value(expr)
    }

    /// What the latest expression could not trace, then what it read.
    pub(crate) fn details(&self) -> Vec<(CompactString, CompactString)> {
        let mut details: Vec<(CompactString, CompactString)> = Vec::with_capacity(self.reads.len());
        for (place, value) in &self.untraced {
            let detail = (CompactString::from("not traced to ") + place, value.shown());
            if !details.contains(&detail) {
                details.push(detail);
            }
        }
        for (read, value) in &self.reads {
            if !details.iter().any(|(label, _)| *label == read.label) {
                details.push((read.label.clone(), value.shown()));
            }
        }
        details
    }

    fn spend(&mut self, steps: usize) -> Outcome<()> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| Fault::error("the decision passed its limit of steps"))
    }

    fn spend_on_text(&mut self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_A_STEP)
    }

    fn built(&mut self, items: &[Value<'a>]) -> Outcome<Value<'a>> {
        self.spend(items.len())?;
        Ok(Value::List(List::Built(self.arena.alloc_slice_copy(items))))
    }

    fn value(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        self.spend(1)?;
        match expr {
            Expr::Literal(literal) => Ok(Value::of_literal(literal)),
            Expr::List(items) => self.list(items),
            Expr::Now => Ok(Value::Time(self.world.now().timestamp())),
            Expr::Read(read) => self.read(read),
            Expr::Has(read) => self.has(read).map(Value::Bool),
            Expr::Not(inner) => self.truth(inner).map(|flag| Value::Bool(!flag)),
            Expr::Negate(inner) => self.negate(inner),
            Expr::Binary(operator, pair) => self.binary(*operator, pair),
            Expr::And(parts) => self.any_is(false, parts).map(|found| Value::Bool(!found)),
            Expr::Or(parts) => self.any_is(true, parts).map(Value::Bool),
            Expr::If(parts) => self.conditional(parts),
            Expr::Call(function, arguments) => self.call(*function, arguments),
            Expr::Matches(text, pattern) => self.matches(text, pattern).map(Value::Bool),
            Expr::Called(tool) => Ok(Value::Number(
                self.world.session().started.get(tool).copied().unwrap_or(0).into(),
            )),
            Expr::Each(each) => self.each(each),
            Expr::Bind(values, body) => self.bind(values, body),
        }
    }

    fn truth(&mut self, expr: &'a Expr) -> Outcome<bool> {
        let untraced = self.untraced.len();
        match self.value(expr)? {
            Value::Bool(true) => {
                // Another way of tracing it worked.
                self.untraced.truncate(untraced);
                Ok(true)
            }
            Value::Bool(false) => Ok(false),
            other => Err(mismatch("a condition", Kinds::BOOL, other)),
        }
    }

    fn any_is(&mut self, sought: bool, parts: &'a [Expr]) -> Outcome<bool> {
        for part in parts {
            if self.truth(part)? == sought {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn conditional(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> Outcome<Value<'a>> {
        let chosen = if self.truth(condition)? { then } else { otherwise };
        self.value(chosen)
    }

    fn list(&mut self, items: &'a [Expr]) -> Outcome<Value<'a>> {
        let values: Vec<_> = items.iter().map(|item| self.value(item)).collect::<Outcome<_>>()?;
        self.built(&values)
    }

    fn bind(&mut self, values: &'a [Expr], body: &'a Expr) -> Outcome<Value<'a>> {
        let outer = self.locals.len();
        for value in values {
            let value = self.value(value)?;
            self.locals.push(value);
        }
        let result = self.value(body);
        self.locals.truncate(outer);
        result
    }

    fn each(&mut self, each: &'a Each) -> Outcome<Value<'a>> {
        let over = self.value(&each.over)?;
        let outer = self.locals.len();
        let mut kept = Vec::new();
        for index in 0.. {
            let Some((element, pair)) = entry(over, index, each.kind)? else { break };
            if each.pairs {
                self.locals.extend(pair)
            } else {
                self.locals.push(element)
            }
            let gives = match each.kind {
                EachKind::Map => Some(self.value(&each.body)?),
                _ => self.truth(&each.body)?.then_some(element),
            };
            self.locals.truncate(outer);
            match (each.kind, gives) {
                (EachKind::All, None) => return Ok(Value::Bool(false)),
                (EachKind::Exists, Some(_)) => return Ok(Value::Bool(true)),
                (EachKind::Find, Some(found)) => return Ok(found),
                (EachKind::Map | EachKind::Filter | EachKind::Count, Some(value)) => {
                    kept.push(value)
                }
                _ => {}
            }
        }
        match each.kind {
            EachKind::All | EachKind::Exists => Ok(Value::Bool(each.kind == EachKind::All)),
            EachKind::Count => Ok(Value::Number(kept.len().into())),
            EachKind::Find => Err(Fault::error("`find` has no match")),
            EachKind::Map | EachKind::Filter => self.built(&kept),
        }
    }
}

/// What one local is bound to at `index`, and what two are.
fn entry(
    over: Value<'_>,
    index: usize,
    kind: EachKind,
) -> Outcome<Option<(Value<'_>, [Value<'_>; 2])>> {
    match over {
        Value::List(list) => {
            Ok(list.get(index).transpose()?.map(|item| (item, [Value::Number(index.into()), item])))
        }
        Value::Map(map) => {
            let Some((key, member)) = map.members().get(index) else { return Ok(None) };
            Ok(Some((Value::String(key), [Value::String(key), Value::of(member)?])))
        }
        other => Err(mismatch(kind.name(), Kinds::LIST | Kinds::MAP, other)),
    }
}
