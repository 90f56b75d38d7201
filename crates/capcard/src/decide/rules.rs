//! The checks that evaluate a card's expressions.

use rust_decimal::{Decimal, RoundingStrategy};

use super::judge::{Judge, NO_FACT, Reached, Stop, shown};
use super::prepare::{describe, invalid_arguments};
use super::{Charge, DecisionInput, Locking, Need};
use crate::base::ask_id::AskId;
use crate::base::reason;
use crate::base::text::{Details, escape};
use crate::base::verdict::{Cause, Check};
use crate::card::policy::{Meter, Otherwise, Refusal, Rule, Test};
use crate::checks::expr::{Expression, Fault};
use crate::syntax::Text;

pub(super) const MEMORY_FULL: &str = "the session's memory is full";
const BROKEN_RULE: &str =
    "The rules do not allow this call. Do not repeat it unchanged; tell the user.";

/// A counter has 28 digits, so one tiny charge must not take them all for its fraction.
fn rounded_up(amount: Decimal, max: Decimal) -> Decimal {
    let whole_digits = max.trunc().mantissa().checked_ilog10().map_or(0, |log| log + 1);
    let places = 26_u32.saturating_sub(whole_digits).min(18);
    amount.round_dp_with_strategy(places, RoundingStrategy::AwayFromZero)
}

impl<'a> Judge<'a, '_> {
    pub(super) fn lock(&mut self) -> Result<(), Stop> {
        let Some(lock) = self.tool.lock.as_ref().filter(|_| self.call.is_valid()) else {
            return Ok(());
        };
        // It has steps of its own, so that the verdict does not depend on when it is evaluated.
        let steps_left = self.evaluator.replace_steps(self.input.limits.steps);
        let value =
            self.evaluator.identity(lock).map_err(|fault| self.stop(Check::Running, lock, *fault));
        self.evaluator.replace_steps(steps_left);
        let value = value?;
        match self.input.locking {
            Locking::Holding(held) if held != Some(&value) => Err(Stop::Need(Need::Lock(value))),
            Locking::Holding(_) | Locking::Preview => {
                self.found.lock = Some(value);
                Ok(())
            }
        }
    }

    pub(super) fn rules(&mut self) -> Result<(), Stop> {
        for (passed, rule) in self.tool.rules.iter().enumerate() {
            self.reached = Reached::Rule(passed);
            match &rule.test {
                Test::Claim(_) if self.call.claimed.is_empty() && !self.input.explains => {}
                Test::Claim(argument) => self.claim(argument, &rule.refusal)?,
                Test::Require(condition) if self.meets(rule, condition)? => {}
                Test::Require(_) => {
                    let cause = self.broken(rule);
                    self.deny_or_ask(cause)?;
                }
            }
        }
        self.reached = Reached::Rule(self.tool.rules.len());
        Ok(())
    }

    /// Whether the call meets the rule's `condition`, or the rule does not apply to it.
    #[inline]
    pub(super) fn meets(
        &mut self,
        rule: &'a Rule,
        condition: &'a Expression,
    ) -> Result<bool, Stop> {
        if let Some(when) = &rule.when
            && !self.applies(when)?
        {
            return Ok(true);
        }
        self.holds(Check::Rule, rule.when.as_ref(), condition, &rule.refusal, &rule.ask)
    }

    /// A `when` on what the session could not keep counts as true.
    fn applies(&mut self, when: &'a Expression) -> Result<bool, Stop> {
        match self.evaluator.holds(when) {
            Ok(true) => Ok(true),
            Ok(false) => {
                let skipped = || Cause::passed(Check::Rule, when.text.span);
                self.found.note(|| {
                    Cause { details: self.evaluator.details(), ..skipped() }
                        .detail("skipped", "`when` is false")
                });
                Ok(false)
            }
            Err(fault) if matches!(*fault, Fault::Forgotten) => Ok(true),
            Err(fault) => Err(self.stop(Check::Rule, when, *fault)),
        }
    }

    /// The cause for a rule whose condition has just been found not to hold.
    #[inline]
    pub(super) fn broken(&mut self, rule: &'a Rule) -> Cause {
        let mut cause = rule.refusal.cause(Check::Rule, BROKEN_RULE, &rule.ask);
        cause.approvers = rule.approvers;
        cause.details = self.why_not();
        if let Some(when) = &rule.when {
            self.add_reads(when, &mut cause.details);
        }
        cause
    }

    /// Adds what `when` read. It is evaluated again, as keeping that would cost every call.
    #[cold]
    fn add_reads(&mut self, when: &'a Expression, details: &mut Details) {
        let steps_left = self.evaluator.replace_steps(self.input.limits.steps);
        let _ = self.evaluator.holds(when);
        self.evaluator.replace_steps(steps_left);
        for (name, value) in self.evaluator.details().iter() {
            if details.iter().all(|(known, _)| known != name) {
                details.push(name, value);
            }
        }
    }

    fn claim(&mut self, argument: &Text, refusal: &Refusal) -> Result<(), Stop> {
        let violations = self.call.claimed.iter();
        let own = violations.filter(|violation| violation.member() == Some(&argument.value));
        if own.clone().next().is_none() {
            self.found.note(|| {
                let value = self.call.arguments.get(&argument.value).map_or("absent".into(), shown);
                let name = format!("args.{}", escape(&argument.value));
                Cause::passed(Check::Rule, refusal.span).detail(&name, value)
            });
            return Ok(());
        }
        let why = describe(own);
        let message = refusal.message.clone().unwrap_or_else(|| invalid_arguments(&why));
        let cause = Cause::deny(Check::Rule, &refusal.reason, refusal.span, message);
        Err(cause.detail("why", why).into())
    }

    /// Evaluates the condition of a check, and notes what an approval of its ask is bound to.
    #[inline]
    pub(super) fn holds(
        &mut self,
        check: Check,
        when: Option<&'a Expression>,
        condition: &'a Expression,
        refusal: &Refusal,
        ask: &AskId,
    ) -> Result<bool, Stop> {
        let holds = self.evaluate(check, condition)?;
        let DecisionInput { session, locking, .. } = self.input;
        let may_issue_ticket = !holds && !matches!(locking, Locking::Preview);
        if refusal.otherwise == Otherwise::Ask
            && !self.tool.show_stands_for(refusal.span)
            && (may_issue_ticket || session.has_tickets(self.input.now))
        {
            let parts = when.into_iter().chain([condition]);
            let digest: String = parts.filter_map(|part| self.evaluator.binding(part)).collect();
            if !digest.is_empty() {
                self.found.bindings.0.push((ask.clone(), digest));
            }
        }
        Ok(holds)
    }

    /// A condition on what the session could not keep counts as false.
    fn evaluate(&mut self, check: Check, condition: &'a Expression) -> Result<bool, Stop> {
        self.has_forgotten = false;
        match self.evaluator.holds(condition) {
            Ok(true) => {
                let passed = || Cause::passed(check, condition.text.span);
                self.found.note(|| Cause { details: self.evaluator.details(), ..passed() });
                Ok(true)
            }
            Ok(false) => Ok(false),
            Err(fault) if matches!(*fault, Fault::Forgotten) => {
                self.has_forgotten = true;
                Ok(false)
            }
            Err(fault) => Err(self.stop(check, condition, *fault)),
        }
    }

    /// The details of the latest condition, which did not hold.
    pub(super) fn why_not(&self) -> Details {
        let mut details = self.evaluator.details();
        if self.has_forgotten {
            details.push("why", MEMORY_FULL);
        }
        details
    }

    pub(super) fn charges(&mut self) -> Result<(), Stop> {
        for (position, meter) in self.tool.meters.iter().enumerate() {
            self.reached = Reached::Budget(meter.budget);
            let charge = self.charge(position, meter)?;
            self.found.charges.push(charge);
        }
        self.reached = Reached::End;
        Ok(())
    }

    #[inline]
    pub(super) fn charge(&mut self, position: usize, meter: &'a Meter) -> Result<Charge, Stop> {
        let (mut amount, mut key) = (Decimal::ONE, None);
        if let Some(of) = &meter.of {
            let evaluated = self.evaluator.amount(of, "`of`");
            amount = evaluated.map_err(|fault| self.stop(Check::Budget, of, *fault))?;
        }
        if let Some(per) = &meter.per {
            let evaluated = self.evaluator.identity(per);
            key = Some(evaluated.map_err(|fault| self.stop(Check::Budget, per, *fault))?);
        }
        let max = match &meter.max {
            Some(max) => {
                let evaluated = self.evaluator.amount(max, "`max`");
                evaluated.map_err(|fault| self.stop(Check::Budget, max, *fault))?
            }
            None => self
                .input
                .policy
                .budgets
                .get(meter.budget)
                .and_then(|it| it.max)
                .unwrap_or_default(),
        };
        if amount.scale() > 2 {
            amount = rounded_up(amount, max);
        }
        Ok(Charge { meter: position, amount, key, max, warning: None })
    }

    pub(super) fn stop(&self, check: Check, expression: &Expression, fault: Fault) -> Stop {
        const UNDECIDED: &str =
            "The call could not be checked, so it is refused. Do not repeat it; tell the user.";
        let (reason, message, why) = match fault {
            Fault::Lookup(fact, key) => {
                return Stop::Need(self.input.need(fact, key, self.evaluator.steps_left()));
            }
            Fault::Error(why) => (reason::RULE_ERROR, UNDECIDED, why),
            Fault::Forgotten => (reason::RULE_ERROR, UNDECIDED, MEMORY_FULL.into()),
            Fault::FactUnavailable(why) => (reason::FACT_UNAVAILABLE, NO_FACT, why.into()),
        };
        let mut cause =
            Cause::deny(check, reason, expression.text.span, message).detail("why", why);
        cause.details.append(&self.evaluator.details());
        cause.into()
    }
}
