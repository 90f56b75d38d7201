//! What the log holds, and what `capcard audit` finds in it.

use std::fs;

use capcard::{Call, Decision, Session};
use capcard_store::{AuditFile, AuditLog, DamageKind};
use serde_json::json;

use super::bank::*;
use super::site::{Site, records};

on_stores!([sqlite, postgres] [each_step_leaves_one_record, tampering_with_a_table_is_found]);

/// Six records: an ask, its answer, the payment, its outcome, and two refusals.
fn day(site: &Site) -> String {
    let file = AuditFile::open(site.path("log")).unwrap();
    let gate = Bank::default().builder(card(), site.open()).audit(file).build().unwrap();
    let chat = chat(&gate, "s");
    let ticket = ask(&chat, pay("a", 150).source("user").idempotency_key("k"));
    approve(&gate, &ticket);
    assert_eq!(redeem(&chat, &ticket), "ran");
    assert_eq!(send(&chat, pay("a", 400)), "denied budget_exceeded");
    assert_eq!(send(&chat, "{".into()), "denied malformed_call");
    ticket
}

fn each_step_leaves_one_record(site: Site) {
    let ticket = Some(day(&site));
    let (log, file) = (site.log(), AuditLog::file(site.path("log")));
    assert_eq!(log.verify(None).unwrap(), file.verify(None).unwrap());
    let [asked, answer, intent, outcome, over, malformed] = &records(&log)[..] else { panic!() };
    assert_eq!((asked.decision, asked.line), (Some(Decision::NeedsApproval), Some(20)));
    assert_eq!([&asked.ticket, &answer.ticket, &intent.ticket], [&ticket; 3]);
    let mut whole = json!(intent);
    for varying in ["call", "ticket", "card_digest", "digest_key_id", "digests", "duration_micros"]
    {
        assert!(whole.as_object_mut().unwrap().remove(varying).is_some(), "{varying}");
    }
    let expected = json!({
        "time": "2100-01-01T00:00:00Z", "kind": "decision", "idempotency_key": "k", "session": "s",
        "card": "bank", "tool": "pay", "source": "user", "decision": "allow", "reason": "ok",
        "line": 9, "arguments": {"amount": 150}, "approver": "manager",
    });
    assert_eq!(whole, expected);
    assert_eq!((&outcome.call, outcome.outcome.as_deref()), (&intent.call, Some("ran")));
    assert_eq!(over.digests["to"], intent.digests["to"]);
    assert_eq!((&malformed.tool, malformed.decision), (&None, Some(Decision::Deny)));

    let elsewhere = Site::sqlite();
    day(&elsewhere);
    assert_ne!(records(&elsewhere.log())[2].digests, intent.digests);
}

fn tampering_with_a_table_is_found(site: Site) {
    day(&site);
    for (change, kind, line) in [
        ("DELETE FROM capcard_audit WHERE seq = 6", DamageKind::Truncated, 6),
        ("DELETE FROM capcard_audit WHERE seq = 4", DamageKind::Removed, 4),
        ("UPDATE capcard_audit SET seq = 9 WHERE seq = 2", DamageKind::Reordered, 2),
        ("UPDATE capcard_audit SET line = replace(line, ':150', ':15')", DamageKind::Edited, 1),
    ] {
        site.sql(change);
        let found = site.log().verify(None).unwrap();
        assert_eq!(found.damage().map(|it| (it.kind(), it.line())), Some((kind, line)), "{change}");
    }
}

#[test]
fn verify_names_the_damage() {
    let site = Site::memory();
    day(&site);
    let text = fs::read_to_string(site.path("log")).unwrap();
    let head = site.capcard(&["audit", "verify", "log", "--format", "json"]).exits(0).json();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let arranged = |order: &[usize]| order.iter().map(|&n| lines[n - 1]).collect::<String>();
    let other = Site::memory();
    day(&other);
    for (damaged, kind, line) in [
        (text.replace("manager", "clerk"), "edited", 2),
        (text.replace("malformed_call", "ok").trim_end().to_owned(), "edited", 6),
        (arranged(&[2, 3, 4, 5, 6]), "removed", 1),
        (arranged(&[1, 2, 5, 6]), "removed", 3),
        (arranged(&[1, 3, 2, 4, 5, 6]), "reordered", 2),
        (arranged(&[1, 2, 2, 3, 4, 5, 6]), "reordered", 3),
        (arranged(&[1, 2, 3, 4]), "truncated", 5),
        (fs::read_to_string(other.path("log")).unwrap(), "rewritten", 6),
    ] {
        fs::write(site.path("copy"), damaged).unwrap();
        let verify =
            ["audit", "verify", "copy", "--format=json", "--head", head["head"].as_str().unwrap()];
        let damage = &site.capcard(&verify).exits(1).json()["damage"];
        assert_eq!((&damage["kind"], &damage["line"]), (&json!(kind), &json!(line)));
    }
}

#[test]
fn a_line_torn_anywhere_is_not_tampering_and_is_replaced() {
    let site = Site::memory();
    day(&site);
    let (path, log) = (site.path("log"), AuditLog::file(site.path("log")));
    let text = fs::read_to_string(&path).unwrap();
    let last = text.trim_end().rfind('\n').unwrap() + 1;
    for cut in last + 1..text.len() - 1 {
        fs::write(&path, &text[..cut]).unwrap();
        let found = log.verify(None).unwrap();
        assert!(found.is_intact() && found.has_torn_line() && found.head().seq() == 5, "{cut}");
    }
    assert!(site.capcard(&["audit", "verify", "log"]).exits(0).out.contains("torn"));
    let gate = Bank::default().builder(card(), site.open()).audit(AuditFile::open(path).unwrap());
    assert_eq!(send(&chat(&gate.build().unwrap(), "s"), pay("a", 1)), "ran");
    let found = log.verify(None).unwrap();
    assert!(found.is_intact() && !found.has_torn_line() && found.head().seq() == 7);
}

#[test]
fn show_filters_counts_and_exports() {
    let site = Site::sqlite();
    let ticket = day(&site);
    let show = |filter: &str| {
        let words = ["audit", "show", "--format=json"].into_iter().chain(filter.split_whitespace());
        site.capcard(&words.collect::<Vec<_>>()).exits(0)
    };
    for (filter, expected) in [
        ("--decision allow", vec![3]),
        ("--decision deny --tool pay", vec![5]),
        ("--kind answer", vec![2]),
        ("--reason over_limit", vec![1]),
        ("--outcome ran", vec![4]),
        ("--approver manager", vec![2, 3]),
        ("--key k", vec![1, 3, 4]),
        (&format!("--ticket {ticket}"), vec![1, 2, 3]),
        ("--session s --card bank --since 2100-01-01 --last 2", vec![5, 6]),
        ("--since 24h --last 1", vec![6]),
        ("--until 2100-01-01T00:00:00Z", vec![]),
        ("--session t", vec![]),
    ] {
        let number = |line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["seq"].as_u64().unwrap()
        };
        assert_eq!(show(filter).out.lines().map(number).collect::<Vec<_>>(), expected, "{filter}");
    }
    assert_eq!(show("").out, fs::read_to_string(site.path("log")).unwrap());
    let summary = show("--summary").json();
    assert_eq!(summary["decisions"], json!({"allow": 1, "needs_approval": 1, "deny": 2}));
    assert_eq!((&summary["answers"], &summary["records"]), (&json!({"approved": 1}), &json!(6)));
    assert_eq!(show("--summary --decision allow").json()["outcomes"], json!({"ran": 1}));
    site.capcard(&["audit", "show", "--since", "noon"]).fails_with("a time looks like");
}

#[test]
fn diff_finds_each_kind_of_drift() {
    let site = Site::memory();
    let play = |file: &str, is_dry_run, calls: Vec<Call<'_>>| {
        let gate = Bank::default().builder(card(), Site::memory().open()).dry_run(is_dry_run);
        let gate = gate.audit(AuditFile::open(site.path(file)).unwrap()).build().unwrap();
        let chat: Session = chat(&gate, "s");
        calls.into_iter().for_each(|call| drop(send(&chat, call)));
    };
    let plan = || vec![pay("a", 1), pay("b", 2), pay("c", 3), pay("d", 4)];
    play("both", true, plan());
    site.capcard(&["audit", "diff", "both"]).exits(1);
    play("both", false, plan());
    assert!(site.capcard(&["audit", "diff", "both"]).exits(0).out.contains("differences: 0"));

    let drifted = || vec![pay("b", 2), pay("a", 1), pay("c", 3).source("web"), pay("x", 4)];
    fs::copy(site.path("both.key"), site.path("same.key")).unwrap();
    for (file, expected) in [
        ("same", vec!["reordered", "changed", "only_in_dry_run", "only_in_real_run"]),
        ("other", vec!["reordered", "changed"]),
    ] {
        play(file, false, drifted());
        let ran = site.capcard(&["audit", "diff", "both", file, "--format=json"]).exits(1);
        let report = ran.json();
        let kinds: Vec<_> =
            report["drift"].as_array().unwrap().iter().map(|it| &it["kind"]).collect();
        assert_eq!(kinds, expected);
        assert_eq!(ran.err.contains("different secrets"), file == "other");
    }
    site.capcard(&["audit", "diff", "same"]).fails_with("no dry run");
}
