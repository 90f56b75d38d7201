//! Our shapes against the types of the providers' own Python SDKs.

use std::process::Command;

use capcard::block_on;
use capcard::wire::{Format, Provider, Turn};
use serde_json::{Value, json};

use super::responses::{End, response};
use super::{echoing, items, shop};

fn exchange(provider: Provider, is_strict: bool, body: &str) -> Value {
    let format = Format::new(provider).strict(is_strict).load_skill(true);
    let (session, _) = echoing(shop());
    let tools = block_on(session.tools(format)).unwrap();
    let turn = Turn::read(format, body).unwrap();
    let replies = block_on(session.dispatch_all(&turn));
    json!({
        "provider": provider.as_str(),
        "tools": tools,
        "response": serde_json::from_str::<Value>(body).unwrap(),
        "said": turn.messages(),
        "replies": replies.messages(),
    })
}

/// For each exchange, `{error}` or the `{response}` as the SDK writes it out again.
fn check(exchanges: &[Value]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(exchanges).to_string()).unwrap();
    let python = std::env::var_os("CAPCARD_SDK_PYTHON").expect("CAPCARD_SDK_PYTHON names a Python");
    let script = capcard_tests::repository("scripts/check_sdk_shapes.py");
    let output = Command::new(python).arg(script).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn with_stray_key(exchange: &Value, part: &str) -> Value {
    let mut broken = exchange.clone();
    let inner =
        ["/content/0", "/parts/0", "/function", "/result"].map(|it| format!("/{part}/0{it}"));
    let place = inner.into_iter().find(|pointer| exchange.pointer(pointer).is_some());
    broken.pointer_mut(&place.unwrap_or(format!("/{part}/0"))).unwrap()["stray"] = json!(1);
    broken
}

#[test]
#[ignore = "needs Python with the providers' SDKs"]
fn the_sdks_accept_our_shapes_and_we_read_theirs() {
    let order = r#"{"order":"A7"}"#;
    let calls = [
        ("lookup", order),
        ("purge", "{}"),
        ("refund", order),
        ("load_skill", r#"{"name":"labels"}"#),
    ];
    let mut cases = vec![(Provider::OpenAi, true), (Provider::OpenAiResponses, true)];
    cases.extend(Provider::ALL.iter().map(|&provider| (provider, false)));
    let cases: Vec<_> =
        cases.iter().flat_map(|&case| [(case, End::Normal), (case, End::TokenLimit)]).collect();
    let ours = cases.iter().map(|&((provider, is_strict), end)| {
        exchange(provider, is_strict, &response(provider, &calls, end))
    });
    let ours: Vec<_> = ours.collect();
    // These must be rejected, or the check proves nothing.
    let broken =
        ours.iter().flat_map(|it| ["tools", "replies"].map(|part| with_stray_key(it, part)));
    let sent: Vec<_> = ours.iter().cloned().chain(broken).collect();

    let checked = check(&sent);
    assert_eq!(items(&checked).len(), sent.len());
    for (index, (sent, checked)) in sent.iter().zip(items(&checked)).enumerate() {
        let Some(&((provider, is_strict), _)) = cases.get(index) else {
            assert!(checked["error"].to_string().contains("stray"), "{sent} gave {checked}");
            continue;
        };
        assert!(checked["error"].is_null(), "{provider}: {}", super::text(&checked["error"]));
        let again = exchange(provider, is_strict, &checked["response"].to_string());
        assert_eq!(again["replies"], sent["replies"], "{provider}");
    }
}
