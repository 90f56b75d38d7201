//! Calls that GPT-4o made in tau-bench's airline tasks.

use capcard::block_on;
use capcard::wire::{Provider, Turn};
use serde_json::json;

use super::{assert_published, card_of_list, echoing, read_lines};

#[test]
#[ignore = "needs the benchmark data"]
fn only_the_call_with_made_up_arguments_is_refused() {
    let card = card_of_list("tau-airline/tools.json");
    let lines = read_lines(&capcard_tests::data("tau-airline/model-calls.jsonl"));
    let (mut accepted, mut refused) = (0, Vec::new());
    for (number, line) in (1..).zip(&lines) {
        let (session, ran) = echoing(card.clone());
        let body = json!({"choices": [{"message": {"tool_calls": [line["call"]]}}]});
        let turn = Turn::read(Provider::OpenAi, &body.to_string()).unwrap();
        let replies = block_on(session.dispatch_all(&turn));
        assert_eq!(replies.messages()[0]["tool_call_id"], line["call"]["id"]);
        if ran.lock().unwrap().is_empty() {
            refused.push((number, replies[0].text().to_owned()));
        } else {
            accepted += 1;
        }
    }
    let [(339, told)] = refused.as_slice() else { panic!("{refused:?}") };
    assert!(
        told.starts_with("Refused (bad_arguments)") && told.contains("send only `date`"),
        "{told}"
    );
    assert_published(&format!("accepts {accepted} of the {} calls", lines.len()));
}
