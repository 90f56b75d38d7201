//! Budgets: read once, then checked against each tool that they count.

use rust_decimal::Decimal;

use super::{Loader, values};
use crate::base::ask_id::AskId;
use crate::base::json::Kinds;
use crate::base::reason::BUDGET_EXCEEDED;
use crate::base::tool_selection::ToolSelection;
use crate::card::policy::{Budget, Meter, Refusal};
use crate::checks::expr::{Expression, Parsed, Site};
use crate::syntax::{Content, Node, Problem, Text};

const KEYS: &[&str] = &["tools", "max", "of", "per", "window", "else", "reason", "message"];

pub(super) struct ParsedBudget {
    pub(super) budget: Budget,
    pub(super) tools: ToolSelection,
    of: Option<Parsed>,
    per: Option<Parsed>,
}

impl Loader<'_, '_> {
    pub(super) fn budgets(&mut self, card: &Node) -> Vec<ParsedBudget> {
        let entries = card.entries("budgets", self.problems);
        entries.iter().filter_map(|(name, node)| self.budget(name, node)).collect()
    }

    fn budget(&mut self, name: &Text, node: &Node) -> Option<ParsedBudget> {
        if !node.is_object_of("a budget", KEYS, self.problems) {
            return None;
        }
        node.must_have("a budget", "max", self.problems);
        let max = node.get("max").and_then(|max| {
            let amount = match max.content {
                Content::Number(number) => number.to_decimal().filter(|n| *n >= Decimal::ZERO),
                _ => None,
            };
            if amount.is_none() {
                self.problems.push(max.mismatch("max", "a number from 0 up, of at most 28 digits"));
            }
            amount
        });
        if node.get("window").is_some() && node.get("per").is_none() {
            let message = "a budget with a `window` needs `per`, or a new session would reset it";
            let help = "name who it is for, as in `facts.customer`; `'all'` makes one counter";
            let problem = Problem::error("missing-key", node.key_span("window"), message);
            self.problems.push(problem.help(help));
        }
        let reason = values::reason(node, Some(BUDGET_EXCEEDED), self.problems);
        let refusal = Refusal {
            span: name.span,
            otherwise: values::otherwise(node, self.problems),
            reason: reason.as_deref().unwrap_or(BUDGET_EXCEEDED).into(),
            message: node.text("message", self.problems).map(|text| text.value),
        };
        let window = values::duration(node, "window", self.problems);
        let name = name.value.as_str().into();
        Some(ParsedBudget {
            budget: Budget {
                name,
                max: max.unwrap_or_default(),
                window,
                refusal,
                counters: Default::default(),
            },
            tools: self.governed_tools(node, "budget").unwrap_or(ToolSelection::All),
            of: self.parse(node, "of"),
            per: self.parse(node, "per"),
        })
    }

    pub(super) fn meter(
        &mut self,
        position: usize,
        budget: &ParsedBudget,
        site: Site<'_>,
    ) -> Option<Meter> {
        let Budget { name, max, window, refusal, .. } = &budget.budget;
        // The name is hashed for each tool, so it costs more than its length.
        if !self.spend(4 * size_of::<Meter>() + 32 * name.len(), refusal.span) {
            return None;
        }
        let mut compile = |parsed: &Option<Parsed>, wanted| {
            self.names.compile(parsed.as_ref()?, site, wanted, self.problems)
        };
        let of = compile(&budget.of, ("of", Kinds::NUMBER));
        let per = compile(&budget.per, ("per", Kinds::ANY));
        let shown = |part: &Option<Expression>| part.as_ref().map(|part| part.expr.to_string());
        let ask = AskId::of_budget(name, *max, *window, shown(&of), shown(&per));
        Some(Meter { budget: position, of, per, ask })
    }
}
