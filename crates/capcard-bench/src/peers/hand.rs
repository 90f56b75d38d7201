//! The policy written out in Rust: the floor for anything that reads it from a file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;

use super::Decide;
use super::cases::{Facts, SPENT};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

/// One type for both tools, so that the text is read once.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments<'a> {
    #[serde(borrow)]
    order_id: Cow<'a, str>,
    amount: Option<f64>,
}

struct Desk {
    facts: Facts,
    /// When each customer was refunded, and how much.
    refunds: HashMap<String, Vec<(SystemTime, f64)>>,
}

impl Desk {
    fn new(facts: &Facts) -> Self {
        let refunds = [(facts.customer.clone(), vec![(SystemTime::now(), SPENT)])];
        Self { facts: facts.clone(), refunds: refunds.into() }
    }

    fn spent_today(&self) -> f64 {
        let since = SystemTime::now() - Duration::from_hours(24);
        let refunds = self.refunds.get(&self.facts.customer).into_iter().flatten();
        refunds.filter(|(at, _)| *at > since).map(|(_, amount)| amount).sum()
    }

    fn decide(&self, call: &Call<'_>, source: &str) -> (&'static str, &'static str) {
        let is_refund = match &*call.name {
            "issue_refund" => true,
            "lookup_order" if call.arguments.amount.is_none() => false,
            "lookup_order" => return ("deny", "bad_arguments"),
            _ => return ("deny", "unknown_tool"),
        };
        if is_refund && source != "user" {
            return ("deny", "untrusted_source");
        }
        let order = self.facts.orders.get(&*call.arguments.order_id);
        let Some(order) = order.filter(|order| order.customer == self.facts.customer) else {
            return ("deny", "not_your_order");
        };
        if !is_refund {
            return ("allow", "ok");
        }
        let is_in_cents = |amount: f64| (amount * 100.0).round() / 100.0 == amount;
        let amount = call.arguments.amount.filter(|&it| it > 0.0 && is_in_cents(it));
        let Some(amount) = amount else { return ("deny", "invalid_amount") };
        if amount > order.total - order.refunded {
            return ("deny", "exceeds_order_total");
        }
        // An ask does not end the checks: the approver is shown every one.
        match (amount > 100.0, self.spent_today() + amount > 200.0) {
            (true, _) => ("needs_approval", "over_limit"),
            (false, true) => ("needs_approval", "daily_limit"),
            (false, false) => ("allow", "ok"),
        }
    }
}

pub fn typed(facts: &Facts) -> Decide {
    let desk = Desk::new(facts);
    Box::new(move |case, show| {
        let (decision, reason) = desk.decide(&serde_json::from_str(&case.text)?, &case.source);
        show(decision, reason);
        Ok(())
    })
}

pub fn over_value(facts: &Facts) -> Decide {
    let desk = Desk::new(facts);
    Box::new(move |case, show| {
        let call: Value = serde_json::from_str(&case.text)?;
        let (name, given) = (call["name"].as_str().ok_or("no name")?, &call["arguments"]);
        let order_id = given["order_id"].as_str().ok_or("no order")?.into();
        let arguments = Arguments { order_id, amount: given["amount"].as_f64() };
        let (decision, reason) = desk.decide(&Call { name: name.into(), arguments }, &case.source);
        show(decision, reason);
        Ok(())
    })
}
