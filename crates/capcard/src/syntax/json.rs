//! Reads JSON with comments and trailing commas into the spanned tree.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, tokens::Token};

use super::tree::MAX_DEPTH;
use super::{Content, Node, Problem, Problems, Source, Span, Text};
use crate::base::json::Number;
use crate::base::text::{escape, quoted};

const STRICT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse(source: &Source, problems: &mut Problems) -> Option<Node> {
    if let Some(problem) = too_large(source) {
        problems.push(problem);
        return None;
    }
    let parsed = jsonc_parser::parse_to_ast(&source.text, &CollectOptions::default(), &STRICT);
    let problem = match parsed.map(|parsed| parsed.value) {
        Ok(Some(value)) => return Some(convert(source, value, problems)),
        Ok(None) => Problem::error("syntax", source.top(), "the card is empty")
            .help("`capcard init` writes a card to start from"),
        Err(error) => syntax_error(source, span(source, &error.range()), error.kind()),
    };
    problems.push(problem);
    None
}

/// Found before parsing, since the parser recurses and keeps all that it reads.
fn too_large(source: &Source) -> Option<Problem> {
    let mut scanner = Scanner::new(&source.text, &ScannerOptions::default());
    let (mut depth, mut values) = (0_usize, 0);
    while let Ok(Some(token)) = scanner.scan() {
        match token {
            Token::OpenBrace | Token::OpenBracket => (depth, values) = (depth + 1, values + 1),
            Token::CloseBrace | Token::CloseBracket => depth = depth.saturating_sub(1),
            Token::Comma => values += 1,
            _ => continue,
        }
        let here = || source.span(scanner.token_start()..scanner.token_end());
        if depth > MAX_DEPTH {
            let message = format!("the card is nested more than {MAX_DEPTH} levels deep");
            return Some(Problem::error("too-large", here(), message));
        }
        if values > source.most_values() {
            return Some(source.too_many_values(here()));
        }
    }
    None
}

fn syntax_error(source: &Source, span: Span, kind: impl ToString) -> Problem {
    let cause = escape(&kind.to_string()).to_lowercase();
    let problem = Problem::error("syntax", span, format!("the card is not valid JSON: {cause}"));
    match source.text.get(span.range().start..).and_then(|rest| rest.chars().next()) {
        Some('“' | '”' | '‘' | '’') => {
            problem.help("replace the curly quotes with straight ones")
        }
        Some('#') => problem.help("a comment starts with `//`"),
        _ if source.line_text(span.line).trim_start().starts_with("```") => {
            problem.help("remove the Markdown code fence around the card")
        }
        _ => problem,
    }
}

fn span(source: &Source, item: &impl Ranged) -> Span {
    source.span(item.start()..item.end())
}

fn convert(source: &Source, value: Value<'_>, problems: &mut Problems) -> Node {
    let at = span(source, &value);
    let content = match value {
        Value::NullKeyword(_) => Content::Null,
        Value::BooleanLit(flag) => Content::Bool(flag.value),
        Value::StringLit(text) => Content::String(text.value.into_owned()),
        Value::NumberLit(number) => {
            Number::parse(number.value).map(Content::Number).unwrap_or_else(|| {
                let message = format!("the number {} is out of range", quoted(number.value));
                problems.push(Problem::error("invalid-value", at, message));
                Content::Number(Number::Int(0))
            })
        }
        Value::Array(list) => {
            let items = list.elements.into_iter().map(|item| convert(source, item, problems));
            Content::list(items.collect())
        }
        Value::Object(object) => {
            let members = object.properties.into_iter().map(|member| {
                let key =
                    Text { span: span(source, &member.name), value: member.name.into_string() };
                (key, convert(source, member.value, problems))
            });
            Content::map(members.collect(), problems)
        }
    };
    Node { span: at, content }
}
