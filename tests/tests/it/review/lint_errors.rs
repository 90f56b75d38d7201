//! A lint that is an error reaches a host that never runs `lint`.

use std::fmt::Debug;
use std::fs;
use std::sync::{Arc, Mutex};

use capcard::{Card, Dispatcher};
use capcard_tests::capcard;
use serde_json::json;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

const MISTAKEN: &str = "shell, exec";

fn text(denied: &str) -> String {
    json!({"name": "c", "denied": [denied], "tools": [{"name": "search"}]}).to_string()
}

fn card(denied: &str) -> Card {
    Card::parse(&text(denied)).unwrap()
}

#[derive(Clone, Default)]
struct Warnings(Arc<Mutex<Vec<String>>>);

impl tracing::Subscriber for Warnings {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn event(&self, event: &tracing::Event<'_>) {
        let (level, target) = (event.metadata().level(), event.metadata().target());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "error" {
                self.0.lock().unwrap().push(format!("{level} {target} {value:?}"));
            }
        });
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn building_and_reloading_log_each_error() {
    // With one subscriber only, `tracing` takes another thread's lack of one for everyone's.
    let _second = tracing::Dispatch::new(Warnings::default());
    let warnings = Warnings::default();
    let count = || warnings.0.lock().unwrap().len();
    tracing::subscriber::with_default(warnings.clone(), || {
        let gate = Dispatcher::builder(card(MISTAKEN)).build_without_handlers().unwrap();
        assert_eq!(count(), 1);
        gate.reload(card("shell")).unwrap();
        assert_eq!(count(), 1);
        gate.reload(card(MISTAKEN)).unwrap();
        assert_eq!(count(), 2);
    });
    for line in warnings.0.lock().unwrap().iter() {
        assert!(
            line.starts_with("WARN capcard::lint") && line.ends_with("[foreign-glob]"),
            "{line}"
        );
    }
}

#[test]
fn a_host_can_refuse_the_card_unless_it_waives_the_lint() {
    let build = |card| Dispatcher::builder(card).refuse_lint_errors(true).build_without_handlers();
    assert!(build(card(MISTAKEN)).unwrap_err().to_string().contains("foreign-glob"));
    let gate = build(card("shell")).unwrap();
    assert!(gate.reload(card(MISTAKEN)).unwrap_err().to_string().contains("foreign-glob"));
    assert_eq!(gate.card().digest(), card("shell").digest());
    let waived =
        text(MISTAKEN).replacen('{', r#"{"waive": {"foreign-glob": "It is one name."},"#, 1);
    gate.reload(Card::parse(&waived).unwrap()).unwrap();
}

#[test]
fn the_commands_warn_on_standard_error_alone() {
    let folder = tempfile::tempdir().unwrap();
    let call = r#"{"tool": "search", "arguments": {}}"#;
    for command in [&["tools", "c.json"][..], &["decide", "c.json", call], &["test", "c.json"]] {
        let [mistaken, sound] = [MISTAKEN, "shell"].map(|denied| {
            fs::write(folder.path().join("c.json"), text(denied)).unwrap();
            capcard().current_dir(&folder).args(command).output().unwrap()
        });
        assert_eq!((mistaken.status, &mistaken.stdout), (sound.status, &sound.stdout));
        let warnings =
            |text: &[u8]| String::from_utf8_lossy(text).matches("[foreign-glob]").count();
        assert_eq!([warnings(&mistaken.stderr), warnings(&sound.stderr)], [1, 0], "{command:?}");
    }
}
