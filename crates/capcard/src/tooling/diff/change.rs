//! One thing that an edit does.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::Witness;
use crate::base::span::Span;
use crate::base::text::{escape, quoted};
use crate::base::verdict::Check;
use crate::card::policy::{Policy, Tool};

/// What a [`Change`] does to the grant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effect {
    /// It grants more, or cannot be shown not to.
    Wider,
    /// It may refuse more, and grants nothing.
    Narrower,
    /// It changes no verdict, but a reviewer should see it.
    Neutral,
}

impl Effect {
    pub(super) fn stricter_if(is_stricter: bool) -> Self {
        if is_stricter { Self::Narrower } else { Self::Wider }
    }
}

/// One thing that an edit does.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Change {
    effect: Effect,
    message: String,
    tool: Option<String>,
    #[serde(skip_serializing_if = "is_at_most_one")]
    tools: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    old_file: Option<String>,
    old_line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_file: Option<String>,
    new_line: Option<u32>,
    pub(super) witness: Option<Witness>,
    /// The check at which the old card would stop a witness.
    #[serde(skip)]
    pub(super) check: Option<Check>,
    /// The tool whose later call shows it, if it is about what a call leaves behind.
    #[serde(skip)]
    pub(super) shown_by: Option<String>,
    #[serde(skip)]
    pub(super) old_span: Option<Span>,
    #[serde(skip)]
    new_span: Option<Span>,
    /// The words before and after the tools' names, if the same is said of several.
    #[serde(skip)]
    of_several: Option<[String; 2]>,
}

fn is_at_most_one(tools: &[String]) -> bool {
    tools.len() <= 1
}

impl Change {
    /// Wider, narrower or neither.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// What it does, in a sentence.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The tool that it is about; the first, if it is about several.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// Every tool that it is about.
    pub fn tools(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tools.iter().map(String::as_str)
    }

    /// The file of [`Self::old_line`], unless that is the one that was loaded.
    pub fn old_file(&self) -> Option<&str> {
        self.old_file.as_deref()
    }

    /// The file of [`Self::new_line`], unless that is the one that was loaded.
    pub fn new_file(&self) -> Option<&str> {
        self.new_file.as_deref()
    }

    /// Its line in the old card, from 1.
    pub fn old_line(&self) -> Option<usize> {
        self.old_line.map(|line| line as usize)
    }

    /// Its line in the new card, from 1.
    pub fn new_line(&self) -> Option<usize> {
        self.new_line.map(|line| line as usize)
    }

    /// A call that shows it to be wider, if one was found.
    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    pub(super) fn of(&mut self, tool: &Tool) -> &mut Self {
        self.tool = Some(tool.name().to_owned());
        self
    }

    pub(super) fn was(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        self.old_span = span.into();
        self
    }

    pub(super) fn now(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        self.new_span = span.into();
        self
    }

    /// Gives the message for when several tools have this change at the same lines.
    pub(super) fn of_several(
        &mut self,
        before: impl Into<String>,
        after: impl Into<String>,
    ) -> &mut Self {
        self.of_several = Some([before.into(), after.into()]);
        self
    }

    fn finish(&mut self, old: &Policy, new: &Policy) {
        let mut known = HashSet::new();
        self.tools.retain(|tool| known.insert(tool.clone()));
        if let (Some([before, after]), [first @ .., last]) = (&self.of_several, &*self.tools)
            && !first.is_empty()
        {
            let first = Vec::from_iter(first.iter().map(|tool| quoted(tool))).join(", ");
            self.message = format!("{before}{first} and {}{after}", quoted(last));
        }
        let place = |policy: &Policy, span: Option<Span>| {
            let file = span.and_then(|span| policy.sources.name_of(span));
            (file.map(str::to_owned), span.map(|span| span.line))
        };
        (self.old_file, self.old_line) = place(old, self.old_span);
        (self.new_file, self.new_line) = place(new, self.new_span);
    }

    pub(super) fn at(&mut self, check: Check) -> &mut Self {
        self.check = Some(check);
        self
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "- {}", self.message)?;
        let sides =
            [("old", self.old_line, &self.old_file), ("new", self.new_line, &self.new_file)];
        let places = sides.into_iter().filter_map(|(side, line, file)| {
            let file = file.as_ref().map(|file| format!(" of {}", escape(file)));
            Some(format!("{side} line {}{}", line?, file.unwrap_or_default()))
        });
        let places: Vec<_> = places.collect();
        if !places.is_empty() {
            write!(f, " ({})", places.join(", "))?;
        }
        match &self.witness {
            Some(witness) => write!(f, "\n{witness}"),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct Changes(Vec<Change>);

impl Changes {
    pub(super) fn add(&mut self, effect: Effect, message: impl Into<String>) -> &mut Change {
        self.0.push_mut(Change {
            effect,
            message: message.into(),
            tool: None,
            old_line: None,
            new_line: None,
            witness: None,
            check: None,
            tools: Vec::new(),
            old_file: None,
            new_file: None,
            shown_by: None,
            old_span: None,
            new_span: None,
            of_several: None,
        })
    }

    pub(super) fn wider(&mut self, message: impl Into<String>) -> &mut Change {
        self.add(Effect::Wider, message)
    }

    pub(super) fn narrower(&mut self, message: impl Into<String>) -> &mut Change {
        self.add(Effect::Narrower, message)
    }

    /// Adds a narrower change if `is_stricter`, and a wider one if not.
    pub(super) fn either(&mut self, is_stricter: bool, message: impl Into<String>) -> &mut Change {
        self.add(Effect::stricter_if(is_stricter), message)
    }

    /// Adds a change whose message has the tool's name, or several tools' names, between two texts.
    pub(super) fn naming(
        &mut self,
        effect: Effect,
        before: &str,
        tool: &str,
        after: &str,
    ) -> &mut Change {
        let change = self.add(effect, format!("{before}{}{after}", quoted(tool)));
        change.tool = Some(tool.to_owned());
        change.of_several(before, after)
    }

    /// Puts the wider changes first, and makes one of a change that several tools share.
    pub(super) fn into_sorted(mut self, old: &Policy, new: &Policy) -> Vec<Change> {
        self.0.sort_by_key(|change| change.effect);
        let (mut all, mut positions) = (Vec::<Change>::new(), HashMap::new());
        for mut change in self.0 {
            let words = change.of_several.clone().ok_or_else(|| change.message.clone());
            let lines =
                [change.old_span, change.new_span].map(|span| span.map(|it| (it.file, it.line)));
            let at = *positions.entry((change.effect, words, lines)).or_insert(all.len());
            match (all.get_mut(at), change.tool.clone()) {
                (Some(first), tool) => first.tools.extend(tool),
                (None, tool) => {
                    change.tools.extend(tool);
                    all.push(change);
                }
            }
        }
        for change in &mut all {
            change.finish(old, new);
        }
        all
    }
}

/// A duration as a card would write it.
pub(super) fn duration(length: std::time::Duration) -> String {
    let millis = length.as_millis();
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1_000, "s")];
    let (size, unit) =
        units.into_iter().find(|unit| millis.is_multiple_of(unit.0)).unwrap_or((1, "ms"));
    format!("{}{unit}", millis / size)
}
