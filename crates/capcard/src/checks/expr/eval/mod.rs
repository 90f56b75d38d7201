//! Evaluates checked expressions, within a number of steps.

mod binding;
mod for_approvers;
mod functions;
mod lists;
mod operators;
mod plain;
mod read_cache;
mod reads;
mod results;
mod strings;
mod times;

use arrayvec::ArrayVec;
use bumpalo::Bump;

pub(crate) use read_cache::{ReadCache, Slot};

use super::fault::{Fault, Outcome};
use super::value::{List, Map, Value};
use super::{Each, EachKind, Expr, Function, Trace};
use crate::base::json::{Json, Kinds};
use crate::base::time::Moment;
use crate::checks::pattern::Searches;
use crate::store::SessionRow;

/// What an expression can read, besides the call.
pub(crate) trait Environment {
    /// A fact that the host gave as a value; `None` if it is a lookup.
    fn fact(&self, index: usize) -> Outcome<Option<&Json<'_>>>;
    /// As [`Self::fact`], with no reason why not.
    fn supplied(&self, index: usize) -> Option<&Json<'_>>;
    /// One member of a lookup; `None` if there is no such key.
    fn lookup(&self, index: usize, key: &str) -> Outcome<Option<&Json<'_>>>;
    fn session(&self) -> &SessionRow;
    fn trace(&self) -> Option<&Trace>;
    fn now(&self) -> Moment;
}

/// How many bytes of text one step handles.
const BYTES_A_STEP: usize = 16;

/// Evaluates the expressions of one decision.
pub(crate) struct Evaluator<'a> {
    environment: &'a dyn Environment,
    args: &'a Json<'a>,
    result: Option<&'a Json<'a>>,
    arena: &'a Bump,
    steps_left: usize,
    /// Boxed, as most decisions match no pattern.
    searches: Option<Box<Searches>>,
    locals: Vec<Value<'a>>,
    read_cache: &'a ReadCache,
    /// What is at the end of each of its paths, from the first expression on.
    located: ArrayVec<Option<&'a Json<'a>>, { read_cache::SLOTS }>,
    /// What the latest expression read, for the operator.
    reads: ArrayVec<reads::Noted<'a>, { reads::MOST_SHOWN }>,
    /// The values that it could not trace, and to what.
    untraced: Vec<(&'a str, Value<'a>)>,
    /// `Some` only while an approval's values are being digested.
    values_read: Option<Box<binding::ValuesRead>>,
}

#[cold]
fn mismatch(user: &str, wanted: Kinds, found: Value<'_>) -> Box<Fault> {
    Fault::error(format!("{user} needs {}, not {}", wanted.describe(), found.kind().describe()))
}

#[cold]
fn invalid(function: Function, wanted: &str) -> Box<Fault> {
    Fault::error(format!("`{}` got text that is not {wanted}", function.name()))
}

impl<'a> Evaluator<'a> {
    /// `read_cache` is that of the tool whose expressions it will be given.
    #[inline]
    pub(crate) fn new(
        environment: &'a dyn Environment,
        read_cache: &'a ReadCache,
        args: &'a Json<'a>,
        arena: &'a Bump,
        steps: usize,
    ) -> Self {
        Self {
            environment,
            args,
            result: None,
            arena,
            steps_left: steps,
            searches: None,
            locals: Vec::new(),
            read_cache,
            located: ArrayVec::new(),
            reads: ArrayVec::new(),
            untraced: Vec::new(),
            values_read: None,
        }
    }

    pub(crate) fn with_result(self, result: &'a Json<'a>) -> Self {
        Self { result: Some(result), ..self }
    }

    pub(crate) fn steps_left(&self) -> usize {
        self.steps_left
    }

    /// Returns the steps that were left.
    pub(crate) fn replace_steps(&mut self, steps: usize) -> usize {
        std::mem::replace(&mut self.steps_left, steps)
    }

    /// Forgets the previous expression.
    #[inline]
    fn begin(&mut self) {
        if self.located.is_empty() {
            self.locate_all();
        }
        self.locals.clear();
        self.reads.clear();
        self.untraced.clear();
    }

    /// Evaluates a whole expression.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn run(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        self.begin();
        self.operand(expr)
    }

    #[inline]
    fn spend(&mut self, steps: usize) -> Outcome<()> {
        match self.steps_left.checked_sub(steps) {
            Some(left) => self.steps_left = left,
            None => return Err(self.out_of_steps()),
        }
        Ok(())
    }

    #[cold]
    fn out_of_steps(&mut self) -> Box<Fault> {
        self.steps_left = 0;
        Fault::error("the decision passed its limit of steps")
    }

    fn spend_on_text(&mut self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_A_STEP)
    }

    fn built(&mut self, items: &[Value<'a>]) -> Outcome<Value<'a>> {
        self.spend(items.len())?;
        Ok(Value::List(List::Built(self.arena.alloc_slice_copy(items))))
    }

    fn value(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        self.operand(expr)
    }

    /// [`Self::value`] in place. Most operands are reads and literals, which then cost no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn operand(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        self.spend(1)?;
        match expr {
            Expr::Read(read) if let Some(json) = self.located(read) => {
                let value = Value::of(json)?;
                self.note(read, value);
                Ok(value)
            }
            Expr::Literal(literal) => Ok(Value::of_literal(literal)),
            _ => self.any_value(expr),
        }
    }

    #[inline(never)]
    fn any_value(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        match expr {
            Expr::Literal(literal) => Ok(Value::of_literal(literal)),
            Expr::List(items) => self.list(items),
            Expr::Map(entries) => self.map(entries),
            Expr::Now => Ok(Value::Time(self.environment.now().timestamp())),
            Expr::Read(read) => self.read(read),
            Expr::Has(read) => self.has(read).map(Value::Bool),
            Expr::Not(inner) => self.truth(inner).map(|flag| Value::Bool(!flag)),
            Expr::Negate(inner) => self.negate(inner),
            Expr::Binary(operator, pair) if operator.is_comparison() => {
                self.compare(*operator, pair).map(Value::Bool)
            }
            Expr::Binary(operator, pair) => self.calculate(*operator, pair),
            Expr::And(parts) => self.any_is(false, parts).map(|found| Value::Bool(!found)),
            Expr::Or(parts) => self.any_is(true, parts).map(Value::Bool),
            Expr::If(parts) => self.conditional(parts),
            Expr::Call(function, arguments) => self.call(*function, arguments),
            Expr::Matches(text, pattern) => self.matches(text, pattern).map(Value::Bool),
            Expr::Marked(mark) => Ok(Value::Bool(self.environment.session().marks.contains(mark))),
            Expr::Called(tool) => Ok(Value::Number(
                self.environment.session().started.get(tool).copied().unwrap_or(0).into(),
            )),
            Expr::Each(each) => self.each(each),
            Expr::Bind(values, body) => self.bind(values, body),
        }
    }

    #[inline]
    fn truth(&mut self, expr: &'a Expr) -> Outcome<bool> {
        self.condition(expr, "a condition")
    }

    fn condition(&mut self, expr: &'a Expr, user: &str) -> Outcome<bool> {
        let untraced = self.untraced.len();
        self.spend(1)?;
        let holds = match expr {
            Expr::Binary(operator, pair) if operator.is_comparison() => {
                match self.compare_plain(*operator, pair).filter(|_| self.locals.is_empty()) {
                    Some(holds) => {
                        self.keep(reads::Noted::Within(pair));
                        return Ok(holds);
                    }
                    None => self.compare(*operator, pair)?,
                }
            }
            Expr::And(parts) => !self.any_is(false, parts)?,
            _ => self.flag(expr, user)?,
        };
        if holds {
            // Another way of tracing it worked.
            self.untraced.truncate(untraced);
        }
        Ok(holds)
    }

    #[inline(never)]
    fn flag(&mut self, expr: &'a Expr, user: &str) -> Outcome<bool> {
        match self.any_value(expr)? {
            Value::Bool(flag) => Ok(flag),
            other => Err(mismatch(user, Kinds::BOOL, other)),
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

    #[inline(never)]
    fn list(&mut self, items: &'a [Expr]) -> Outcome<Value<'a>> {
        let values: Vec<_> = items.iter().map(|item| self.value(item)).collect::<Outcome<_>>()?;
        self.built(&values)
    }

    #[inline(never)]
    fn map(&mut self, entries: &'a [[Expr; 2]]) -> Outcome<Value<'a>> {
        let mut members = Vec::with_capacity(entries.len());
        for [key, value] in entries {
            let key = match self.value(key)? {
                Value::String(key) => key,
                other => return Err(mismatch("a key of a map", Kinds::STRING, other)),
            };
            self.spend(1 + key.len() / BYTES_A_STEP)?;
            members.push((key, self.value(value)?));
        }
        members.sort_unstable_by_key(|member| member.0);
        if members.array_windows().any(|[a, b]| a.0 == b.0) {
            return Err(Fault::error("a map has one key twice"));
        }
        Ok(Value::Map(Map::Built(self.arena.alloc_slice_copy(&members))))
    }

    #[inline(never)]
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

    #[inline(never)]
    fn each(&mut self, each: &'a Each) -> Outcome<Value<'a>> {
        let over = self.value(&each.over)?;
        let outer = self.locals.len();
        let mut kept = Vec::new();
        for index in 0.. {
            let Some((element, pair)) = entry(over, index, each.kind)? else { break };
            let [key, item] = pair;
            self.bind_part(over, key);
            self.bind_part(over, if each.pairs { item } else { element });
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
                (
                    EachKind::Map | EachKind::Filter | EachKind::Count | EachKind::ExistsOne,
                    Some(value),
                ) => kept.push(value),
                _ => {}
            }
        }
        match each.kind {
            EachKind::All | EachKind::Exists => Ok(Value::Bool(each.kind == EachKind::All)),
            EachKind::ExistsOne => Ok(Value::Bool(kept.len() == 1)),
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
            let Some((key, member)) = map.member(index) else { return Ok(None) };
            Ok(Some((Value::String(key), [Value::String(key), member?])))
        }
        other => Err(mismatch(kind.name(), Kinds::LIST | Kinds::MAP, other)),
    }
}
