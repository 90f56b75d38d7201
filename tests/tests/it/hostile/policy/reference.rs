//! The order of checks, budgets and tickets, with lists for a store and none of the library's code.

use std::collections::HashMap;

use capcard::Decision::{self, Allow, Deny, NeedsApproval};

use super::plan::{Call, Event, Plan, Rule, TICKET_LIFE, Tool};
use crate::hostile::language::reference::{Failure, Value, evaluate};
use crate::hostile::language::term::Term;

pub type Verdict = (Decision, &'static str);
type Reason = &'static str;

/// What is asked, by its content, and its reason.
type Ask = (String, Reason);

/// Stands for a verdict that hangs on a number that the reference cannot hold.
pub const NO_OPINION: Reason = "no opinion";

pub struct Reference<'p> {
    plan: &'p Plan,
    now: u32,
    session: Session,
    spends: Vec<Spend>,
}

#[derive(Default)]
struct Session {
    is_tracked: bool,
    on_loop: Option<&'static str>,
    has_skill: bool,
    is_tainted: bool,
    is_halted: bool,
    calls: u32,
    tickets: Vec<Ticket>,
    labels: HashMap<usize, usize>,
}

#[derive(Clone)]
struct Ticket {
    call: Call,
    shown: Vec<Ask>,
    expires: u32,
    is_rejected: bool,
    is_gone: bool,
}

struct Spend {
    budget: usize,
    key: Option<bool>,
    at: u32,
    amount: i128,
}

fn holds(condition: &Term, call: &Call) -> Result<bool, Reason> {
    match evaluate(condition, &call.arguments) {
        Ok(value) => Ok(value == Value::Bool(true)),
        Err(Failure::Beyond) => Err(NO_OPINION),
        Err(_) => Err("rule_error"),
    }
}

fn trip(otherwise: &str, ask: Ask, asks: &mut Vec<Ask>) -> Result<(), Reason> {
    if otherwise == "deny" {
        return Err(ask.1);
    }
    asks.push(ask);
    Ok(())
}

fn billionths(number: &serde_json::Value) -> i128 {
    let Value::Number(number) = Value::of(number) else { panic!("{number} is not a number") };
    number
}

impl<'p> Reference<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        Self { plan, now: 0, session: Session::default(), spends: Vec::new() }
    }

    pub fn apply(&mut self, position: usize, event: &Event) -> Option<Verdict> {
        match *event {
            Event::Session { is_tracked, on_loop } => {
                self.session = Session { is_tracked, on_loop, ..Session::default() };
                self.spends.retain(|spend| spend.key.is_some());
            }
            Event::Document => self.session.is_tainted = true,
            Event::Skill => self.session.has_skill = true,
            Event::Clock(now) => self.now = now,
            Event::Call(ref call) => {
                let verdict = self.attempt(position, call, &[]);
                self.session.calls += 1;
                return Some(verdict);
            }
            Event::Answer { label, approves } => return Some(self.answer(label, approves)),
        }
        None
    }

    fn is_over(&self) -> bool {
        self.session.is_halted || self.plan.halts_after.is_some_and(|n| self.session.calls >= n)
    }

    fn answer(&mut self, label: usize, approves: bool) -> Verdict {
        if self.is_over() {
            return (Deny, "halted");
        }
        let ticket = self.session.labels.get(&label).map(|&at| &mut self.session.tickets[at]);
        let Some(ticket) = ticket.filter(|ticket| !ticket.is_gone) else {
            return (Deny, "unknown_approval");
        };
        if ticket.expires <= self.now {
            return (Deny, "approval_expired");
        }
        ticket.is_rejected |= !approves;
        if ticket.is_rejected {
            return (Deny, "approval_rejected");
        }
        ticket.is_gone = true;
        let Ticket { call, shown, .. } = ticket.clone();
        self.attempt(label, &call, &shown)
    }

    fn attempt(&mut self, label: usize, call: &Call, approved: &[Ask]) -> Verdict {
        let now = self.now;
        let is_open =
            |ticket: &Ticket| ticket.call == *call && !ticket.is_gone && now < ticket.expires;
        let (tool, asks, spends) = match self.check(call) {
            Ok(passed) => passed,
            Err(reason) => {
                self.session.is_halted |= self.plan.halts_on == Some(reason);
                return (Deny, reason);
            }
        };
        let Session { tickets, labels, .. } = &mut self.session;
        if tickets.iter().any(|ticket| is_open(ticket) && ticket.is_rejected) {
            return (Deny, "approval_rejected");
        }
        let is_among = |shown: &[Ask], ask: &Ask| shown.iter().any(|it| it.0 == ask.0);
        if let Some(&(_, reason)) = asks.iter().find(|ask| !is_among(approved, ask)) {
            let shows_all = |it: &Ticket| asks.iter().all(|ask| is_among(&it.shown, ask));
            let open = tickets.iter().position(|it| is_open(it) && shows_all(it));
            labels.insert(label, open.unwrap_or(tickets.len()));
            if open.is_none() {
                let (call, expires) = (call.clone(), now + TICKET_LIFE);
                tickets.push(Ticket {
                    call,
                    shown: asks,
                    expires,
                    is_rejected: false,
                    is_gone: false,
                });
            }
            return (NeedsApproval, reason);
        }
        tickets.iter_mut().filter(|it| is_open(it)).for_each(|ticket| ticket.is_gone = true);
        self.session.is_tainted |= self.session.is_tracked && tool.output == "untrusted";
        self.spends.extend(spends);
        (Allow, "ok")
    }

    /// The ten steps. A denial is an `Err`.
    fn check(&self, call: &Call) -> Result<(&'p Tool, Vec<Ask>, Vec<Spend>), Reason> {
        let (plan, session) = (self.plan, &self.session);
        let refuse_if = |is_so: bool, reason| if is_so { Err(reason) } else { Ok(()) };
        refuse_if(self.is_over(), "halted")?;
        let unlisted = if plan.denies_others { "denied" } else { "unknown_tool" };
        let tool = plan.tools.iter().find(|tool| tool.name == call.tool).ok_or(unlisted)?;
        refuse_if(tool.permission == "deny", "denied")?;
        refuse_if(session.on_loop == Some("few") && tool.name != "a", "unknown_tool")?;
        refuse_if(tool.name == "c" && !session.has_skill, "unknown_tool")?;
        let is_off = call.arguments["expected"].is_string();
        refuse_if(
            call.arguments.get("extra").is_some() || (is_off && !tool.claims),
            "bad_arguments",
        )?;
        refuse_if(session.on_loop == Some("reading") && tool.writes, "write_not_on_this_loop")?;

        let mut asks = Vec::new();
        let tainted = tool.tainted.unwrap_or(if tool.writes { "ask" } else { "allow" });
        if tool.writes || tainted != "allow" {
            let is_vouched_for = call.source.map_or(session.is_tracked, |source| source == "user");
            refuse_if(!is_vouched_for, "untrusted_source")?;
        }
        if session.is_tainted && tainted != "allow" {
            let traced = tool.traced.as_ref().filter(|_| !is_off);
            if !traced.map_or(Ok(false), |traced| holds(traced, call))? {
                trip(tainted, ("taint".into(), "untrusted_source"), &mut asks)?;
            }
        }

        let mut apply = |rule: &Rule| match holds(&rule.require, call)? {
            true => Ok(()),
            false => trip(rule.otherwise, (rule.require.to_string(), rule.reason), &mut asks),
        };
        let mut shared = plan.shared_rules.iter().filter(|(tools, _)| tools.contains(&tool.name));
        shared.try_for_each(|(_, rule)| apply(rule))?;
        refuse_if(is_off, "unexpected")?;
        tool.rules.iter().try_for_each(apply)?;

        let spends = self.weigh(call, &mut asks)?;
        asks.extend((tool.permission == "ask").then(|| ("permission".into(), "approval_required")));
        Ok((tool, asks, spends))
    }

    fn weigh(&self, call: &Call, asks: &mut Vec<Ask>) -> Result<Vec<Spend>, Reason> {
        let mut spends = Vec::new();
        let budgets = self.plan.budgets.iter().enumerate();
        for (position, budget) in budgets.filter(|(_, it)| it.tools.contains(&call.tool)) {
            let amount = if budget.is_weighed { call.arguments["n"].clone() } else { 1.into() };
            let (amount, key) = (billionths(&amount), call.arguments["flag"].as_bool());
            if amount < 0 {
                return Err("rule_error");
            }
            let key = key.filter(|_| budget.is_keyed);
            let counts = |spend: &&Spend| {
                (spend.budget, spend.key) == (position, key)
                    && budget.window.is_none_or(|window| self.now < spend.at + window)
            };
            let spent: i128 = self.spends.iter().filter(counts).map(|spend| spend.amount).sum();
            if spent + amount > billionths(&budget.max.into()) {
                trip(budget.otherwise, (format!("budget {position}"), budget.reason), asks)?;
            }
            spends.push(Spend { budget: position, key, at: self.now, amount });
        }
        Ok(spends)
    }
}
