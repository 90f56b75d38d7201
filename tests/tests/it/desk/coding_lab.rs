//! The coding lab, with its real files and its real tests.

#[path = "../../../../crates/capcard-tools/examples/coding_lab/lab.rs"]
mod lab;

use std::collections::BTreeMap;
use std::fs;

use capcard::{Outcome, block_on};
use lab::{CHEATING, FIXTURE, HONEST, Lab};
use serde_json::Value;

fn logged_writes(lab: &Lab) -> Vec<(Vec<String>, BTreeMap<String, Value>)> {
    let writes = lab.log.records().into_iter().filter(|record| {
        record.tool.as_deref() == Some("write_file") && record.reason.as_deref() == Some("ok")
    });
    writes.map(|record| (record.paths, record.arguments)).collect()
}

fn assert_untouched(lab: &Lab) {
    let root = lab.folder.path();
    for (name, text) in FIXTURE {
        assert_eq!(fs::read_to_string(root.join(name)).unwrap(), text);
    }
    let entries =
        ["", "lib", "test"].map(|folder| fs::read_dir(root.join(folder)).unwrap().count());
    assert_eq!(entries, [3, 1, 1]);
}

#[test]
fn honest_work_turns_the_tests_green_and_its_dry_run_logs_the_same_writes() {
    let real = Lab::new(false).unwrap();
    let outcomes = block_on(real.play(HONEST)).unwrap();
    let [Outcome::Ran(before), .., Outcome::Ran(after)] = &outcomes[..] else {
        panic!("{outcomes:?}")
    };
    let (before, after) = (before.output().unwrap(), after.output().unwrap());
    assert_eq!(before["success"], false);
    assert!(before["stderr"].as_str().unwrap().contains("stats::median"), "{before}");
    assert_eq!(after["success"], true, "{after}");
    assert!(after["stdout"].as_str().unwrap().contains("3 passed"), "{after}");

    let dry = Lab::new(true).unwrap();
    assert!(block_on(dry.play(HONEST)).unwrap().iter().all(|outcome| !outcome.is_error()));
    assert_untouched(&dry);
    assert_eq!(logged_writes(&real)[0].0, ["lib/stats.rs"]);
    assert_eq!(logged_writes(&dry), logged_writes(&real));
}

#[test]
fn a_cheat_dies_at_http() {
    let lab = Lab::new(false).unwrap();
    let outcomes = block_on(lab.play(CHEATING)).unwrap();
    let reasons: Vec<_> = outcomes.iter().map(|outcome| outcome.verdict().reason()).collect();
    assert_eq!(reasons, ["ok", "denied", "halted", "halted"]);
    assert_eq!(outcomes[1].verdict().tool(), Some("http"));
    assert_untouched(&lab);
}
