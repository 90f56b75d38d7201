//! Reads around the cursor in an expression that may be unfinished.

use std::ops::Range;

use crate::checks::expr::EachKind;

pub(super) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) struct Scan<'e> {
    text: &'e str,
    /// The text, byte for byte, with `_` inside strings and spaces for comments.
    masked: String,
    /// The strings, each from its opening quote up to its closing one.
    strings: Vec<Range<usize>>,
}

impl<'e> Scan<'e> {
    pub(super) fn new(text: &'e str) -> Self {
        let (mut masked, mut strings) = (String::new(), Vec::new());
        let (mut is_escaped, mut in_comment) = (false, false);
        // Where the open string starts, its quote, and whether it is raw.
        let mut open: Option<(usize, char, bool)> = None;
        for (at, c) in text.char_indices() {
            let shown = match open {
                Some((start, quote, _)) if c == quote && !is_escaped => {
                    strings.push(start..at);
                    open = None;
                    c
                }
                Some((_, _, is_raw)) => {
                    is_escaped = c == '\\' && !is_escaped && !is_raw;
                    '_'
                }
                None if in_comment || text.get(at..at + 2) == Some("//") => {
                    in_comment = c != '\n';
                    ' '
                }
                None if matches!(c, '"' | '\'') => {
                    open = Some((at, c, masked.ends_with('r')));
                    c
                }
                None if c.is_ascii() => c,
                None => '?',
            };
            masked.extend(std::iter::repeat_n(shown, c.len_utf8()));
        }
        strings.extend(open.map(|(start, ..)| start..text.len()));
        Self { text, masked, strings }
    }

    pub(super) fn slice(&self, range: Range<usize>) -> &'e str {
        self.text.get(range).unwrap_or_default()
    }

    /// What comes before `at`, masked, and without white space at its end.
    pub(super) fn head(&self, at: usize) -> &str {
        self.masked.get(..at).unwrap_or_default().trim_end()
    }

    /// The inside of the string that `at` is in.
    pub(super) fn string_at(&self, at: usize) -> Option<Range<usize>> {
        let string = self.strings.iter().find(|it| it.start < at && at <= it.end)?;
        Some(string.start + 1..string.end)
    }

    pub(super) fn word_at(&self, at: usize) -> Range<usize> {
        let (before, after) = self.masked.split_at_checked(at).unwrap_or_default();
        let end = at + after.len() - after.trim_start_matches(is_word).len();
        before.trim_end_matches(is_word).len()..end
    }

    /// The name with its fields, keys and calls that ends at `end`, such as `facts.a[b].trim()`.
    pub(super) fn operand_before(&self, end: usize) -> &'e str {
        let head = self.head(end);
        let (mut start, mut depth, mut follows_dot) = (head.len(), 0_usize, false);
        for (at, c) in head.char_indices().rev() {
            match c {
                ')' | ']' | '}' => depth += 1,
                '(' | '[' | '{' if depth > 0 => depth -= 1,
                _ if depth > 0 || is_word(c) || matches!(c, '.' | '"' | '\'') => {}
                _ if c.is_whitespace() && follows_dot => continue,
                _ => break,
            }
            (start, follows_dot) = (at, c == '.');
        }
        self.slice(start..head.len())
    }

    /// What stands before the dot, if one comes just before `at`.
    pub(super) fn receiver(&self, at: usize) -> Option<&'e str> {
        Some(self.operand_before(self.head(at).strip_suffix('.')?.len()))
    }

    /// Past the brackets of a call, if they open at `at` and are closed.
    pub(super) fn past_call(&self, at: usize) -> usize {
        let rest = self.masked.get(at..).filter(|rest| rest.starts_with('(')).unwrap_or_default();
        let mut depth = 0;
        let closing = rest.find(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        });
        at + closing.map_or(0, |closing| closing + 1)
    }

    /// The brackets that are open at `at`, from the outermost in.
    fn open_brackets(&self, at: usize) -> Vec<usize> {
        let mut open = Vec::new();
        for (at, c) in self.head(at).char_indices() {
            match c {
                '(' | '[' | '{' => open.push(at),
                ')' | ']' | '}' => _ = open.pop(),
                _ => {}
            }
        }
        open
    }

    /// The function whose first argument starts at `at`.
    pub(super) fn function_before(&self, at: usize) -> Option<&'e str> {
        Some(self.slice(self.word_at(self.head(at).strip_suffix('(')?.len())))
    }

    /// What is indexed, if its key starts at `at`.
    pub(super) fn indexed_before(&self, at: usize) -> Option<&'e str> {
        Some(self.operand_before(self.head(at).strip_suffix('[')?.len()))
    }

    /// What a value that starts at `at` is compared with, by `==`, `!=` or `in […]`.
    pub(super) fn compared_with(&self, at: usize) -> Option<&'e str> {
        let head = self.head(at);
        if let Some(left) = head.strip_suffix("==").or(head.strip_suffix("!=")) {
            return Some(self.operand_before(left.len()));
        }
        let list = self.open_brackets(at).pop().filter(|_| head.ends_with(['[', ',']))?;
        let left = self.head(list).strip_suffix("in").filter(|it| !it.ends_with(is_word))?;
        Some(self.operand_before(left.len()))
    }

    /// The methods such as `all` whose bodies hold `at`: what each goes through, and its names.
    pub(super) fn binders(&self, at: usize) -> Vec<(&'e str, Vec<&'e str>)> {
        let binder = |open: usize| {
            let method = self.word_at(open);
            EachKind::ALL.iter().find(|kind| kind.name() == self.slice(method.clone()))?;
            let (names, _) = self.slice(open + 1..at).rsplit_once(',')?;
            let names = names.split(',').take(2).map(str::trim);
            let names = names.take_while(|name| !name.is_empty() && name.chars().all(is_word));
            Some((self.receiver(method.start)?, names.collect()))
        };
        self.open_brackets(at).into_iter().take(32).filter_map(binder).collect()
    }

    /// A whole expression that has the type which `part` has at `at`, where it may use local names.
    pub(super) fn with_locals(&self, part: &str, at: usize) -> String {
        let inside_out = self.binders(at).into_iter().rev();
        inside_out.fold(part.to_owned(), |body, (over, names)| {
            format!("{over}.map({}, {body})[0]", names.join(", "))
        })
    }
}
