//! The patterns and the schemas that a card writes, wherever it writes them.

use super::context::LintContext;
use super::parts::Analysed;
use crate::analysis::Term;
use crate::base::text::quoted;
use crate::card::policy::Tool;
use crate::checks::pattern::Pattern;
use crate::checks::resources::{Lists, PathList};
use crate::checks::schema::{Schema, Shape};
use crate::syntax::{Edit, Problem, Span};

/// A regular expression, in a `matches` or a schema's `pattern`.
pub(super) struct WrittenPattern<'c> {
    pub(super) tool: Option<&'c Tool>,
    pub(super) pattern: &'c Pattern,
    /// Whether a match helps a call through.
    pub(super) lets_through: bool,
    holder: Holder<'c>,
}

enum Holder<'c> {
    Expression(&'c Analysed<'c>),
    Shape(&'c Shape),
}

impl<'p> LintContext<'p> {
    /// The lists of every file, and of every tool that can run.
    pub(super) fn written_lists(&self) -> impl Iterator<Item = (Option<&'p Tool>, &'p Lists)> {
        let of_tools = self.granted.iter().map(|it| (Some(it.tool), &it.tool.resources.own));
        self.policy.files.iter().map(|file| (None, &*file.lists)).chain(of_tools)
    }

    pub(super) fn path_lists(&self) -> impl Iterator<Item = (Option<&'p Tool>, &'p PathList)> {
        self.written_lists().flat_map(|(tool, lists)| {
            lists.path_allow.iter().chain(&lists.path_deny).map(move |list| (tool, list))
        })
    }

    /// Every subschema of the arguments, the results and the facts.
    pub(super) fn written_shapes(
        &self,
    ) -> impl Iterator<Item = (Option<&'p Tool>, &'p Schema, &'p Shape)> {
        let of_tools = self.granted.iter().map(|it| it.tool).flat_map(|tool| {
            std::iter::once(&tool.args).chain(&tool.result).map(move |it| (Some(tool), it))
        });
        let schemas = of_tools.chain(self.policy.facts.iter().map(|fact| (None, &fact.schema)));
        schemas.flat_map(|(tool, schema)| schema.shapes().map(move |shape| (tool, schema, shape)))
    }

    pub(super) fn written_patterns(&self) -> Vec<WrittenPattern<'_>> {
        let mut found = Vec::new();
        for (tool, _, shape) in self.written_shapes() {
            if let Some(pattern) = shape.pattern.as_deref() {
                let lets_through = !shape.pointer.split('/').any(|step| step == "not");
                found.push(WrittenPattern {
                    tool,
                    pattern,
                    lets_through,
                    holder: Holder::Shape(shape),
                });
            }
        }
        for analysed in self.analysed() {
            for (part, term, _) in analysed.parts() {
                if let Term::Matches(pattern) = term {
                    let lets_through = part.lets_through == Some(true);
                    let holder = Holder::Expression(analysed);
                    found.push(WrittenPattern {
                        tool: analysed.owner,
                        pattern,
                        lets_through,
                        holder,
                    });
                }
            }
        }
        found
    }
}

impl WrittenPattern<'_> {
    pub(super) fn span(&self, context: &LintContext<'_>) -> Span {
        match self.holder {
            Holder::Expression(analysed) => analysed.expression.text.span,
            Holder::Shape(shape) => context.keyword(shape, "pattern"),
        }
    }

    /// Suggests another pattern, where no escape stands in the way of writing it.
    pub(super) fn offer(&self, problem: Problem, new: &str) -> Problem {
        let old = self.pattern.written();
        match self.holder {
            Holder::Shape(_) => {
                let edit = Edit::Set { value: problem.span, to: new.into() };
                problem.suggestion(format!("write {}", quoted(new)), [edit])
            }
            Holder::Expression(analysed) => {
                let (raw, plain) = (format!("r'{old}'"), format!("'{old}'"));
                let is_raw = analysed.expression.text.value.contains(&raw);
                let lead = if is_raw || new.contains('\\') { "r" } else { "" };
                analysed.offer(
                    problem,
                    if is_raw { &raw } else { &plain },
                    &format!("{lead}'{new}'"),
                )
            }
        }
    }
}

/// Each character of a regular expression that is not escaped or in a class, with its position.
pub(super) fn bare_characters(pattern: &str) -> Vec<(usize, char)> {
    let (mut found, mut is_in_class, mut chars) = (Vec::new(), false, pattern.char_indices());
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            _ if !is_in_class => found.push((at, c)),
            _ => {}
        }
    }
    found
}
