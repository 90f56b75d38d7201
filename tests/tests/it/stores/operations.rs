//! Suspensions and budget counters, in Rust and through the command.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use capcard::audit::{MemoryLog, Record, RecordKind};
use capcard::store::{Changes, Entry, StoreError};
use capcard::wire::Provider;
use capcard::{
    BudgetCounter, Call, Card, CounterQuery, Dispatcher, Operations, OperationsError, Session,
    Settlement, TicketState, Trust, block_on,
};
use serde_json::{Value, json};

use super::bank::*;
use super::site::{Site, records};

on_stores!([memory, sqlite, postgres] [
    a_suspension_holds_for_open_sessions_until_it_is_lifted,
    a_suspension_keeps_approvals_and_hides_no_run,
    a_suspension_ends_no_session_and_reveals_no_tool,
    a_change_that_is_refused_or_cannot_be_recorded_changes_nothing,
    a_counter_is_shown_as_of_now_with_its_latest_max,
    counters_are_paged_and_filtered_and_keep_a_hashed_key_hidden,
    a_counter_of_the_first_release_is_shown_without_its_max,
    a_spend_from_before_a_reset_gives_nothing_back,
    resets_that_race_with_spends_lose_none,
]);

mod commands {
    use super::{budgets_are_listed_and_reset, tools_are_suspended_by_file_or_by_name};

    on_stores!([sqlite, postgres] [
        tools_are_suspended_by_file_or_by_name,
        budgets_are_listed_and_reset,
    ]);
}

fn suspend(site: &Site, tool: &str) {
    block_on(Operations::new(site.open()).suspend("bank", &[tool.into()], "operator")).unwrap();
}

fn lift(site: &Site, tool: &str) {
    block_on(Operations::new(site.open()).lift("bank", &[tool.into()], "operator")).unwrap();
}

fn listed(chat: &Session) -> Vec<String> {
    let tools = block_on(chat.tools(Provider::Mcp)).unwrap();
    let names = tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    names.filter(|name| name != "load_skill").collect()
}

fn counters(operations: &Operations, query: &CounterQuery) -> Vec<BudgetCounter> {
    block_on(operations.counters(query)).unwrap().into_iter().collect()
}

fn only_counter(operations: &Operations) -> BudgetCounter {
    let [counter] = counters(operations, &CounterQuery::new()).try_into().unwrap();
    counter
}

fn a_suspension_holds_for_open_sessions_until_it_is_lifted(site: Site) {
    let bank = Bank::default();
    let open = chat(&bank.gate(site.open()), "s");
    let dry = chat(&bank.builder(card(), site.open()).dry_run(true).build().unwrap(), "dry");
    let renamed = card_with(|card| card["name"] = "other".into());
    let other = chat(&bank.builder(renamed, site.open()).build().unwrap(), "s");
    assert_eq!(listed(&open), ["pay", "payees", "close"]);

    suspend(&site, "pay");
    for chat in [&open, &dry] {
        assert_eq!(listed(chat), ["payees", "close"]);
        assert_eq!(chat.check_blocking(pay("a", 1)).reason(), "unavailable");
        for call in [pay("a", 1), pay("a", 101), pay("a", 501), call("pay")] {
            assert_eq!(send(chat, call), "denied unavailable");
        }
    }
    let explained = block_on(open.explain(pay("a", 1)));
    let last = explained.steps().last().unwrap();
    assert!(last.details().any(|(_, why)| why.starts_with("suspended by operator")), "{last:?}");
    assert!(!last.message().contains("by operator"));
    assert_eq!(bank.payments(), 0);
    assert_eq!(send(&other, pay("a", 1)), "ran");
    let all = block_on(Operations::new(site.open()).suspensions()).unwrap();
    let all: Vec<_> = all.iter().map(|it| (it.card(), it.tool(), it.by())).collect();
    assert_eq!(all, [("bank", "pay", "operator")]);

    lift(&site, "pay");
    assert_eq!((send(&open, pay("a", 1)), spent(&open)), ("ran".into(), 1));
    assert_eq!(listed(&open), ["pay", "payees", "close"]);
}

fn a_suspension_keeps_approvals_and_hides_no_run(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let chat = chat(&gate, "s");
    let keyed = pay("a", 1).idempotency_key("k");
    assert_eq!(send(&chat, keyed.clone()), "ran");
    let [early, late] = [101, 102].map(|amount| ask(&chat, pay("a", amount)));
    approve(&gate, &early);

    suspend(&site, "pay");
    approve(&gate, &late);
    assert_eq!(send(&chat, keyed), "ran repeated");
    assert_eq!(redeem(&chat, &early), "denied unavailable");
    assert_eq!(send(&chat, pay("a", 102)), "denied unavailable");
    let tickets = block_on(gate.approvals().list()).unwrap();
    let states: Vec<_> = tickets.iter().map(|it| it.state()).collect();
    assert_eq!((states, bank.payments()), (vec![TicketState::Approved; 2], 1));

    lift(&site, "pay");
    assert_eq!([redeem(&chat, &early), send(&chat, pay("a", 102))], ["ran", "ran"]);
}

fn a_suspension_ends_no_session_and_reveals_no_tool(site: Site) {
    let bank = Bank::default();
    let card = card_with(|card| card["halt"]["on"] = json!(["unavailable", "denied"]));
    let chat = chat(&bank.builder(card, site.open()).build().unwrap(), "s");
    for tool in ["pay", "report", "shell"] {
        suspend(&site, tool);
    }
    assert_eq!(send(&chat, pay("a", 1)), "denied unavailable");
    assert_eq!(send(&chat, call("report")), "denied unknown_tool");
    assert_eq!(send(&chat, call("payees")), "ran");
    assert_eq!(send(&chat, call("shell")), "denied denied");
    assert_eq!((send(&chat, pay("a", 1)), bank.payments()), ("denied halted".into(), 0));
}

fn a_change_that_is_refused_or_cannot_be_recorded_changes_nothing(site: Site) {
    let (bank, log) = (Bank::default(), MemoryLog::new(10));
    let chat = chat(&bank.gate(site.open()), "s");
    assert_eq!(send(&chat, pay("a", 7)), "ran");
    let operations = Operations::new(site.open()).audit(log.clone());
    let (one, both) = (["close".to_owned()], ["close".to_owned(), "pay".to_owned()]);
    block_on(operations.suspend("bank", &one, "first")).unwrap();
    block_on(operations.suspend("bank", &one, "second")).unwrap();

    let lifted = block_on(operations.lift("bank", &both, "first"));
    assert!(matches!(lifted, Err(OperationsError::NotSuspended(tool)) if tool == "pay"));
    let nameless = block_on(operations.suspend("bank", &both, " "));
    assert!(matches!(nameless, Err(OperationsError::MissingName("operator"))));
    let unknown = block_on(operations.reset("b/bank/daily/'c-1'", "first"));
    assert!(matches!(unknown, Err(OperationsError::UnknownCounter)));
    let full = Operations::new(site.open()).audit(|_: &Record| Err(StoreError::new("it is full")));
    assert!(block_on(full.lift("bank", &one, "first")).is_err());
    assert!(block_on(full.reset(only_counter(&full).id(), "first")).is_err());

    let [only] = block_on(operations.suspensions()).unwrap().try_into().unwrap();
    assert_eq!((only.tool(), only.by(), spent(&chat)), ("close", "first", 7));
    let kinds: Vec<_> = log.records().iter().map(|it| it.kind).collect();
    assert_eq!(kinds, [RecordKind::Suspension; 2]);
}

fn a_counter_is_shown_as_of_now_with_its_latest_max(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let chat = chat(&gate, "s");
    assert_eq!(send(&chat, pay("a", 100)), "ran");
    let counter = only_counter(&gate.operations());
    assert_eq!([counter.card(), counter.budget(), counter.key()], ["bank", "daily", "c-1"]);
    assert_eq!(
        (counter.spent(), counter.max(), counter.fullness()),
        ("100", Some("500"), Some(0.2))
    );
    assert_eq!(counter.window(), Some(HOUR * 24));

    bank.wait(HOUR * 20);
    gate.reload(card_with(|card| card["budgets"]["daily"]["max"] = "2 * 400".into())).unwrap();
    assert_eq!(send(&chat, pay("a", 40)), "ran");
    assert_eq!(only_counter(&gate.operations()).spent(), "140");
    bank.wait(HOUR * 4);
    let counter = only_counter(&gate.operations());
    assert_eq!((counter.spent(), counter.max()), ("40", Some("800")));
    bank.wait(HOUR * 20);
    assert!(counters(&gate.operations(), &CounterQuery::new()).is_empty());
}

/// Its `note` is counted for each `to`, with no window, and by the store's clock.
fn notes(site: &Site) -> Session {
    let card = Card::parse(
        "name: my notes
tools: [{name: note, args: [to], writes: false}]
budgets:
  for each: {per: args.to, max: 1000}
  all: {per: \"'all'\", max: 1000, window: 1h}",
    );
    let builder = Dispatcher::builder(card.unwrap()).store(site.open()).limits(patient());
    let gate = builder.fallback(|| Ok("noted")).build().unwrap();
    block_on(gate.session(format!("s{}", fastrand::u64(..)), Trust::Tracked).open()).unwrap()
}

fn note(chat: &Session, to: impl Into<Value>) {
    assert_eq!(send(chat, Call::new("note", json!({"to": to.into()}))), "ran");
}

fn counters_are_paged_and_filtered_and_keep_a_hashed_key_hidden(site: Site) {
    let (chat, operations) = (notes(&site), Operations::new(site.open()));
    for to in [json!("a private matter"), json!("it's"), json!(7), json!("b"), json!("c")] {
        note(&chat, to);
    }
    let each = CounterQuery::new().card("my notes").budget("for each");
    let (mut query, mut pages) = (each.clone().limit(2), Vec::new());
    loop {
        let page = block_on(operations.counters(&query)).unwrap();
        pages.push(page.items().iter().map(|it| it.key().to_owned()).collect::<Vec<_>>());
        let Some(cursor) = page.next() else { break };
        query = query.after(cursor);
    }
    let hashed = pages[0][0].clone();
    assert_eq!(pages, [vec![&*hashed, "b"], vec!["c", "it's"], vec!["7"]]);
    assert!(hashed.starts_with('#'));
    for (wanted, shown) in [("a private matter", &*hashed), ("it's", "it's"), ("7", "7")] {
        let [found] = counters(&operations, &each.clone().key(wanted)).try_into().unwrap();
        assert_eq!([found.card(), found.budget(), found.key()], ["my notes", "for each", shown]);
        assert_eq!(found.window(), None);
    }
    assert_eq!(counters(&operations, &CounterQuery::new().budget("all"))[0].spent(), "5");
    assert!(counters(&operations, &CounterQuery::new().card("my")).is_empty());
    for (group, head) in site.open().list("b/").unwrap() {
        assert!(!format!("{group}{}", head.encode()).contains("private"));
    }
}

fn a_counter_of_the_first_release_is_shown_without_its_max(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    assert_eq!(send(&chat(&gate, "s"), pay("a", 30)), "ran");
    let [(group, head)] = site.open().list("b/").unwrap().try_into().unwrap();
    let mut row: Value = serde_json::from_str(&head.encode()).unwrap();
    row["counter"].as_object_mut().unwrap().remove("label").unwrap();
    let rewritten = site.open().transact(&[&group], &mut |_| {
        let mut changes = Changes::default();
        changes.push(&group, "", Some(Entry::decode(&row.to_string())?));
        Ok(changes)
    });
    rewritten.unwrap();

    let counter = only_counter(&gate.operations());
    assert_eq!([counter.card(), counter.budget(), counter.spent()], ["bank", "daily", "30"]);
    assert_eq!(
        (counter.max(), counter.fullness(), counter.window()),
        (None, None, Some(HOUR * 24))
    );
    block_on(gate.operations().reset(counter.id(), "operator")).unwrap();
    assert_eq!(spent(&chat(&gate, "s")), 0);
}

fn a_spend_from_before_a_reset_gives_nothing_back(site: Site) {
    let bank = Bank::default();
    let gate = bank.gate(site.open());
    let chat = chat(&gate, "s");
    assert_eq!(send(&chat, pay("lost", 60)), "unknown");
    let operations = Operations::new(site.open());
    let before = block_on(operations.reset(only_counter(&operations).id(), "operator")).unwrap();
    let after = only_counter(&operations);
    assert_eq!((before.spent(), after.spent(), spent(&chat)), ("60", "0", 0));
    assert_eq!(
        (after.id(), after.max(), after.window()),
        (before.id(), before.max(), before.window())
    );

    assert_eq!(send(&chat, pay("a", 70)), "ran");
    let lost = block_on(gate.recovery().list()).unwrap().remove(0);
    block_on(gate.recovery().settle(lost.id(), Settlement::NothingHappened, "operator")).unwrap();
    assert_eq!(spent(&chat), 70);
}

fn resets_that_race_with_spends_lose_none(site: Site) {
    let operations = Operations::new(site.open());
    note(&notes(&site), "a");
    let all = || counters(&operations, &CounterQuery::new().budget("all")).remove(0);
    let (id, ended) = (all().id().to_owned(), AtomicUsize::new(0));
    let mut emptied = 0;
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let chat = notes(&site);
                (0..20).for_each(|_| note(&chat, "a"));
                ended.fetch_add(1, SeqCst);
            });
        }
        for _ in (0..40).take_while(|_| ended.load(SeqCst) < 2) {
            let before = block_on(operations.reset(&id, "operator")).unwrap();
            emptied += before.spent().parse::<u32>().unwrap();
            std::thread::sleep(Duration::from_millis(1));
        }
    });
    assert_eq!(emptied + all().spent().parse::<u32>().unwrap(), 41);
}

fn tools_are_suspended_by_file_or_by_name(site: Site) {
    let file = fixture("card.json").display().to_string();
    let suspend = |words: &[&str]| site.capcard(&[&["suspend"], words].concat());
    assert_eq!(suspend(&[&file, "pay", "--by=operator"]).code, Some(2), "it made the store");
    let bank = Bank::default();
    let chat = chat(&bank.gate(site.open()), "s");
    suspend(&[&file, "pay"]).fails_with("--by");
    suspend(&[&file, "--by=operator"]).fails_with("TOOL");
    suspend(&[&file, "pay", "clos", "--by=operator"]).fails_with("did you mean `close`?");
    suspend(&["crad.json", "pay", "--by=operator"]).fails_with("there is no file crad.json");
    assert_eq!(suspend(&[]).exits(0).out, "0 suspended\n");

    let by_file = suspend(&[&file, "pay", "--by=operator", "--audit=log"]).exits(0);
    assert!(by_file.err.contains("is the card `bank`"), "{by_file:?}");
    let by_name = suspend(&["bank", "close", "--by=\u{1b}[2J"]).exits(0);
    assert!(by_name.err.contains("taken as the card's name"), "{by_name:?}");
    assert!(by_name.out.contains(r"\u001b[2J") && by_name.out.ends_with("2 suspended\n"));
    assert_eq!(suspend(&["bank", "--format=json"]).json()[1]["tool"], "pay");
    assert_eq!(suspend(&["other", "--format=json"]).json(), json!([]));
    assert_eq!((send(&chat, pay("a", 1)), bank.payments()), ("denied unavailable".into(), 0));

    suspend(&["bank", "payees", "--lift", "--by=manager"]).fails_with("is not suspended");
    suspend(&["bank", "pay", "--lift", "--by=manager"]).exits(0);
    assert_eq!(send(&chat, pay("a", 1)), "ran");
    let shown = site.capcard(&["audit", "show", "--kind=lift", "--format=json"]).json();
    assert_eq!([&shown["card"], &shown["tool"], &shown["approver"]], ["bank", "pay", "manager"]);
    assert_eq!(
        records(&capcard_store::AuditLog::file(site.path("log")))[0].kind.as_str(),
        "suspension"
    );
}

fn budgets_are_listed_and_reset(site: Site) {
    let chat = notes(&site);
    note(&chat, "c-1");
    note(&chat, "c-1");
    let budgets = |words: &[&str]| site.capcard(&[&["budgets"], words].concat());
    let listed = budgets(&["list", "--key=c-1", "--format=json"]).exits(0).json();
    let id = listed[0]["id"].as_str().unwrap();
    let expected = json!([{"id": id, "card": "my notes", "budget": "for each", "key": "c-1",
        "spent": "2", "max": "1000", "window_seconds": null}]);
    assert_eq!(listed, expected);
    let text = budgets(&["list", "--budget=all"]).exits(0).out;
    assert!(text.contains("2 of 1000 (0%)") && text.contains("window     1h\n"), "{text}");

    budgets(&["reset", id]).fails_with("--by");
    budgets(&["reset", "nonsense", "--by=operator"]).fails_with("no counter has this id");
    assert!(budgets(&["reset", id, "--by=operator"]).exits(0).out.contains("it held 2 of 1000"));
    let spent = |filter| budgets(&["list", filter, "--format=json"]).json()[0]["spent"].clone();
    assert_eq!([spent("--key=c-1"), spent("--key=all")], ["0", "2"]);
    let record = records(&site.log()).pop().unwrap();
    assert_eq!((record.kind, record.approver.as_deref()), (RecordKind::Reset, Some("operator")));
    assert_eq!(record.note, Some(format!("the counter {id} of the budget `for each` held 2")));
}
