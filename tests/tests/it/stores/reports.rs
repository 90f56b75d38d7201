//! `capcard approvers`, answering with roles, and the reports of `capcard audit show`.

use std::time::Duration;

use capcard::{Answer, ApproverRegistry, Call, Card, Dispatcher, Session, Trust, block_on};
use serde_json::{Value, json};

use super::bank::*;
use super::site::{Ran, Site};

on_stores!([sqlite, postgres] [
    registered_roles_decide_whose_answer_counts,
    the_summary_counts_only_approvals_that_decided_a_ticket,
    csv_holds_no_formula,
]);

const CARD: &str = r#"
name: shop
facts: {tenant: {type: string}}
principal: [tenant]
approvers: {finance: {roles: [finance], count: 2}}
tools:
  - name: pay
    args: [to, amount]
    writes: true
    output: trusted
    log: [to]
    show: {Payee: args.to}
    rules:
      - {require: "args.amount <= 100", else: ask, reason: over_limit}
      - {require: "args.amount <= 1000", else: ask, reason: large, approvers: finance}
"#;

fn shop(site: &Site, bank: &Bank) -> Dispatcher {
    let builder = Dispatcher::builder(Card::parse(CARD).unwrap()).store(site.open());
    let clock = bank.clone();
    builder.clock(move || clock.now()).limits(patient()).fallback(|| Ok("paid")).build().unwrap()
}

fn tenant(gate: &Dispatcher, name: &str) -> Session {
    block_on(gate.session(name, Trust::Tracked).facts(json!({"tenant": name})).open()).unwrap()
}

fn run(site: &Site, words: &str) -> Ran {
    site.capcard(&words.split(' ').collect::<Vec<_>>())
}

fn registered_roles_decide_whose_answer_counts(site: Site) {
    let token = run(&site, "approvers add first --role finance owner").exits(0).out;
    run(&site, "approvers add second --role=finance").exits(0);
    run(&site, "approvers add leaver --role finance").exits(0);
    run(&site, "approvers add FIRST --role other").exits(2);
    run(&site, "approvers remove leaver").exits(0);
    run(&site, "approvers remove leaver").exits(2);
    let signed_in = block_on(ApproverRegistry::new(site.open()).sign_in(token.trim(), HOUR));
    assert_eq!(signed_in.unwrap().unwrap().1.name(), "first");
    let listed = run(&site, "approvers list --format=json").json();
    let roles: Vec<_> = listed.as_array().unwrap().iter().map(|it| &it["roles"]).collect();
    assert_eq!(json!(roles), json!([["finance", "owner"], ["finance"]]));
    for words in ["approvers list", "audit show", "audit show --format=json"] {
        let out = run(&site, words).exits(0).out;
        assert!(out.contains("second") && !out.contains(token.trim()), "{out}");
    }

    let chat = tenant(&shop(&site, &Bank::default()), "acme");
    let ticket = ask(&chat, pay("a\u{1b}[2J", 5_000));
    let approve = |by: &str| run(&site, &format!("approvals approve {ticket} --by {by}"));
    assert!(approve("First").exits(0).out.starts_with(&format!("{ticket}  pending")));
    for refused in ["first", "leaver", "stranger"] {
        approve(refused).fails_with("the answer is refused");
    }
    for words in ["approvals list".to_owned(), format!("approvals show {ticket}")] {
        let out = run(&site, &words).exits(0).out;
        for shown in [r"Payee: a\u001b[2J", "1 of 2 from finance: needs 1 more", "irst (finance"] {
            assert!(out.contains(shown), "{shown} in {out}");
        }
    }
    assert_eq!(redeem(&chat, &ticket).split(' ').next(), Some("pending"));
    assert!(approve("second").exits(0).out.contains("2 of 2 from finance: met"));
    assert_eq!(redeem(&chat, &ticket), "ran");
}

fn the_summary_counts_only_approvals_that_decided_a_ticket(site: Site) {
    let bank = Bank::default();
    let gate = shop(&site, &bank);
    let (acme, globex) = (tenant(&gate, "acme"), tenant(&gate, "globex"));
    let [quick, withdrawn, large, stuck] =
        [101, 102, 2_000, 3_000].map(|amount| ask(&acme, pay("a", amount)));
    assert_eq!(ask(&acme, pay("a", 101)), quick);
    let other = ask(&globex, pay("a", 101));
    let after_a_minute = |ticket: &str, answer: Answer| {
        bank.wait(Duration::from_mins(1));
        block_on(gate.approvals().answer(ticket, answer)).is_ok()
    };
    let finance = |by: &str| Answer::approve(by).roles(["finance"]);
    assert!(after_a_minute(&quick, Answer::approve("manager")));
    assert!(after_a_minute(&withdrawn, Answer::approve("Manager")));
    assert!(after_a_minute(&withdrawn, Answer::reject("manager")));
    assert!(after_a_minute(&large, finance("first")));
    assert!(after_a_minute(&large, finance("second")));
    assert!(after_a_minute(&stuck, finance("first")));
    assert!(!after_a_minute(&stuck, finance("first")));
    assert!(after_a_minute(&other, Answer::reject("second")));
    assert_eq!(redeem(&acme, &quick), "ran");
    run(&site, "approvers add third").exits(0);

    let summary =
        |filter: &str| run(&site, &format!("audit show --summary --format=json{filter}")).json();
    let all = summary("");
    assert_eq!(all["answers"], json!({"approved": 3, "partial": 2, "rejected": 2, "refused": 1}));
    assert_eq!(all["outcomes"], json!({"ran": 1}));
    let approvers = json!({
        "manager": {"approved": 2, "rejected": 1},
        "first": {"partial": 2, "refused": 1},
        "second": {"approved": 1, "rejected": 1},
    });
    assert_eq!(all["approvers"], approvers);
    assert_eq!(all["principals"]["tenant=globex"], json!({"needs_approval": 1, "rejected": 1}));
    let asks = json!([
        {"card": "shop", "tool": "pay", "reason": "over_limit", "asked": 5, "approved": 2,
         "rejected": 2, "undecided": 1, "approval_rate": 0.5, "median_seconds": 210.0,
         "longest_seconds": 480.0},
        {"card": "shop", "tool": "pay", "reason": "large", "asked": 2, "approved": 1,
         "rejected": 0, "undecided": 1, "approval_rate": 1.0, "median_seconds": 300.0,
         "longest_seconds": 300.0},
    ]);
    assert_eq!(all["asks"], asks);
    assert_eq!(summary(" --principal=tenant=globex")["asks"][0]["approval_rate"], 0.0);
    let of_manager = summary(" --approver=MANAGER");
    assert_eq!(of_manager["approvers"], json!({"manager": approvers["manager"]}));
    assert_eq!(of_manager["asks"][0]["asked"], 2);

    let text = run(&site, "audit show --summary").exits(0).out;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("5 2 2 1 50% 3m 8m over_limit (pay on shop)"), "{text}");
    let refused = run(&site, "audit show --answer=refused").exits(0).out;
    assert!(refused.lines().count() == 1 && refused.contains("answer refused"), "{refused}");
    let rows = sheet(&run(&site, "audit show --summary --format=csv").exits(0).out, b',');
    assert!(rows.iter().any(|row| row == &["asks", "large (pay on shop)", "approved", "1"]));
}

fn sheet(text: &str, separator: u8) -> Vec<Vec<String>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(separator != b',').delimiter(separator);
    let rows = builder.from_reader(text.as_bytes()).into_records();
    rows.map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

fn csv_holds_no_formula(site: Site) {
    let gate = shop(&site, &Bank::default());
    let long = "=".repeat(40_000);
    let texts =
        ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "a\r\n=1", "a;=1", "a;\"=1", "a\",=1", "é"];
    for text in texts {
        let chat = tenant(&gate, text);
        send(&chat, Call::new(text, json!({})));
        let ticket = ask(&chat, pay(text, 101).idempotency_key(text));
        block_on(gate.approvals().answer(&ticket, Answer::reject(text).comment(text))).unwrap();
    }
    send(&tenant(&gate, "long"), pay(&long, 1));

    for words in ["audit show --format=csv", "audit show --format=csv --summary"] {
        let out = run(&site, words).exits(0).out;
        assert!(out.starts_with('\u{feff}'));
        for cell in b",;\t".iter().flat_map(|&separator| sheet(&out, separator)).flatten() {
            assert!(!cell.trim_start().starts_with(['=', '+', '-', '@']), "{cell}");
        }
        assert!(sheet(&out, b',').iter().flatten().all(|cell| cell.len() < 32_767));
    }
    let rows = sheet(&run(&site, "audit show --format=csv --answer=rejected").out, b',');
    let column = |name: &str| -> Value {
        let position = rows[0].iter().position(|it| it == name).unwrap();
        rows[1..].iter().map(|row| row[position].as_str()).collect()
    };
    let notes = json!([
        "'=1+1",
        "'+1",
        "'-1",
        "'@A1",
        "' =1",
        "\\t=1",
        "a\\r\\n=1",
        "a;'=1",
        "a;'\"=1",
        "a\",=1",
        "é"
    ]);
    assert_eq!((column("note"), column("decision")), (notes, json!(texts.map(|_| ""))));
    run(&site, "audit verify --format=csv").fails_with("only `audit show` writes CSV");
}
