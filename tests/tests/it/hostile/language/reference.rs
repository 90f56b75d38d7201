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
    /// Minutes since 1970.
    Time(i128),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    /// Something is absent or out of range, or a divisor is zero.
    Undefined,
    Mismatch,
    /// A number does not fit this evaluator, which then has no opinion.
    Beyond,
}

use Failure::{Beyond, Mismatch, Undefined};
use Value::{Bool, List, Map, Number, Text, Time};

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
            Time(_) => panic!("no term gives a time"),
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
            Term::Map(entries) => {
                let mut map = BTreeMap::new();
                for [key, value] in entries {
                    let Text(key) = self.value(key)? else { return Err(Mismatch) };
                    map.insert(key, self.value(value)?);
                }
                if map.len() == entries.len() { Ok(Map(map)) } else { Err(Undefined) }
            }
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
            "exists_one" => Ok(Bool(kept.len() == 1)),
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
        ("size", [Map(map)]) => count(map.len()),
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
        _ => extension(name, operands)?,
    })
}

fn extension(name: &str, operands: &[Value]) -> Outcome {
    let with = |last: Value| extension(name, &[operands, &[last]].concat());
    Ok(match (name, operands) {
        ("int", [Number(a)]) => Number(a / ONE * ONE),
        ("int", [Text(text)]) => number(text.parse::<i128>().or(Err(Undefined))? * ONE, 1)?,
        (".min" | ".max", [List(items)]) => {
            let beats = if name == ".min" { "<" } else { ">" };
            let mut best = items.first().ok_or(Undefined)?;
            for item in items {
                if apply(beats, &[item.clone(), best.clone()])?.truth()? {
                    best = item;
                }
            }
            best.clone()
        }
        (".distinct", [List(items)]) => {
            let firsts = (0..items.len()).filter(|&at| !items[..at].contains(&items[at]));
            List(firsts.map(|at| items[at].clone()).collect())
        }
        (".join", [_]) => with(Text(String::new()))?,
        (".join", [List(items), between @ Text(_)]) => {
            let parts = items.iter().flat_map(|item| [between, item]);
            parts.skip(1).try_fold(Text(String::new()), |all, it| apply("+", &[all, it.clone()]))?
        }
        (".upperAscii", [Text(text)]) => Text(text.to_ascii_uppercase()),
        (".substring", [Text(text), _]) => with(count(text.chars().count()))?,
        (".substring", [Text(text), Number(start), Number(end)]) => {
            let (start, end) = (position(text, *start)?, position(text, *end)?);
            Text(Vec::from_iter(text.chars()).get(start..end).ok_or(Undefined)?.iter().collect())
        }
        (".indexOf", [_, _]) => with(Number(0))?,
        (".indexOf", [Text(text), Text(part), Number(start)]) => {
            let mut starts = position(text, *start)?..=text.chars().count();
            let found =
                starts.find(|&at| String::from_iter(text.chars().skip(at)).starts_with(part));
            found.map_or(Number(-ONE), count)
        }
        (".split", [_, _]) | (".replace", [_, _, _]) => with(Number(-ONE))?,
        (".split", [Text(text), Text(at), Number(most)]) => {
            let mut pieces = pieces(text, at);
            pieces.retain(|piece| !(at.is_empty() && piece.is_empty()));
            List(limited(pieces, at, limit(*most)?).into_iter().map(Text).collect())
        }
        (".replace", [Text(text), Text(old), Text(new), Number(most)]) => {
            Text(limited(pieces(text, old), old, limit(*most)?.saturating_add(1)).join(new))
        }
        ("moment", [Number(x)]) if x.abs() > 1_000 * ONE => return Err(Beyond),
        ("moment", [Number(x)]) => Time((x * 97 * 60).div_euclid(ONE)),
        (_, [Time(_)]) => with(Text("+00:00".into()))?,
        (_, [Time(minutes), Text(zone)]) => {
            let offset: i128 = zone.replace(':', "").parse().unwrap();
            Number(time_field(name, minutes + offset / 100 * 60 + offset % 100) * ONE)
        }
        _ => return Err(Mismatch),
    })
}

fn position(text: &str, number: i128) -> Result<usize, Failure> {
    (0..=text.chars().count()).find(|&at| count(at) == Number(number)).ok_or(Undefined)
}

fn limit(number: i128) -> Result<usize, Failure> {
    if number % ONE == 0 {
        Ok((number / ONE).try_into().unwrap_or(usize::MAX))
    } else {
        Err(Undefined)
    }
}

/// An empty separator is found before and after each character.
fn pieces(text: &str, separator: &str) -> Vec<String> {
    text.split(separator).map(Into::into).collect()
}

/// Joins the last pieces again until there are at most `most`.
fn limited(mut pieces: Vec<String>, separator: &str, most: usize) -> Vec<String> {
    if pieces.len() > most {
        let rest = pieces.split_off(most.saturating_sub(1)).join(separator);
        pieces.extend((most > 0).then_some(rest));
    }
    pieces
}

/// Every fourth year is a leap year, in the years that are tried.
fn time_field(getter: &str, minutes: i128) -> i128 {
    // This counts from 1 January 1950, which was a Sunday.
    let days = minutes.div_euclid(24 * 60) + 20 * 365 + 5;
    let (mut year, mut month, mut day) = (1950, 0, days);
    loop {
        let february = if year % 4 == 0 { 29 } else { 28 };
        let length = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month];
        if day < length {
            break;
        }
        (year, month, day) = (year + i128::from(month == 11), (month + 1) % 12, day - length);
    }
    match getter {
        ".getHours" => minutes.rem_euclid(24 * 60) / 60,
        ".getMinutes" => minutes.rem_euclid(60),
        ".getDayOfWeek" => days % 7,
        ".getDate" => day + 1,
        ".getMonth" => month as i128,
        _ => year,
    }
}
