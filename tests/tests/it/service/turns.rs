//! A turn's keys, and its reads side by side.

use std::sync::{Arc, Mutex};

use capcard::wire::{Provider, Turn, TurnOptions};
use capcard::{Card, Context, Dispatcher, Session, Trust, block_on};
use serde_json::{Value, json};

use super::Barrier;

const CARD: &str = "
name: shop
tools:
  - {name: read, writes: false, output: trusted, args: [id]}
  - {name: locked, writes: false, output: trusted, args: [id], lock: \"'one'\"}
  - {name: list, writes: false, output: trusted, args: [id], remember: {ids: args.id}}
  - {name: open, writes: false, output: trusted, args: [id], rules: [{require: args.id in seen.ids, reason: unseen}]}
  - {name: pay, writes: true, output: trusted, args: [id]}
";

type Log = Arc<Mutex<Vec<String>>>;

/// Each handler notes its start and its end, and does `between` them.
fn shop(between: impl Fn(&str) + Send + Sync + 'static) -> (Session, Log) {
    let log = Log::default();
    let noted = log.clone();
    let handler = move |arguments: Value, cx: Context| {
        let id = arguments["id"].as_str().unwrap().to_owned();
        let key = if cx.tool() == "pay" { cx.idempotency_key() } else { "" };
        noted.lock().unwrap().push(format!("+{id}{key}"));
        between(&id);
        noted.lock().unwrap().push(format!("-{id}"));
        Ok(id)
    };
    let gate = Dispatcher::builder(Card::parse(CARD).unwrap()).fallback(handler).build().unwrap();
    (block_on(gate.session("chat", Trust::Tracked).open()).unwrap(), log)
}

/// Each call is the provider's id, the tool and its argument.
fn send(chat: &Session, calls: &[(&str, &str, &str)], options: &TurnOptions) -> Vec<String> {
    let block = |&(id, name, it): &(&str, &str, &str)| json!({"type": "tool_use", "id": id, "name": name, "input": {"id": it}});
    let response = json!({"role": "assistant", "stop_reason": "tool_use", "content": Vec::from_iter(calls.iter().map(block))});
    let turn = Turn::read(Provider::Anthropic, &response.to_string()).unwrap();
    let replies = block_on(chat.dispatch_all_with(&turn, options));
    replies.iter().map(|reply| reply.text().to_owned()).collect()
}

#[test]
fn reads_run_side_by_side_and_a_write_runs_alone() {
    let barrier = Barrier::default();
    let (chat, log) = shop(move |id| match id {
        "a" | "b" => barrier.arrive_and_wait(),
        "c" => {
            barrier.wait_for(2);
            barrier.open();
        }
        _ => {}
    });
    let calls = [
        ("1", "read", "a"),
        ("2", "read", "b"),
        ("3", "read", "c"),
        ("4", "pay", "d"),
        ("5", "read", "e"),
    ];
    assert_eq!(send(&chat, &calls, &TurnOptions::new().keys(" t")), ["a", "b", "c", "d", "e"]);
    assert_eq!(log.lock().unwrap()[6..], ["+d t/4", "-d", "+e", "-e"]);
}

#[test]
fn reads_that_depend_on_each_other_get_the_verdicts_of_their_order() {
    let (chat, log) = shop(|_| std::thread::sleep(std::time::Duration::from_millis(5)));
    let calls = [("1", "list", "a"), ("2", "open", "a"), ("3", "open", "b"), ("4", "list", "b")];
    let replies = send(&chat, &calls, &TurnOptions::new());
    assert!(replies[1] == "a" && replies[2].starts_with("Refused (unseen)"), "{replies:?}");
    log.lock().unwrap().clear();
    assert_eq!(
        send(&chat, &[("1", "locked", "a"), ("2", "locked", "b")], &TurnOptions::new()),
        ["a", "b"]
    );
    assert_eq!(*log.lock().unwrap(), ["+a", "-a", "+b", "-b"]);
}

#[test]
fn a_turn_sent_again_repeats_its_reads_and_none_of_its_writes() {
    let (chat, log) = shop(|_| ());
    let calls =
        [("1", "read", "a"), ("x/#3", "pay", "b"), ("x/#3", "pay", "b"), ("x/#3", "pay", "c")];
    let (options, repeated) =
        (TurnOptions::new().keys(" t"), "This call has already run, and was not run again.");
    assert_eq!(send(&chat, &calls, &options), ["a", "b", repeated, "c"]);
    assert_eq!(send(&chat, &calls, &options), ["a", repeated, repeated, repeated]);
    let started: Vec<_> =
        log.lock().unwrap().iter().filter(|it| it.starts_with('+')).cloned().collect();
    assert_eq!(started, ["+a", "+b t/x%2F%233", "+c t/#3", "+a"]);
}
