//! Parses tokens into a syntax tree.

use std::iter::Peekable;
use std::ops::Range;

use super::token::{SyntaxError, Token, tokens};
use super::{Literal, Operator};
use crate::Limits;
use crate::base::text::quoted;
use crate::syntax::{Alignment, Allowance, Content, Node, Problem, Problems, Source, Span, Text};

/// An expression whose names and types are not yet checked.
#[derive(Debug)]
pub(crate) struct Parsed {
    pub(crate) text: Text,
    pub(super) tree: Tree,
}

#[derive(Debug)]
pub(super) struct Tree {
    pub(super) range: Range<usize>,
    /// Where `range` is on the card.
    pub(super) span: Span,
    pub(super) syntax: Syntax,
    depth: usize,
}

#[derive(Debug)]
pub(super) enum Syntax {
    Literal(Literal),
    Name(String),
    List(Vec<Tree>),
    /// Each key, then its value.
    Map(Vec<[Tree; 2]>),
    Field(Box<Tree>, String),
    Index(Box<[Tree; 2]>),
    Call {
        receiver: Option<Box<Tree>>,
        name: String,
        arguments: Vec<Tree>,
    },
    Not(Box<Tree>),
    Negate(Box<Tree>),
    Binary(Operator, Box<[Tree; 2]>),
    And(Vec<Tree>),
    Or(Vec<Tree>),
    If(Box<[Tree; 3]>),
}

impl Syntax {
    /// The length of the text that this node itself holds.
    pub(super) fn text_bytes(&self) -> usize {
        match self {
            Self::Literal(Literal::String(text)) | Self::Field(_, text) => text.len(),
            Self::Index(pair) => pair.last().map_or(0, |key| key.syntax.text_bytes()),
            _ => 0,
        }
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Tree> {
        let (first, rest): (Option<&Tree>, &[Tree]) = match self {
            Self::Literal(_) | Self::Name(_) => (None, &[]),
            Self::List(items) | Self::And(items) | Self::Or(items) => (None, items),
            Self::Map(entries) => (None, entries.as_flattened()),
            Self::Field(inner, _) | Self::Not(inner) | Self::Negate(inner) => (Some(inner), &[]),
            Self::Index(pair) | Self::Binary(_, pair) => (None, &**pair),
            Self::Call { receiver, arguments, .. } => (receiver.as_deref(), arguments),
            Self::If(parts) => (None, &**parts),
        };
        first.into_iter().chain(rest)
    }
}

impl Parsed {
    /// Reads the value of `key`. A number or a boolean needs no quotes.
    pub(crate) fn new(
        (key, node): (&str, &Node),
        (source, limits): (&Source, &Limits),
        allowance: &mut Allowance,
        problems: &mut Problems,
    ) -> Option<Self> {
        let text = match node.content {
            Content::Bool(_) | Content::Number(_) => {
                Text { value: node.to_json().canonical(), span: node.span }
            }
            _ => node.to_text(key, problems)?,
        };
        if text.value.len() > limits.expression_bytes {
            let message =
                format!("the expression is longer than {} bytes", limits.expression_bytes);
            problems.push(Problem::error("too-large", text.span, message));
            return None;
        }
        if !allowance.spend(text.span.range().len(), text.span, problems) {
            return None;
        }
        let alignment = source.align(&text);
        match parse(&text.value, &alignment, limits.expression_depth) {
            Ok((tree, nodes)) => {
                let is_paid = allowance.spend(nodes * size_of::<Tree>(), text.span, problems);
                is_paid.then_some(Self { text, tree })
            }
            Err(error) => {
                let span = alignment.span(error.range);
                let mut problem = Problem::error(error.code, span, error.message);
                problem.help = error.help.map(Into::into);
                problems.push(problem);
                None
            }
        }
    }
}

type Parse = Result<Tree, Box<SyntaxError>>;

/// Also counts the nodes.
fn parse(
    text: &str,
    alignment: &Alignment<'_>,
    deepest: usize,
) -> Result<(Tree, usize), Box<SyntaxError>> {
    let tokens = tokens(text)?.into_iter().peekable();
    let mut parser = Parser { text, alignment, tokens, end: 0, nodes: 0, depth: 0, deepest };
    let tree = parser.expression()?;
    match parser.next() {
        (Token::End, _) => Ok((tree, parser.nodes)),
        (_, range) => Err(parser.unexpected(range, "an operator")),
    }
}

struct Parser<'a> {
    text: &'a str,
    alignment: &'a Alignment<'a>,
    tokens: Peekable<std::vec::IntoIter<(Token<'a>, Range<usize>)>>,
    /// Where the last token ended.
    end: usize,
    nodes: usize,
    depth: usize,
    deepest: usize,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> (Token<'a>, Range<usize>) {
        let (token, range) = self.tokens.next().unwrap_or((Token::End, self.end..self.end));
        self.end = range.end;
        (token, range)
    }

    fn start(&mut self) -> usize {
        self.tokens.peek().map_or(self.end, |(_, range)| range.start)
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let found = self.tokens.peek().is_some_and(|(token, _)| *token == Token::Symbol(symbol));
        found && self.next().0 != Token::End
    }

    fn expect(&mut self, symbol: &'static str) -> Result<(), Box<SyntaxError>> {
        match self.next() {
            (token, _) if token == Token::Symbol(symbol) => Ok(()),
            (_, range) => Err(self.unexpected(range, &quoted(symbol))),
        }
    }

    fn unexpected(&self, range: Range<usize>, wanted: &str) -> Box<SyntaxError> {
        let written = self.text.get(range.clone()).unwrap_or_default();
        let found =
            if written.is_empty() { "the end of the expression".into() } else { quoted(written) };
        let mut error = SyntaxError::new(range, format!("expected {wanted}, found {found}"));
        error.help = matches!(written, "and" | "or" | "not").then_some("write `&&`, `||` and `!`");
        error
    }

    fn too_deep(&self, start: usize) -> Box<SyntaxError> {
        let message = format!("the expression is nested more than {} levels deep", self.deepest);
        let mut error = SyntaxError::new(start..self.end.max(start), message);
        error.code = "too-large";
        error
    }

    fn node(&mut self, start: usize, syntax: Syntax) -> Parse {
        let depth = 1 + syntax.children().map(|child| child.depth).max().unwrap_or(0);
        if depth > self.deepest {
            return Err(self.too_deep(start));
        }
        self.nodes += 1;
        let range = start..self.end;
        Ok(Tree { span: self.alignment.span(range.clone()), range, syntax, depth })
    }

    /// Bounds recursion that builds no node, as brackets do.
    fn nested(&mut self, part: fn(&mut Self) -> Parse) -> Parse {
        self.depth += 1;
        let tree =
            if self.depth > self.deepest { Err(self.too_deep(self.end)) } else { part(self) };
        self.depth -= 1;
        tree
    }

    fn expression(&mut self) -> Parse {
        self.nested(Self::conditional)
    }

    fn conditional(&mut self) -> Parse {
        let start = self.start();
        let condition = self.either()?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.expression()?;
        self.expect(":")?;
        let otherwise = self.expression()?;
        self.node(start, Syntax::If(Box::new([condition, then, otherwise])))
    }

    fn either(&mut self) -> Parse {
        self.joined("||", Syntax::Or, |parser| {
            parser.joined("&&", Syntax::And, |parser| parser.binary(0))
        })
    }

    fn joined(
        &mut self,
        symbol: &'static str,
        join: fn(Vec<Tree>) -> Syntax,
        part: fn(&mut Self) -> Parse,
    ) -> Parse {
        let start = self.start();
        let first = part(self)?;
        if !self.eat(symbol) {
            return Ok(first);
        }
        let mut parts = vec![first, part(self)?];
        while self.eat(symbol) {
            parts.push(part(self)?);
        }
        self.node(start, join(parts))
    }

    fn binary(&mut self, weakest: u8) -> Parse {
        let start = self.start();
        let mut left = self.unary()?;
        while let Some(operator) = self.operator().filter(|operator| operator.strength() >= weakest)
        {
            self.next();
            let right = self.binary(operator.strength() + 1)?;
            left = self.node(start, Syntax::Binary(operator, Box::new([left, right])))?;
        }
        Ok(left)
    }

    fn operator(&mut self) -> Option<Operator> {
        let (Token::Symbol(written) | Token::Word(written), _) = *self.tokens.peek()? else {
            return None;
        };
        Operator::ALL.into_iter().find(|operator| operator.symbol() == written)
    }

    fn unary(&mut self) -> Parse {
        let start = self.start();
        let wrap = if self.eat("!") {
            Syntax::Not
        } else if self.eat("-") {
            Syntax::Negate
        } else {
            let primary = self.primary()?;
            return self.suffixes(start, primary);
        };
        let inner = self.nested(Self::unary)?;
        self.node(start, wrap(Box::new(inner)))
    }

    fn suffixes(&mut self, start: usize, mut tree: Tree) -> Parse {
        loop {
            let syntax = if self.eat(".") {
                let name = match self.next() {
                    (Token::Word(name), _) => name.to_owned(),
                    (_, range) => return Err(self.unexpected(range, "a name after `.`")),
                };
                if self.eat("(") {
                    Syntax::Call {
                        receiver: Some(Box::new(tree)),
                        name,
                        arguments: self.items(")")?,
                    }
                } else {
                    Syntax::Field(Box::new(tree), name)
                }
            } else if self.eat("[") {
                let key = self.expression()?;
                self.expect("]")?;
                Syntax::Index(Box::new([tree, key]))
            } else {
                return Ok(tree);
            };
            tree = self.node(start, syntax)?;
        }
    }

    fn primary(&mut self) -> Parse {
        let (token, range) = self.next();
        let syntax = match token {
            Token::Number(number) => Syntax::Literal(Literal::Number(number)),
            Token::String(text) => Syntax::Literal(Literal::String(text)),
            Token::Word("true") => Syntax::Literal(Literal::Bool(true)),
            Token::Word("false") => Syntax::Literal(Literal::Bool(false)),
            Token::Word("null") => Syntax::Literal(Literal::Null),
            Token::Word(name) if self.eat("(") => {
                Syntax::Call { receiver: None, name: name.to_owned(), arguments: self.items(")")? }
            }
            Token::Word(name) if name != "in" && name != "not" => Syntax::Name(name.to_owned()),
            Token::Symbol("[") => Syntax::List(self.items("]")?),
            Token::Symbol("{") => Syntax::Map(self.separated("}", Self::entry)?),
            Token::Symbol("(") => {
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
            _ => return Err(self.unexpected(range, "a value")),
        };
        self.node(range.start, syntax)
    }

    fn entry(&mut self) -> Result<[Tree; 2], Box<SyntaxError>> {
        let key = self.expression()?;
        self.expect(":")?;
        Ok([key, self.expression()?])
    }

    fn items(&mut self, close: &'static str) -> Result<Vec<Tree>, Box<SyntaxError>> {
        self.separated(close, Self::expression)
    }

    fn separated<T>(
        &mut self,
        close: &'static str,
        item: fn(&mut Self) -> Result<T, Box<SyntaxError>>,
    ) -> Result<Vec<T>, Box<SyntaxError>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                self.expect(close)?;
                break;
            }
        }
        items.shrink_to_fit();
        Ok(items)
    }
}
