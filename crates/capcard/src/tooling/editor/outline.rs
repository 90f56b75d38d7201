//! Makes the likeliest tree of any text, since a card is broken for as long as it is being typed.
//!
//! Only the editor's help rests on it. Diagnostics come from the real parsers.

use super::anchors::{Anchors, merged};
use crate::base::json::Number;
use crate::syntax::{Content, Node, Source, Text};

const DEEPEST: usize = 64;

pub(super) fn outline(source: &Source) -> Node {
    let read = |goes_by_indentation| {
        let mut reader = Reader {
            source,
            at: 0,
            depth: 0,
            is_json: !source.is_yaml(),
            goes_by_indentation,
            is_unbalanced: false,
            anchor: None,
            anchors: Anchors::default(),
        };
        (reader.block(0), reader.is_unbalanced)
    };
    match read(false) {
        (tree, false) => tree,
        _ => read(true).0,
    }
}

struct Reader<'s> {
    source: &'s Source,
    at: usize,
    depth: usize,
    is_json: bool,
    /// Whether a bracket that was left open ends where its indentation does.
    goes_by_indentation: bool,
    is_unbalanced: bool,
    /// The name of the value that comes next.
    anchor: Option<&'s str>,
    anchors: Anchors<'s>,
}

fn is_gap(rest: &str) -> bool {
    rest.chars().next().is_none_or(char::is_whitespace)
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

/// The length of the scalar without quotes that `text` starts with.
fn plain_length(text: &str, in_brackets: bool) -> usize {
    let ends = |&(at, c): &(usize, char)| {
        let after = text.get(at + c.len_utf8()..).unwrap_or_default();
        match c {
            '\n' => true,
            ':' => is_gap(after),
            ' ' => after.starts_with('#'),
            ',' | '[' | ']' | '{' | '}' => in_brackets,
            _ => false,
        }
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

fn starts_with_key(text: &str) -> bool {
    let line = first_line(text);
    let after = match line.chars().next() {
        Some(quote @ ('"' | '\'')) => line.splitn(3, quote).nth(2).map(str::trim_start),
        Some('[' | '{') => None,
        _ => line.get(plain_length(line, false)..),
    };
    after.is_some_and(|after| after.starts_with(':'))
}

impl<'s> Reader<'s> {
    fn rest(&self) -> &'s str {
        self.source.text.get(self.at..).unwrap_or_default()
    }

    fn line(&self) -> &'s str {
        self.source.line_text(self.source.span(self.at..self.at).line)
    }

    fn column(&self) -> usize {
        self.line().len().saturating_sub(first_line(self.rest()).len())
    }

    fn node(&self, start: usize, content: Content) -> Node {
        Node { span: self.source.span(start..self.at), content }
    }

    fn take(&mut self, sign: char) -> bool {
        let is_there = self.rest().starts_with(sign);
        self.at += usize::from(is_there);
        is_there
    }

    /// Passes white space, comments, and YAML's directives and anchors. Returns whether that left the line.
    fn skip(&mut self) -> bool {
        let start = self.at;
        loop {
            let rest = self.rest().trim_start();
            self.at = self.source.text.len() - rest.len();
            self.at += match rest.as_bytes() {
                [b'#', ..] | [b'/', b'/', ..] | [b'-', b'-', b'-', ..] => first_line(rest).len(),
                [b'%', b'A'..=b'Z', ..] if self.depth == 0 => first_line(rest).len(),
                [b'/', b'*', ..] if self.is_json => rest.find("*/").map_or(rest.len(), |at| at + 2),
                [b'&', b'a'..=b'z' | b'A'..=b'Z', ..] => {
                    let length = rest.find(char::is_whitespace).unwrap_or(rest.len());
                    self.anchor = rest.get(1..length);
                    length
                }
                _ => break,
            };
        }
        self.source.text.get(start..self.at).is_some_and(|passed| passed.contains('\n'))
    }

    /// Reads a value, and keeps it if an anchor came before it.
    fn anchored(&mut self, read: impl FnOnce(&mut Self) -> Node) -> Node {
        let (name, node) = (self.anchor.take(), read(self));
        if let Some(name) = name {
            self.anchors.keep(name, &node);
        }
        node
    }

    fn is_at_dash(&self) -> bool {
        self.rest().strip_prefix('-').is_some_and(is_gap)
    }

    /// Moves to the next entry of a block, and says whether there is one.
    fn next_entry(&mut self, column: usize) -> bool {
        loop {
            self.skip();
            if self.rest().is_empty() || self.column() <= column {
                return !self.rest().is_empty() && self.column() == column;
            }
            self.at += first_line(self.rest()).len();
        }
    }

    /// A value that is indented by at least `least`.
    fn block(&mut self, least: usize) -> Node {
        self.skip();
        self.anchored(|reader| reader.block_here(least))
    }

    fn block_here(&mut self, least: usize) -> Node {
        let (start, column, rest) = (self.at, self.column(), self.rest());
        if rest.is_empty() || column < least || self.depth > DEEPEST {
            return self.node(start, Content::Null);
        }
        // The first key of a map may be the one that is still being typed.
        let next = rest.lines().skip(1).find(|line| !line.trim().is_empty());
        let has_sibling = !rest.starts_with(['[', '{', '|', '>'])
            && next.is_some_and(|it| indentation(it) == column && starts_with_key(it.trim_start()));
        self.depth += 1;
        let node = if self.is_at_dash() {
            let mut items = Vec::new();
            while self.next_entry(column) && self.is_at_dash() {
                self.at += 1;
                items.push(self.block(column + 1));
            }
            self.node(start, Content::List(items))
        } else if starts_with_key(rest) || has_sibling {
            let mut members = Vec::new();
            while self.next_entry(column) && !self.is_at_dash() {
                members.push(self.block_member(column));
            }
            self.node(start, Content::Map(merged(members)))
        } else {
            self.inline(least)
        };
        self.depth -= 1;
        node
    }

    fn block_member(&mut self, column: usize) -> (Text, Node) {
        let key = self.scalar(usize::MAX, false);
        self.at += indentation(self.rest());
        let value = match (self.take(':'), self.skip()) {
            (false, _) => self.node(self.at, Content::Null),
            (true, false) => self.anchored(|reader| reader.inline(column + 1)),
            (true, true) => self.block(column + usize::from(!self.is_at_dash())),
        };
        (key, value)
    }

    /// A value that starts here, and may go on over lines that are indented by at least `least`.
    fn inline(&mut self, least: usize) -> Node {
        let (start, rest) = (self.at, self.rest());
        if rest.starts_with(['[', '{']) {
            return self.brackets();
        }
        if !rest.starts_with(['|', '>']) {
            return self.value(least, false);
        }
        self.at += first_line(rest).len();
        let (body, lines) = (self.at, self.rest().split('\n').skip(1));
        let inside = lines.take_while(|it| it.trim().is_empty() || indentation(it) >= least);
        self.at += inside.map(|line| line.len() + 1).sum::<usize>();
        let text = self.source.text.get(body..self.at).unwrap_or_default();
        self.node(start, Content::String(text.trim().to_owned()))
    }

    fn brackets(&mut self) -> Node {
        let (start, is_map) = (self.at, self.rest().starts_with('{'));
        let (opened_at, closer) = (indentation(self.line()), if is_map { '}' } else { ']' });
        let is_top = self.depth == 1;
        let (mut items, mut members) = (Vec::new(), Vec::new());
        self.at += 1;
        self.depth += 1;
        loop {
            let before = self.at;
            let is_new_line = self.skip();
            let is_outside = self.goes_by_indentation && is_new_line && !is_top && {
                let own_closer = usize::from(self.rest().starts_with(closer));
                self.column() + own_closer <= opened_at
            };
            if !is_outside && self.take(closer) {
                break;
            }
            if is_top && self.goes_by_indentation && self.take(if is_map { ']' } else { '}' }) {
                continue;
            }
            let is_end = self.rest().is_empty() || self.rest().starts_with([']', '}']);
            if is_outside || is_end || self.depth > DEEPEST {
                (self.at, self.is_unbalanced) = (before, true);
                break;
            }
            if self.take(',') || self.take(':') {
                continue;
            }
            if !is_map || self.rest().starts_with(['[', '{']) {
                items.push(self.item(opened_at + 1));
                continue;
            }
            let key = self.scalar(usize::MAX, true);
            self.at += indentation(self.rest());
            let (mut value, has_colon) = (self.node(self.at, Content::Null), self.take(':'));
            let after = self.at;
            if has_colon && !(self.skip() && starts_with_key(self.rest())) {
                value = self.item(opened_at + 1);
            } else {
                self.at = after;
            }
            members.push((key, value));
        }
        self.depth -= 1;
        self.node(start, if is_map { Content::Map(merged(members)) } else { Content::List(items) })
    }

    fn item(&mut self, least: usize) -> Node {
        self.anchored(|reader| match reader.rest().starts_with(['[', '{']) {
            true => reader.brackets(),
            false => reader.value(least, true),
        })
    }

    fn value(&mut self, least: usize, in_brackets: bool) -> Node {
        let is_quoted = self.rest().starts_with(['"', '\'']);
        let Text { value, span } = self.scalar(least, in_brackets);
        if !is_quoted && let Some(node) = self.anchors.alias(&value) {
            return node;
        }
        let content = match value.as_str() {
            _ if is_quoted => Content::String(value),
            "" | "null" => Content::Null,
            "true" | "false" => Content::Bool(value == "true"),
            text => match text.parse::<serde_json::Number>().ok().and(Number::parse(text)) {
                Some(number) => Content::Number(number),
                None => Content::String(value),
            },
        };
        Node { span, content }
    }

    /// Whether the line after this line break belongs to the same scalar.
    fn goes_on(&self, least: usize) -> bool {
        let next = self.rest().strip_prefix('\n').map(first_line).unwrap_or_default();
        let text = next.trim_start();
        let is_text = !text.is_empty() && !text.starts_with('#') && !starts_with_key(text);
        !self.is_json && is_text && indentation(next) >= least
    }

    fn scalar(&mut self, least: usize, in_brackets: bool) -> Text {
        let (start, mut value) = (self.at, String::new());
        let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.take(quote)) else {
            loop {
                let length = plain_length(self.rest(), in_brackets);
                value.push_str(self.rest().get(..length).unwrap_or_default());
                self.at += length;
                if in_brackets || !self.goes_on(least) {
                    break;
                }
                value.push('\n');
                self.at += 1;
            }
            value.truncate(value.trim_end().len());
            return Text { value, span: self.source.span(start..self.at) };
        };
        while let Some(c) = self.rest().chars().next() {
            if c == '\n' && !self.goes_on(least) {
                break;
            }
            self.at += c.len_utf8();
            match c {
                '\'' if c == quote && self.take('\'') => value.push(c),
                _ if c == quote => break,
                '\\' if quote == '"' => {
                    let escaped = ['"', '\\', '/', 'n', 't'].into_iter().find(|&it| self.take(it));
                    value.push(escaped.map_or(c, |it| if it.is_alphabetic() { '\n' } else { it }));
                }
                _ => value.push(c),
            }
        }
        Text { value, span: self.source.span(start..self.at) }
    }
}
