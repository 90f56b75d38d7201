//! Which of a card's files a place is in, and how that file stands to the one with `tools`.

use super::context::LintContext;
use crate::card::policy::{CardFile, Test, Tool};
use crate::checks::expr::Expression;
use crate::syntax::Span;

/// A `require` or a `when`, as it is written.
pub(super) struct WrittenCondition<'p> {
    /// `None` in a layer, whose text is judged without the tools, as when it is linted alone.
    pub(super) tool: Option<&'p Tool>,
    pub(super) expression: &'p Expression,
    pub(super) is_when: bool,
}

impl<'p> LintContext<'p> {
    /// It is `None` for a layer that was loaded alone.
    pub(super) fn tools_file(&self) -> Option<&'p CardFile> {
        self.policy.files.first().filter(|file| !file.is_layer)
    }

    pub(super) fn is_in_layer(&self, place: Span) -> bool {
        self.policy.file_of(place).is_some_and(|file| file.is_layer)
    }

    /// Whether it is in a layer that was written without sight of the tools, rather than on top
    /// of them. Files are numbered as they are reached, so one on top comes before theirs.
    pub(super) fn is_in_base(&self, place: Span) -> bool {
        let (Some(file), Some(tools)) = (self.policy.file_of(place), self.tools_file()) else {
            return false;
        };
        let name = file.name.span;
        file.is_layer
            && (name.file > tools.name.span.file || self.beside(name, "extends").is_none())
    }

    /// Whether it is within the tool's own entry, and so in nothing that other tools may share.
    pub(super) fn is_in_entry(&self, tool: &Tool, place: Span) -> bool {
        self.owner_of(tool.name.span).is_some_and(|entry| {
            entry.file == place.file && (entry.start..=entry.end).contains(&place.start)
        })
    }

    /// The tools that the file with `tools` grants, whether or not a layer denies them.
    pub(super) fn offered_tools(&self) -> impl Iterator<Item = &'p Tool> + Clone {
        self.policy.tools.iter().filter(|tool| tool.is_granted() || tool.is_denied_by_layer)
    }

    /// Every expression, with its tool unless it is in a layer.
    pub(super) fn expressions(&self) -> impl Iterator<Item = (Option<&'p Tool>, &'p Expression)> {
        let applied = self.granted.iter().flat_map(move |granted| {
            let tool = granted.tool;
            tool.expressions().map(move |it| (self.unless_layered(tool, it), it))
        });
        applied.chain(self.unapplied().map(|expression| (None, expression)))
    }

    /// The conditions of every rule, mark and `tainted`.
    pub(super) fn written_conditions(&self) -> Vec<WrittenCondition<'p>> {
        let mut found = Vec::new();
        for granted in &self.granted {
            let tool = granted.tool;
            let whens = granted.all_rules().flat_map(|rule| &rule.when);
            let whens = whens.chain(tool.marks.iter().flat_map(|mark| &mark.when));
            let requires = granted.all_rules().filter_map(|rule| match &rule.test {
                Test::Require(expression) => Some(expression),
                Test::Claim(_) => None,
            });
            let requires = requires.chain(tool.tainted.iter().flat_map(|it| &it.unless));
            let both = whens.map(|it| (it, true)).chain(requires.map(|it| (it, false)));
            found.extend(both.map(|(expression, is_when)| WrittenCondition {
                tool: self.unless_layered(tool, expression),
                expression,
                is_when,
            }));
        }
        for expression in self.unapplied() {
            let place = expression.text.span;
            let is_under = |key| self.beside(place, key) == Some(place);
            if is_under("when") || is_under("require") {
                found.push(WrittenCondition { tool: None, expression, is_when: is_under("when") });
            }
        }
        found
    }

    pub(super) fn unapplied(&self) -> impl Iterator<Item = &'p Expression> {
        self.policy.files.iter().flat_map(|file| &file.unapplied)
    }

    fn unless_layered(&self, tool: &'p Tool, expression: &Expression) -> Option<&'p Tool> {
        (!self.is_in_layer(expression.text.span)).then_some(tool)
    }
}
