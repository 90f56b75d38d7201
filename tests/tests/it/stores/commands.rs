//! `capcard approvals`, `--store`, and the commands on the manual's pages.

use std::fs;
use std::process::Command;

use capcard::{Call, Card, Dispatcher, HandlerError, Trust, block_on};
use serde_json::json;

use super::bank::*;
use super::site::{Ran, Site, records};

on_stores!([sqlite, postgres] [decide_and_approvals_share_a_store, decide_prunes_and_replay_does_not]);

fn decide(site: &Site, amount: u32) -> Ran {
    fs::write(site.path("facts.json"), r#"{"customer": "c-1"}"#).unwrap();
    let call = json!({"tool": "pay", "arguments": {"to": "a", "amount": amount}, "source": "user"});
    let (card, call) = (fixture("card.json").display().to_string(), call.to_string());
    site.capcard(&[
        "decide",
        &card,
        &call,
        "--facts=facts.json",
        "--session=s",
        "--store",
        &site.location,
    ])
}

fn decide_and_approvals_share_a_store(site: Site) {
    let [first, second] = [300, 301]
        .map(|amount| decide(&site, amount).exits(3).json()["ticket"].as_str().unwrap().to_owned());
    let approvals =
        |words: &[&str]| site.capcard(&[&["approvals", "--format=json"], words].concat());
    let listed = approvals(&["list"]).exits(0).json();
    assert_eq!((&listed[0]["id"], &listed[1]["id"]), (&json!(first), &json!(second)));
    assert_eq!(listed[0]["arguments"], json!({"to": "a", "amount": 300}));
    assert_eq!(approvals(&["list", "--card", "other"]).json(), json!([]));

    approvals(&["approve", &first]).fails_with("--by");
    approvals(&["approve", &first, "--by", " "]).fails_with("cannot be empty");
    approvals(&["approve", "nonsense", "--by", "manager"]).fails_with("no ticket has");
    approvals(&["approve", &first, "--by=manager", "--comment=checked", "--audit=log"]).exits(0);
    approvals(&["reject", &second, "--by=manager"]).exits(0);
    approvals(&["approve", &second, "--by=clerk"]).fails_with("already rejected");
    let shown = approvals(&["show", &first]).json();
    assert_eq!(
        [&shown["state"], &shown["answered_by"], &shown["comment"]],
        ["approved", "manager", "checked"]
    );
    assert_eq!(approvals(&["list"]).json(), json!([]));
    assert_eq!(approvals(&["list", "--all"]).json()[1]["state"], "rejected");
    let filed = records(&capcard_store::AuditLog::file(site.path("log")));
    assert_eq!(filed[0].note.as_deref(), Some("checked"));

    assert_eq!(decide(&site, 301).exits(1).json()["reason"], "approval_rejected");
    decide(&site, 300).exits(0);
    assert_eq!(decide(&site, 300).exits(1).json()["reason"], "budget_exceeded");
}

fn decide_prunes_and_replay_does_not(site: Site) {
    let past = r#"{"clock": "2020-01-01T00:00:00Z"}
        {"session": {"facts": {"customer": "c-9"}}}
        {"tool": "pay", "arguments": {"to": "a", "amount": 100}, "source": "user"}"#;
    fs::write(site.path("past.jsonl"), past).unwrap();
    let card = fixture("card.json").display().to_string();
    let replay =
        || site.capcard(&["replay", &card, "past.jsonl", "--store", &site.location]).exits(0);
    let sessions = || site.open().list("s/").unwrap().len();
    replay();
    replay();
    assert_eq!(sessions(), 2);
    site.capcard(&["prune"]).exits(0);
    assert_eq!(sessions(), 0);
    replay();
    decide(&site, 1).exits(0);
    assert_eq!(sessions(), 1);
}

#[test]
fn nothing_from_a_model_acts_on_the_terminal() {
    let site = Site::sqlite();
    let text = "a\u{1b}[2J\r\n\u{202e}\u{9b}\u{200b}\u{7f}";
    let gate = Bank::default().gate(site.open());
    let chat = chat(&gate, text);
    send(&chat, pay("lost", 1).idempotency_key(text));
    send(&chat, Call::new(text, json!({})).source(text));
    block_on(chat.document(text)).unwrap();
    let ticket = ask(&chat, pay(text, 150));
    for words in [
        &["approvals", "list"][..],
        &["approvals", "show", &ticket],
        &["audit", "show"],
        &["unknown", "list"],
    ] {
        for format in ["--format=text", "--format=json"] {
            let out = site.capcard(&[words, &[format]].concat()).exits(0).out;
            assert!(out.contains(r"a\u001b[2J\r\n\u202e\u009b\u200b\u007f"), "{out}");
            assert!(out.chars().all(|c| c == '\n' || (' '..='~').contains(&c)), "{out:?}");
        }
    }
    let shown = site.capcard(&["approvals", "show", &ticket, "--format=json"]).json();
    assert_eq!(shown["arguments"]["to"], text);
}

fn fences(page: &str, tag: &str) -> Vec<String> {
    let text = fs::read_to_string(capcard_tests::repository(&format!("docs/{page}.md"))).unwrap();
    let opening = format!("```{tag}\n");
    text.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Without ids, hashes and times, which differ from run to run.
fn masked(text: &str) -> Vec<String> {
    let varies = |word: &str| {
        word.starts_with('(') && word.ends_with(['s', 'm', 'h']) && word.contains(char::is_numeric)
            || word.matches(|c: char| c.is_ascii_hexdigit()).count() >= 14
    };
    let words = text.split([' ', '\n', '"']).filter(|word| !word.is_empty());
    words.map(|word| if varies(word) { "…".into() } else { word.to_owned() }).collect()
}

/// Each page's `console` fences run as one script, in a folder that holds the pages' card.
#[test]
#[cfg(unix)]
fn the_pages_show_what_the_commands_print() {
    let card = fences("approvals", "json").remove(0);
    for page in ["approvals", "audit", "operations", "stores"] {
        let site = Site::sqlite();
        fs::write(site.path("card.json"), &card).unwrap();
        if page == "stores" {
            let store = capcard_store::open(site.path("shop.db")).unwrap();
            let gate =
                Dispatcher::builder(Card::parse(&card).unwrap()).store(store).limits(patient());
            let gate =
                gate.fallback(|| Err::<(), _>(HandlerError::unknown("no reply"))).build().unwrap();
            let chat = block_on(gate.session("chat-17", Trust::Tracked).open()).unwrap();
            let refund = Call::new("refund", json!({"order": "o-1", "amount": 30}));
            assert_eq!(send(&chat, refund.idempotency_key("refund-4711")), "unknown");
        }
        let console = fences(page, "console").concat();
        let (commands, shown): (Vec<_>, Vec<_>) =
            console.lines().partition(|it| it.starts_with("$ "));
        let script: String = commands.iter().map(|line| format!("{}\n", &line[2..])).collect();
        let script = format!("exec 2>&1\ncapcard() {{ \"$CAPCARD\" \"$@\"; }}\n{script}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).env("CAPCARD", capcard_tests::binary("capcard"));
        let printed = Ran::of(shell.current_dir(&site.folder)).out;
        assert!(
            !commands.is_empty() && masked(&printed) == masked(&shown.join("\n")),
            "{page}:\n{printed}"
        );
    }
}

#[test]
fn a_call_that_was_cut_off_is_shown_as_unknown() {
    let (site, bank) = (Site::sqlite(), Bank::default());
    let chat = chat(&bank.gate(site.open()), "s");
    assert_eq!(send(&chat, pay("a", 1)), "ran");
    let _running = capcard::block_on(chat.authorize(pay("b", 2))).unwrap();
    let words = ["audit", "show", &site.location, "--outcome", "unknown", "--format", "json"];
    let shown = capcard_tests::capcard().args(words).output().unwrap().stdout;
    let only: serde_json::Value = serde_json::from_slice(&shown).unwrap();
    assert!(only.to_string().contains(r#""amount":2"#), "{only}");
}

#[test]
fn a_log_and_a_recording_cannot_share_a_file() {
    let (site, card) = (Site::memory(), fixture("card.json").display().to_string());
    let words = ["decide", &card, r#"{"tool": "payees"}"#, "--audit", "x", "--record", "./x"];
    site.capcard(&words).fails_with("a file of their own");
    assert!(!site.path("x").exists());
}
