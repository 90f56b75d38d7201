//! A rule in words, whether it is read from a file or from a tool.

use std::borrow::Cow;

use super::markdown::{code, expression};
use super::place;
use crate::card::policy::{Otherwise, Policy, Rule, Test};
use crate::syntax::{Node, Span};

/// Everything that a rule says. Its span alone cannot tell it from another: YAML aliases share theirs.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct WrittenRule<'a> {
    span: Span,
    when: Option<Cow<'a, str>>,
    /// Its `require`, or the argument that it claims.
    test: Cow<'a, str>,
    is_claim: bool,
    otherwise: &'static str,
    pub(super) reason: &'a str,
    message: Option<&'a str>,
}

/// What a check does to a call that fails it.
pub(super) fn verb(otherwise: Otherwise) -> &'static str {
    match otherwise {
        Otherwise::Warn => "only warns",
        Otherwise::Ask => "asks",
        Otherwise::Deny => "denies",
    }
}

/// A number or a boolean is an expression with no quotes around it.
pub(super) fn expression_text(node: &Node) -> Cow<'_, str> {
    node.as_str().map_or_else(|| node.to_json().canonical().into(), Cow::Borrowed)
}

impl<'a> WrittenRule<'a> {
    pub(super) fn of_node(rule: &'a Node) -> Option<Self> {
        let text = |key| rule.get(key).and_then(Node::as_str);
        let test = rule.get("require").or(rule.get("argument"))?;
        Some(Self {
            span: test.span,
            when: rule.get("when").map(expression_text),
            test: expression_text(test),
            is_claim: rule.get("require").is_none(),
            otherwise: verb(match text("else") {
                Some("warn") => Otherwise::Warn,
                Some("ask") => Otherwise::Ask,
                _ => Otherwise::Deny,
            }),
            reason: text("reason")?,
            message: text("message"),
        })
    }

    pub(super) fn of_rule(rule: &'a Rule) -> Self {
        let Rule { when, test, refusal, .. } = rule;
        Self {
            span: refusal.span,
            when: when.as_ref().map(|when| when.text.value.as_str().into()),
            test: match test {
                Test::Require(condition) => condition.text.value.as_str().into(),
                Test::Claim(argument) => argument.value.as_str().into(),
            },
            is_claim: matches!(test, Test::Claim(_)),
            otherwise: verb(refusal.otherwise),
            reason: &refusal.reason,
            message: refusal.message.as_deref(),
        }
    }

    pub(super) fn in_words(&self, policy: &Policy) -> String {
        let when = self
            .when
            .as_ref()
            .map(|when| format!("when {}, ", expression(when)))
            .unwrap_or_default();
        let test = match self.is_claim {
            true => format!("the argument {} fits its schema", code(&self.test)),
            false => expression(&self.test),
        };
        let (reason, place) = (code(self.reason), place(policy, self.span));
        format!("{reason} ({place}): {when}**{}** unless {test}", self.otherwise)
    }
}
