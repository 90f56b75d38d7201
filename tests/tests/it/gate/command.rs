//! `capcard decide` and `capcard replay`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use capcard_tests::capcard;
use serde_json::Value;

const CARD: &str = "tests/cases/approvals/card.json";

/// The exit code, standard output and standard error.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut command = capcard();
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that fails early does not read it.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let done = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (done.status.code().unwrap(), text(done.stdout), text(done.stderr))
}

const LOOKUP: &str = r#"{"tool": "lookup_order", "arguments": {"order_id": "7"}}"#;
const REFUND: &str =
    r#"{"tool": "issue_refund", "arguments": {"order_id": "7", "amount": 5}, "source": "user"}"#;

#[test]
fn decide_exits_by_its_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let [facts, event] = ["facts.json", "event.json"].map(|name| folder.path().join(name));
    fs::write(&facts, "\u{feff}{\"open\": true}\r\n").unwrap();
    fs::write(&event, REFUND.replace(", ", ",\n")).unwrap();
    let (facts, event) = (facts.to_str().unwrap(), event.to_str().unwrap());
    for (arguments, input, code, reason) in [
        (&[LOOKUP][..], "", 0, "ok"),
        (&[], LOOKUP, 0, "ok"),
        (&["-"], REFUND, 1, "fact_unavailable"),
        (&[event, "--facts", facts], "", 3, "approval_required"),
        (&[r#"{"call": "{\"name\": "}"#], "", 1, "malformed_call"),
        (
            &[r#"{"tool": "lookup_order", "arguments": {"order_id": 1, "order_id": 2}}"#],
            "",
            1,
            "malformed_call",
        ),
    ] {
        let (exit, out, err) = run(&[&["decide", CARD], arguments].concat(), input);
        let verdict: Value = serde_json::from_str(&out).unwrap();
        assert_eq!((exit, verdict["reason"].as_str()), (code, Some(reason)));
        assert_eq!(err.contains("counters start empty"), verdict["tool"] == "issue_refund");
    }
}

#[test]
fn what_cannot_be_done_exits_2_and_names_the_cause() {
    for (arguments, input, words) in [
        (&["decide", "absent.json", LOOKUP][..], "", "absent.json"),
        (&["decide", CARD, "absent.json"], "", "absent.json"),
        (&["decide", CARD, r#"{"user": "hi"}"#], "", "must be a call"),
        (&["decide", CARD, r#"{"name": "lookup_order"}"#], "", "under `call`"),
        (&["decide", CARD, LOOKUP, "--root", "absent"], "", "absent"),
        (&["decide", CARD, LOOKUP, "--facts", "-"], "[]", "must be an object"),
        (&["decide", CARD], "", "JSON object"),
        (&["replay", CARD], "\n{\"tool\": \"a\", \"sorce\": \"user\"}", "line 2"),
        (&["replay", CARD], r#"{"tool": "a", "tool": "b"}"#, "repeated"),
        (&["replay", CARD], r#"{"tool": "a", "user": "b"}"#, "both"),
        (&["replay", CARD], r#"{"tool": "a", "expect": {"decision": "ask"}}"#, "needs_approval"),
        (&["replay", CARD], r#"{"clock": "noon"}"#, "RFC 3339"),
        (&["replay", CARD], r#"{"document": "x"}"#, "`stated`"),
        (&["replay", CARD], r#"{"skill": "x"}"#, "no skill"),
        (&["replay", CARD], r#"{"session": {"loop": "x"}}"#, "no loop"),
    ] {
        let (exit, out, err) = run(arguments, input);
        assert_eq!((exit, out.as_str()), (2, ""), "{err}");
        assert!(err.contains(words), "no {words:?} in {err}");
    }
}

#[test]
fn replay_exits_1_on_an_unmet_expectation_and_goes_on() {
    let expecting = |expect| LOOKUP.replacen('{', &format!(r#"{{"expect": {expect}, "#), 1) + "\n";
    let met = expecting(r#"{"decision": "allow"}"#);
    assert_eq!(run(&["replay", CARD], &met).0, 0);
    for unmet in [r#"{"decision": "deny"}"#, r#"{"decision": "allow", "reason": "other"}"#] {
        let (exit, out, err) = run(&["replay", CARD], expecting(unmet) + &met);
        assert!(
            exit == 1 && err.contains("line 1: expected") && out.contains("2 allowed"),
            "{out}{err}"
        );
    }
}

#[test]
fn replay_reads_a_transcript_however_it_is_saved() {
    let plain = format!("{LOOKUP}\n\n{REFUND}\n");
    let wide = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let replay = |bytes: Vec<u8>| run(&["replay", CARD, "--format", "json"], bytes);
    let wanted = replay(plain.clone().into());
    assert_eq!(wanted.1.lines().count(), 2);
    for saved in [format!("\u{feff}{plain}").into(), plain.replace('\n', "\r\n").into(), wide] {
        assert_eq!(replay(saved), wanted);
    }
}

#[test]
fn a_models_text_cannot_act_on_the_terminal() {
    let events = r#"{"tool": "x\u001b[2J\u202e\n  9  allow"}
                    {"tool": "lookup_order", "arguments": {"order_id": "\u009b\u202e"}}"#;
    for format in ["text", "json"] {
        let (exit, out, _) = run(&["replay", CARD, "--format", format], events);
        assert!(
            exit == 0 && !out.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !out.contains("\n  9"),
            "{out}"
        );
    }
}
