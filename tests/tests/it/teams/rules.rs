//! `when`, `else: warn`, marks, and a `max` that is an expression.

use capcard::{Call, Limits, Trust, Verdict, block_on};
use serde_json::json;

use super::{PAY, assert_has, error, imposed, load, rig, under};
use crate::gate::rig::{Rig, call, pay};

fn with(keys: &str) -> Rig {
    rig(load(&format!("{PAY}{keys}"), &[]).unwrap())
}

fn warnings(verdict: &Verdict) -> Vec<&str> {
    verdict.warnings().iter().map(|warning| warning.reason()).collect()
}

fn look() -> Call<'static> {
    call("look", json!({}))
}

#[test]
fn an_approval_is_bound_to_what_its_when_read() {
    let rig = with(
        "facts: {risk: {type: number}}\nrules: [{tools: [pay], when: facts.risk > 5, require: 'false', else: ask, reason: risky}]",
    );
    rig.denies(pay(1), "fact_unavailable");
    rig.chat.set_facts(json!({"risk": 1})).unwrap();
    rig.allows(pay(1));
    rig.chat.set_facts(json!({"risk": 6})).unwrap();
    let ticket = rig.asks(pay(1), "risky");
    assert_eq!(Vec::from_iter(ticket.verdict().details()), [("facts.risk", "6")]);
    rig.approve(&ticket);
    rig.chat.set_facts(json!({"risk": 99})).unwrap();
    rig.pending(|| rig.redeem(&ticket), "risky");
}

#[test]
fn a_claim_and_tainted_cannot_be_skipped_or_only_warn() {
    for keys in [
        "rules: [{argument: n, reason: r, when: 'true'}]",
        "rules: [{argument: n, reason: r, else: warn}]",
        "tainted: {require: 'true', else: warn}",
    ] {
        let card = format!("name: c\ntools: [{{name: t, writes: true, args: [n], {keys}}}]");
        assert_has(&error(load(&card, &[])), &["invalid-value"]);
    }
    let early = "name: c\ntools: [{name: t, args: [n], rules: [{when: args.n == 1, require: 'true', reason: a}, {argument: n, reason: b}]}]";
    assert_has(&error(load(early, &[])), &["invalid-claim"]);
}

#[test]
fn a_when_on_what_was_not_kept_counts_as_true() {
    let card = format!(
        "{PAY}marks: {{m: {{tools: [look], when: \"said('tea')\"}}}}
rules: [{{tools: [pay], when: \"said('tea')\", require: 'false', reason: no_tea}}]"
    );
    let small = Limits::default().session_bytes(1);
    let rig = Rig::of(load(&card, &[]).unwrap(), Trust::Stated, |it| it.limits(small));
    rig.allows(pay(1));
    block_on(rig.chat.user_message("Coffee, please.")).unwrap();
    rig.denies(pay(1), "no_tea");
    rig.allows(look());
    assert!(block_on(rig.chat.status()).unwrap().is_marked("team", "m"));
}

#[test]
fn warnings_are_those_that_the_call_reached_and_the_model_hears_none() {
    let rig = with(
        "facts: {tier: {type: string}}
rules:
  - {tools: [pay], require: args.amount < 2, else: warn, reason: first, message: Secret.}
  - {tools: [pay], require: args.amount < 9, reason: cap}
  - {tools: [pay], require: args.amount < 2, else: warn, reason: second}
budgets:
  a: {max: 1, per: facts.tier, else: warn, reason: no_tier}
  b: {tools: [pay], of: args.amount, max: 4, else: warn, reason: trial}
  c: {tools: [pay], of: args.amount, max: 9}
  d: {tools: [pay], max: 0, else: warn, reason: last}",
    );
    let outcome = rig.send(pay(5));
    assert_eq!(warnings(outcome.verdict()), ["first", "second", "no_tier", "trial", "last"]);
    assert_eq!((outcome.for_model().as_str(), outcome.verdict().message()), ("done", ""));
    assert_eq!(rig.log.records()[0].warnings, warnings(outcome.verdict()));
    assert_eq!(warnings(&rig.denies(pay(9), "cap")), ["first"]);
    assert_eq!(
        warnings(&rig.denies(pay(5), "budget_exceeded")),
        ["first", "second", "no_tier", "trial"]
    );
    // The first call was counted, though it was over the limit.
    assert_eq!(warnings(rig.send(pay(1)).verdict()), ["no_tier", "trial", "last"]);
}

#[test]
fn a_check_that_warns_takes_no_step_and_no_lookup_from_the_others() {
    let card = format!(
        "{PAY}facts: {{m: {{type: object, additionalProperties: {{type: number}}}}}}
let: {{ten: '[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]'}}
rules:
  - {{tools: [pay], require: 'ten.all(n, facts.m[string(n)] == 1)', else: warn, reason: lookups}}
  - {{tools: [pay], require: 'ten.all(a, ten.all(b, ten.all(c, a > 0)))', else: warn, reason: steps}}
  - {{tools: [pay], require: 'facts.m.a + facts.m.b == 2', reason: enforced}}"
    );
    let limits = Limits::default().steps(500).lookups(2);
    let rig = Rig::of(load(&card, &[]).unwrap(), Trust::Stated, |it| {
        it.limits(limits).lookup("m", |_: String| Some(1))
    });
    let outcome = rig.send(pay(1));
    assert_eq!((outcome.label(), warnings(outcome.verdict())), ("ran", vec!["lookups", "steps"]));
}

const MARKING: &str = "
marks: {private: {tools: [look]}}
rules: [{tools: [pay], require: \"!marked('private')\", reason: private_data}]";

#[test]
fn a_mark_holds_from_the_start_of_its_call_in_every_handle_and_child() {
    let rig = with(MARKING);
    let other = block_on(rig.desk.session("chat", Trust::Stated).resume()).unwrap();
    assert_eq!(rig.chat.check_blocking(look()).reason(), "ok");
    rig.allows(pay(1));
    let child = other.child().open().unwrap();
    let running = block_on(child.authorize(look())).unwrap();
    rig.denies(pay(1), "private_data");
    drop(block_on(running.report(Err(capcard::HandlerError::nothing_happened("no")))));
    rig.denies(pay(1), "private_data");
    assert_eq!(rig.log.records()[2].marks, ["team/private"]);
}

#[test]
fn a_files_marks_are_its_own() {
    let team = format!("{PAY}marks: {{private: {{tools: [pay]}}}}");
    let rig = under(&team, &format!("name: base{MARKING}"));
    rig.allows(pay(1));
    rig.allows(pay(1));
    rig.allows(look());
    rig.denies(pay(1), "private_data");
}

#[test]
fn a_read_in_a_dry_run_marks_the_real_session() {
    let card = imposed(PAY, &format!("name: base{MARKING}"));
    let real = rig(card.clone());
    let dry = Rig::of(card, Trust::Stated, |it| it.store(real.store.clone()).dry_run(true));
    dry.allows(look());
    real.denies(pay(1), "private_data");
}

#[test]
fn a_max_comes_from_facts_and_binds_an_approval() {
    let rig = with(
        "facts: {cap: {type: number}}\nbudgets: {b: {tools: [pay], of: args.amount, max: facts.cap, else: ask}}",
    );
    rig.chat.set_facts(json!({"cap": -1})).unwrap();
    rig.denies(pay(0), "rule_error");
    rig.chat.set_facts(json!({"cap": 90})).unwrap();
    let ticket = rig.asks(pay(100), "budget_exceeded");
    rig.approve(&ticket);
    rig.chat.set_facts(json!({"cap": 0})).unwrap();
    rig.pending(|| rig.redeem(&ticket), "budget_exceeded");
    let through_let = format!("{PAY}let: {{cap: args.amount}}\nbudgets: {{b: {{max: cap + 1}}}}");
    assert_has(&error(load(&through_let, &[])), &["`max` may not read `args`"]);
}

#[test]
fn a_costly_mark_of_one_file_does_not_set_anothers() {
    let team = format!(
        "{PAY}let: {{ten: '[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]'}}\nmarks: {{costly: {{tools: [look], when: 'ten.all(a, ten.all(b, a > 0))'}}}}"
    );
    let card = imposed(&team, "name: base\nmarks: {never: {tools: [look], when: 1 > 2}}");
    let rig = Rig::of(card, Trust::Stated, |it| it.limits(Limits::default().steps(100)));
    rig.allows(look());
    assert_eq!(rig.log.records()[0].marks, ["team/costly"]);
}

#[test]
fn a_budget_that_warns_makes_no_read_an_unknown_call_of_its_lock() {
    let card = "
name: c
budgets: {b: {tools: [look], max: 9, else: warn}}
tools: [{name: look, writes: false, lock: '1'}, {name: put, writes: true, lock: '1', afterUnknown: deny}]";
    let rig = rig(load(card, &[]).unwrap());
    rig.replies(Err(capcard::HandlerError::unknown("lost")));
    assert_eq!(rig.send(look()).label(), "unknown");
    rig.allows(call("put", json!({})));
}
