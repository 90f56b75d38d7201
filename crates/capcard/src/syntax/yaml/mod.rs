//! Reads YAML into the spanned tree.
//!
//! It works from the parser's events, because a loaded document has already lost what shows that
//! YAML read a rule differently from its author: tags, comments and how a value was quoted.

mod plain;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::str::Chars;

use saphyr_parser::{BufferedInput, Event, Marker, Parser, ScalarStyle, ScanError};

use super::tree::MAX_DEPTH;
use super::{Content, Node, Problem, Problems, Source, Span, Text};
use crate::base::text::{escape, quoted};

/// Aliases may copy this many bytes, and four times the card's size, so that none is a bomb.
const COPIED_BYTES: usize = 32 << 20;
const QUOTE_IT: &str = "put the whole value in single quotes, or on its own line after `>-`";

type Parsed<T> = Result<T, Box<Problem>>;

pub(super) fn parse(source: &Source, problems: &mut Problems) -> Option<Node> {
    let mut reader = Reader {
        source,
        problems,
        parser: Parser::new_from_iter(source.text.chars()),
        wide: wide_characters(&source.text),
        anchors: HashMap::new(),
        room: COPIED_BYTES.saturating_add(source.text.len().saturating_mul(4)),
    };
    reader.stream().map_err(|problem| problems.push(*problem)).ok()
}

/// For each character of several bytes, the character and byte offsets just past it.
fn wide_characters(text: &str) -> Vec<(usize, usize)> {
    let wide = text.char_indices().enumerate().filter(|(_, (_, c))| !c.is_ascii());
    wide.map(|(index, (at, c))| (index + 1, at + c.len_utf8())).collect()
}

fn syntax(span: Span, message: impl Into<String>) -> Problem {
    Problem::error("syntax", span, message)
}

fn tag_problem(span: Span) -> Problem {
    syntax(span, "YAML reads a value that starts with `!` as a tag, and drops that part")
        .help(QUOTE_IT)
}

/// Whether a value on this line starts with `!`; what follows one is often not YAML at all.
fn has_tag(line: &str) -> bool {
    let unquoted = line.split(['"', '\'']).next().unwrap_or(line);
    unquoted.split(':').any(|value| value.trim_start_matches([' ', '-', '[']).starts_with('!'))
}

fn too_deep(span: Span) -> Box<Problem> {
    let message = format!("the card is nested more than {MAX_DEPTH} levels deep");
    Box::new(Problem::error("too-large", span, message))
}

/// About how much memory a copy of `node` takes, and how deep it is.
fn extent(node: &Node) -> (usize, usize) {
    let keys: usize =
        node.members().iter().map(|(key, _)| size_of::<Text>() + key.value.len()).sum();
    let own = size_of::<Node>() + keys + node.as_str().map_or(0, str::len);
    let inside = node.items().iter().chain(node.members().iter().map(|(_, node)| node));
    inside.map(extent).fold((own, 0), |all, inner| (all.0 + inner.0, all.1.max(inner.1 + 1)))
}

struct Reader<'a> {
    source: &'a Source,
    problems: &'a mut Problems,
    parser: Parser<'a, BufferedInput<Chars<'a>>>,
    /// The parser counts characters, and spans count bytes.
    wide: Vec<(usize, usize)>,
    anchors: HashMap<usize, Node>,
    room: usize,
}

impl<'a> Reader<'a> {
    fn offset(&self, marker: &Marker) -> usize {
        let before = self.wide.partition_point(|&(index, _)| index <= marker.index());
        let last = before.checked_sub(1).and_then(|last| self.wide.get(last));
        last.map_or(marker.index(), |(index, at)| at + (marker.index() - index))
    }

    fn next(&mut self) -> Parsed<(Event<'a>, Span)> {
        match self.parser.next_event() {
            Some(Ok((event, at))) => {
                Ok((event, self.source.span(self.offset(&at.start)..self.offset(&at.end))))
            }
            Some(Err(error)) => Err(Box::new(self.rejected(&error))),
            None => Err(Box::new(syntax(
                self.source.top(),
                "the card is not valid YAML: it ends early",
            ))),
        }
    }

    fn rejected(&self, error: &ScanError) -> Problem {
        let at = self.offset(error.marker());
        let span = self.source.span(at..at + 1);
        let line = self.source.line_text(span.line);
        let indent = line.chars().take_while(|c| c.is_whitespace());
        let advice = match self.source.slice(span) {
            _ if has_tag(line) => return tag_problem(span),
            _ if line.starts_with("```") => "remove the Markdown code fence around the card",
            "*" => "a value that starts with `*` is an alias in YAML; put a glob in single quotes",
            _ if indent.clone().any(|c| c == '\t') => "indent with spaces: YAML has no tabs there",
            _ if indent.clone().any(|c| c != ' ') => "replace the no-break spaces with plain ones",
            _ if line.trim_start().starts_with("//") => "a comment starts with `#`",
            _ if error.info().contains("escape") => "in single quotes, a backslash is itself",
            _ => {
                "check the indentation, and put a value that holds `: `, `,` or brackets in quotes"
            }
        };
        syntax(span, format!("the card is not valid YAML: {}", escape(error.info()))).help(advice)
    }

    fn stream(&mut self) -> Parsed<Node> {
        // The parser would take it for the end of the text.
        if let Some(at) = self.source.text.find('\0') {
            return Err(Box::new(syntax(self.source.span(at..at + 1), "the card holds a NUL")));
        }
        let mut card = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => break,
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::Scalar(text, ScalarStyle::Plain, 0, None), _) if text.is_empty() => {}
                (_, span) if card.is_some() => {
                    let problem = syntax(span, "the file holds a second YAML document");
                    let advice = "remove the `---` above it, or give each card its own file";
                    return Err(Box::new(problem.help(advice)));
                }
                (event, span) => card = Some(self.node(event, span, None, 0)?),
            }
        }
        let empty = syntax(self.source.top(), "the card is empty");
        card.ok_or_else(|| Box::new(empty.help("`capcard init` writes a card to start from")))
    }

    /// Reads the node that `event` starts, which is the value of `key` or else a list's item.
    fn node(
        &mut self,
        event: Event<'a>,
        span: Span,
        key: Option<&Text>,
        depth: usize,
    ) -> Parsed<Node> {
        let (anchor, node) = match event {
            Event::Scalar(_, _, _, Some(_))
            | Event::SequenceStart(_, Some(_))
            | Event::MappingStart(_, Some(_)) => return Err(Box::new(tag_problem(span))),
            Event::Scalar(text, style, anchor, None) => {
                let span = self.up_to_closing_quote(self.value_span(span, anchor)?, style);
                (anchor, self.scalar(Text { value: text.into_owned(), span }, style, key))
            }
            Event::Alias(anchor) => return self.copy(anchor, span, depth),
            _ if depth >= MAX_DEPTH => return Err(too_deep(span)),
            Event::SequenceStart(anchor, None) => (anchor, self.list(span, depth + 1)?),
            Event::MappingStart(anchor, None) => (anchor, self.map(span, depth + 1)?),
            _ => {
                return Err(Box::new(syntax(span, "the card is not valid YAML: expected a value")));
            }
        };
        if anchor != 0 {
            self.spend(extent(&node).0, span)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// A scalar's span, less its anchor and the blank lines after a block.
    fn value_span(&self, span: Span, anchor: usize) -> Parsed<Span> {
        let written = self.source.slice(span).trim_end();
        let mut value = written;
        if anchor != 0 {
            let (name, rest) = written.split_once(char::is_whitespace).unwrap_or((written, ""));
            if !name.chars().skip(1).all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
                let message = format!("YAML reads {} as an anchor, and drops it", quoted(name));
                return Err(Box::new(syntax(span, message).help(QUOTE_IT)));
            }
            value = rest.trim_start();
        }
        let end = span.range().start + written.len();
        Ok(self.source.span(end - value.len()..end))
    }

    /// The parser's span of a quoted scalar takes in a comment that follows it.
    fn up_to_closing_quote(&self, span: Span, style: ScalarStyle) -> Span {
        let (quote, escape) = match style {
            ScalarStyle::SingleQuoted => ('\'', '\''),
            ScalarStyle::DoubleQuoted => ('"', '\\'),
            _ => return span,
        };
        let mut characters = self.source.slice(span).char_indices().skip(1).peekable();
        while let Some((at, c)) = characters.next() {
            let is_escape = c == escape
                && characters.next_if(|&(_, next)| c != quote || next == quote).is_some();
            if c == quote && !is_escape {
                let start = span.range().start;
                return self.source.span(start..start + at + 1);
            }
        }
        span
    }

    fn scalar(&mut self, text: Text, style: ScalarStyle, key: Option<&Text>) -> Node {
        if style != ScalarStyle::Plain {
            return Node { span: text.span, content: Content::String(text.value) };
        }
        // An absent value has no place of its own.
        let span = key.filter(|_| text.value.is_empty()).map_or(text.span, |key| key.span);
        let key = key.map(|key| key.value.as_str());
        Node { span, content: plain::content(self.source, text, key, self.problems) }
    }

    fn spend(&mut self, bytes: usize, span: Span) -> Parsed<()> {
        let message = "the card's aliases make it too large";
        let room = self.room.checked_sub(bytes);
        self.room = room.ok_or_else(|| Problem::error("too-large", span, message))?;
        Ok(())
    }

    fn copy(&mut self, anchor: usize, span: Span, depth: usize) -> Parsed<Node> {
        let inside_itself = || syntax(span, "this alias is inside the value that it names");
        let node = self.anchors.get(&anchor).cloned().ok_or_else(inside_itself)?;
        let (bytes, height) = extent(&node);
        self.spend(bytes, span)?;
        if depth + height >= MAX_DEPTH { Err(too_deep(span)) } else { Ok(node) }
    }

    /// A flow collection ends at its bracket, and a block with its last value.
    fn enclosing(&self, start: Span, last: Option<&Node>, closer: Span) -> Span {
        let has_bracket = matches!(self.source.slice(closer).chars().next(), Some(']' | '}'));
        let end = if has_bracket { closer.start + 1 } else { last.map_or(0, |last| last.span.end) };
        Span { end: end.max(start.end), ..start }
    }

    fn list(&mut self, start: Span, depth: usize) -> Parsed<Node> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, closer) => {
                    let span = self.enclosing(start, items.last(), closer);
                    return Ok(Node { span, content: Content::List(items) });
                }
                (event, span) => items.push(self.node(event, span, None, depth)?),
            }
        }
    }

    fn map(&mut self, start: Span, depth: usize) -> Parsed<Node> {
        let mut members: Vec<(Text, Node)> = Vec::new();
        let mut merge_key = None;
        let closer = loop {
            let key = match self.next()? {
                (Event::MappingEnd, closer) => break closer,
                (Event::Scalar(_, _, _, Some(_)), span) => return Err(Box::new(tag_problem(span))),
                (Event::Scalar(name, style, 0, None), span) => {
                    if style == ScalarStyle::Plain && name == "<<" {
                        merge_key = merge_key.or(Some(span));
                    }
                    let key = Text { value: name.into_owned(), span };
                    if style == ScalarStyle::Plain
                        && let Some(problem) = plain::false_space(&key, true)
                    {
                        self.problems.push(problem);
                    }
                    key
                }
                (_, span) => {
                    let problem = syntax(span, "a key must be a name, with no anchor or alias");
                    return Err(Box::new(problem.help(QUOTE_IT)));
                }
            };
            let (event, span) = self.next()?;
            let value = self.node(event, span, Some(&key), depth)?;
            members.push((key, value));
        };
        let span = self.enclosing(start, members.last().map(|(_, value)| value), closer);
        let mut content = Content::map(members, self.problems);
        if let Content::Map(members) = &mut content
            && let Some(at) = members.iter().position(|(key, _)| Some(key.span) == merge_key)
        {
            let (key, merged) = members.remove(at);
            merge(members, &key, merged)?;
        }
        Ok(Node { span, content })
    }
}

/// Adds the members of the objects after `<<`, but for those that are already there.
fn merge(members: &mut Vec<(Text, Node)>, key: &Text, merged: Node) -> Parsed<()> {
    let objects = match merged.content {
        Content::List(items) => items,
        _ => vec![merged],
    };
    let mut names: HashSet<_> = members.iter().map(|(key, _)| key.value.clone()).collect();
    for object in objects {
        let Content::Map(more) = object.content else {
            return Err(Box::new(syntax(key.span, "`<<` merges an object, or a list of objects")));
        };
        members.extend(more.into_iter().filter(|(key, _)| names.insert(key.value.clone())));
    }
    Ok(())
}
