//! The canonical text of an expression: it names an ask by its content, and lets cards be compared.

use std::fmt::{self, Display, Formatter};

use rust_decimal::Decimal;

use super::{Accessor, Expr, Literal, Read, Root};

fn joined(
    f: &mut Formatter<'_>,
    open: &str,
    parts: &[Expr],
    between: &str,
    close: &str,
) -> fmt::Result {
    f.write_str(open)?;
    for (index, part) in parts.iter().enumerate() {
        write!(f, "{}{part}", if index == 0 { "" } else { between })?;
    }
    f.write_str(close)
}

/// Stored tickets hold digests of this text: changing it makes each of them ask again.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(literal) => literal.fmt(f),
            Self::List(items) => joined(f, "[", items, ", ", "]"),
            Self::Map(entries) => {
                f.write_str("{")?;
                for (index, [key, value]) in entries.iter().enumerate() {
                    write!(f, "{}{key}: {value}", if index == 0 { "" } else { ", " })?;
                }
                f.write_str("}")
            }
            Self::Now => f.write_str("now"),
            Self::Read(read) => read.fmt(f),
            Self::Has(read) => write!(f, "has({read})"),
            Self::Not(inner) => write!(f, "!({inner})"),
            Self::Negate(inner) => write!(f, "-({inner})"),
            Self::Binary(operator, pair) => {
                let [left, right] = &**pair;
                write!(f, "({left} {} {right})", operator.symbol())
            }
            Self::And(parts) => joined(f, "(", parts, " && ", ")"),
            Self::Or(parts) => joined(f, "(", parts, " || ", ")"),
            Self::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                write!(f, "({condition} ? {then} : {otherwise})")
            }
            Self::Call(function, arguments) => {
                f.write_str(function.name())?;
                joined(f, "(", arguments, ", ", ")")
            }
            Self::Matches(text, pattern) => {
                write!(f, "matches({text}, {})", quote(pattern.meaning()))
            }
            Self::Marked(mark) => write!(f, "marked({}, {})", quote(&mark.card), quote(&mark.name)),
            Self::Called(tool) => write!(f, "called({})", quote(tool)),
            Self::Each(each) => {
                let locals = if each.pairs { "$, $" } else { "$" };
                write!(f, "{}({}, {locals}, {})", each.kind.name(), each.over, each.body)
            }
            Self::Bind(values, body) => {
                joined(f, "with(", values, ", ", "; ")?;
                write!(f, "{body})")
            }
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.normalize().fmt(f),
            Self::String(text) => quote(text).fmt(f),
            Self::Time(time) => write!(f, "timestamp(\"{time}\")"),
            Self::Duration(duration) => {
                let millis = Decimal::try_from_i128_with_scale(duration.as_nanos(), 6);
                // The longest duration that can be written has 26 digits of nanoseconds.
                write!(f, "duration(\"{}ms\")", millis.unwrap_or(Decimal::MAX).normalize())
            }
        }
    }
}

impl Display for Read {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.root {
            Root::Args => f.write_str("args"),
            Root::Fact(_, name) => write!(f, "facts[{}]", quote(name)),
            Root::Seen(name) => write!(f, "seen[{}]", quote(name)),
            Root::Result => f.write_str("result"),
            Root::Local(slot) => write!(f, "${slot}"),
            Root::Value(value) => write!(f, "({value})"),
        }?;
        self.steps.iter().try_for_each(|step| match step {
            Accessor::Name(name) => write!(f, "[{}]", quote(name)),
            Accessor::Key(key) => write!(f, "[{key}]"),
        })
    }
}

fn quote(text: &str) -> serde_json::Value {
    text.into()
}
