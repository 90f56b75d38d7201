//! One tool of a card.

use compact_str::CompactString;
use serde_json::Value;

use super::{Approvers, Mark, Meter, Otherwise, Refusal, Rule, Test, WarnRule};
use crate::base::ask_id::AskId;
use crate::base::verdict::ApproversAt;
use crate::checks::expr::{Expression, ReadCache};
use crate::checks::resources::ResourceRules;
use crate::checks::schema::Schema;
use crate::syntax::{Span, Text};

/// A tool's `permission`, from the most to the least permissive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Permission {
    /// It runs if it passes the checks.
    Allow,
    /// It also needs a person's approval.
    Ask,
    /// It never runs.
    Deny,
}

/// One tool of a [`Card`](crate::Card).
#[derive(Debug)]
pub struct Tool {
    pub(crate) position: usize,
    pub(crate) name: Text,
    pub(crate) description: Option<String>,
    pub(crate) args: Schema,
    pub(crate) result: Option<Schema>,
    /// On a card with no write flags, every tool counts as a write.
    pub(crate) writes: bool,
    pub(crate) writes_span: Span,
    pub(crate) permission: Permission,
    pub(crate) permission_span: Span,
    /// Whether it is denied only because of a layer, so that the host may well have its handler.
    pub(crate) is_denied_by_layer: bool,
    pub(crate) resources: ResourceRules,
    /// The enforced rules: the card's that select it, then its own, then the layers'.
    pub(crate) rules: Vec<Rule>,
    /// Those of the enforced budgets.
    pub(crate) meters: Vec<Meter>,
    pub(crate) warn_rules: Vec<WarnRule>,
    pub(crate) warn_meters: Vec<Meter>,
    pub(crate) marks: Vec<Mark>,
    /// Those that its asks need, from every file.
    pub(crate) approvers: Vec<Approvers>,
    /// Those of its `approvers` key, for `permission`, `tainted` and `afterUnknown`. Its rules and
    /// meters have theirs filled in.
    pub(crate) own_approvers: ApproversAt,
    /// Each label of `show`, with its expression.
    pub(crate) show: Vec<(Text, Expression)>,
    pub(crate) lock: Option<Expression>,
    /// It is `None` for `allow`, and on every tool with no `lock`.
    pub(crate) after_unknown: Option<AfterUnknown>,
    pub(crate) has_trusted_output: bool,
    /// It is `None` if a tainted session makes no difference to the tool.
    pub(crate) tainted: Option<Tainted>,
    /// Whether the source of a call is checked.
    pub(crate) is_guarded: bool,
    pub(crate) remember: Vec<(CompactString, Expression)>,
    pub(crate) log: Vec<String>,
    /// If there are any, the session must have loaded one of them.
    pub(crate) skills: Vec<CompactString>,
    pub(crate) waivers: Vec<Text>,
    pub(crate) uses: Uses,
    /// What its expressions read.
    pub(crate) paths: ReadCache,
}

/// What a call gets while an earlier one with its `lock` value has an unsettled, unknown outcome.
#[derive(Debug)]
pub(crate) struct AfterUnknown {
    pub(crate) otherwise: Otherwise,
    pub(crate) span: Span,
}

/// What a call gets in a tainted session.
#[derive(Debug)]
pub(crate) struct Tainted {
    pub(crate) unless: Option<Expression>,
    pub(crate) refusal: Refusal,
    pub(crate) ask: AskId,
}

/// The parts of a session that a tool's expressions read.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Uses {
    pub(crate) said: bool,
    pub(crate) seen: bool,
    pub(crate) called: bool,
}

impl Uses {
    pub(crate) fn trace(self) -> bool {
        self.said || self.seen
    }
}

impl Tool {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name.value
    }

    /// What the model is told about it.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// The JSON Schema of its arguments as the card gives it, which leaves closing implicit.
    pub fn arguments_schema(&self) -> &Value {
        &self.args.json
    }

    /// The JSON Schema of its output, if the card gives one.
    pub fn result_schema(&self) -> Option<&Value> {
        self.result.as_ref().map(|schema| &schema.json)
    }

    /// Whether it changes anything or sends data out. True on a card with no write flags.
    pub fn writes(&self) -> bool {
        self.writes
    }

    /// Allow, ask or deny. A tool that a layer denies has `Deny`.
    pub fn permission(&self) -> Permission {
        self.permission
    }

    /// Whether a budget counts it.
    pub fn has_budget(&self) -> bool {
        !self.meters.is_empty() || !self.warn_meters.is_empty()
    }

    pub(crate) fn approvers_at(&self, position: ApproversAt) -> Option<&Approvers> {
        self.approvers.get(usize::try_from(position?).ok()?)
    }

    /// Whether its tickets need more than the asks: a `notBy`, a quorum or a `show`.
    #[inline]
    pub(crate) fn has_approval_terms(&self) -> bool {
        !self.approvers.is_empty() || !self.show.is_empty()
    }

    /// Whether `show` takes the place of the facts that the ask at `span` reads.
    pub(crate) fn show_stands_for(&self, span: Span) -> bool {
        !self.show.is_empty() && span.file == self.name.span.file
    }

    /// The meter at this position, counting those that only warn after the others.
    pub(crate) fn meter(&self, position: usize) -> Option<&Meter> {
        self.meters.iter().chain(&self.warn_meters).nth(position)
    }

    /// Whether the card lets any call of it run.
    pub(crate) fn is_granted(&self) -> bool {
        match self.permission {
            Permission::Allow | Permission::Ask => true,
            Permission::Deny => false,
        }
    }

    pub(crate) fn claims(&self, argument: &str) -> bool {
        self.rules.iter().any(|rule| matches!(&rule.test, Test::Claim(c) if c.value == argument))
    }

    /// Every expression that a call evaluates. The patterns name every field, so that a new one
    /// does not build until it is listed here.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        #[rustfmt::skip]
        let Self {
            lock, tainted, rules, meters, warn_rules, warn_meters, marks, remember,
            approvers, show, own_approvers: _,
            position: _, name: _, description: _, args: _, result: _, writes: _, writes_span: _,
            permission: _, permission_span: _, resources: _, has_trusted_output: _, is_guarded: _,
            is_denied_by_layer: _, after_unknown: _, log: _, skills: _, waivers: _, uses: _, paths: _,
        } = self;
        let tainted = tainted.iter().flat_map(|Tainted { unless, refusal: _, ask: _ }| unless);
        let rules =
            rules.iter().chain(warn_rules.iter().map(|it| &it.rule)).flat_map(Rule::expressions);
        let meters = meters.iter().chain(warn_meters).flat_map(Meter::expressions);
        let marks = marks.iter().flat_map(|Mark { when, id: _, span: _ }| when);
        let for_approvers =
            (approvers.iter().flat_map(|it| &it.not_by)).chain(show.iter().map(|(_, it)| it));
        let remembered = remember.iter().map(|(_, expression)| expression);
        lock.iter()
            .chain(tainted)
            .chain(rules)
            .chain(meters)
            .chain(marks)
            .chain(for_approvers)
            .chain(remembered)
    }
}
