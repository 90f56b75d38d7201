//! Which regular expressions a provider takes in a schema.

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{
    AssertionKind, Ast, ClassSet, ClassSetItem, GroupKind, HexLiteralKind, Literal, LiteralKind,
};

use super::Provider;

impl Provider {
    /// One pattern that a provider cannot compile fails the whole request.
    pub(super) fn takes_pattern(self, pattern: &str) -> bool {
        match self {
            Self::OpenAi | Self::OpenAiResponses => {
                Parser::new().parse(pattern).is_ok_and(|ast| is_common(&ast))
            }
            _ => jsonschema_regex::is_valid_ecma_regex(pattern),
        }
    }
}

/// Whether it keeps to the syntax that all engines share. OpenAI compiles a pattern with Python's
/// `re`, which has no `\p{L}`, and in strict mode also into a grammar.
fn is_common(ast: &Ast) -> bool {
    match ast {
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => true,
        Ast::Flags(_) | Ast::ClassUnicode(_) => false,
        Ast::Literal(literal) => is_common_literal(literal),
        Ast::Assertion(it) => matches!(it.kind, AssertionKind::StartLine | AssertionKind::EndLine),
        Ast::ClassBracketed(class) => {
            matches!(&class.kind, ClassSet::Item(it) if is_common_item(it))
        }
        Ast::Repetition(it) => {
            !matches!(*it.ast, Ast::Repetition(_) | Ast::Assertion(_)) && is_common(&it.ast)
        }
        Ast::Group(group) => match &group.kind {
            GroupKind::CaptureIndex(_) => is_common(&group.ast),
            GroupKind::NonCapturing(flags) => flags.items.is_empty() && is_common(&group.ast),
            GroupKind::CaptureName { .. } => false,
        },
        Ast::Alternation(it) => it.asts.iter().all(is_common),
        Ast::Concat(it) => it.asts.iter().all(is_common),
    }
}

fn is_common_item(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Empty(_) | ClassSetItem::Perl(_) => true,
        ClassSetItem::Ascii(_) | ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => false,
        ClassSetItem::Literal(literal) => is_common_literal(literal),
        ClassSetItem::Range(range) => {
            is_common_literal(&range.start) && is_common_literal(&range.end)
        }
        ClassSetItem::Union(union) => union.items.iter().all(is_common_item),
    }
}

fn is_common_literal(literal: &Literal) -> bool {
    !matches!(
        literal.kind,
        LiteralKind::HexBrace(_) | LiteralKind::HexFixed(HexLiteralKind::UnicodeLong)
    )
}

/// A pattern that matches only `text`.
pub(super) fn exactly(text: &str) -> String {
    let mut pattern = String::from("^");
    for c in text.chars() {
        // JavaScript refuses a backslash before any other character.
        if r"^$\.*+?()[]{}|".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern + "$"
}
