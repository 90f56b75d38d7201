//! `capcard test`

use capcard::authoring::{TestReport, run_tests};
use capcard::{Card, Diagnostic};
use capcard_tests::repository;
use serde_json::Value;

use super::{Folder, shipped_cards};

const CARD: &str = "name: shop
facts: {limit: {type: number}}
rules:
  - {tools: [pay, tip], require: args.amount > 0, reason: not_positive}
budgets:
  calls: {tools: [pay], max: 1}
  tips: {tools: [tip], max: 1}
tools:
  - name: pay
    writes: true
    args: [amount]
    tainted: {require: said(args.amount)}
    rules:
      - {require: args.amount <= 100, else: ask, reason: too_much}
      - {require: args.amount <= facts.limit, reason: too_much}
  - {name: tip, writes: false, args: [amount]}
";

fn with_tests(tests: &[&[&str]]) -> String {
    let test =
        |events: &&[&str]| format!("  - name: a test\n    events: [{}]\n", events.join(", "));
    format!("{CARD}tests:\n{}", tests.iter().map(test).collect::<String>())
}

fn report(tests: &[&[&str]]) -> TestReport {
    run_tests(&Card::parse(&with_tests(tests)).unwrap(), ".").unwrap()
}

fn gap_lines(report: &TestReport) -> Vec<usize> {
    report.gaps().iter().map(Diagnostic::line).collect()
}

const FACTS: &str = "{facts: {limit: 500}}";
const TIP: &str = "{tool: tip, arguments: {amount: 1}, expect: {decision: allow}}";

#[test]
fn every_shipped_card_has_tests_that_pass_and_trip_every_rule_and_budget() {
    for file in shipped_cards() {
        let report = run_tests(&Card::load(&file).unwrap(), repository("")).unwrap();
        assert!(report.passed() && report.gaps().is_empty(), "{}\n{report}", file.display());
    }
}

#[test]
fn each_untripped_rule_budget_and_condition_is_listed_once() {
    let report = report(&[&[TIP]]);
    assert!(report.passed());
    assert_eq!(gap_lines(&report), [4, 6, 7, 12, 14, 15]);
    assert_eq!(report.gaps()[1].message(), "no test trips the budget `calls`");
}

#[test]
fn a_trip_counts_for_its_own_place_and_not_for_its_reason() {
    let approved = "{tool: pay, arguments: {amount: 200}, source: user, answer: approve}";
    assert_eq!(gap_lines(&report(&[&[FACTS, approved, TIP]])), [4, 6, 7, 12, 15]);
    let tainted =
        ["{session: {trust: tracked}}", "{document: hi}", "{tool: pay, arguments: {amount: 2}}"];
    let zero = "{tool: tip, arguments: {amount: 0}}";
    let report = report(&[&[&tainted[..], &[zero, TIP, &TIP.replace("allow", "deny")]].concat()]);
    assert_eq!(gap_lines(&report), [6, 14, 15]);
}

#[test]
fn a_rule_that_could_not_be_evaluated_was_not_tripped() {
    let call = "{tool: pay, arguments: {amount: 5}, source: user,
                 expect: {decision: deny, reason: fact_unavailable}}";
    let report = report(&[&[call]]);
    assert!(report.passed() && gap_lines(&report).contains(&15), "{report}");
}

#[test]
fn tests_share_no_counters() {
    assert!(report(&[&[TIP], &[TIP]]).passed());
    let report = report(&[&[TIP, TIP, TIP], &[TIP]]);
    let failures: Vec<_> = report.tests().iter().map(|test| test.failures().len()).collect();
    assert_eq!(failures, [2, 0]);
    let shown = report.to_string();
    assert!(shown.contains("expected allow, but got deny with the reason `budget_exceeded`"));
    assert!(shown.contains("spent = 1") && shown.ends_with("1 passed, 1 failed"), "{shown}");
}

#[test]
fn an_impossible_event_fails_its_test_and_a_test_with_no_expect_is_noted() {
    let report = report(&[&["{skill: flying}", TIP], &[FACTS]]);
    assert_eq!(report.tests()[0].failures()[0].code(), "impossible-event");
    assert!(report.tests()[1].passed());
    assert_eq!(report.gaps().last().unwrap().code(), "no-expectation");
}

#[test]
fn the_command_exits_with_the_worst_result_and_tests_every_card() {
    let folder = Folder::new()
        .with("none.yaml", CARD)
        .with("good.yaml", with_tests(&[&[TIP]]))
        .with("bad.yaml", with_tests(&[&[TIP, TIP]]))
        .with("broken.yaml", "nam: x");
    let none = folder.run(&["test", "none.yaml"]);
    assert!(none.code == 0 && none.out.contains("note: the card has no `tests`"), "{none:?}");
    assert_eq!(folder.run(&["test", "good.yaml"]).code, 0);
    assert_eq!(folder.run(&["test", "--strict", "good.yaml"]).code, 1);
    assert_eq!(folder.run(&["test", "bad.yaml", "good.yaml"]).code, 1);
    let all = folder.run(&["test", "--format", "json", "broken.yaml", "bad.yaml", "good.yaml"]);
    assert!(all.code == 2 && all.err.contains("`nam`"), "{all:?}");
    let lines: Vec<Value> = all.out.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!((&lines[0]["passed"], &lines[1]["passed"]), (&false.into(), &true.into()));
    assert_eq!(lines[0]["tests"][0]["failures"][0]["line"], 19);
}

#[test]
fn paths_are_resolved_under_the_root() {
    let folder = Folder::new().with("site/notes/a.txt", "");
    let path = folder.path().canonicalize().unwrap().join("site/notes/a.txt");
    let call = serde_json::json!({"tool": "read", "arguments": {"path": path}, "expect": {"decision": "allow"}});
    let card = "name: files\npathAllow: [notes/]\ntools: [{name: read, args: [path]}]";
    let folder =
        folder.with("card.yaml", format!("{card}\ntests: [{{name: t, events: [{call}]}}]"));
    assert_eq!(folder.run(&["test", "card.yaml", "--root", "site"]).code, 0);
    assert!(folder.run(&["test", "card.yaml"]).out.contains("path_not_allowed"));
    assert_eq!(folder.run(&["test", "card.yaml", "--root", "absent"]).code, 2);
}

const BASE: &str = "name: company
rules: [{tools: ['@writes'], require: args.amount <= 1000, reason: huge}]
";

const TEAM: &str = "name: team
marks: {paid: {tools: [pay], when: args.amount > 5}}
budgets: {calls: {max: 0, else: warn}}
tools:
  - name: pay
    args: [amount]
    rules: [{require: args.amount <= 5, else: warn, reason: large}]
tests:
  - name: a test
    events: [{tool: pay, arguments: {amount: AMOUNT}, expect: {decision: allow}}]
";

#[test]
fn warnings_and_marks_are_gaps_until_a_test_trips_them() {
    let gaps = |amount| {
        let card = Card::parse(&TEAM.replace("AMOUNT", amount)).unwrap();
        let report = run_tests(&card, ".").unwrap();
        Vec::from_iter(report.gaps().iter().map(|gap| gap.message().to_owned()))
    };
    assert_eq!(gaps("1"), ["no test sets the mark `paid`", "no test trips the rule `large`"]);
    assert_eq!(gaps("6"), [""; 0]);
}

#[test]
fn a_bases_untripped_checks_are_named_and_do_not_fail_a_card() {
    let folder =
        Folder::new().with("base.yaml", BASE).with("team.yaml", TEAM.replace("AMOUNT", "6"));
    let run = folder.run(&["test", "--strict", ".", "--base", "base.yaml"]);
    let note = "inherited: no test trips the rule `huge` (base.yaml, line 2)";
    assert!(run.code == 0 && run.out.contains(note), "{run:?}");

    let folder = folder.with("team.yaml", TEAM.replace("AMOUNT", "2000"));
    assert_eq!(folder.run(&["test", "team.yaml"]).code, 0);
    let run = folder.run(&["test", "team.yaml", "--base", "base.yaml"]);
    assert!(
        run.code == 1 && run.out.contains("`huge`") && !run.out.contains("inherited"),
        "{run:?}"
    );
}

#[test]
fn a_layer_on_top_answers_for_its_own_checks_alone() {
    let top = format!(
        "{BASE}extends: team.yaml\ntests: [{{name: t, events: [{{tool: x, expect: {{decision: deny}}}}]}}]"
    );
    let card = Card::loader().file("team.yaml", TEAM.replace("AMOUNT", "1")).parse(&top).unwrap();
    let report = run_tests(&card, ".").unwrap();
    assert_eq!((report.tests().len(), gap_lines(&report)), (1, vec![2]));
    assert!(report.inherited_gaps().is_empty(), "{report}");
}
