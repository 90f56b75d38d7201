//! Each card of docs/recipes.md lints strictly, and does what the page says of it.

use capcard_tests::fences;
use serde_json::{Value, json};

use super::Folder;

const PAGE: &str = "docs/recipes.md";

fn call(tool: &str, arguments: Value, decision: &str, reason: &str) -> Value {
    let expect = json!({"decision": decision, "reason": reason});
    json!({"tool": tool, "arguments": arguments, "expect": expect})
}

fn allowed(tool: &str, arguments: Value) -> Value {
    call(tool, arguments, "allow", "ok")
}

fn denied(tool: &str, arguments: Value, reason: &str) -> Value {
    call(tool, arguments, "deny", reason)
}

fn with(mut event: Value, key: &str, value: Value) -> Value {
    event[key] = value;
    event
}

fn session(facts: Value) -> Value {
    json!({"session": {"trust": "tracked", "facts": facts}})
}

fn clock(time: &str) -> Value {
    json!({"clock": time})
}

fn own_records() -> Vec<Value> {
    vec![
        session(json!({"customer": "c-1", "owners": {"o-1": "c-1", "o-2": "c-2"}})),
        allowed("show_order", json!({"id": "o-1"})),
        denied("show_order", json!({"id": "o-2"}), "not_yours"),
        denied("show_order", json!({"id": "o-3"}), "not_yours"),
    ]
}

fn daily_total() -> Vec<Value> {
    let credit = |amount: u32| json!({"amount": amount});
    let chat = |customer: &str| session(json!({"customer": customer}));
    vec![
        clock("2030-01-01T09:00:00Z"),
        chat("c-1"),
        denied("give_credit", credit(21), "over_cap"),
        allowed("give_credit", credit(20)),
        chat("c-1"),
        allowed("give_credit", credit(20)),
        chat("c-1"),
        denied("give_credit", credit(11), "daily_total"),
        chat("c-2"),
        allowed("give_credit", credit(11)),
        clock("2030-01-02T09:30:00Z"),
        chat("c-1"),
        allowed("give_credit", credit(11)),
    ]
}

fn colleagues() -> Vec<Value> {
    let mail = |to: &[&str]| json!({"to": to, "text": "Hello"});
    let copied = with(mail(&["a@shop.test"]), "cc", json!(["x@other.test"]));
    vec![
        session(json!({})),
        denied("send_mail", mail(&["a@shop.test", "x@notshop.test"]), "outsider"),
        denied("send_mail", mail(&[]), "bad_arguments"),
        denied("send_mail", copied, "bad_arguments"),
        allowed("send_mail", mail(&["a@shop.test", "b@Shop.test"])),
    ]
}

fn one_folder() -> Vec<Value> {
    let refused = ["secret.txt", "notes/../secret.txt", "notes/.env", "notes/a/key.pem"];
    let refused = refused.map(|it| denied("read_file", json!({"file": it}), "path_not_allowed"));
    [allowed("read_file", json!({"file": "notes/a.md"}))].into_iter().chain(refused).collect()
}

fn look_first() -> Vec<Value> {
    let ticket = |id: &str| json!({"id": id});
    let read = with(allowed("get_ticket", ticket("t-1")), "result", ticket("t-1"));
    let by_user = |event| with(event, "source", json!("user"));
    vec![
        by_user(denied("close_ticket", ticket("t-1"), "not_read")),
        read.clone(),
        by_user(denied("close_ticket", ticket("t-2"), "not_read")),
        by_user(allowed("close_ticket", ticket("t-1"))),
        session(json!({})),
        read,
        call("close_ticket", ticket("t-1"), "needs_approval", "untrusted_source"),
    ]
}

fn two_people() -> Vec<Value> {
    let pay = |amount: u32| json!({"to": "supplier", "amount": amount});
    let by_user = |event| with(event, "source", json!("user"));
    let approve = |by: &str, role: &str, decision: &str| {
        let expect = json!({"decision": decision});
        json!({"approve": "large", "by": by, "roles": [role], "expect": expect})
    };
    vec![
        json!({"facts": {"user": "requester"}}),
        by_user(allowed("pay", pay(1000))),
        with(by_user(call("pay", pay(1), "needs_approval", "large_sum")), "as", json!("large")),
        approve("requester", "finance", "needs_approval"),
        approve("seller", "sales", "needs_approval"),
        approve("finance-1", "finance", "needs_approval"),
        approve("finance-2", "finance", "allow"),
    ]
}

fn office_hours() -> Vec<Value> {
    let (open, closed) =
        (allowed("deploy", json!({})), denied("deploy", json!({}), "out_of_hours"));
    let times = [
        ("2030-01-07T07:59:00Z", &closed), // A Monday, at 8:59 in Paris.
        ("2030-01-07T08:00:00Z", &open),
        ("2030-01-11T15:59:00Z", &open),
        ("2030-01-11T16:00:00Z", &closed),
        ("2030-01-12T10:00:00Z", &closed), // A Saturday.
        ("2030-07-01T07:00:00Z", &open),   // 9:00 in summer time.
    ];
    let events = |(time, call): (&str, &Value)| [clock(time), session(json!({})), call.clone()];
    times.into_iter().flat_map(events).collect()
}

fn trial() -> Vec<Value> {
    let export = |rows: u32, warnings: &[&str]| {
        let expect = json!({"decision": "allow", "warnings": warnings});
        with(allowed("export_rows", json!({"rows": rows})), "expect", expect)
    };
    vec![
        export(500, &[]),
        export(800, &["lower_limit"]),
        denied("export_rows", json!({"rows": 10_001}), "too_many"),
    ]
}

#[test]
fn each_recipe_lints_strictly_and_allows_and_refuses_what_it_says() {
    let plays = [
        own_records(),
        daily_total(),
        colleagues(),
        one_folder(),
        look_first(),
        two_people(),
        office_hours(),
        trial(),
    ];
    let cards = fences(PAGE);
    assert_eq!(cards.len(), plays.len());
    for ((_, card), events) in cards.iter().zip(plays) {
        let events: Vec<_> = events.iter().map(Value::to_string).collect();
        let folder = Folder::new().with("card.yaml", card).with("events.jsonl", events.join("\n"));
        for command in [["lint", "--strict", "card.yaml"], ["replay", "card.yaml", "events.jsonl"]]
        {
            let ended = folder.run(&command);
            assert_eq!(ended.code, 0, "{card}\n{}{}", ended.out, ended.err);
        }
    }
}
