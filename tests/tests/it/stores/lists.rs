//! The inbox and the history.

use capcard::store::{Changes, Store};
use capcard::{
    Answer, ApprovalError, Approvals, Call, FateState, Outcome, Recovery, Settlement, TicketQuery,
    block_on,
};
use serde_json::json;

use super::bank::{HOUR, redeem};
use super::shop::{Shop, ask, chat, from_finance};
use super::site::{Site, eventually};

on_stores!([memory, sqlite, postgres] [
    a_store_pages_in_the_order_of_names,
    the_inbox_filters_and_pages,
    a_cursor_names_no_ticket_of_another_principal,
    a_ticket_leaves_the_inbox_when_it_is_no_longer_pending,
    history_says_whether_the_call_ran,
    history_says_why_a_call_did_not_run,
    older_tickets_are_indexed_once,
    a_dry_run_writes_no_list,
]);

/// The ids on every page.
fn inbox(approvals: &Approvals, mut query: TicketQuery) -> Vec<String> {
    let mut ids = Vec::new();
    loop {
        let page = block_on(approvals.inbox(&query)).unwrap();
        ids.extend(page.items().iter().map(|it| it.id().to_owned()));
        let Some(next) = page.next() else { return ids };
        query = query.after(next);
    }
}

fn state(shop: &Shop, ticket: &str) -> FateState {
    block_on(shop.approvals.fate(ticket)).unwrap().unwrap().state()
}

fn all() -> TicketQuery {
    TicketQuery::new()
}

fn a_store_pages_in_the_order_of_names(site: Site) {
    let (shop, store) = (Shop::on(&site), site.open());
    shop.chat("acme");
    let (_, entry) = store.list("s/").unwrap().remove(0);
    for kind in ["i/x", "x"] {
        let name = |end: &str| format!("{kind}{end}");
        let mut changes = Changes::default();
        for end in ["/b", "/a/", "/a", "/B", "0", "", "/gone"] {
            changes.push(&name(end), "", Some(entry.clone()));
        }
        changes.push(&name("/a"), "item", Some(entry.clone()));
        changes.push(&name("/gone"), "", None);
        store.transact(&[], &mut |_| Ok(std::mem::take(&mut changes))).unwrap();
        let page = |after: Option<&str>, limit| -> Vec<String> {
            let heads = store.list_page(&name("/"), after.map(name).as_deref(), limit).unwrap();
            heads.iter().map(|(group, _)| group.strip_prefix(kind).unwrap().to_owned()).collect()
        };
        assert_eq!(page(None, 9), ["/B", "/a", "/a/", "/b"]);
        assert_eq!(page(Some(""), 2), ["/B", "/a"]);
        assert_eq!(page(Some("/a"), 9), ["/a/", "/b"]);
        assert!(page(Some("/b"), 9).is_empty() && page(Some("1"), 9).is_empty());
    }
}

fn the_inbox_filters_and_pages(site: Site) {
    let shop = Shop::on(&site);
    let (acme, bolt) = (shop.chat("acme"), shop.chat("bolt / é"));
    let calls = [(&acme, "pay"), (&bolt, "pay"), (&acme, "give_credit"), (&bolt, "give_credit")];
    let ids = calls.map(|(chat, tool)| {
        shop.wait(HOUR / 60);
        ask(chat, tool, "x")
    });
    let shows = |query: TicketQuery, expected: &[usize]| {
        let expected: Vec<_> = expected.iter().map(|&at| ids[at].clone()).collect();
        assert_eq!(inbox(&shop.approvals, query.clone()), expected, "{query:?}");
        assert_eq!(inbox(&shop.approvals, query.limit(1)), expected);
    };
    let finance = ["finance".to_owned()];
    shows(all(), &[0, 1, 2, 3]);
    shows(all().card("shop"), &[0, 1, 2, 3]);
    shows(all().card("bank"), &[]);
    shows(all().tool("pay"), &[0, 1]);
    shows(all().principal("tenant", "bolt / é"), &[1, 3]);
    shows(all().principal("tenant", "acme").tool("pay"), &[0]);
    shows(all().answerable_by("first", &[]), &[0, 1]);
    shows(all().not_answerable_by("first", &[]), &[2, 3]);
    shows(all().answerable_by("first", &finance), &[0, 1, 2, 3]);
    shop.answer(&ids[2], from_finance("first"));
    shows(all().answerable_by("first", &finance), &[0, 1, 3]);
    shows(all().not_answerable_by("first", &finance), &[2]);
    shows(all().answerable_by("second", &finance).tool("give_credit"), &[2, 3]);

    let first = block_on(shop.approvals.history(&all().tool("pay").limit(1))).unwrap();
    let query = all().tool("pay").after(first.next().unwrap());
    let second = block_on(shop.approvals.history(&query)).unwrap();
    assert_eq!([first.items()[0].ticket(), second.items()[0].ticket()], [&ids[1], &ids[0]]);
    assert_eq!((second.items().len(), second.next()), (1, None));
    let garbled = block_on(shop.approvals.inbox(&all().after("\0")));
    assert!(matches!(garbled, Err(ApprovalError::BadCursor)), "{garbled:?}");
}

fn a_cursor_names_no_ticket_of_another_principal(site: Site) {
    let card = "
name: shop
principal: [region, tenant, user]
facts: {region: {type: string}, tenant: {type: string}, user: {type: integer}}
tools: [{name: pay, args: [to], permission: ask}]";
    let gate = capcard::Dispatcher::builder(capcard::Card::parse(card).unwrap());
    let gate = gate.store(site.open()).limits(super::bank::patient());
    let gate = gate.build_without_handlers().unwrap();
    let open = |region: &str, tenant: &str| {
        let facts = json!({"region": region, "tenant": tenant, "user": 7});
        let chat = gate.session(format!("{region}/{tenant}"), capcard::Trust::Tracked);
        ask(&block_on(chat.facts(facts).open()).unwrap(), "pay", "x")
    };
    let [.., own, _, _] = [("eu", "a"), ("us", "b"), ("eu", "b"), ("eu", "c"), ("asia", "b")]
        .map(|it| open(it.0, it.1));

    let ours = all().principal("tenant", "b").principal("region", "eu").limit(1);
    for query in [ours.clone(), ours.clone().principal("user", "7").principal("region", "eu")] {
        let inbox = block_on(gate.approvals().inbox(&query)).unwrap();
        let history = block_on(gate.approvals().history(&query)).unwrap();
        assert_eq!([inbox.items()[0].id(), history.items()[0].ticket()], [&own; 2]);
        // Only another principal's tickets could follow.
        assert_eq!((inbox.next(), history.next()), (None, None));
    }
    assert!(inbox(&gate.approvals(), ours.principal("tenant", "c")).is_empty());
}

fn a_ticket_leaves_the_inbox_when_it_is_no_longer_pending(site: Site) {
    let shop = Shop::on(&site);
    let (acme, ended) = (shop.chat("acme"), shop.chat("ended"));
    let [approved, rejected, void, open] = ["a", "b", "c", "d"].map(|to| ask(&acme, "pay", to));
    ask(&ended, "pay", "e");
    shop.answer(&approved, Answer::approve("manager"));
    shop.answer(&rejected, Answer::reject("manager"));
    block_on(shop.approvals.void(&void)).unwrap();
    let rows = shop.store.list("i/o/").unwrap();
    assert!(
        rows.iter()
            .all(|(name, _)| [&approved, &rejected, &void].iter().all(|id| !name.ends_with(*id)))
    );
    block_on(ended.end()).unwrap();
    assert_eq!(inbox(&shop.approvals, all()), [open]);
    shop.wait(HOUR);
    assert!(inbox(&shop.approvals, all()).is_empty());

    shop.wait(HOUR * 24 * 29);
    shop.prune();
    assert_eq!(block_on(shop.approvals.history(&all())).unwrap().items().len(), 5);
    shop.wait(HOUR * 24);
    assert!(block_on(shop.approvals.history(&all())).unwrap().items().is_empty());
    shop.prune();
    assert!(shop.store.list("").unwrap().is_empty());
}

#[test]
fn the_rows_read_for_a_page_do_not_grow_with_the_tickets() {
    let shop = Shop::on(&Site::memory());
    let (acme, bolt) = (shop.chat("acme"), shop.chat("bolt"));
    let queries = [
        all(),
        all().answerable_by("manager", &[]),
        all().not_answerable_by("first", &["finance".to_owned()]),
        all().principal("tenant", "acme").tool("pay"),
    ];
    let cost = || {
        queries
            .each_ref()
            .map(|query| shop.store.counting(|| block_on(shop.approvals.inbox(query)).unwrap()).1)
    };
    let fill = |from: usize| {
        (from..from + 260).for_each(|to| drop(ask(&acme, "give_credit", &to.to_string())))
    };
    fill(0);
    let before = cost();
    fill(260);
    assert_eq!(cost(), before);

    // A rare ticket is on the first page of its own scopes, and behind a cursor in others.
    let rare = [ask(&bolt, "pay", "x"), ask(&acme, "pay", "x")];
    let first = |query: &TicketQuery| block_on(shop.approvals.inbox(query)).unwrap();
    assert_eq!(first(&queries[1]).items().len(), 2);
    assert!(first(&queries[3]).items().is_empty());
    assert_eq!(inbox(&shop.approvals, queries[3].clone()), rare[1..]);
    shop.wait(HOUR);
    assert_eq!(cost(), [0; 4]);
}

fn history_says_whether_the_call_ran(site: Site) {
    let shop = Shop::on(&site);
    let acme = shop.chat("acme");
    let ticket = ask(&acme, "give_credit", "a secret account");
    shop.answer(&ticket, from_finance("first").comment("checked"));
    assert_eq!(state(&shop, &ticket), FateState::Pending);
    shop.answer(&ticket, from_finance("second"));
    assert_eq!(state(&shop, &ticket), FateState::Approved);
    assert_eq!(redeem(&acme, &ticket), "ran");
    let fate = block_on(shop.approvals.fate(&ticket)).unwrap().unwrap();
    let answers: Vec<_> =
        fate.answers().iter().map(|it| (it.by(), it.approves(), it.comment())).collect();
    assert_eq!(answers, [("first", true, Some("checked")), ("second", true, None)]);
    assert_eq!((fate.card(), fate.tool(), fate.state()), ("shop", "give_credit", FateState::Ran));
    assert_eq!(
        (fate.principal().get("tenant"), &*fate.reasons()[0]),
        (Some("acme"), "approval_required")
    );
    assert!(shop.store.list("").unwrap().iter().all(|(_, row)| !row.encode().contains("secret")));

    let run = |tool, to| {
        let ticket = ask(&acme, tool, to);
        shop.answer(&ticket, Answer::approve("manager"));
        redeem(&acme, &ticket);
        (state(&shop, &ticket), ticket)
    };
    assert_eq!(run("pay", "broken").0, FateState::Failed);
    assert_eq!(run("pay", "nobody").0, FateState::NothingHappened);
    assert_eq!(run("look", "a").0, FateState::Ran);
    assert_eq!(run("look", "broken").0, FateState::Failed);
    let (found, lost) = run("pay", "lost");
    assert_eq!(found, FateState::Unknown);
    let recovery = Recovery::new(shop.store.clone());
    let open = block_on(recovery.list()).unwrap();
    assert_eq!(open.len(), 1);
    block_on(recovery.settle(open[0].id(), Settlement::Ran, "operator")).unwrap();
    assert_eq!(state(&shop, &lost), FateState::Ran);

    // A host that never reports looks as one that crashed does.
    let held = ask(&acme, "pay", "held");
    shop.answer(&held, Answer::approve("manager"));
    let permit = block_on(acme.authorize(Call::new("pay", json!({"to": "held"}))));
    assert_eq!(state(&shop, &held), FateState::Running);
    shop.wait(HOUR);
    assert_eq!(state(&shop, &held), FateState::Unknown);
    drop(permit);
}

fn history_says_why_a_call_did_not_run(site: Site) {
    let shop = Shop::on(&site);
    let (acme, ended) = (shop.chat("acme"), shop.chat("ended"));
    let [first, second] = ["a", "b"].map(|to| ask(&acme, "stamp", to));
    let [rejected, void, late, unused] = ["a", "b", "c", "d"].map(|to| ask(&acme, "pay", to));
    let orphan = ask(&ended, "pay", "e");
    for ticket in [&first, &second, &rejected, &unused] {
        shop.answer(ticket, Answer::approve("manager"));
    }
    assert_eq!([redeem(&acme, &first), redeem(&acme, &second)], ["ran", "denied budget_exceeded"]);
    shop.answer(&rejected, Answer::reject("owner").comment("no"));
    block_on(shop.approvals.void(&void)).unwrap();
    block_on(ended.end()).unwrap();
    assert_eq!(state(&shop, &orphan), FateState::Void);
    shop.wait(HOUR * 24 * 8);
    shop.prune();
    let states = [&second, &rejected, &void, &late, &unused].map(|it| state(&shop, it).to_string());
    assert_eq!(states, ["refused when redeemed", "rejected", "void", "expired", "expired"]);
    let fate = block_on(shop.approvals.fate(&rejected)).unwrap().unwrap();
    let answers: Vec<_> = fate.answers().iter().map(|it| (it.by(), it.approves())).collect();
    assert_eq!(answers, [("manager", true), ("owner", false)]);
    assert!(block_on(shop.approvals.fate("no such\0ticket")).unwrap().is_none());
}

fn older_tickets_are_indexed_once(site: Site) {
    let shop = Shop::on(&site);
    let acme = shop.chat("acme");
    let mut ids: Vec<_> = (0..52).map(|to| ask(&acme, "pay", &to.to_string())).collect();
    let approved = ids.remove(0);
    shop.answer(&approved, Answer::approve("manager"));
    // This leaves the kinds of rows that release 0.1 wrote.
    let mut changes = Changes::default();
    for (group, _) in ["i/", "f/"].iter().flat_map(|kind| shop.store.list(kind).unwrap()) {
        changes.push(&group, "", None);
    }
    shop.store.transact(&[], &mut |_| Ok(std::mem::take(&mut changes))).unwrap();
    assert!(inbox(&shop.approvals, all()).is_empty());

    let index = || block_on(shop.approvals.index_older_tickets()).unwrap();
    index();
    let mut listed = inbox(&shop.approvals, all());
    listed.sort();
    ids.sort();
    assert_eq!(listed, ids);
    assert_eq!(state(&shop, &approved), FateState::Approved);
    assert_eq!(shop.store.counting(index).1, 1);
}

fn a_dry_run_writes_no_list(site: Site) {
    let shop = Shop::on(&site);
    let real = ask(&shop.chat("acme"), "pay", "a");
    let rows = || {
        let heads = ["i/", "f/"].iter().flat_map(|kind| shop.store.list(kind).unwrap());
        heads.map(|(name, row)| (name, row.encode())).collect::<Vec<_>>()
    };
    let before = rows();
    let dry = Shop::builder(shop.store.clone()).dry_run(true).build().unwrap();
    let acme = chat(&dry, "acme");
    let own = ask(&acme, "pay", "b");
    block_on(dry.approvals().answer(&real, Answer::approve("manager"))).unwrap();
    assert!(!matches!(block_on(acme.redeem(&real)), Outcome::Pending(_)));
    assert_eq!(inbox(&dry.approvals(), all()), [own]);
    assert_eq!((rows(), state(&shop, &real)), (before, FateState::Pending));
}

#[test]
fn an_approval_that_a_restore_withdraws_is_back_in_the_inbox() {
    let site = Site::sqlite();
    let shop = Shop::on(&site);
    let acme = shop.chat("acme");
    let ticket = ask(&acme, "give_credit", "a");
    shop.answer(&ticket, from_finance("first"));
    shop.answer(&ticket, from_finance("second"));
    capcard_store::backup(&site.location, site.path("b.db")).unwrap();
    assert_eq!(redeem(&acme, &ticket), "ran");
    drop((shop, acme));
    eventually(|| capcard_store::restore(site.path("b.db"), &site.location));

    let shop = Shop::on(&site);
    let fate = block_on(shop.approvals.fate(&ticket)).unwrap().unwrap();
    assert_eq!((fate.state(), fate.answers().len()), (FateState::Pending, 0));
    assert_eq!(
        inbox(&shop.approvals, all().answerable_by("first", &["finance".to_owned()])),
        [ticket]
    );
}
