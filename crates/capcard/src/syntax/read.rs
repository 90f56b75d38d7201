//! Reads typed values out of the tree, reporting each one that has the wrong form.

use super::{Content, Edit, Node, Problem, Problems, Span, Text};
use crate::base::text::quoted;

impl Node {
    /// Where `key` is written in this object; the object's own span if it is not.
    pub(crate) fn key_span(&self, key: &str) -> Span {
        let member = self.members().iter().find(|(name, _)| name.value == key);
        member.map_or(self.span, |(name, _)| name.span)
    }

    /// The error for a value of `key` that is not `wanted`, such as "a string".
    pub(crate) fn mismatch(&self, key: &str, wanted: &str) -> Problem {
        let message = format!("{} must be {wanted}, not {}", quoted(key), self.describe());
        Problem::error("invalid-value", self.span, message)
    }

    /// Whether this is an object. Reports each of its keys that is not among `known`.
    pub(crate) fn is_object_of(&self, what: &str, known: &[&str], problems: &mut Problems) -> bool {
        self.has_only_keys(what, known, |_| false, problems)
    }

    /// As [`Self::is_object_of`], for a part of a card that may also have keys named `x-…`.
    pub(crate) fn is_extensible_object_of(
        &self,
        what: &str,
        known: &[&str],
        problems: &mut Problems,
    ) -> bool {
        self.has_only_keys(what, known, |key| key.starts_with("x-"), problems)
    }

    fn has_only_keys(
        &self,
        what: &str,
        known: &[&str],
        is_ignored: fn(&str) -> bool,
        problems: &mut Problems,
    ) -> bool {
        let Content::Map(members) = &self.content else {
            let message = format!("{what} must be an object, not {}", self.describe());
            problems.push(Problem::error("invalid-value", self.span, message));
            return false;
        };
        let is_unknown = |key: &str| !known.contains(&key) && !is_ignored(key);
        for (key, _) in members.iter().filter(|(key, _)| is_unknown(&key.value)) {
            let message = format!("{what} has no key {}", quoted(&key.value));
            let problem = Problem::error("unknown-key", key.span, message);
            problems.push(problems.corrected(
                problem,
                &key.value,
                || known.iter().copied(),
                Edit::rename,
            ));
            if problems.are_plenty() {
                break;
            }
        }
        true
    }

    /// Reports that this object lacks `key`, if it does.
    pub(crate) fn must_have(&self, what: &str, key: &str, problems: &mut Problems) {
        if self.get(key).is_none() {
            let message = format!("{what} needs {}", quoted(key));
            problems.push(Problem::error("missing-key", self.span, message));
        }
    }

    /// This node as a string; `key` is what the error calls it.
    pub(crate) fn to_text(&self, key: &str, problems: &mut Problems) -> Option<Text> {
        let text = self.as_str().map(|value| Text { value: value.to_owned(), span: self.span });
        if text.is_none() {
            problems.push(self.mismatch(key, "a string"));
        }
        text
    }

    pub(crate) fn text(&self, key: &str, problems: &mut Problems) -> Option<Text> {
        self.get(key)?.to_text(key, problems)
    }

    pub(crate) fn flag(&self, key: &str, problems: &mut Problems) -> Option<bool> {
        let node = self.get(key)?;
        let Content::Bool(flag) = node.content else {
            problems.push(node.mismatch(key, "`true` or `false`"));
            return None;
        };
        Some(flag)
    }

    pub(crate) fn list(&self, key: &str, problems: &mut Problems) -> Option<&[Node]> {
        let node = self.get(key)?;
        let Content::List(items) = &node.content else {
            problems.push(node.mismatch(key, "a list"));
            return None;
        };
        Some(items)
    }

    /// A list of strings.
    pub(crate) fn texts(&self, key: &str, problems: &mut Problems) -> Option<Vec<Text>> {
        let items = self.list(key, problems)?.iter();
        let each = format!("{key}[]");
        Some(items.filter_map(|item| item.to_text(&each, problems)).collect())
    }

    /// The members of the object under `key`; none if it is absent.
    pub(crate) fn entries(&self, key: &str, problems: &mut Problems) -> &[(Text, Node)] {
        let Some(node) = self.get(key) else { return &[] };
        if !matches!(node.content, Content::Map(_)) {
            problems.push(node.mismatch(key, "an object"));
        }
        node.members()
    }

    /// The meaning of one of a few words.
    pub(crate) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[(&str, T)],
        problems: &mut Problems,
    ) -> Option<T> {
        let word = self.text(key, problems)?;
        let chosen = choices.iter().find(|(name, _)| *name == word.value);
        if chosen.is_none() {
            let message = format!("{} cannot be {}", quoted(key), quoted(&word.value));
            let problem = Problem::error("invalid-value", word.span, message);
            let names = || choices.iter().map(|(name, _)| *name);
            problems.push(problems.corrected(problem, &word.value, names, Edit::set_text));
        }
        chosen.map(|&(_, meaning)| meaning)
    }
}
