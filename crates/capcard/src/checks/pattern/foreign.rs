//! Finds syntax that a pattern's engine takes for plain text, but that its author plainly meant as
//! another dialect's.

use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSet, ClassSetBinaryOp, ClassSetBinaryOpKind, ClassSetItem, Span,
};

use super::re2::POSIX_CLASSES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    /// `\<rm\>`
    AngleBoundaries,
    /// `\b{start}`
    NamedBoundary,
    /// `[[a][b]]`
    NestedClass,
    /// `[\w--\d]`
    SetOperation,
    /// `a{1, 3}`
    LooseCount,
    /// `[[:space:]]`
    PosixClass,
}

pub(super) fn find(pattern: &str, is_re2: bool) -> Option<Foreign> {
    if !is_re2 && has_posix_class(pattern) {
        return Some(Foreign::PosixClass);
    }
    let tree = ast::parse::Parser::new().parse(pattern).ok()?;
    // A closing tag shows that the angle brackets are markup.
    let is_markup = pattern.contains("</") || pattern.contains(r"<\/");
    ast::visit(&tree, Finder { pattern, is_re2, is_markup, word_start: None }).err()
}

fn has_posix_class(pattern: &str) -> bool {
    pattern.split("[:").skip(1).filter_map(|rest| rest.split_once(":]")).any(|(name, _)| {
        POSIX_CLASSES.split(' ').any(|known| known == name.trim_start_matches('^'))
    })
}

/// Stops at the first find, which is its error.
struct Finder<'a> {
    pattern: &'a str,
    is_re2: bool,
    is_markup: bool,
    /// Where the last `\<` that a word may follow is.
    word_start: Option<usize>,
}

impl<'a> Finder<'a> {
    fn text(&self, span: &Span) -> &'a str {
        self.pattern.get(span.start.offset..span.end.offset).unwrap_or_default()
    }

    /// Whether the `\>` at `end` closes a word. `^\<b\>$` and `\<a[^>]*\>` are tags.
    fn closes_word(&mut self, end: usize) -> bool {
        let Some(start) = self.word_start.take() else { return false };
        let part = |range| self.pattern.get(range).unwrap_or_default();
        let is_anchored =
            part(0..start).ends_with('^') && part(end..self.pattern.len()).starts_with(r"\>$");
        let inside = part(start..end).trim_end_matches(['*', '+', '?']);
        !is_anchored
            && !inside.contains("[^")
            && inside.ends_with(|c: char| c.is_alphanumeric() || "_)]}".contains(c))
    }

    fn is_loose_count(&self, repeat: &str) -> bool {
        let is_padded = |count: &str| matches!(count.as_bytes(), [b'0', b'0'..=b'9', ..]);
        repeat.contains(char::is_whitespace)
            || self.is_re2 && repeat.split(['{', ',']).any(is_padded)
    }
}

impl ast::Visitor for Finder<'_> {
    type Output = ();
    type Err = Foreign;

    fn finish(self) -> Result<(), Foreign> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Foreign> {
        let assertion = match node {
            Ast::Repetition(it) if self.is_loose_count(self.text(&it.op.span)) => {
                return Err(Foreign::LooseCount);
            }
            Ast::Assertion(it) => it,
            _ => return Ok(()),
        };
        let Span { start, end } = assertion.span;
        match assertion.kind {
            AssertionKind::WordBoundaryStartAngle if !self.is_markup => {
                let rest = self.pattern.get(end.offset..).unwrap_or_default();
                let is_word = rest.starts_with(|c: char| c.is_alphanumeric() || "_([".contains(c))
                    || [r"\w", r"\d", r"\p"].iter().any(|class| rest.starts_with(class));
                self.word_start = is_word.then_some(start.offset);
            }
            AssertionKind::WordBoundaryEndAngle if self.closes_word(start.offset) => {
                return Err(Foreign::AngleBoundaries);
            }
            _ if self.text(&assertion.span).starts_with(r"\b{") => {
                return Err(Foreign::NamedBoundary);
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Foreign> {
        match item {
            // In `[^[]`, the second bracket is a member.
            ClassSetItem::Bracketed(it) if !self.text(&it.span).starts_with("[]") => {
                Err(Foreign::NestedClass)
            }
            _ => Ok(()),
        }
    }

    /// Between single characters, as in `[;&&||]`, the signs are members too.
    fn visit_class_set_binary_op_pre(&mut self, it: &ClassSetBinaryOp) -> Result<(), Foreign> {
        let is_set = |item: &ClassSetItem| {
            !matches!(item, ClassSetItem::Empty(_) | ClassSetItem::Literal(_))
        };
        let is_difference = it.kind == ClassSetBinaryOpKind::Difference;
        let is_operand = |item: &ClassSetItem| {
            is_set(item) || is_difference && matches!(item, ClassSetItem::Literal(_))
        };
        match (members(&it.lhs), members(&it.rhs)) {
            ([.., left], [right, ..]) if is_set(left) && is_operand(right) => {
                Err(Foreign::SetOperation)
            }
            _ => Ok(()),
        }
    }
}

fn members(set: &ClassSet) -> &[ClassSetItem] {
    match set {
        ClassSet::Item(ClassSetItem::Union(union)) => &union.items,
        ClassSet::Item(item) => std::slice::from_ref(item),
        ClassSet::BinaryOp(_) => &[],
    }
}
