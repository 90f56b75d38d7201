//! What a layer adds, and what it keeps to itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use capcard::{Card, Dispatcher, HandlerError, Trust};
use serde_json::json;

use super::{PAY, assert_has, error, imposed, load, rig, under};
use crate::gate::rig::{Rig, call, pay};

fn refusing(name: &str, extends: &str) -> String {
    format!(
        "name: {name}\nextends: [{extends}]\nrules: [{{tools: [pay], require: 'false', else: ask, reason: {name}}}]"
    )
}

#[test]
fn checks_run_from_the_file_with_tools_through_each_files_bases() {
    let team = format!(
        "extends: b.yaml{PAY}rules: [{{tools: [pay], require: 'false', else: ask, reason: team}}]"
    );
    let files = [
        ("a.yaml", &*refusing("a", "c.yaml")),
        ("b.yaml", &refusing("b", "")),
        ("c.yaml", &refusing("c", "")),
        ("team.yaml", &team),
    ];
    let card = load(&refusing("top", "a.yaml, team.yaml"), &files).unwrap();
    assert_eq!(card.name(), "team");
    let rig = rig(card);
    let ticket = rig.asks(pay(1), "team");
    let stored = capcard::block_on(rig.desk.approvals().get(ticket.id())).unwrap();
    let asks: Vec<_> = stored.asks().iter().map(|ask| (ask.reason(), ask.file())).collect();
    assert_eq!(
        asks,
        [
            ("team", Some("team.yaml")),
            ("c", Some("c.yaml")),
            ("a", Some("a.yaml")),
            ("b", Some("b.yaml")),
            ("top", None)
        ]
    );
    assert_eq!(rig.log.records()[0].file.as_deref(), Some("team.yaml"));
    assert_eq!(rig.send(call("look", json!({}))).verdict().file(), Some("team.yaml"));
    rig.reject(&ticket);
    assert_eq!(rig.denies(pay(1), "approval_rejected").file(), Some("team.yaml"));
}

#[test]
fn a_layer_on_top_forgets_nothing_and_its_ask_needs_its_own_approval() {
    let rule = "rules: [{tools: [pay], require: args.amount < 5, else: ask, reason: large}]";
    let team = format!("{PAY}{rule}\nbudgets: {{b: {{max: 2}}}}");
    let rig = rig(load(&team, &[]).unwrap());
    rig.allows(pay(1));
    let ticket = rig.asks(pay(9), "large");
    rig.approve(&ticket);
    let top = format!("name: top\nextends: team.yaml\n{rule}");
    rig.desk.reload(load(&top, &[("team.yaml", &team)]).unwrap()).unwrap();
    let again = rig.pending(|| rig.redeem(&ticket), "large");
    rig.approve(&again);
    rig.allows(pay(9));
    rig.denies(pay(1), "budget_exceeded");
}

#[test]
fn budgets_of_one_name_in_two_files_are_two_budgets() {
    for per in ["", ", per: \"'all'\""] {
        let team = format!("{PAY}budgets: {{b: {{max: 3, of: '0'{per}}}}}");
        let rig =
            under(&team, &format!("name: base\nbudgets: {{b: {{max: 2, reason: base_cap{per}}}}}"));
        rig.allows(pay(1));
        rig.allows(pay(1));
        assert_eq!(rig.denies(pay(1), "base_cap").file(), Some("base.yaml"));
    }
}

#[test]
fn a_tool_that_a_layer_denies_needs_no_handler_and_may_have_one() {
    let card = imposed(PAY, "name: base\ndenied: [pay, 'rm_*']");
    let builder = || Dispatcher::builder(card.clone()).handler("look", || Ok::<_, HandlerError>(1));
    assert!(builder().build().is_ok());
    assert!(builder().handler("pay", || Ok::<_, HandlerError>(1)).build().is_ok());
    let rig = rig(card.clone());
    assert_eq!(rig.denies(pay(1), "denied").file(), Some("base.yaml"));
    rig.denies(call("rm_all", json!({})), "denied");
    assert_eq!(capcard::block_on(rig.chat.status()).unwrap().tools().count(), 1);
}

#[test]
fn an_imposed_base_grants_nothing_and_outlasts_a_reload() {
    let granting = Card::loader().file("base.yaml", PAY).base("base.yaml").parse("name: empty");
    assert_has(&error(granting), &["base.yaml:3 invalid-layer", "may only add checks"]);
    let rig = under(PAY, "name: base\ndenied: [pay]");
    let refusal = rig.desk.reload(Card::parse(PAY).unwrap()).unwrap_err().to_string();
    assert_has(&refusal, &["imposed the base `base`"]);
    rig.denies(pay(1), "denied");
}

#[test]
fn a_layer_cannot_have_what_belongs_with_the_tools() {
    let team = format!("extends: base.yaml{PAY}");
    for keys in [
        "loops: {}",
        "skills: {}",
        "instructions: Hello.",
        "definitions: d.json",
        "rules: [{tools: [pay], argument: amount, reason: r}]",
        "rules: [{tools: [gone], require: '1 in seen.ids', reason: r}]",
    ] {
        let base = format!("name: base\n{keys}");
        assert_has(&error(load(&team, &[("base.yaml", &base)])), &["base.yaml:2 invalid-layer"]);
    }
}

#[test]
fn a_layer_alone_grants_nothing_and_is_checked() {
    let base = |require: &str| {
        load(
            &format!(
                "name: b\nrules: [{{tools: ['@writes', pay], require: {require}, reason: r}}]"
            ),
            &[],
        )
    };
    rig(base("args.amount > called('pay')").unwrap()).denies(pay(1), "unknown_tool");
    assert_has(&error(base("facts.tier == 1")), &["no fact `tier`"]);
    // The first release took this.
    assert!(load("name: b\nloops: {idle: {}}", &[]).is_ok());
}

#[test]
fn a_fact_must_fit_each_file_and_is_looked_up_once() {
    let facts = |member: &str| {
        format!("facts: {{limits: {{type: object, additionalProperties: {member}}}}}")
    };
    let rule = "rules: [{tools: [pay], require: 'args.amount <= facts.limits[string(args.amount)]', reason: over}]";
    let team = format!("{PAY}{}\n{rule}", facts("{type: number}"));
    let base = format!("name: base\n{}\n{rule}", facts("{type: number, maximum: 10}"));
    let lookups = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&lookups);
    let lookup = move |key: String| {
        counted.fetch_add(1, SeqCst);
        key.parse::<u32>().ok()
    };
    let looking = Rig::of(imposed(&team, &base), Trust::Stated, |it| it.lookup("limits", lookup));
    assert_eq!(looking.chat.check_blocking(pay(5)).reason(), "ok");
    assert_eq!(lookups.load(SeqCst), 1);
    assert_eq!(looking.denies(pay(11), "fact_unavailable").file(), None);
    let given = under(&team, &base);
    given.chat.set_facts(json!({"limits": {"5": 11}})).unwrap();
    assert_eq!(given.denies(pay(5), "fact_unavailable").file(), None);
}

#[test]
fn the_least_count_and_lifetime_hold_and_halts_are_joined() {
    let team = format!(
        "{PAY}halt: {{afterCalls: 9}}\nrules: [{{tools: [pay], require: 'false', else: ask, reason: r}}]"
    );
    let mut rig =
        under(&team, "name: base\napprovalTtl: 1.5h\nhalt: {on: [unknown_tool], afterCalls: 2}");
    let ticket = rig.asks(pay(1), "r");
    assert_eq!(ticket.expires().duration_since(ticket.created()).unwrap(), Duration::from_mins(90));
    rig.allows(call("look", json!({})));
    assert_eq!(rig.denies(pay(1), "halted").file(), Some("base.yaml"));
    rig.switch("other", json!({}));
    rig.denies(call("gone", json!({})), "unknown_tool");
    rig.denies(pay(1), "halted");
}

#[test]
fn a_layers_hosts_must_agree_and_grant_nothing() {
    let team =
        "name: t\nhostAllow: [a.test, b.test]\ntools: [{name: get, args: [url], urls: [url]}]";
    let rig = under(team, "name: base\nhostAllow: [b.test, c.test]\npathAllow: []");
    let get = |host: &str| call("get", json!({"url": format!("https://{host}/")}));
    rig.allows(get("b.test"));
    assert_eq!(rig.denies(get("a.test"), "host_not_allowed").file(), Some("base.yaml"));
    assert_eq!(rig.denies(get("c.test"), "host_not_allowed").file(), None);
}

#[test]
fn a_group_or_a_glob_where_none_goes_is_an_error() {
    let team = format!("extends: base.yaml{PAY}");
    for (keys, help) in [
        ("denied: ['@writes']", "a rule with"),
        ("denied: ['@money']", "a rule with"),
        ("rules: [{tools: [money], require: 'false', reason: r}]", "write `@money`"),
        ("rules: [{tools: [pay], require: \"called('lo*') == 0\", reason: r}]", "a mark"),
    ] {
        let base = format!("name: base\n{keys}\ngroups: {{money: {{hasArgs: [amount]}}}}");
        assert_has(&error(load(&team, &[("base.yaml", &base)])), &["base.yaml:2", help]);
    }
}
