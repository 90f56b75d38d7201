//! A session's principal, and the lists that name it.

use capcard::store::{Entry, HEAD, Store};
use capcard::{Call, Dispatcher, SessionError, Trust, block_on};
use serde_json::{Value, json};

use super::{PAY, assert_has, error, load, rig};
use crate::gate::rig::{Rig, call, pay};

const TENANT: &str = "principal: [tenant]\nfacts: {tenant: {type: string}}";
const BOTH: &str =
    "principal: [tenant, user]\nfacts: {tenant: {type: string}, user: {type: integer}}";

fn with(keys: &str) -> Rig {
    rig(load(&format!("{PAY}{keys}"), &[]).unwrap())
}

fn resume(rig: &Rig, facts: Value) -> Result<capcard::Session, SessionError> {
    block_on(rig.desk.session("chat", Trust::Stated).facts(facts).resume())
}

#[test]
fn each_fact_is_fixed_when_it_is_first_given() {
    let rig = with(BOTH);
    let earlier = resume(&rig, json!({})).unwrap();
    rig.denies(call("gone", json!({})), "unknown_tool");
    rig.denies(pay("no number"), "fact_unavailable");
    rig.chat.set_facts(json!({"tenant": "acme", "user": null})).unwrap();
    rig.denies(pay(1), "fact_unavailable");
    for other in [json!("globex"), json!("ACME"), json!(null)] {
        let facts = json!({"tenant": other, "user": 8});
        assert!(
            matches!(resume(&rig, facts.clone()), Err(SessionError::OtherPrincipal(name)) if name == "tenant")
        );
        assert!(matches!(earlier.set_facts(facts), Err(SessionError::OtherPrincipal(_))));
    }
    resume(&rig, json!({"user": 7})).unwrap();
    assert_eq!(earlier.check_blocking(pay(1)).reason(), "ok");
    assert_eq!(block_on(earlier.dispatch(pay(1))).label(), "ran");
    assert_eq!(resume(&rig, json!({})).unwrap().principal().to_string(), "tenant=acme, user=7");
    let record = serde_json::to_value(rig.log.records().pop().unwrap()).unwrap();
    assert_eq!(record["principal"], json!({"tenant": "acme", "user": 7}));
}

#[test]
fn a_value_that_is_off_its_schema_is_fixed_too() {
    let rig = with("principal: [tenant]\nfacts: {tenant: {enum: [acme]}}");
    rig.chat.set_facts(json!({"tenant": "globex"})).unwrap();
    rig.denies(pay(1), "fact_unavailable");
    assert!(matches!(
        resume(&rig, json!({"tenant": "acme"})),
        Err(SessionError::OtherPrincipal(_))
    ));
    assert_eq!(
        resume(&rig, json!({})).unwrap().check_blocking(pay(1)).reason(),
        "fact_unavailable"
    );
}

#[test]
fn a_dispatchers_own_tenant_does_not_enter_anothers_session() {
    let rig = with(TENANT);
    rig.chat.set_facts(json!({"tenant": "acme"})).unwrap();
    // Its card does not even have a principal yet.
    let other = Dispatcher::builder(load(PAY, &[]).unwrap()).store(rig.store.clone());
    let other = other.facts(json!({"tenant": "globex"})).build_without_handlers().unwrap();
    let opened = block_on(other.session("chat", Trust::Stated).open());
    assert!(matches!(opened, Err(SessionError::OtherPrincipal(_))));
}

#[test]
fn when_a_reload_brings_a_principal_the_first_call_fixes_it() {
    let rig = with("rules: [{tools: [pay], require: args.amount < 5, else: ask, reason: large}]");
    let first = resume(&rig, json!({"tenant": "acme"})).unwrap();
    rig.chat.set_facts(json!({"tenant": "globex"})).unwrap();
    let ticket = rig.asks(pay(9), "large");
    rig.approve(&ticket);
    let card = format!(
        "{PAY}{TENANT}\nrules: [{{tools: [pay], require: args.amount < 5, else: ask, reason: large}}]"
    );
    rig.desk.reload(load(&card, &[]).unwrap()).unwrap();
    // The approver was not shown a tenant.
    let again = rig.pending(|| block_on(first.redeem(ticket.id())), "large");
    assert_eq!(again.principal().get("tenant"), Some("acme"));
    rig.denies(pay(1), "fact_unavailable");
}

#[test]
fn a_key_from_under_fewer_principals_still_counts() {
    let keyed = |key: &str| pay(1).idempotency_key(key.to_owned());
    let mut rig = with("");
    rig.allows(keyed("none"));
    rig.desk.reload(load(&format!("{PAY}{TENANT}"), &[]).unwrap()).unwrap();
    rig.switch("a", json!({"tenant": "acme"}));
    rig.allows(keyed("tenant"));
    rig.desk.reload(load(&format!("{PAY}{BOTH}"), &[]).unwrap()).unwrap();
    rig.switch("b", json!({"tenant": "acme", "user": 1}));
    for key in ["none", "tenant"] {
        assert!(block_on(rig.chat.dispatch(keyed(key))).for_model().contains("already run"));
    }
    assert_eq!(rig.runs(), 2);
    rig.switch("c", json!({"tenant": "globex", "user": 1}));
    rig.allows(keyed("tenant"));
}

#[test]
fn a_principal_is_a_declared_string_or_integer_and_no_lookup() {
    let of = |facts: &str| load(&format!("{PAY}principal: [who]\nfacts: {facts}"), &[]);
    assert_has(&error(of("{whom: {type: string}}")), &["did you mean `whom`"]);
    for schema in ["{type: number}", "{type: object}", "{}", "{type: [string, 'null']}"] {
        assert_has(&error(of(&format!("{{who: {schema}}}"))), &["a string or an integer"]);
    }
    let builder = Dispatcher::builder(of("{who: {type: string}}").unwrap());
    let error = builder.lookup("who", |_: String| Some(1)).build_without_handlers().unwrap_err();
    assert_has(&error.to_string(), &["is a principal"]);
}

const LISTS: &str = "
name: c
pathAllow: ['{in,out}/${facts.tenant}/**']
pathDeny: ['in/${facts.tenant}/keys']
hostAllow: ['${facts.tenant}.hooks.test', '${facts.tenant}']
tools: [{name: read, args: [path]}, {name: get, args: [url], urls: [url]}, {name: ping}]
";

fn read(path: &str) -> Call<'static> {
    call("read", json!({"path": path}))
}

#[test]
fn a_fact_in_a_path_is_matched_literally() {
    let mut rig = rig(load(&format!("{LISTS}{TENANT}"), &[]).unwrap());
    for tenant in [
        "*",
        "**",
        "a?me",
        "[a]cme",
        "{acme,b}",
        "a,acme",
        "!x",
        "]",
        "é b",
        "${facts.tenant}",
        "ac",
    ] {
        rig.switch(tenant, json!({"tenant": tenant}));
        rig.allows(read(&format!("in/{tenant}/a")));
        rig.denies(read(&format!("in/{tenant}/KEYS/a")), "path_not_allowed");
        rig.denies(read("in/acme/a"), "path_not_allowed");
    }
    for tenant in ["", ".", "..", "~a", "a/b", "a\\b", "a\nb"] {
        rig.switch(&format!("bad {tenant}"), json!({"tenant": tenant}));
        rig.denies(read("in/a/b"), "rule_error");
        rig.allows(call("ping", json!({})));
    }
    let in_class = LISTS.replace("{in,out}/${facts.tenant}", "[${facts.tenant}]");
    assert_has(&error(load(&format!("{in_class}{TENANT}"), &[])), &["a fact inside `[…]`"]);
}

#[test]
fn a_fact_in_a_host_is_one_label() {
    let mut rig = rig(load(&format!("{LISTS}{TENANT}"), &[]).unwrap());
    let get = |host: &str| call("get", json!({"url": format!("https://{host}/")}));
    rig.switch("a", json!({"tenant": "acme"}));
    rig.allows(get("ACME.hooks.test"));
    rig.denies(get("a.acme.hooks.test"), "host_not_allowed");
    rig.switch("b", json!({"tenant": "2130706433"}));
    rig.denies(get("127.0.0.1"), "host_not_allowed");
    for tenant in ["", "*", "a.b", "Acme", "a:1", "-a", "é"] {
        rig.switch(&format!("bad {tenant}"), json!({"tenant": tenant}));
        rig.denies(get("acme.hooks.test"), "rule_error");
    }
}

#[test]
fn two_facts_in_one_pattern_each_keep_their_place() {
    let lists = LISTS
        .replace("{in,out}/${facts.tenant}", "${facts.tenant}/${facts.user}")
        .replace("${facts.tenant}.hooks", "${facts.user}.${facts.tenant}");
    let mut rig = rig(load(&format!("{lists}{BOTH}"), &[]).unwrap());
    let get = |host: &str| call("get", json!({"url": format!("https://{host}/")}));
    rig.switch("a", json!({"tenant": "acme", "user": 7}));
    rig.allows(read("acme/7/a"));
    rig.allows(get("7.acme.test"));
    for value in ["acme", "7"] {
        rig.denies(read(&format!("{value}/{value}/a")), "path_not_allowed");
        rig.denies(get(&format!("{value}.{value}.test")), "host_not_allowed");
    }
}

#[test]
fn a_fact_in_a_scheme_or_an_encoded_label_does_not_load() {
    for host in ["${facts.tenant}://hooks", "é${facts.tenant}.hooks"] {
        let lists = LISTS.replace("${facts.tenant}.hooks", host);
        assert_has(&error(load(&format!("{lists}{TENANT}"), &[])), &["outside the ASCII labels"]);
    }
}

#[test]
fn a_row_with_a_principal_or_a_mark_has_a_kind_that_the_first_release_lacks() {
    let stored = |rig: &Rig| rig.store.get("s/team/chat", HEAD).unwrap().unwrap().encode();
    let (tenant, marked) = (with(TENANT), with("marks: {m: {tools: [pay]}}"));
    assert!(stored(&marked).starts_with(r#"{"session":"#));
    marked.allows(pay(1));
    tenant.chat.set_facts(json!({"tenant": "acme"})).unwrap();
    for text in [stored(&tenant), stored(&marked)] {
        assert!(text.starts_with(r#"{"schema_2":{"session":"#), "{text}");
        assert_eq!(Entry::decode(&text).unwrap().encode(), text);
    }
}
