//! No text and no order of messages ends the server, or leaves a request unanswered.

use capcard::internal::Workspace;
use serde_json::{Value, json};

use super::{Folder, JSON, Script, YAML};

const REQUESTS: [&str; 4] = ["completion", "hover", "definition", "codeAction"];

#[test]
fn messages_out_of_turn_get_their_errors() {
    let mut script = Script { folder: Folder::new(), input: Vec::new(), requests: 0 };
    let early = script.ask("hover", "a.yaml", "na‸me: a");
    script.request("initialize", json!({}));
    let again = script.request("initialize", json!({}));
    let bad = script.request("textDocument/hover", json!({"position": -1}));
    script.send(b"{\xff");
    script.input.extend(b"noise\r\n\r\n");
    let uri = script.uri("cut.yaml");
    script.send(format!(
        r#"{{"method": "textDocument/didOpen", "params": {{"textDocument":
            {{"uri": "{uri}", "text": "name: \ud83d\ntols: []"}}}}}}"#
    ));
    let unknown = script.wait();
    script.request("shutdown", Value::Null);
    let late = script.ask("hover", "a.yaml", "na‸me: a");
    assert_eq!(script.run(&[]).0.iter().filter(|it| it["error"]["code"] == -32700).count(), 1);
    script.notify("exit", Value::Null);
    let replies = script.run(&[]);
    let codes = [early, again, bad, unknown, late].map(|id| &replies.to(id)["error"]["code"]);
    assert_eq!(codes, [-32002, -32600, -32602, -32601, -32600]);
    assert_eq!(replies.codes(&uri, unknown), ["unknown-key"]);
    assert_eq!(replies.1, 0);
    assert_eq!(Script::new(Folder::new()).run(&[]).1, 1);
}

fn mangled(random: &mut fastrand::Rng) -> String {
    const PIECES: [&str; 24] = [
        "{", "}", "[", "]", "(", ")", "\"", "'", ":", ": ", ",", "- ", "\n", "\r", " ", "\t", "#",
        "/*", "\\", "😀", "\u{a0}", "|", "&a ", ".all(x, ",
    ];
    let mut text = random.choice([YAML, JSON, ""]).unwrap().to_owned();
    for _ in 0..random.usize(1..8) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let most = random.choice([1, 1, 8, 300]).unwrap();
        let end = text.floor_char_boundary(start + random.usize(..most));
        let times = if random.u8(..20) == 0 { 300 } else { 1 };
        text.replace_range(start..end, &random.choice(PIECES).unwrap().repeat(times));
    }
    text
}

#[test]
fn any_text_and_any_order_of_messages_is_survived() {
    let (random, mut script) = (&mut fastrand::Rng::with_seed(15), Script::new(Folder::new()));
    for _ in 0..600 {
        let file = random.choice(["card.yaml", "card.json", "card"]).unwrap();
        let [start, end] = [(); 2].map(|()| {
            let line = if random.u8(..9) == 0 { u32::MAX } else { random.u32(..30) };
            json!({"line": line, "character": random.u32(..90)})
        });
        let range = json!({"start": start, "end": end});
        let what = random.choice(REQUESTS).unwrap();
        let mut params =
            json!({"textDocument": {"uri": script.uri(file)}, "position": start, "range": range});
        match random.u8(..10) {
            0 => script.close(file),
            1 => script.change(file, json!({"range": range, "text": "😀\r\n"})),
            2 => script.change(file, json!({"text": 1})),
            3 => params[random.choice(["textDocument", "position"]).unwrap()] = json!([null]),
            _ => {
                let mut text = mangled(random);
                text.insert(text.floor_char_boundary(random.usize(..=text.len())), '‸');
                script.ask(what, file, &text);
            }
        }
        script.request(&format!("textDocument/{what}"), params);
    }
    // A panic would be on standard error, which `run` checks.
    let replies = script.run(&[]);
    let answered: Vec<_> = replies.0.iter().filter_map(|it| it["id"].as_u64()).collect();
    assert_eq!(answered, Vec::from_iter(1..=script.requests as u64));
}

#[test]
fn a_card_that_is_too_large_is_told_so() {
    let (mut workspace, file) = (Workspace::default(), Folder::new().path().join("shop.yaml"));
    workspace.set(&file, format!("{YAML}# {}", "😀".repeat(8 << 20)));
    let found = workspace.diagnostics(&file);
    assert_eq!(found.iter().map(|it| it.code()).collect::<Vec<_>>(), ["too-large"]);
}

#[test]
fn aliases_of_aliases_in_broken_text_do_not_stop_completion() {
    for width in [1, 9] {
        let level =
            |at: usize| format!("x-{0}: &a{0} [{1}]\n", at + 1, format!("*a{at},").repeat(width));
        let levels: String = (0..200).map(level).collect();
        let text = format!("{levels}{}", YAML.replace("args.amount <= 100", "\"args.‸"));
        let mut script = Script::new(Folder::new());
        let (asked, replies) = (script.ask("completion", "card.yaml", &text), script.run(&[]));
        assert_eq!(replies.to(asked)["result"][0]["label"], "amount");
    }
}
