//! The edits that loosen a condition by one step.

use rust_decimal::Decimal;

use super::Literal;
use super::parse::{Parsed, Syntax, Tree};
use crate::base::text::quoted;
use crate::syntax::Span;

pub(crate) struct Loosening {
    pub(crate) span: Span,
    pub(crate) message: String,
    /// The whole expression, edited.
    pub(crate) text: String,
}

/// `wanted` is the value that lets a call through: true for a `require`, and false for a `when`.
pub(crate) struct Loosenings<'p> {
    text: &'p str,
    pub(crate) edits: Vec<Loosening>,
    /// The names that it uses as conditions, which may be of a `let`, each with its `wanted`.
    pub(crate) names: Vec<(String, bool)>,
}

impl Parsed {
    pub(crate) fn loosenings(&self, wanted: bool) -> Loosenings<'_> {
        let mut found = Loosenings { text: &self.text.value, edits: Vec::new(), names: Vec::new() };
        found.visit(&self.tree, wanted);
        found
    }
}

impl Loosenings<'_> {
    fn visit(&mut self, tree: &Tree, wanted: bool) {
        match &tree.syntax {
            Syntax::And(parts) | Syntax::Or(parts) => {
                for part in parts {
                    if matches!(tree.syntax, Syntax::And(_)) == wanted {
                        let message = format!("drop {}", quoted(&self.written(part)));
                        self.replace(part, &wanted.to_string(), message);
                    }
                    self.visit(part, wanted);
                }
            }
            Syntax::Not(inner) => self.visit(inner, !wanted),
            Syntax::If(parts) => parts.iter().skip(1).for_each(|it| self.visit(it, wanted)),
            Syntax::Binary(operator, sides) => match operator.symbol() {
                "<" | "<=" => self.move_bound(tree, sides, wanted),
                ">" | ">=" => self.move_bound(tree, sides, !wanted),
                _ => {}
            },
            Syntax::Name(name) | Syntax::Call { receiver: None, name, .. } => {
                self.names.push((name.clone(), wanted));
            }
            Syntax::Call { name, arguments, .. } if name == "all" || name == "exists" => {
                if let Some(body) = arguments.last() {
                    self.visit(body, wanted);
                }
            }
            _ => {}
        }
    }

    /// Adds 1 to the right side if `raises_right`, and else takes 1 from it. A number on the left
    /// moves the other way instead.
    fn move_bound(&mut self, whole: &Tree, [left, right]: &[Tree; 2], raises_right: bool) {
        let number = |tree: &Tree| match tree.syntax {
            Syntax::Literal(Literal::Number(number)) => Some(number),
            _ => None,
        };
        let (side, raises) =
            if number(left).is_some() { (left, !raises_right) } else { (right, raises_right) };
        let step = if raises { Decimal::ONE } else { Decimal::NEGATIVE_ONE };
        let comparison = quoted(&self.written(whole));
        match number(side).and_then(|it| it.checked_add(step)) {
            Some(moved) => {
                let message = format!("move the bound of {comparison} to {moved}");
                self.replace(side, &moved.to_string(), message);
            }
            None => {
                let moved = format!("(({}) + {step})", self.source(side));
                self.replace(side, &moved, format!("move the bound of {comparison} by {step}"));
            }
        }
    }

    fn source(&self, tree: &Tree) -> &str {
        self.text.get(tree.range.clone()).unwrap_or_default()
    }

    fn written(&self, tree: &Tree) -> String {
        Vec::from_iter(self.source(tree).split_whitespace()).join(" ")
    }

    fn replace(&mut self, part: &Tree, with: &str, message: String) {
        let mut text = self.text.to_owned();
        text.replace_range(part.range.clone(), with);
        self.edits.push(Loosening { span: part.span, message, text });
    }
}
