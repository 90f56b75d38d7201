//! Random expressions over a fixed set of arguments. The comparison with `cel` shares this.

use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Bool,
    Number,
    Text,
    Numbers,
    Texts,
}

impl Type {
    pub const ALL: [Self; 5] = [Self::Bool, Self::Number, Self::Text, Self::Numbers, Self::Texts];
}

#[derive(Debug, Clone)]
pub enum Term {
    Constant(Value),
    Argument(&'static str),
    Has(&'static str),
    /// A comprehension's variable.
    Local(&'static str),
    List(Vec<Term>),
    Map(Vec<[Term; 2]>),
    /// An operator, `[]`, `?:`, a function or a `let`; a method starts with a dot.
    Apply(&'static str, Vec<Term>),
    /// The method, what it goes over, its variables and its body.
    Each(&'static str, Box<Term>, Vec<&'static str>, Box<Term>),
}

/// A card whose one tool, `t`, is denied as `untrue` unless `require` holds.
pub fn card(require: &str) -> Value {
    let list = |items: &str| json!({"type": "array", "items": {"type": items}});
    let properties = json!({
        "flag": {"type": "boolean"}, "n": {"type": "number"}, "maybe": {"type": "number"},
        "s": {"type": "string"}, "numbers": list("number"), "texts": list("string"),
        "prices": {"type": "object", "additionalProperties": {"type": "number"}}, "expected": {},
    });
    let lets = json!({
        "big": "args.n > 2", "less(x, y)": "x - y", "raised(y, x)": "y.map(y, y + x)",
        "moment(x)": "timestamp('1970-01-01', 'UTC') + duration(string(x * 97) + 'h')",
    });
    let rules = json!([{"require": require, "reason": "untrue"}]);
    let tool = json!({"name": "t", "args": {"properties": properties}, "rules": rules});
    json!({"name": "terms", "let": lets, "tools": [tool]})
}

pub struct Generator {
    pub random: Rng,
    /// Keeps to what the `cel` crate has, and means the same by: whole numbers and ASCII.
    pub as_cel: bool,
    /// Now and then makes a part of the wrong type.
    pub is_sloppy: bool,
    locals: Vec<(&'static str, Type)>,
}

impl Generator {
    pub fn new(random: Rng) -> Self {
        Self { random, as_cel: false, is_sloppy: false, locals: Vec::new() }
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *self.random.choice(choices).unwrap()
    }

    /// One of `shared`, or unless this is for `cel`, of `own`.
    fn pick_of<T: Copy>(&mut self, shared: &[T], own: &[T]) -> T {
        self.pick(&[shared, if self.as_cel { &[] } else { own }].concat())
    }

    pub fn arguments(&mut self) -> Value {
        let prices: Value = (0..self.random.usize(..4))
            .map(|_| (self.pick(&["a", "b", "ab"]), self.value(Type::Number)))
            .collect();
        let mut arguments = json!({
            "flag": self.value(Type::Bool), "n": self.value(Type::Number),
            "s": self.value(Type::Text), "numbers": self.value(Type::Numbers),
            "texts": self.value(Type::Texts), "prices": prices,
        });
        if self.random.u8(..4) > 0 {
            arguments["maybe"] = self.value(Type::Number);
        }
        arguments
    }

    fn value(&mut self, of: Type) -> Value {
        let mut list = |of| (0..self.random.usize(..4)).map(|_| self.value(of)).collect();
        match of {
            Type::Numbers => list(Type::Number),
            Type::Texts => list(Type::Text),
            Type::Bool => self.random.bool().into(),
            Type::Number => {
                let whole = ["0", "1", "2", "3", "5", "-1", "-4", "100"];
                self.pick_of(&whole, &["0.1", "0.2", "0.3", "-2.5", "19.99"]).parse().unwrap()
            }
            Type::Text => {
                self.pick_of(&["", "a", "b", "ab", "Ab", " a ", "it's \"\\"], &["É", "日本"]).into()
            }
        }
    }

    pub fn term(&mut self, mut of: Type, depth: u32) -> Term {
        if self.is_sloppy && self.random.u8(..10) == 0 {
            of = self.pick(&Type::ALL);
        }
        if depth == 0 || self.random.u8(..8) == 0 {
            return self.leaf(of);
        }
        match self.random.u8(..10) {
            0 => self.apply("?:", &[Type::Bool, of, of], depth),
            1 | 2 => self.each(of, depth),
            3..6 if !self.as_cel => self.extension(of, depth),
            _ => self.operation(of, depth),
        }
    }

    fn leaf(&mut self, of: Type) -> Term {
        let innermost = |name| self.locals.iter().rfind(|(local, _)| *local == name);
        let local =
            ["x", "y", "i"].into_iter().filter_map(innermost).find(|it| it.1 == of).copied();
        match (self.random.u8(..6), local, of) {
            (0..3, Some((name, _)), _) => Term::Local(name),
            (0..3, ..) => Term::Constant(self.value(of)),
            (3, _, Type::Bool) => Term::Has("maybe"),
            (4, _, Type::Bool) if !self.as_cel => Term::Apply("big", Vec::new()),
            (3, _, Type::Number) => Term::Argument("maybe"),
            (.., Type::Bool) => Term::Argument("flag"),
            (.., Type::Number) => Term::Argument("n"),
            (.., Type::Text) => Term::Argument("s"),
            (.., Type::Numbers) => Term::Argument("numbers"),
            (.., Type::Texts) => Term::Argument("texts"),
        }
    }

    fn apply(&mut self, name: &'static str, operands: &[Type], depth: u32) -> Term {
        Term::Apply(name, operands.iter().map(|&of| self.term(of, depth - 1)).collect())
    }

    fn operation(&mut self, of: Type, depth: u32) -> Term {
        use Type::*;
        let (any, prices) = (self.pick(&Type::ALL), Term::Argument("prices"));
        let (item, list) = self.pick(&[(Number, Numbers), (Text, Texts)]);
        let (name, operands): (_, &[Type]) = match (of, self.random.u8(..8)) {
            (Bool, 0) => ("!", &[Bool]),
            (Bool, 1 | 2) => (self.pick(&["&&", "||"]), &[Bool, Bool]),
            (Bool, 3) => (self.pick(&["==", "!="]), &[any, any]),
            (Bool, 4) => (self.pick(&["<", "<=", ">", ">="]), &[item, item]),
            (Bool, 5) => ("in", &[item, list]),
            (Bool, 6) => return Term::Apply("in", vec![self.term(Text, depth - 1), prices]),
            (Bool, _) => (self.pick(&[".startsWith", ".endsWith", ".contains"]), &[Text, Text]),
            (Number, 0) => ("-", &[Number]),
            (Number, 1) => ("size", &[self.pick(&[Text, list])]),
            (Number, 2) => return self.index(Numbers, depth),
            (Number, 3) => return Term::Apply("[]", vec![prices, self.term(Text, depth - 1)]),
            (Number, 4) if !self.as_cel => (".sum", &[Numbers]),
            (Number, _) => (self.pick_of(&["+", "-", "*", "%"], &["/", "less"]), &[Number, Number]),
            (Text, 0 | 1) => ("string", &[item]),
            (Text, 2) => return self.index(Texts, depth),
            (Text, 3 | 4) if !self.as_cel => (self.pick(&[".trim", ".lowerAscii"]), &[Text]),
            (Numbers, 0) if !self.as_cel => ("raised", &[Numbers, Number]),
            (Numbers | Texts, 1 | 2) if !self.as_cel => {
                let parts = [of, self.pick(&[of, item_of(of)])].map(|of| self.term(of, depth - 1));
                return Term::Apply(".flatten", vec![Term::List(parts.into())]);
            }
            (Numbers | Texts, 3..6) => {
                let items = (0..self.random.usize(..4)).map(|_| self.term(item_of(of), depth - 1));
                return Term::List(items.collect());
            }
            (Text | Numbers | Texts, _) => ("+", &[of, of]),
        };
        self.apply(name, operands, depth)
    }

    /// Map literals, conversions, and the functions of CEL's string and list extensions.
    fn extension(&mut self, of: Type, depth: u32) -> Term {
        use Type::*;
        let any = self.pick(&Type::ALL);
        let (name, operands, last): (_, &[Type], _) = match (of, self.random.u8(..7)) {
            (Bool, 0 | 1) => return Term::Apply("in", vec![self.key(depth), self.map(any, depth)]),
            (Bool, 2 | 3) => {
                return Term::Apply("==", vec![self.map(Number, depth), Term::Argument("prices")]);
            }
            (_, 0) | (Bool, _) => {
                return Term::Apply("[]", vec![self.map(of, depth), self.key(depth)]);
            }
            (Number, 1) => (self.pick(&[".min", ".max"]), &[Numbers], None),
            (Number, 2) => ("int", &[self.pick(&[Number, Number, Text])], None),
            (Number, 3) => (".indexOf", &[Text, Text], Some(Number)),
            (Number, 4) => return Term::Apply("size", vec![self.map(any, depth)]),
            (Number, _) => return self.time_field(depth),
            (Text, 1) => (self.pick(&[".min", ".max"]), &[Texts], None),
            (Text, 2) => (".upperAscii", &[Text], None),
            (Text, 3) => (".join", &[Texts], Some(Text)),
            (Text, 4) => (".substring", &[Text, Number], Some(Number)),
            (Text, _) => (".replace", &[Text, Text, Text], Some(Number)),
            (Texts, 1..4) => (".split", &[Text, Text], Some(Number)),
            (Texts, 4) => {
                let key = Term::Local("x").into();
                return Term::Each("map", self.map(any, depth).into(), vec!["x"], key);
            }
            (Numbers | Texts, _) => (".distinct", &[of], None),
        };
        let last = last.filter(|_| self.random.bool());
        self.apply(name, &[operands, last.as_slice()].concat(), depth)
    }

    /// It is computed, since a literal key that is missing or repeated is a load error.
    fn key(&mut self, depth: u32) -> Term {
        Term::Apply("+", vec![Term::Constant("".into()), self.term(Type::Text, depth - 1)])
    }

    fn map(&mut self, of: Type, depth: u32) -> Term {
        let mut names = ["", "a", "b", "ab"];
        self.random.shuffle(&mut names);
        let mut entries = Vec::new();
        for name in names.into_iter().take(self.random.usize(..5)) {
            let key = if self.random.u8(..6) == 0 {
                self.key(depth)
            } else {
                Term::Constant(name.into())
            };
            entries.push([key, self.term(of, depth - 1)]);
        }
        Term::Map(entries)
    }

    fn time_field(&mut self, depth: u32) -> Term {
        let getters =
            [".getHours", ".getMinutes", ".getDayOfWeek", ".getDate", ".getMonth", ".getFullYear"];
        let mut operands = vec![self.apply("moment", &[Type::Number], depth)];
        let zone = self.pick(&[None, Some("+05:45"), Some("-11:30")]);
        operands.extend(zone.map(|zone| Term::Constant(zone.into())));
        Term::Apply(self.pick(&getters), operands)
    }

    /// The position is computed, since a literal one that is no position is a load error.
    fn index(&mut self, list: Type, depth: u32) -> Term {
        let size = self.apply("size", &[Type::Text], depth);
        Term::Apply("[]", vec![self.term(list, depth - 1), size])
    }

    fn each(&mut self, of: Type, depth: u32) -> Term {
        use Type::*;
        let any_list = self.pick(&[Numbers, Texts]);
        let (method, list, body) = match (of, self.random.bool()) {
            (Bool, true) if !self.as_cel && self.random.bool() => ("exists_one", any_list, Bool),
            (Bool, all) => (if all { "all" } else { "exists" }, any_list, Bool),
            (Numbers | Texts, true) => ("filter", of, Bool),
            (Numbers | Texts, false) => ("map", any_list, item_of(of)),
            _ if self.as_cel => return self.operation(of, depth),
            (Number, true) => ("count", any_list, Bool),
            (Number, false) => ("find", Numbers, Bool),
            (Text, _) => ("find", Texts, Bool),
        };
        let is_map = !self.as_cel && list == Texts && self.random.u8(..3) == 0;
        let over = if is_map { Term::Argument("prices") } else { self.term(list, depth - 1) };
        let name = self.pick(&["x", "y"]);
        let bound = match (!self.as_cel && self.random.u8(..3) == 0, is_map) {
            (false, _) => vec![(name, item_of(list))],
            (true, false) => vec![("i", Number), (name, item_of(list))],
            (true, true) => vec![("i", Text), (name, Number)],
        };
        self.locals.extend(&bound);
        let body = self.term(body, depth - 1);
        self.locals.truncate(self.locals.len() - bound.len());
        Term::Each(method, over.into(), bound.iter().map(|it| it.0).collect(), body.into())
    }
}

fn item_of(list: Type) -> Type {
    if list == Type::Numbers { Type::Number } else { Type::Text }
}

impl Term {
    /// How tightly it binds, by CEL's grammar.
    fn strength(&self) -> u8 {
        match self {
            Self::Apply("!" | "-", operands) if operands.len() == 1 => 6,
            Self::Constant(number) if number.to_string().starts_with('-') => 6,
            Self::Apply("?:", _) => 0,
            Self::Apply("||", _) => 1,
            Self::Apply("&&", _) => 2,
            Self::Apply("==" | "!=" | "<" | "<=" | ">" | ">=" | "in", _) => 3,
            Self::Apply("+" | "-", _) => 4,
            Self::Apply("*" | "/" | "%", _) => 5,
            _ => 7,
        }
    }

    /// With brackets only where they are needed, so that precedence is tested too.
    fn at_least(&self, strength: u8) -> String {
        if self.strength() < strength { format!("({self})") } else { self.to_string() }
    }
}

fn joined(terms: &[Term]) -> String {
    terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = self.strength();
        let (name, operands) = match self {
            Self::Constant(value) => return value.fmt(f),
            Self::Argument(name) => return write!(f, "args.{name}"),
            Self::Has(name) => return write!(f, "has(args.{name})"),
            Self::Local(name) => return f.write_str(name),
            Self::List(items) => return write!(f, "[{}]", joined(items)),
            Self::Map(entries) => {
                let entries = entries.iter().map(|[key, value]| format!("{key}: {value}"));
                return write!(f, "{{{}}}", entries.collect::<Vec<_>>().join(", "));
            }
            Self::Each(method, over, names, body) => {
                return write!(f, "{}.{method}({}, {body})", over.at_least(7), names.join(", "));
            }
            Self::Apply(name, operands) => (*name, operands.as_slice()),
        };
        match (name, operands) {
            (_, []) => f.write_str(name),
            ("?:", [a, b, c]) => write!(f, "{} ? {} : {c}", a.at_least(1), b.at_least(1)),
            ("[]", [owner, key]) => write!(f, "{}[{key}]", owner.at_least(7)),
            (_, [inner]) if own == 6 => write!(f, "{name}{}", inner.at_least(7)),
            (_, [a, b]) if own < 6 => {
                write!(f, "{} {name} {}", a.at_least(own), b.at_least(own + 1))
            }
            (_, [owner, rest @ ..]) if name.starts_with('.') => {
                write!(f, "{}{name}({})", owner.at_least(7), joined(rest))
            }
            _ => write!(f, "{name}({})", joined(operands)),
        }
    }
}
