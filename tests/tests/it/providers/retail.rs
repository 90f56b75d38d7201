//! Replays tau-bench's retail tasks through the shop's card.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use capcard::{Answer, Card, Dispatcher, HandlerError, Session, Ticket, Trust, block_on};
use capcard_tests::{data, repository};
use serde_json::{Value, json};

use super::{assert_published, items, play, read_json, read_lines, text};

static CARD: LazyLock<Card> =
    LazyLock::new(|| Card::load(repository("cards/retail.json")).unwrap());
static DATABASE: LazyLock<BTreeMap<&str, Value>> = LazyLock::new(|| {
    let table = |name| (name, read_json(&data(&format!("tau-retail/{name}.json"))));
    ["orders", "users", "products"].map(table).into()
});

/// A session with fresh counters, whose customer says yes to everything.
struct Chat {
    session: Session,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Chat {
    fn with(customer: &Value) -> Self {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&asked);
        let approve = move |ticket: Ticket| -> Result<Answer, HandlerError> {
            log.lock().unwrap().push(ticket.tool().to_owned());
            Ok(Answer::approve("customer"))
        };
        let mut builder = Dispatcher::builder(CARD.clone()).approver(approve);
        for (name, table) in DATABASE.iter() {
            builder = builder.lookup(name, move |key: String| table.get(&key).cloned());
        }
        let opening = builder.build_without_handlers().unwrap().session("task", Trust::Tracked);
        Self {
            session: block_on(opening.facts(json!({"customer": customer})).open()).unwrap(),
            asked,
        }
    }

    fn reason(&self, tool: &str, arguments: &Value) -> String {
        let outcome = play(&self.session, tool, arguments, &json!("done"));
        assert_eq!(outcome.label() == "ran", outcome.verdict().reason() == "ok", "{outcome:?}");
        outcome.verdict().reason().to_owned()
    }
}

fn tasks() -> Vec<Value> {
    read_lines(&data("tau-retail/tasks.jsonl"))
}

#[test]
#[ignore = "needs the benchmark data"]
fn only_the_reference_calls_that_break_the_policy_are_refused() {
    let (mut calls, mut refused) = (0, BTreeMap::<_, usize>::new());
    for task in tasks() {
        let chat = Chat::with(&task["user_id"]);
        for action in items(&task["actions"]) {
            calls += 1;
            let reason = chat.reason(text(&action["name"]), &action["arguments"]);
            if reason != "ok" {
                *refused.entry((task["id"].as_u64().unwrap(), reason)).or_default() += 1;
            }
        }
    }
    let total: usize = refused.values().sum();
    assert_eq!((calls, total), (582, 16), "{refused:?}");
    assert_published(&format!("refuses {total} of the {calls} reference calls"));
    for ((task, reason), count) in refused {
        assert_published(&format!("| {task} | {count} | `{reason}` |"));
    }
}

/// A reference call that the card lets through, to be changed until it breaks one rule.
#[derive(Clone)]
struct Case {
    customer: Value,
    tool: String,
    arguments: Value,
}

impl Case {
    fn reason(&self) -> String {
        Chat::with(&self.customer).reason(&self.tool, &self.arguments)
    }

    fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut case = self.clone();
        case.arguments[name] = value.into();
        case
    }

    fn order(&self) -> &'static Value {
        &DATABASE["orders"][text(&self.arguments["order_id"])]
    }

    fn paid_with(&self) -> &'static Value {
        &self.order()["payment_history"][0]["payment_method_id"]
    }

    fn paying(&self, is_wanted: impl Fn(&Value) -> bool) -> Option<Self> {
        let methods = DATABASE["users"][text(&self.customer)]["payment_methods"].as_object()?;
        Some(
            self.with(
                "payment_method_id",
                methods.values().find(|it| is_wanted(it))?["id"].clone(),
            ),
        )
    }

    fn paying_by_gift_card_below(&self, amount: f64) -> Option<Self> {
        self.paying(|method| method["balance"].as_f64().is_some_and(|balance| balance < amount))
    }

    fn on_order(&self, is_wanted: impl Fn(&Value) -> bool) -> Option<Self> {
        let order = DATABASE["orders"].as_object()?.values().find(|it| is_wanted(it))?;
        Some(self.with("order_id", order["order_id"].clone()))
    }

    /// The first item's variants, each with how much dearer it is.
    fn swaps(&self) -> impl Iterator<Item = (Self, &'static Value, f64)> {
        let id = &self.arguments["item_ids"][0];
        let old = items(&self.order()["items"]).iter().find(|it| it["item_id"] == *id).unwrap();
        let variants = DATABASE["products"][text(&old["product_id"])]["variants"].as_object();
        variants.unwrap().values().filter(move |new| new["item_id"] != *id).map(move |new| {
            let case =
                self.with("item_ids", [id.clone()]).with("new_item_ids", [new["item_id"].clone()]);
            (case, new, new["price"].as_f64().unwrap() - old["price"].as_f64().unwrap())
        })
    }

    /// The call changed so that it breaks `rule`, if the database allows that, and the reason due.
    fn breaking(&self, rule: &str) -> Option<(Self, &'static str)> {
        let own = |order: &Value| order["user_id"] == self.customer;
        let other_status = || {
            let case = self.on_order(|order| order["status"] != self.order()["status"])?;
            Some(Self { customer: case.order()["user_id"].clone(), ..case })
        };
        Some(match rule {
            "identify-first" => {
                (Self { customer: Value::Null, ..self.clone() }, "customer_not_identified")
            }
            "one-customer" => (self.with("user_id", "noah_brown_6181"), "other_customer"),
            "own-order" => (self.on_order(|order| !own(order))?, "not_their_order"),
            "pending-only" => (other_status()?, "order_not_pending"),
            "delivered-only" => (other_status()?, "order_not_delivered"),
            "cancel-reason" => (self.with("reason", "found it cheaper"), "invalid_cancel_reason"),
            "own-payment-method" => {
                (self.with("payment_method_id", "paypal_5727330"), "not_their_payment_method")
            }
            "new-payment-differs" => {
                (self.with("payment_method_id", self.paid_with().clone()), "same_payment_method")
            }
            "gift-card-covers-total" => {
                let total = self.order()["payment_history"][0]["amount"].as_f64()?;
                (self.paying_by_gift_card_below(total)?, "gift_card_below_total")
            }
            "items-in-order" => {
                let many = vec![
                    self.arguments["item_ids"][0].clone();
                    items(&self.order()["items"]).len() + 1
                ];
                (self.with("item_ids", many), "item_not_in_order")
            }
            "paired-lists" => (self.with("new_item_ids", json!([])), "unpaired_items"),
            "same-product-available" => (
                self.swaps().find(|(_, new, _)| new["available"] == false)?.0,
                "variant_not_available",
            ),
            "different-variant" => {
                (self.with("new_item_ids", self.arguments["item_ids"].clone()), "same_variant")
            }
            "gift-card-covers-difference" => {
                let mut swaps = self.swaps().filter(|(_, new, _)| new["available"] == true);
                (
                    swaps.find_map(|(case, _, more)| case.paying_by_gift_card_below(more))?,
                    "gift_card_below_difference",
                )
            }
            "refund-destination" => {
                let is_other =
                    |it: &Value| it["source"] != "gift_card" && it["id"] != *self.paid_with();
                (self.paying(is_other)?, "wrong_refund_destination")
            }
            other => panic!("no mutation for {other}"),
        })
    }
}

fn allowed_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for task in tasks() {
        cases.extend(items(&task["actions"]).iter().map(|action| Case {
            customer: task["user_id"].clone(),
            tool: text(&action["name"]).to_owned(),
            arguments: action["arguments"].clone(),
        }));
    }
    cases.retain(|case| case.reason() == "ok");
    cases
}

#[test]
#[ignore = "needs the benchmark data"]
fn a_call_that_breaks_a_rule_is_refused_on_each_of_its_tools() {
    let (cases, policy) = (allowed_cases(), read_json(&data("tau-retail/policy-rules.json")));
    let mut mutated = 0;
    for rule in items(&policy["rules"]).iter().filter(|rule| rule["id"] != "one-call-at-a-time") {
        let id = text(&rule["id"]);
        for tool in items(&rule["tools"]).iter().map(text) {
            let before = mutated;
            for case in cases.iter().filter(|case| case.tool == tool) {
                if let "confirm-writes" | "once-per-order" = id {
                    let chat = Chat::with(&case.customer);
                    assert_eq!(chat.reason(tool, &case.arguments), "ok");
                    assert_eq!(*chat.asked.lock().unwrap(), [tool]);
                    if id == "once-per-order" {
                        assert_eq!(chat.reason(tool, &case.arguments), "items_already_changed");
                    }
                    mutated += 1;
                } else if let Some((broken, reason)) = case.breaking(id) {
                    assert_eq!(broken.reason(), reason, "{id}: {tool} {}", broken.arguments);
                    mutated += 1;
                }
            }
            assert!(mutated > before, "no call of {tool} breaks {id}");
        }
    }
    assert_published(&format!("{mutated} such calls"));
}
