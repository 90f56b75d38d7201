//! A canary in every value shows in no record, span, error or file.

use std::fmt::Debug;
use std::fs;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use capcard::{Call, Trust, block_on};
use capcard_store::{AuditFile, RecordingFile};
use serde_json::json;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

use super::bank::*;
use super::site::Site;

on_stores!([sqlite, postgres] [no_record_span_or_error_holds_a_value, an_ended_ticket_leaves_no_trace]);

const CANARY: &str = "canary-7f3a";

/// Every span's name and every field, as lines of `name=value`.
#[derive(Clone, Default)]
struct Traced(Arc<Mutex<String>>);

impl Traced {
    fn during(work: impl FnOnce()) -> String {
        // With one subscriber only, `tracing` takes another thread's lack of one for everyone's.
        let _second = tracing::Dispatch::new(Self::default());
        let traced = Self::default();
        tracing::subscriber::with_default(traced.clone(), work);
        traced.0.lock().unwrap().clone()
    }

    fn visitor(&self) -> impl FnMut(&Field, &dyn Debug) {
        |field, value| self.0.lock().unwrap().push_str(&format!("{field}={value:?}\n"))
    }
}

impl tracing::Subscriber for Traced {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, span: &Attributes<'_>) -> Id {
        self.0.lock().unwrap().push_str(&format!("span={}\n", span.metadata().name()));
        span.record(&mut self.visitor());
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut self.visitor());
    }
    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut self.visitor());
    }
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

fn with_memo(to: &str, amount: u32) -> Call<'static> {
    Call::new("pay", json!({"to": to, "amount": amount, "memo": CANARY}))
}

fn no_record_span_or_error_holds_a_value(site: Site) {
    let file = AuditFile::open(site.path("log")).unwrap();
    let gate = Bank::default().builder(card(), site.open()).audit(file).build().unwrap();
    let chat =
        block_on(gate.session("s", Trust::Tracked).facts(json!({"customer": CANARY})).open());
    let (chat, mut told) = (chat.unwrap(), Vec::new());
    let traced = Traced::during(|| {
        block_on(chat.user_message(CANARY)).unwrap();
        for call in [
            with_memo(CANARY, 150),
            with_memo(CANARY, 900),
            with_memo("broken", 1),
            with_memo("lost", 1),
            Call::new("pay", json!({"to": [CANARY], "amount": 1})),
            Call::new("pay", json!(CANARY)),
            Call::new("close", json!({"account": CANARY})),
            Call::new("unheard_of", json!({CANARY: CANARY})),
            Call::text(format!(r#"{{"name": "pay", "arguments": {{"to": "{CANARY}"#)),
        ] {
            told.push(block_on(chat.dispatch(call)).for_model());
        }
        assert_eq!(send(&chat, with_memo(CANARY, 1)), "ran");
        assert_eq!(send(&chat, Call::new("pay", json!({CANARY: 1}))), "denied bad_arguments");
        for output in
            [json!(CANARY), json!([{CANARY: CANARY}]), json!([{"name": {CANARY: CANARY}}])]
        {
            let permit = block_on(chat.authorize(call("payees"))).unwrap();
            assert_eq!(brief(block_on(permit.report(Ok(output)))), "ran");
        }
    });
    let stored = site.capcard(&["audit", "show", "--format=json"]).exits(0).out;
    assert_eq!(stored.matches("remember `payees` failed").count(), 2);
    assert_eq!(traced.matches("span=").count(), 14);
    for text in [stored, fs::read_to_string(site.path("log")).unwrap(), traced, told.concat()] {
        assert!(!text.contains(CANARY), "{text}");
    }
}

fn an_ended_ticket_leaves_no_trace(site: Site) {
    let (bank, store) = (Bank::default(), site.open());
    let gate = bank.gate(store.clone());
    let is_stored = || {
        if site.is_postgres() {
            return site.dump().contains(CANARY);
        }
        // By another process: closing the file here would drop this one's locks on it.
        let mut grep = std::process::Command::new("grep");
        grep.args(["-rq", CANARY]).arg(site.folder.path()).status().unwrap().success()
    };
    for (n, ending) in ["spent", "rejected", "void", "ended", "expired"].into_iter().enumerate() {
        let chat = chat(&gate, ending);
        let ticket = ask(&chat, with_memo("a", 101 + n as u32));
        assert!(is_stored(), "{ending}");
        match ending {
            "spent" => {
                approve(&gate, &ticket);
                assert_eq!(redeem(&chat, &ticket), "ran");
            }
            "rejected" => reject(&gate, &ticket),
            "void" => block_on(gate.approvals().void(&ticket)).unwrap(),
            "ended" => block_on(chat.end()).unwrap(),
            _ => store.prune(bank.now() + HOUR * 24).unwrap(),
        }
        assert!(!is_stored(), "{ending}");
    }
}

#[test]
fn spans_have_the_opentelemetry_names() {
    let chat = chat(&Bank::default().gate(Site::memory().open()), "chat-17");
    let fields = |call| Traced::during(|| drop(send(&chat, call)));
    let ran = fields(pay("a", 1).id("call_1"));
    let expected = r#"span=execute_tool
        otel.kind="internal"
        gen_ai.conversation.id="chat-17"
        gen_ai.operation.name="execute_tool"
        gen_ai.tool.type="function"
        gen_ai.tool.call.id="call_1"
        otel.name="execute_tool pay"
        gen_ai.tool.name="pay"
        capcard.decision="allow"
        capcard.reason="ok"
        capcard.outcome="ran""#;
    let (ids, rest): (Vec<_>, Vec<_>) = ran.lines().partition(|it| it.starts_with("capcard.call="));
    assert_eq!((ids.len(), rest), (1, Vec::from_iter(expected.lines().map(str::trim))));
    assert!(fields(pay("broken", 1)).contains(r#"error.type="tool_error""#));
    assert!(fields(call("shell")).ends_with("error.type=\"denied\"\notel.status_code=\"ERROR\"\n"));
}

#[test]
#[cfg(unix)]
fn every_file_is_its_owners_alone() {
    use std::os::unix::fs::PermissionsExt;

    let site = Site::sqlite();
    // As `touch` leaves it.
    fs::write(site.path("log"), "").unwrap();
    let gate = Bank::default().builder(card(), site.open());
    let gate = gate.audit(AuditFile::open(site.path("log")).unwrap());
    let gate = gate.record(RecordingFile::open(site.path("events")).unwrap()).build().unwrap();
    assert_eq!(send(&chat(&gate, "s"), pay("a", 1)), "ran");
    let files: Vec<_> = fs::read_dir(&site.folder).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 7, "{files:?}");
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn no_message_holds_a_password() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let url = format!("postgres://app:{CANARY}@{address}/db");
    for url in [
        url.clone(),
        format!("{url}?sslmode={CANARY}"),
        format!("{url}?no_such_option=1"),
        format!("postgres://app@{address}/db?password={CANARY}"),
        format!("postgres://app:x@{CANARY}@{address}/db"),
        format!("postgres://app:x?{CANARY}@{address}/db"),
        format!("postgres://app:x/{CANARY}#%zz@{address}/db"),
        url.replace("postgres://", "postgres:/"),
        url.replace("postgres://", "postgress://"),
        url.replace("postgres://", ""),
        format!("host=127.0.0.1 port={} password={CANARY}", address.port()),
    ] {
        let error = capcard_store::open(&url).unwrap_err();
        assert!(!format!("{error} {error:?}").contains(CANARY), "{error:?}");
    }
    let (site, card) = (Site::memory(), fixture("card.json").display().to_string());
    for words in [
        &["approvals", "list", "--store", &url][..],
        &["approvals", "list", &url],
        &["audit", "verify", &url],
        &["audit", "verify", "--head", &url],
        &["replay", &card, "--store", &url],
        &["replay", &card, &format!("--audit={url}")],
        &["replay", &card, "--record", &url],
        &["replay", &card, &url],
        &["replay", &url],
    ] {
        let ran = site.capcard(words).exits(2);
        assert!(!ran.err.contains(CANARY), "{words:?}: {ran:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_shows_no_password_right_or_wrong() {
    let site = Site::postgres();
    let password = site.location.split([':', '@']).nth(2).unwrap();
    let shown = format!("{:?}", capcard_store::open(&site.location).unwrap());
    let help = site.capcard(&["approvals", "--help"]).exits(0).out;
    assert!(!shown.contains(password) && !help.contains(password));
    // The server asks for SCRAM on this database.
    let url = site.location.replace("/postgres?", "/template1?");
    let options = capcard_store::Options::new().create(false).timeout(HOUR / 60);
    assert!(options.open(&url).unwrap_err().to_string().contains("holds no capcard store"));
    let error = options.open(url.replace(password, CANARY)).unwrap_err().to_string();
    assert!(error.contains("password authentication failed") && !error.contains(CANARY), "{error}");
}
