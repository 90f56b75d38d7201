//! The rules and budgets with `else: warn`, which can change no verdict.

use bumpalo::Bump;
use rust_decimal::Decimal;

use super::judge::{Judge, Reached, Stop};
use super::{Charge, DecisionInput, Need, Phase};
use crate::base::verdict::{Cause, Check};
use crate::card::policy::{Refusal, Test, WarnRule};
use crate::checks::expr::Evaluator;

/// The warning of a check that could not be evaluated.
fn unevaluated(check: Check, refusal: &Refusal, fault: Cause) -> Cause {
    Cause { details: fault.details, ..Cause::warning(check, &refusal.reason, refusal.span) }
}

impl Judge<'_, '_> {
    /// Runs those that the enforced checks got as far as, with their own steps and lookups.
    #[inline(never)]
    pub(super) fn warnings(&mut self) -> Result<(), Need> {
        let Self { call, tool, reached, .. } = *self;
        let (input, arena) = (&DecisionInput { phase: Phase::Warning, ..*self.input }, Bump::new());
        let evaluator =
            Evaluator::new(input, &tool.paths, &call.arguments, &arena, input.limits.steps);
        let mut judge = Judge {
            input,
            call,
            tool,
            evaluator,
            found: self.found,
            has_forgotten: false,
            reached,
        };
        judge.warn_rules()?;
        judge.warn_charges()
    }

    fn warn_rules(&mut self) -> Result<(), Need> {
        for WarnRule { after, rule } in &self.tool.warn_rules {
            let (Test::Require(condition), true) =
                (&rule.test, Reached::Rule(*after) <= self.reached)
            else {
                continue;
            };
            let warning = match self.meets(rule, condition) {
                Ok(true) => continue,
                Ok(false) => self.broken(rule),
                Err(Stop::Deny(fault)) => unevaluated(Check::Rule, &rule.refusal, *fault),
                Err(Stop::Need(need)) => return Err(need),
            };
            self.found.warn(warning);
        }
        Ok(())
    }

    fn warn_charges(&mut self) -> Result<(), Need> {
        let tool = self.tool;
        for (position, meter) in (tool.meters.len()..).zip(&tool.warn_meters) {
            let budget = self.input.policy.budgets.get(meter.budget);
            let Some(budget) = budget.filter(|_| Reached::Budget(meter.budget) <= self.reached)
            else {
                continue;
            };
            let charge = match self.charge(position, meter) {
                Ok(charge) => charge,
                Err(Stop::Deny(fault)) => {
                    let warning =
                        Some(Box::new(unevaluated(Check::Budget, &budget.refusal, *fault)));
                    Charge {
                        meter: position,
                        amount: Decimal::ZERO,
                        key: None,
                        max: Decimal::ZERO,
                        warning,
                    }
                }
                Err(Stop::Need(need)) => return Err(need),
            };
            self.found.charges.push(charge);
        }
        self.found.charges.sort_by_key(|charge| tool.meter(charge.meter).map(|meter| meter.budget));
        Ok(())
    }
}
