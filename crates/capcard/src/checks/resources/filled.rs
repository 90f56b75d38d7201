//! The lists that name principal facts, as they read for one principal.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Refusal;
use super::hosts::{HostList, Origin};
use super::paths::PathList;
use super::placeholders::{fill, host_stand_in};
use crate::Principal;
use crate::syntax::Span;

/// One principal, and the path lists of one card as they read for it.
#[derive(Debug, Default)]
pub(crate) struct FilledLists {
    pub(crate) principal: Principal,
    /// By the place of each list's key. A list is compiled when it is first consulted.
    paths: Mutex<HashMap<Span, Arc<PathList>>>,
}

fn is_one_name(value: &str) -> bool {
    !matches!(value, "" | "." | "..")
        && !value.starts_with('~')
        && !value.contains(|c: char| c == '/' || c == '\\' || c.is_control())
}

fn is_one_label(value: &str) -> bool {
    (1..=63).contains(&value.len())
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !value.starts_with('-')
        && !value.ends_with('-')
}

impl FilledLists {
    pub(crate) fn new(principal: Principal) -> Self {
        Self { principal, paths: Mutex::default() }
    }

    /// Asks `question` of `list` with its placeholders filled in.
    pub(super) fn ask<T>(
        &self,
        list: &PathList,
        question: impl FnOnce(&PathList) -> T,
    ) -> Result<T, Refusal> {
        if list.facts.is_empty() {
            return Ok(question(list));
        }
        let known = self.paths.lock().get(&list.key).cloned();
        let filled = match known {
            Some(filled) => filled,
            None => {
                let why = "a principal fact in this list is not one name of a file or a folder";
                let filled = self.values(&list.facts, is_one_name).and_then(|it| list.filled(&it));
                let filled = Arc::new(filled.ok_or(Refusal::of_error(list.key, why))?);
                self.paths.lock().insert(list.key, Arc::clone(&filled));
                filled
            }
        };
        Ok(question(&filled))
    }

    pub(super) fn has_host(&self, list: &HostList, origin: &Origin) -> Result<bool, Refusal> {
        if list.facts.is_empty() {
            return Ok(list.entries.iter().any(|(entry, _)| entry.matches(origin)));
        }
        let why = "a principal fact in this list is not one label in lower case";
        let values =
            self.values(&list.facts, is_one_label).ok_or(Refusal::of_error(list.key, why))?;
        Ok(list.entries.iter().any(|(entry, _)| {
            let mut entry = entry.clone();
            entry.origin.host = fill(&entry.origin.host, &values, host_stand_in);
            entry.matches(origin)
        }))
    }

    /// Each of `facts` with its value, unless one is missing or unfit.
    fn values<'a>(
        &'a self,
        facts: &'a [String],
        fits: fn(&str) -> bool,
    ) -> Option<Vec<(&'a str, &'a str)>> {
        let with_value = |fact: &'a String| {
            Some((fact.as_str(), self.principal.get(fact).filter(|value| fits(value))?))
        };
        facts.iter().map(with_value).collect()
    }
}
