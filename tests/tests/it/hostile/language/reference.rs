//! The rule language as docs/rules.md tells it, with no compiling and none of the library's code.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::term::Term;

/// Numbers are whole billionths.
const ONE: i128 = 1_000_000_000;

#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Value {
    Bool(bool),
    Number(i128),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    /// Something is absent, or a divisor is zero.
    Undefined,
    Mismatch,
    /// A number does not fit this evaluator, which then has no opinion.
    Beyond,
}

use Failure::{Beyond, Mismatch, Undefined};
use Value::{Bool, List, Map, Number, Text};

type Outcome = Result<Value, Failure>;

impl Value {
    pub fn of(json: &Json) -> Self {
        match json {
            Json::Bool(flag) => Bool(*flag),
            Json::Number(number) => Number((number.as_f64().unwrap() * ONE as f64).round() as i128),
            Json::String(text) => Text(text.clone()),
            Json::Array(items) => List(items.iter().map(Self::of).collect()),
            Json::Object(map) => Map(map.iter().map(|(k, v)| (k.clone(), Self::of(v))).collect()),
            Json::Null => panic!("no term holds null"),
        }
    }

    pub fn to_json(&self) -> Json {
        match self {
            Bool(flag) => (*flag).into(),
            Number(number) => decimal(*number).parse().unwrap(),
            Text(text) => text.as_str().into(),
            List(items) => items.iter().map(Self::to_json).collect(),
            Map(map) => map.iter().map(|(key, member)| (key, member.to_json())).collect(),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    fn truth(self) -> Result<bool, Failure> {
        if let Bool(flag) = self { Ok(flag) } else { Err(Mismatch) }
    }
}

fn decimal(number: i128) -> String {
    let (sign, size) = (if number < 0 { "-" } else { "" }, number.abs());
    let written = format!("{sign}{}.{:09}", size / ONE, size % ONE);
    written.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// `over / under` billionths, in few enough digits to pass through a double.
fn number(over: i128, under: i128) -> Outcome {
    let is_exact = over % under == 0 && (over / under).abs() < 1_000_000 * ONE;
    if is_exact { Ok(Number(over / under)) } else { Err(Beyond) }
}

fn count(count: usize) -> Value {
    Number(count as i128 * ONE)
}

pub fn evaluate(term: &Term, arguments: &Json) -> Outcome {
    Scope { arguments, locals: Vec::new() }.value(term)
}

struct Scope<'a> {
    arguments: &'a Json,
    locals: Vec<(&'a str, Value)>,
}

impl Scope<'_> {
    fn value(&mut self, term: &Term) -> Outcome {
        match term {
            Term::Constant(json) => Ok(Value::of(json)),
            Term::Argument(name) => self.arguments.get(name).map(Value::of).ok_or(Undefined),
            Term::Has(name) => Ok(Bool(self.arguments.get(name).is_some())),
            Term::Local(name) => {
                Ok(self.locals.iter().rfind(|it| it.0 == *name).unwrap().1.clone())
            }
            Term::List(items) => self.values(items).map(List),
            Term::Each(method, over, names, body) => self.each(method, over, names, body),
            Term::Apply("big", _) => apply(">", &[self.value(&Term::Argument("n"))?, count(2)]),
            Term::Apply("?:", parts) => {
                let chosen = if self.value(&parts[0])?.truth()? { 1 } else { 2 };
                self.value(&parts[chosen])
            }
            Term::Apply(operator @ ("&&" | "||"), parts) => {
                let left = self.value(&parts[0])?.truth()?;
                let is_settled = left == (*operator == "||");
                Ok(Bool(if is_settled { left } else { self.value(&parts[1])?.truth()? }))
            }
            Term::Apply(name, operands) => apply(name, &self.values(operands)?),
        }
    }

    fn values(&mut self, terms: &[Term]) -> Result<Vec<Value>, Failure> {
        terms.iter().map(|term| self.value(term)).collect()
    }

    fn each(&mut self, method: &str, over: &Term, names: &[&'static str], body: &Term) -> Outcome {
        let entries: Vec<(Value, [Value; 2])> = match self.value(over)? {
            List(items) => (0..).zip(items).map(|(at, it)| (it.clone(), [count(at), it])).collect(),
            Map(map) => map.into_iter().map(|(k, v)| (Text(k.clone()), [Text(k), v])).collect(),
            _ => return Err(Mismatch),
        };
        let mut kept = Vec::new();
        for (element, pair) in entries {
            let bound = if names.len() == 2 { pair.to_vec() } else { vec![element.clone()] };
            self.locals.extend(names.iter().copied().zip(bound));
            let result = self.value(body)?;
            self.locals.truncate(self.locals.len() - names.len());
            if method == "map" {
                kept.push(result);
                continue;
            }
            match (method, result.truth()?) {
                ("all", false) => return Ok(Bool(false)),
                ("exists", true) => return Ok(Bool(true)),
                ("find", true) => return Ok(element),
                (_, true) => kept.push(element),
                (_, false) => {}
            }
        }
        match method {
            "all" | "exists" => Ok(Bool(method == "all")),
            "find" => Err(Undefined),
            "count" => Ok(count(kept.len())),
            _ => Ok(List(kept)),
        }
    }
}

fn apply(name: &str, operands: &[Value]) -> Outcome {
    let plus = |a: &Value, b: &Value| apply("+", &[a.clone(), b.clone()]);
    Ok(match (name, operands) {
        ("!", [Bool(a)]) => Bool(!a),
        ("-", [Number(a)]) => Number(-a),
        ("==", [a, b]) if a.is_like(b) => Bool(a == b),
        ("!=", [a, b]) if a.is_like(b) => Bool(a != b),
        ("<", [a @ (Number(_) | Text(_)), b]) if a.is_like(b) => Bool(a < b),
        ("<=", [a @ (Number(_) | Text(_)), b]) if a.is_like(b) => Bool(a <= b),
        (">", [a, b]) => apply("<", &[b.clone(), a.clone()])?,
        (">=", [a, b]) => apply("<=", &[b.clone(), a.clone()])?,
        ("in", [Text(key), Map(map)]) => Bool(map.contains_key(key)),
        ("in", [a, List(items)]) if items.is_empty() || items.iter().any(|it| it.is_like(a)) => {
            Bool(items.contains(a))
        }
        ("+", [Number(a), Number(b)]) => number(a + b, 1)?,
        ("-" | "less", [Number(a), Number(b)]) => number(a - b, 1)?,
        ("*", [Number(a), Number(b)]) => number(a * b, ONE)?,
        ("/" | "%", [Number(_), Number(0)]) => return Err(Undefined),
        ("/", [Number(a), Number(b)]) => number(a * ONE, *b)?,
        ("%", [Number(a), Number(b)]) => Number(a % b),
        ("+", [Text(a), Text(b)]) => Text(format!("{a}{b}")),
        ("+", [List(a), List(b)]) => List([a.as_slice(), b].concat()),
        ("[]", [Map(map), Text(key)]) => map.get(key).ok_or(Undefined)?.clone(),
        ("[]", [List(items), Number(at)]) => {
            items.get((at / ONE) as usize).ok_or(Undefined)?.clone()
        }
        ("size", [Text(text)]) => count(text.chars().count()),
        ("size", [List(items)]) => count(items.len()),
        ("string", [Bool(flag)]) => Text(flag.to_string()),
        ("string", [Number(number)]) => Text(decimal(*number)),
        ("string", [Text(text)]) => Text(text.clone()),
        (".trim", [Text(text)]) => Text(text.trim().to_owned()),
        (".lowerAscii", [Text(text)]) => Text(text.to_ascii_lowercase()),
        (".startsWith", [Text(text), Text(part)]) => Bool(text.starts_with(part)),
        (".endsWith", [Text(text), Text(part)]) => Bool(text.ends_with(part)),
        (".contains", [Text(text), Text(part)]) => Bool(text.contains(part)),
        (".sum", [List(items)]) => items.iter().try_fold(Number(0), |sum, it| plus(&sum, it))?,
        (".flatten", [List(items)]) => {
            let spliced = |item: &Value| match item {
                List(inner) => inner.clone(),
                other => vec![other.clone()],
            };
            List(items.iter().flat_map(spliced).collect())
        }
        ("raised", [List(items), by]) => {
            List(items.iter().map(|item| plus(item, by)).collect::<Result<_, _>>()?)
        }
        _ => return Err(Mismatch),
    })
}
