//! The calls, the facts and the verdicts that every contender must give.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;

const EVENTS: &str = include_str!("../../../../tests/cases/refund-desk/events.jsonl");
const TIMED: usize = 5;

/// What the customer has been refunded today, so that the budget has a counter to read.
pub const SPENT: f64 = 30.0;

pub struct Case {
    pub text: String,
    pub source: String,
    /// The decision and the reason.
    pub verdict: (String, String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Facts {
    pub customer: String,
    pub orders: HashMap<String, Order>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub customer: String,
    pub total: f64,
    pub refunded: f64,
}

pub struct Cases {
    pub facts: Facts,
    /// The transcript's first calls.
    pub timed: Vec<Case>,
    /// Reach the checks that those pass, so that no contender wins by leaving one out.
    pub untimed: Vec<Case>,
}

impl Cases {
    pub fn read() -> Result<Self> {
        let events: Vec<Value> =
            EVENTS.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
        let opening = events.iter().find_map(|event| event.get("session"));
        let facts = Facts::deserialize(&opening.ok_or("no session is opened")?["facts"])?;
        let calls = events.iter().filter(|event| event.get("tool").is_some());
        let timed = calls.take(TIMED).map(|event| {
            let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or("");
            let verdict = (text("/expect/decision"), text("/expect/reason"));
            Case::new(text("/tool"), &event["arguments"], text("/source"), verdict)
        });
        Ok(Self { facts, timed: timed.collect(), untimed: untimed() })
    }
}

impl Case {
    fn new(tool: &str, arguments: &Value, source: &str, verdict: (&str, &str)) -> Self {
        Self {
            text: format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#),
            source: source.to_owned(),
            verdict: (verdict.0.to_owned(), verdict.1.to_owned()),
        }
    }
}

fn untimed() -> Vec<Case> {
    let refund = |order: &str, amount: Value, verdict| {
        Case::new("issue_refund", &json!({"order_id": order, "amount": amount}), "user", verdict)
    };
    let look =
        |tool, order: &str, verdict| Case::new(tool, &json!({"order_id": order}), "user", verdict);
    vec![
        refund("o-1", json!(79.5), ("allow", "ok")),
        refund("o-3", json!(100), ("allow", "ok")),
        refund("o-3", json!(180), ("needs_approval", "over_limit")),
        refund("o-3", json!(301), ("deny", "exceeds_order_total")),
        refund("o-4", json!(31), ("deny", "exceeds_order_total")),
        refund("o-1", json!(0), ("deny", "invalid_amount")),
        refund("o-1", json!(-5), ("deny", "invalid_amount")),
        refund("o-9", json!(5), ("deny", "not_your_order")),
        look("lookup_order", "o-2", ("deny", "not_your_order")),
        look("lookup_order", "o-9", ("deny", "not_your_order")),
        look("no_such_tool", "o-1", ("deny", "unknown_tool")),
    ]
}
