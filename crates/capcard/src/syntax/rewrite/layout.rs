//! The ways to write an edit among the lines, commas and comments that are there.

use std::ops::Range;
use std::ptr;

use serde_json::Value;

use super::scalar::{self, Quotes};
use super::splice::Splice;
use super::target::{Entry, Target, entries, is_removed};
use crate::syntax::{Content, Edit, Node, Source, Span, Text};

pub(super) struct Layout<'a> {
    pub(super) source: &'a Source,
    pub(super) is_yaml: bool,
    /// All the edits that are made together.
    pub(super) targets: &'a [Target<'a>],
}

type Way = Vec<Splice>;

fn start_of(entry: Entry<'_>) -> usize {
    entry.key.map_or(entry.value.span, |key| key.span).range().start
}

impl Layout<'_> {
    /// The most faithful first.
    pub(super) fn ways(&self, target: &Target<'_>) -> Vec<Way> {
        let Target { edit, holder, entry } = *target;
        match edit {
            Edit::Set { to, .. } => self.set(entry, to),
            Edit::RenameKey { key, to } => {
                self.styles(*key).map(|it| vec![Splice::new(key.range(), it.string(to))]).collect()
            }
            Edit::Remove(_) if self.is_flow(holder) => vec![self.remove_from_flow(holder, entry)],
            Edit::Remove(_) => vec![self.remove_from_block(holder, entry)],
            Edit::AddMember { key, value, .. } => {
                let object = entry.value;
                // A merge key adds members that are written elsewhere.
                let last = entries(object).rfind(|&it| start_of(it) >= object.span.range().start);
                let styles =
                    self.styles(last.and_then(|it| it.key).map_or(object.span, |it| it.span));
                styles.map(|it| self.add(object, last, &[it.member(key, value)])).collect()
            }
            Edit::AddItems { after, items } => {
                let written =
                    |style: Quotes| Vec::from_iter(items.iter().map(|it| style.value(it)));
                self.styles(*after).map(|it| self.add(holder, Some(entry), &written(it))).collect()
            }
        }
    }

    fn styles(&self, like: Span) -> impl Iterator<Item = Quotes> {
        let first = if self.is_yaml { Quotes::of(self.source.slice(like)) } else { Quotes::Double };
        first.and_stronger()
    }

    fn set(&self, entry: Entry<'_>, to: &Value) -> Vec<Way> {
        let (span, mut ways) = (entry.value.span, Vec::new());
        if let (Some(old), Some(new)) = (entry.value.as_str(), to.as_str()) {
            let old = Text { value: old.to_owned(), span };
            ways.extend(scalar::changed_part(self.source, &old, new).map(|it| vec![it]));
        }
        // An absent value has its key's span, and a block's first line may hold a comment.
        let is_absent = entry.key.is_some_and(|key| key.span == span);
        let written = self.source.slice(span);
        let block = written.split_once('\n').filter(|_| written.starts_with(['|', '>']));
        if let (Some((header, body)), Some(new)) = (block, to.as_str()) {
            let indent = " ".repeat(body.len() - body.trim_start_matches(' ').len());
            let lines = new.trim_end_matches('\n').replace('\n', &format!("\n{indent}"));
            ways.push(vec![Splice::new(span.range(), format!("{header}\n{indent}{lines}"))]);
        }
        let comments = self.comments(entry, span.range());
        let kept = String::from_iter(comments.iter().map(|it| format!(" {it}\n")));
        ways.extend(self.styles(span).map(|style| match is_absent {
            true => vec![Splice::insert(span.range().end + 1, format!(" {}", style.value(to)))],
            false => vec![Splice::new(span.range(), style.value(to) + &kept)],
        }));
        ways
    }

    fn add(&self, holder: &Node, after: Option<Entry<'_>>, new: &[String]) -> Way {
        let Some(after) = after else {
            return vec![Splice::insert(holder.span.range().end.saturating_sub(1), new.join(", "))];
        };
        if !self.is_flow(holder) {
            let lines = self.block_entry(after);
            let (indent, dash) =
                (self.column(lines.start), if after.key.is_none() { "- " } else { "" });
            let new = new.iter().map(|it| format!("\n{:indent$}{dash}{it}", ""));
            return vec![Splice::insert(lines.end, String::from_iter(new))];
        }
        let (start, end) = (start_of(after), self.flow_end(after));
        let comma = self.comma_after(end);
        let past = comma.map_or(end, |at| at + 1);
        let indent = self.text(self.line_start(start)..start);
        let rest = self.text(past..self.line_end(past)).trim();
        if !indent.trim().is_empty() || !(rest.is_empty() || rest.starts_with(self.line_comment()))
        {
            return vec![Splice::insert(end, format!(", {}", new.join(", ")))];
        }
        let lines = format!("\n{indent}{}", new.join(&format!(",\n{indent}")));
        match comma {
            Some(_) => vec![Splice::insert(self.line_end(past), lines + ",")],
            None => vec![Splice::insert(end, ","), Splice::insert(self.line_end(past), lines)],
        }
    }

    fn remove_from_flow(&self, holder: &Node, entry: Entry<'_>) -> Way {
        let all = Vec::from_iter(entries(holder));
        let at = all.iter().position(|it| ptr::eq(it.value, entry.value)).unwrap_or(0);
        let (earlier, rest) = all.split_at(at);
        let comma_of = |entry: &Entry<'_>| self.comma_after(self.flow_end(*entry));
        let (mut range, mut way) = (start_of(entry)..self.flow_end(entry), Vec::new());
        // Strict JSON stays strict: what becomes the last entry loses its comma.
        let is_last = rest.iter().all(|it| is_removed(it.value, self.targets));
        if is_last && all.last().and_then(comma_of).is_none() {
            match earlier.last().and_then(comma_of) {
                Some(comma) if self.text(comma + 1..range.start).trim_matches(' ').is_empty() => {
                    range.start = comma;
                }
                Some(comma) => way.push(Splice::new(comma..comma + 1, "")),
                None => {}
            }
        } else if let Some(comma) = comma_of(&entry) {
            range.end = self.past_spaces(comma + 1);
        }

        way.push(self.erase(entry, range));
        way
    }

    fn remove_from_block(&self, holder: &Node, entry: Entry<'_>) -> Way {
        let mut range = self.block_entry(entry);
        if !self.text(self.line_start(range.start)..range.start).trim().is_empty() {
            // It follows a `-`, and the next member takes its place there.
            range.end = self.source.text.len() - self.rest(range.end).trim_start().len();
        }
        let is_first = entries(holder).next().is_some_and(|it| ptr::eq(it.value, entry.value));
        if !is_first || !entries(holder).all(|it| is_removed(it.value, self.targets)) {
            return vec![self.erase(entry, range)];
        }
        let empty = if entry.key.is_some() { "{}" } else { "[]" };
        let before = self.text(0..range.start).trim_end();
        let line = self.text(self.line_start(before.len())..before.len());
        let opener = match before.ends_with(':') && !line.contains('#') {
            true => Splice::insert(before.len(), format!(" {empty}")),
            false => Splice::insert(
                self.line_start(range.start),
                format!("{:1$}{empty}\n", "", self.column(range.start) + 2),
            ),
        };
        vec![opener, self.erase(entry, range)]
    }

    /// Takes out a range, and the lines that this leaves blank. Its comments stay.
    fn erase(&self, entry: Entry<'_>, mut range: Range<usize>) -> Splice {
        let (first, comments) = (self.line_start(range.start), self.comments(entry, range.clone()));
        let before = self.text(first..range.start);
        let is_alone = before.trim().is_empty();
        if is_alone && self.is_line_blank(range.end) {
            let end = self.source.text.len().min(self.line_end(range.end) + 1);
            return Splice::new(
                first..end,
                String::from_iter(comments.iter().map(|it| format!("{before}{it}\n"))),
            );
        }
        if is_alone {
            range.end = self.past_spaces(range.end);
        } else if self.is_line_blank(range.end) && comments.is_empty() {
            range.start = first + before.trim_end().len();
        }
        let (indent, gap) =
            (self.column(range.start), if before.ends_with(' ') { "" } else { " " });
        Splice::new(
            range,
            String::from_iter(comments.iter().map(|it| format!("{gap}{it}\n{:indent$}", ""))),
        )
    }

    /// The comments in a range that holds `entry`, which are outside its keys and its scalars.
    fn comments(&self, entry: Entry<'_>, range: Range<usize>) -> Vec<&str> {
        let mut scalars = Vec::new();
        self.scalars(entry, &mut scalars);
        let (mut found, mut at) = (Vec::new(), range.start);
        while at < range.end {
            if let Some(scalar) = scalars.iter().find(|it| it.contains(&at)) {
                at = scalar.end;
            } else if let Some(comment) = self.comment_at(at) {
                found.push(comment);
                at += comment.len();
            } else {
                at += 1;
            }
        }
        found
    }

    fn scalars(&self, entry: Entry<'_>, found: &mut Vec<Range<usize>>) {
        found.extend(entry.key.map(|key| key.span.range()));
        let range = entry.value.span.range();
        match entry.value.content {
            Content::List(_) | Content::Map(_) => {
                entries(entry.value).for_each(|inner| self.scalars(inner, found));
            }
            _ if self.rest(range.start).starts_with(['|', '>']) => {
                found.push(self.line_end(range.start)..range.end);
            }
            _ => found.push(range),
        }
    }

    fn comment_at(&self, at: usize) -> Option<&str> {
        let rest = self.rest(at);
        if rest.starts_with(self.line_comment()) {
            return rest.lines().next();
        }
        let length = rest.strip_prefix("/*").filter(|_| !self.is_yaml)?.find("*/")?;
        rest.get(..length + 4)
    }

    fn line_comment(&self) -> &'static str {
        if self.is_yaml { "#" } else { "//" }
    }

    fn comma_after(&self, mut at: usize) -> Option<usize> {
        loop {
            at = self.source.text.len() - self.rest(at).trim_start().len();
            match self.comment_at(at) {
                Some(comment) => at += comment.len(),
                None => return self.rest(at).starts_with(',').then_some(at),
            }
        }
    }

    fn is_flow(&self, holder: &Node) -> bool {
        let written = self.source.slice(holder.span);
        let unanchored =
            written.strip_prefix('&').and_then(|it| it.split_once(char::is_whitespace));
        let written = unanchored.map_or(written, |(_, rest)| rest.trim_start());
        match &holder.content {
            // A block list's span may start at its first item.
            Content::List(items) => {
                written.starts_with('[')
                    && items.first().is_none_or(|it| it.span.start != holder.span.start)
            }
            _ => written.starts_with('{'),
        }
    }

    /// Where an entry in brackets ends. An alias has the span of its anchor, which is earlier.
    fn flow_end(&self, entry: Entry<'_>) -> usize {
        match entry.key.filter(|key| entry.value.span.start < key.span.start) {
            Some(key) => {
                let rest = self.rest(key.span.range().end);
                let alias = rest.split([',', '}', '\n', '#']).next().unwrap_or_default();
                key.span.range().end + alias.trim_end().len()
            }
            None => entry.value.span.range().end,
        }
    }

    /// An entry of a block, from its key or its `-` to the end of its last line.
    fn block_entry(&self, entry: Entry<'_>) -> Range<usize> {
        let mut start = start_of(entry);
        if entry.key.is_none() {
            let before = self.text(0..start).trim_end();
            let line = self.line_start(before.len());
            let dash = self.text(line..before.len()).find('-').map_or(start, |at| line + at);
            start = if before.ends_with('-') { before.len() - 1 } else { dash };
        }
        let indent = self.column(start);
        let mut end = self.line_end(start.max(entry.value.span.range().end));
        let mut at = end;
        for line in self.rest(end + 1).split('\n') {
            at += 1 + line.len();
            let content = line.trim_start();
            let depth = line.len() - content.len();
            let is_own_item = entry.key.is_some() && depth == indent && content.starts_with("- ");
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            if depth <= indent && !is_own_item {
                break;
            }
            end = at;
        }
        start..end
    }

    fn text(&self, range: Range<usize>) -> &str {
        self.source.text.get(range).unwrap_or_default()
    }

    fn rest(&self, at: usize) -> &str {
        self.source.text.get(at..).unwrap_or_default()
    }

    fn past_spaces(&self, at: usize) -> usize {
        self.source.text.len() - self.rest(at).trim_start_matches([' ', '\t']).len()
    }

    fn is_line_blank(&self, from: usize) -> bool {
        self.past_spaces(from) == self.line_end(from)
    }

    fn line_start(&self, at: usize) -> usize {
        self.text(0..at).rfind('\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.rest(at).find('\n').map_or(self.source.text.len(), |length| at + length)
    }

    fn column(&self, at: usize) -> usize {
        self.text(self.line_start(at)..at).chars().count()
    }
}
