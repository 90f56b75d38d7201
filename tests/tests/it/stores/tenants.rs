//! Several cards and several tenants on one store.

use std::fs;

use capcard::{Call, Card, Dispatcher, HandlerError, SessionError, Trust, block_on};
use serde_json::json;

use super::bank::{approve, ask, patient, redeem, send};
use super::site::{Ran, Site, records, spawn};

on_stores!([sqlite, postgres] [
    two_cards_share_their_bases_budget_exactly,
    nothing_crosses_from_one_tenant_to_another,
]);

fn two_cards_share_their_bases_budget_exactly(site: Site) {
    let base = "
name: company
principal: [user]
facts: {user: {type: string}}
budgets: {writes: {tools: ['@writes'], per: facts.user, window: 1h, max: 25}}";
    fs::write(site.path("company.yaml"), base).unwrap();
    for team in ["red", "blue"] {
        let card = format!("name: {team}\nextends: company.yaml\ntools: [{{name: push}}]");
        fs::write(site.path(&format!("{team}.yaml")), card).unwrap();
    }
    let pushes = |user: &str| {
        format!(
            "{}\n{}",
            json!({"session": {"facts": {"user": user}}}),
            "{\"tool\": \"push\"}\n".repeat(6)
        )
    };
    fs::write(site.path("events.jsonl"), pushes("u-1") + &pushes("u-2")).unwrap();
    drop(site.open());
    let racers: Vec<_> = (["red.yaml", "blue.yaml"].iter().cycle().take(8))
        .map(|card| {
            let mut replay = capcard_tests::capcard();
            replay.args([
                "replay",
                card,
                "events.jsonl",
                "--format",
                "json",
                "--store",
                &site.location,
            ]);
            spawn(replay.current_dir(&site.folder))
        })
        .collect();
    let printed: String = racers.into_iter().map(|it| Ran::after(it).exits(0).out).collect();
    let count = |reason: &str| printed.matches(&format!(r#""reason":"{reason}""#)).count();
    assert_eq!((count("ok"), count("budget_exceeded")), (50, 46));
    let ran = records(&site.log()).into_iter().filter(|it| it.outcome.is_some());
    assert_eq!(ran.filter(|it| it.principal.get("user") == Some("u-1")).count(), 25);
}

fn nothing_crosses_from_one_tenant_to_another(site: Site) {
    let card = "
name: shop
principal: [tenant]
facts: {tenant: {type: string}}
tools: [{name: pay}, {name: close, permission: ask}]";
    let gate = || {
        let builder = Dispatcher::builder(Card::parse(card).unwrap()).store(site.open());
        builder.limits(patient()).fallback(|| Ok::<_, HandlerError>("done")).build().unwrap()
    };
    let open = |id: &str, facts| block_on(gate().session(id, Trust::Stated).facts(facts).open());
    let acme = open("a", json!({"tenant": "acme"})).unwrap();
    let globex = open("g", json!({"tenant": "globex"})).unwrap();
    assert!(matches!(open("a", json!({"tenant": "globex"})), Err(SessionError::OtherPrincipal(_))));

    let close = || Call::new("close", json!({}));
    let ticket = ask(&acme, close());
    approve(&gate(), &ticket);
    assert_eq!(redeem(&globex, &ticket), "denied unknown_approval");
    assert_eq!(send(&globex, close()), "pending approval_required");
    let stored = block_on(gate().approvals().get(&ticket)).unwrap();
    assert_eq!(stored.principal().get("tenant"), Some("acme"));
    assert_eq!(redeem(&open("a", json!({})).unwrap(), &ticket), "ran");

    let pay = || Call::new("pay", json!({})).idempotency_key("k-1");
    assert_eq!([send(&acme, pay()), send(&globex, pay())], ["ran", "ran"]);
    assert_eq!(send(&open("a2", json!({"tenant": "acme"})).unwrap(), pay()), "ran repeated");
}
