//! The text of what format 1 stores. If a test here fails, stored state would be misread: mend the
//! code, and never the golden text.

use std::fmt::Write as _;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use capcard::audit::{AuditSink, MemoryLog, Record, RecordKind};
use capcard::store::{Entry, Lock, MemoryStore, Store, StoreError, Work};
use capcard::{Call, Card, Decision, Dispatcher, Outcome, Trust, block_on};
use capcard_store::AuditFile;
use capcard_tests::repository;
use serde_json::{Value, json};

fn golden(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/fixtures/stores/{name}"))).unwrap()
}

#[test]
fn every_row_keeps_every_field() {
    let rows = golden("v1.rows.jsonl");
    assert_eq!(rows.lines().count(), 11);
    for line in rows.lines() {
        let entry = Entry::decode(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        assert_eq!(entry.encode(), line);
        let expires = SystemTime::UNIX_EPOCH + Duration::from_secs(2);
        assert_eq!(entry.expires(), line.contains("expires").then_some(expires), "{line}");
    }
}

#[test]
fn a_record_keeps_every_field() {
    const TEXT: &str = concat!(
        r#"{"time":"t","kind":"settlement","call":"c","idempotency_key":"k","session":"s","#,
        r#""card":"n","card_digest":"d","tool":"pay","source":"user","decision":"needs_approval","#,
        r#""reason":"r","line":3,"arguments":{"a":1},"digests":{"b":"0"},"digest_key_id":"i","#,
        r#""paths":["p"],"hosts":["h"],"ticket":"t0","approver":"by","outcome":"ran","#,
        r#""duration_micros":4,"dry_run":true,"note":"é"}"#,
    );
    let record: Record = serde_json::from_str(TEXT).unwrap();
    assert_eq!(serde_json::to_string(&record).unwrap(), TEXT);

    use RecordKind::{Answer, Decision as Decided, Outcome, Settlement, Skill};
    let kinds = json!([Decided, Outcome, Answer, Settlement, Skill]);
    assert_eq!(kinds, json!(["decision", "outcome", "answer", "settlement", "skill"]));
    let decisions = json!([Decision::Allow, Decision::NeedsApproval, Decision::Deny]);
    assert_eq!(decisions, json!(["allow", "needs_approval", "deny"]));
}

/// `each_step_leaves_one_record` holds the stores' tables to the same chain as the file.
#[test]
fn an_audit_chain_is_written_byte_for_byte() {
    let (folder, chain) = (tempfile::tempdir().unwrap(), golden("v1.audit.jsonl"));
    assert_eq!(chain.lines().count(), 150);
    let path = folder.path().join("log");
    let file = AuditFile::open(&path).unwrap();
    for line in chain.lines() {
        file.record(&serde_json::from_str(line).unwrap()).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), chain);
}

/// A store that notes the names of its locks.
#[derive(Default)]
struct NotingLocks {
    rows: MemoryStore,
    locks: Mutex<Vec<String>>,
}

impl Store for NotingLocks {
    fn get(&self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.rows.get(group, item)
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Entry)>, StoreError> {
        self.rows.list(prefix)
    }

    fn transact(&self, groups: &[&str], work: Work<'_>) -> Result<(), StoreError> {
        self.rows.transact(groups, work)
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>, StoreError> {
        self.locks.lock().unwrap().push(name.to_owned());
        self.rows.try_lock(name)
    }

    fn prune(&self, now: SystemTime) -> Result<(), StoreError> {
        self.rows.prune(now)
    }

    fn now(&self) -> SystemTime {
        self.rows.now()
    }

    fn digest_key(&self) -> Result<Option<[u8; 32]>, StoreError> {
        Ok(Some([7; 32]))
    }
}

const CARD: &str = r#"
name: golden card
pathAllow: ["**"]
let: {"twice(x)": "x * 2", big: "twice(args.n) > 10"}
budgets:
  in session: {tools: [budgeted], max: 0, else: ask}
  windowed: {tools: [budgeted], max: 0.50, of: args.n / 3, per: "'all'", window: 1h30m, else: ask}
  keyed: {tools: [keyed], max: 100, per: args.key}
  timed: {tools: [timed], max: 100, per: "[timestamp(args.at), duration('90s'), 1 / 3]"}
tools:
  - {name: permitted, args: [n], writes: false, permission: ask}
  - {name: tainted, args: [n], writes: true}
  - {name: traced, args: [n], writes: true, tainted: {require: "said(args.n)", else: ask}}
  - {name: budgeted, args: [n], writes: false}
  - {name: filed, args: [from, to], writes: false, paths: [from, to], permission: ask}
  - {name: keyed, args: [key], writes: false, lock: args.key}
  - {name: timed, args: [at], writes: false}
  - name: ruled
    args: [n, s, l]
    writes: false
    rules:
      - {require: "!big", else: ask, reason: a}
      - {require: "-args.n % 4 >= 1.50 || args.s == \"it's\\n\" && null != args.l[0]", else: ask, reason: b}
      - {require: "args.l.all(i, x, x in [1, i + 2]) ? true : args.s.matches(r'^\\d$')", else: ask, reason: c}
      - {require: "size(args.l.filter(x, x > 1).map(x, x)) == called('keyed')", else: ask, reason: d}
      - {require: "has(args.s) && now - timestamp('2020-01-01T00:00:00Z') < duration('1h')", else: ask, reason: e}
      - {require: "args.s.trim().lowerAscii().startsWith(string(args.l.sum()))", else: ask, reason: f}
"#;

/// The digests of every kind of ask, and the names that `per` and `lock` values get.
fn digests_and_names() -> String {
    let (store, log) = (Arc::new(NotingLocks::default()), MemoryLog::new(100));
    let root = tempfile::tempdir().unwrap();
    let builder = Dispatcher::builder(Card::parse(CARD).unwrap()).root(&root).audit(log.clone());
    let gate = builder.store(store.clone()).fallback(|| Ok("done")).build().unwrap();
    let chat = block_on(gate.session("a/chat", Trust::Tracked).open()).unwrap();
    block_on(chat.document("receipt.pdf")).unwrap();
    let send = |tool: &'static str, arguments| block_on(chat.dispatch(Call::new(tool, arguments)));

    let mut text = format!("card {}\n", gate.card().digest());
    for (tool, arguments) in [
        ("permitted", json!({"n": 6})),
        ("tainted", json!({"n": 6.5})),
        ("traced", json!({"n": "é\n"})),
        ("budgeted", json!({"n": 6})),
        ("ruled", json!({"n": 6, "s": "x", "l": [5, 6]})),
        ("filed", json!({"from": "a.txt", "to": ["b/./c"]})),
        ("filed", json!({"from": "it's \"é\" e\u{301} \u{200b}\u{a0}😀", "to": []})),
    ] {
        let Outcome::Pending(ticket) = send(tool, arguments) else { panic!("{tool} did not ask") };
        let row = store.get(&format!("t/{}", ticket.id()), "").unwrap().unwrap().encode();
        let row = &serde_json::from_str::<Value>(&row).unwrap()["ticket"];
        writeln!(text, "{tool} {} {}", row["call_digest"], row["shown"]).unwrap();
    }
    let short = json!(["c-1", "", "it's", "a/b", "é", 7, -0.25, 1e15, true, null]);
    let long =
        json!(["x".repeat(22), "x".repeat(23), "x".repeat(127), [1, "1", []], {"b": 1, "a": {}}]);
    for key in [short, long].iter().flat_map(|keys| keys.as_array().unwrap()) {
        assert_eq!(send("keyed", json!({"key": key})).label(), "ran", "{key}");
    }
    assert_eq!(send("timed", json!({"at": "2030-01-01T01:00:00.5+01:00"})).label(), "ran");
    let groups = ["b/", "s/"].into_iter().flat_map(|prefix| store.list(prefix).unwrap());
    let mut groups: Vec<_> = groups.map(|(name, _)| name).collect();
    groups.sort();
    for name in store.locks.lock().unwrap().iter().chain(&groups) {
        writeln!(text, "{name}").unwrap();
    }
    let first = &log.records()[0];
    writeln!(text, "audit {} {}", first.digests["n"], first.digest_key_id.as_ref().unwrap())
        .unwrap();
    text
}

#[test]
fn digests_and_the_names_of_rows_and_locks_stay() {
    assert_eq!(digests_and_names(), golden("v1.names.txt"));
}
