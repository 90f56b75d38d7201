//! Providers' formats, traced values, and the replays of public benchmarks.

mod accepted;
mod agentdojo;
mod airline;
mod command;
mod definitions;
mod memory;
mod recorded_runs;
mod responses;
mod retail;
mod schemas;
mod sdk;
mod traced;
mod turns;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use capcard::{
    Builder, Call, Card, Context, Dispatcher, HandlerError, Outcome, Session, Trust, block_on,
};
use serde_json::{Value, json};

fn card(card: &Value) -> Card {
    Card::parse(&card.to_string()).unwrap_or_else(|error| panic!("{error}"))
}

fn open(builder: Builder, trust: Trust) -> Session {
    block_on(builder.build_without_handlers().unwrap().session("chat", trust).open()).unwrap()
}

/// A tracked session whose tools answer with their arguments, and the tools that have run.
fn echoing(card: Card) -> (Session, Arc<Mutex<Vec<String>>>) {
    let ran = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&ran);
    let echo = move |arguments: Value, cx: Context| -> Result<Value, HandlerError> {
        log.lock().unwrap().push(cx.tool().to_owned());
        Ok(arguments)
    };
    (open(Dispatcher::builder(card).fallback(echo), Trust::Tracked), ran)
}

/// Takes a call through the gate, and reports `result` as its output if it may run.
fn play(session: &Session, tool: &str, arguments: &Value, result: &Value) -> Outcome {
    match block_on(session.authorize(Call::new(tool, arguments.clone()))) {
        Ok(permit) => block_on(permit.report(Ok(result.clone()))),
        Err(outcome) => outcome,
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

fn read_lines(path: &Path) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|it| serde_json::from_str(it).unwrap()).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap_or_else(|| panic!("{list} is not a list"))
}

fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_else(|| panic!("{string} is not a string"))
}

/// A card that grants every tool of an MCP `tools/list` result in the benchmark data.
fn card_of_list(file: &str) -> Card {
    let list = read_json(&capcard_tests::data(file));
    let tool = |it: &Value| json!({"name": it["name"], "description": it["description"], "args": it["inputSchema"]});
    card(
        &json!({"name": "list", "tools": Value::from_iter(items(&list["tools"]).iter().map(tool))}),
    )
}

fn page(name: &str) -> String {
    fs::read_to_string(capcard_tests::repository(&format!("docs/{name}.md"))).unwrap()
}

/// Fails unless the page of results has this text, so that no figure there goes stale.
#[track_caller]
fn assert_published(figures: &str) {
    assert!(page("results").contains(figures), "docs/results.md should say:\n{figures}");
}

/// A shop with a tool of each standing: allowed, asking, denied, and behind a skill.
fn shop() -> Card {
    let order = json!({"type": "object", "properties": {"order": {"type": "string"}}});
    card(&json!({
        "name": "shop",
        "tools": [
            {"name": "lookup", "description": "Finds an order.", "args": order, "result": order,
             "writes": false, "output": "trusted"},
            {"name": "refund", "args": order, "writes": true, "permission": "ask"},
            {"name": "purge", "writes": true, "permission": "deny"},
            {"name": "reprint", "description": "", "writes": true},
        ],
        "skills": {"labels": {"description": "Shipping labels.", "tools": ["reprint"]}},
        "loops": {"browse": {"readOnly": true}},
        "halt": {"afterCalls": 20},
    }))
}
