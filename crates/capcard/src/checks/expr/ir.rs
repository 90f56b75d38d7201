//! A checked expression, with its `let`s written out.

use std::sync::{Arc, OnceLock};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;

pub(crate) use super::eval::ReadCache;
use super::eval::Slot;
use crate::base::mark_id::MarkId;
use crate::checks::pattern::Pattern;
use crate::syntax::{Span, Text};

/// An expression compiled for one tool.
#[derive(Debug, Clone)]
pub(crate) struct Expression {
    pub(crate) text: Text,
    pub(crate) expr: Expr,
}

/// Displays in a canonical form: equal text means equal meaning.
#[derive(Debug, Clone)]
pub(crate) enum Expr {
    Literal(Literal),
    List(Vec<Expr>),
    /// Each key, then its value, in the order written.
    Map(Vec<[Expr; 2]>),
    Now,
    Read(Box<Read>),
    Has(Box<Read>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    If(Box<[Expr; 3]>),
    /// A method's receiver is the first argument.
    Call(Function, Vec<Expr>),
    Matches(Box<Expr>, Arc<Pattern>),
    Called(CompactString),
    Marked(Box<MarkId>),
    Each(Box<Each>),
    /// A `let` with parameters: each value takes the next local slot, then the body runs.
    Bind(Vec<Expr>, Box<Expr>),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Literal {
    Null,
    Bool(bool),
    Number(Decimal),
    String(String),
    Time(Timestamp),
    Duration(SignedDuration),
}

/// A name, and the fields and keys after it.
#[derive(Debug, Clone)]
pub(crate) struct Read {
    pub(crate) root: Root,
    pub(crate) steps: Vec<Accessor>,
    /// As the author wrote it.
    pub(crate) label: CompactString,
    pub(crate) span: Span,
    /// Its place among its tool's [`ReadCache`], if it has one.
    pub(super) slot: OnceLock<Slot>,
}

#[derive(Debug, Clone)]
pub(crate) enum Root {
    Args,
    /// By its position among the card's facts.
    Fact(usize, CompactString),
    Seen(CompactString),
    Result,
    /// A slot of the stack of locals, counted from the bottom.
    Local(usize),
    Value(Expr),
}

#[derive(Debug, Clone)]
pub(crate) enum Accessor {
    Name(CompactString),
    Key(Expr),
}

#[derive(Debug, Clone)]
pub(crate) struct Each {
    pub(crate) kind: EachKind,
    pub(crate) over: Expr,
    /// Whether it binds two locals (index and item, or key and value) rather than one.
    pub(crate) pairs: bool,
    pub(crate) body: Expr,
}

macro_rules! named {
    ($name:ident, $method:ident: $($variant:ident $text:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(crate) enum $name {
            $($variant,)*
        }

        impl $name {
            pub(crate) const ALL: [Self; [$($text),*].len()] = [$(Self::$variant),*];

            pub(crate) fn $method(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

named! { EachKind, name:
    All "all", Exists "exists",
    ExistsOne "exists_one", Filter "filter", Map "map", Count "count", Find "find",
}

named! { Operator, symbol:
    Less "<", AtMost "<=", Greater ">", AtLeast ">=", Equal "==", Unequal "!=", In "in",
    Add "+", Subtract "-", Multiply "*", Divide "/", Remainder "%",
}

named! { Function, name:
    Size "size", String "string", Timestamp "timestamp", Duration "duration", Trim "trim",
    LowerAscii "lowerAscii", StartsWith "startsWith", EndsWith "endsWith", Contains "contains",
    Sum "sum", Flatten "flatten", Said "said", SaidExactly "saidExactly", Links "links",
    Words "words",
    Min "min",
    Max "max",
    Distinct "distinct",
    Join "join",
    Int "int",
    Split "split",
    Replace "replace",
    Substring "substring",
    IndexOf "indexOf",
    UpperAscii "upperAscii",
    GetHours "getHours",
    GetMinutes "getMinutes",
    GetDayOfWeek "getDayOfWeek",
    GetDate "getDate",
    GetMonth "getMonth",
    GetFullYear "getFullYear",
    Host "host",
}

impl Operator {
    pub(super) fn strength(self) -> u8 {
        match self {
            Self::Multiply | Self::Divide | Self::Remainder => 2,
            Self::Add | Self::Subtract => 1,
            _ => 0,
        }
    }
}

impl Read {
    /// The top-level argument that this reads: `Some(None)` if it could be any of them.
    pub(crate) fn argument(&self) -> Option<Option<&str>> {
        matches!(self.root, Root::Args).then(|| match self.steps.first() {
            Some(Accessor::Name(name)) => Some(name.as_str()),
            _ => None,
        })
    }
}

impl Expr {
    /// Calls `visit` on each direct part.
    pub(crate) fn parts<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        match self {
            Self::Literal(_) | Self::Now | Self::Called(_) | Self::Marked(_) => {}
            Self::List(parts) | Self::And(parts) | Self::Or(parts) | Self::Call(_, parts) => {
                parts.iter().for_each(visit);
            }
            Self::Map(entries) => entries.iter().flatten().for_each(visit),
            Self::Read(read) | Self::Has(read) => {
                if let Root::Value(value) = &read.root {
                    visit(value);
                }
                for step in &read.steps {
                    if let Accessor::Key(key) = step {
                        visit(key);
                    }
                }
            }
            Self::Not(inner) | Self::Negate(inner) | Self::Matches(inner, _) => visit(inner),
            Self::Binary(_, parts) => parts.iter().for_each(visit),
            Self::If(parts) => parts.iter().for_each(visit),
            Self::Each(each) => [&each.over, &each.body].into_iter().for_each(visit),
            Self::Bind(values, body) => values.iter().chain([&**body]).for_each(visit),
        }
    }

    /// Calls `visit` on this and everything inside it.
    pub(crate) fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        self.parts(&mut |part| part.walk(visit));
    }

    /// Every read, those inside `has` too.
    pub(crate) fn reads(&self) -> Vec<&Read> {
        let mut reads = Vec::new();
        self.walk(&mut |expr| {
            if let Self::Read(read) | Self::Has(read) = expr {
                reads.push(&**read);
            }
        });
        reads
    }

    /// The fact that this is, with no key after it.
    pub(crate) fn whole_fact(&self) -> Option<(usize, &Read)> {
        match self {
            Self::Read(read) if read.steps.is_empty() => match read.root {
                Root::Fact(index, _) => Some((index, read)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Calls `visit` on each use of a fact that a lookup by key could not serve.
    pub(crate) fn whole_facts(&self, visit: &mut dyn FnMut(usize, Span)) {
        if let Some((index, read)) = self.whole_fact() {
            visit(index, read.span);
        }
        match self {
            Self::Binary(Operator::In, pair)
                if let [key, map] = &**pair
                    && map.whole_fact().is_some() =>
            {
                key.whole_facts(visit)
            }
            _ => self.parts(&mut |part| part.whole_facts(visit)),
        }
    }
}
