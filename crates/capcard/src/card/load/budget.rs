//! Budgets: read once, then checked against each tool that they count.

use rust_decimal::Decimal;

use super::select::Selector;
use super::{Loader, values};
use crate::base::ask_id::AskId;
use crate::base::json::Kinds;
use crate::base::reason::BUDGET_EXCEEDED;
use crate::base::tool_selection::ToolSelection;
use crate::base::verdict::ApproversAt;
use crate::card::policy::{Budget, Meter, Otherwise, Refusal};
use crate::checks::expr::{Expr, Expression, Literal, Parsed, Root, Site};
use crate::syntax::{Content, Node, Problem, Text};

const KEYS: &[&str] =
    &["tools", "max", "of", "per", "window", "else", "reason", "message", "approvers"];

pub(super) struct ParsedBudget {
    pub(super) budget: Budget,
    pub(super) tools: ToolSelection,
    of: Option<Parsed>,
    per: Option<Parsed>,
    max: Option<Parsed>,
    approvers: ApproversAt,
}

/// One tool's meters, as they are added.
#[derive(Default)]
pub(super) struct Meters {
    pub(super) enforced: Vec<Meter>,
    pub(super) warning: Vec<Meter>,
}

impl Loader<'_, '_> {
    pub(super) fn budgets(
        &mut self,
        card: &Node,
        selector: &mut Selector<'_>,
    ) -> Vec<ParsedBudget> {
        let entries = card.entries("budgets", self.problems);
        entries.iter().filter_map(|(name, node)| self.budget(name, node, selector)).collect()
    }

    fn budget(
        &mut self,
        name: &Text,
        node: &Node,
        selector: &mut Selector<'_>,
    ) -> Option<ParsedBudget> {
        if !node.is_extensible_object_of("a budget", KEYS, self.problems) {
            return None;
        }
        node.must_have("a budget", "max", self.problems);
        let is_computed = node.get("max").is_some_and(|max| max.as_str().is_some());
        let max =
            node.get("max").filter(|_| !is_computed).and_then(|max| {
                let amount = match max.content {
                    Content::Number(number) => number.to_decimal().filter(|n| *n >= Decimal::ZERO),
                    _ => None,
                };
                if amount.is_none() {
                    self.problems.push(max.mismatch(
                        "max",
                        "a number from 0 up, of at most 28 digits, or an expression",
                    ));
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
        let (card, name) = (self.names.card, name.value.as_str());
        // The file with `tools` has the plain name, as sessions of the first release hold it.
        let session_key = if self.names.is_layer {
            serde_json::json!([card, name]).to_string().into()
        } else {
            name.into()
        };
        let (name, card, counters) = (name.into(), card.into(), Default::default());
        Some(ParsedBudget {
            approvers: self.approvers_of_ask(node, refusal.otherwise),
            budget: Budget { name, card, session_key, max, window, refusal, counters },
            tools: self.governed_tools(node, "budget", selector).unwrap_or(ToolSelection::All),
            of: self.parse(node, "of"),
            per: self.parse(node, "per"),
            max: if is_computed { self.parse(node, "max") } else { None },
        })
    }

    /// Compiles the budgets for one tool. Each comes with its position on the card.
    pub(super) fn meters<'b>(
        &mut self,
        budgets: impl Iterator<Item = (usize, &'b ParsedBudget)>,
        site: Site<'_>,
    ) -> Meters {
        let mut meters = Meters::default();
        for (position, budget) in budgets {
            let Some(meter) = self.meter(position, budget, site) else { break };
            match budget.budget.refusal.otherwise {
                Otherwise::Warn => meters.warning.push(meter),
                Otherwise::Ask | Otherwise::Deny => meters.enforced.push(meter),
            }
        }
        meters
    }

    fn meter(&mut self, position: usize, budget: &ParsedBudget, site: Site<'_>) -> Option<Meter> {
        let Budget { name, window, refusal, .. } = &budget.budget;
        // The name is hashed for each tool, so it costs more than its length.
        if !self.spend(4 * size_of::<Meter>() + 32 * name.len(), refusal.span) {
            return None;
        }
        let mut compile =
            |parsed: &Option<Parsed>, wanted| self.compile_shared(parsed.as_ref()?, site, wanted);
        let of = compile(&budget.of, ("of", Kinds::NUMBER));
        let per = compile(&budget.per, ("per", Kinds::ANY));
        let max = budget.max.as_ref().and_then(|max| self.max(max, site));
        let shown = |part: &Option<Expression>| part.as_ref().map(|part| part.expr.to_string());
        let most = budget.budget.max.map(|max| max.normalize().to_string()).or(shown(&max));
        let ask =
            AskId::of_budget(name, &most.unwrap_or_default(), *window, shown(&of), shown(&per));
        Some(Meter {
            budget: position,
            of,
            per,
            max,
            ask: self.own_ask(ask),
            approvers: budget.approvers,
        })
    }

    fn max(&mut self, parsed: &Parsed, site: Site<'_>) -> Option<Expression> {
        let site = Site { args: None, ..site };
        let max = self.names.compile(parsed, site, ("max", Kinds::NUMBER), self.problems)?;
        if let Some(read) = max.expr.reads().iter().find(|read| matches!(read.root, Root::Args)) {
            let message = "`max` may not read `args`, or the model would choose its own limit";
            let problem = Problem::error("invalid-value", read.span, message);
            self.problems
                .push(problem.help("take the limit from a fact, as in `facts.plan.limit`"));
        }
        if matches!(max.expr, Expr::Literal(Literal::Number(number)) if number < Decimal::ZERO) {
            self.problems.push(Problem::error("invalid-value", max.text.span, "`max` is negative"));
        }
        Some(max)
    }
}
