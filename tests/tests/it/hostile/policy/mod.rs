//! Whole cards and transcripts: against a plain model, and against stricter versions of themselves.

mod plan;
mod reference;

use std::collections::BTreeSet;

use capcard::replay::{Replay, Step};
use capcard::{Decision, block_on};
use serde_json::Value;

use super::{builder, pick, seeds};
use plan::{Budget, Event, Plan, Rule, TOOLS, transcript};
use reference::{NO_OPINION, Reference};

fn replay(plan: &Plan) -> Replay {
    Replay::new(builder(&plan.to_json())).unwrap()
}

fn play(replay: &mut Replay, event: &Value) -> Option<Step> {
    block_on(replay.apply(&event.to_string().parse().unwrap())).unwrap()
}

/// The card and the events so far, ready for `capcard replay`.
fn case(plan: &Plan, events: &[Event]) -> String {
    let events = events.iter().enumerate().map(|(at, event)| format!("\n{}", event.to_json(at)));
    format!("{}{}", plan.to_json(), events.collect::<String>())
}

#[test]
fn the_gate_agrees_with_the_reference() {
    let mut met = BTreeSet::new();
    for mut random in seeds(150) {
        let (plan, events) = (Plan::new(&mut random), transcript(&mut random));
        let (mut replay, mut reference) = (replay(&plan), Reference::new(&plan));
        for (at, event) in events.iter().enumerate() {
            let (step, expected) =
                (play(&mut replay, &event.to_json(at)), reference.apply(at, event));
            if expected.is_some_and(|(_, reason)| reason == NO_OPINION) {
                break;
            }
            let verdict = step.as_ref().map(|it| (it.verdict().decision(), it.verdict().reason()));
            assert_eq!(verdict, expected, "{}", case(&plan, &events[..=at]));
            met.extend(expected.map(|(_, reason)| reason));
        }
    }
    assert_eq!(met.len(), 19, "some reason was never met: {met:?}");
}

#[test]
fn no_approval_turns_a_deny_into_a_run() {
    let (mut on_the_spot, mut later) = (0, 0);
    for mut random in seeds(160) {
        let (plan, events) = (Plan::new(&mut random), transcript(&mut random));
        let mut replay = replay(&plan);
        let mut pending = BTreeSet::new();
        for (at, event) in events.iter().enumerate() {
            let mut line = event.to_json(at);
            let call = match *event {
                Event::Answer { label, .. } => events[label].to_json(label),
                _ => line.clone(),
            };
            let preview = block_on(replay.explain(&call.to_string().parse().unwrap())).unwrap();
            let is_denied = preview.is_some_and(|it| it.verdict().decision() == Decision::Deny);
            if matches!(event, Event::Call(_)) && random.bool() {
                line["answer"] = "approve".into();
            }
            let Some(step) = play(&mut replay, &line) else { continue };
            let decision = step.verdict().decision();
            pending.extend((decision == Decision::NeedsApproval).then_some(at));
            if is_denied {
                let got = (decision, step.asked().is_some(), step.arguments());
                assert_eq!(got, (Decision::Deny, false, None), "{}", case(&plan, &events[..=at]));
                on_the_spot += usize::from(line.get("answer").is_some());
                later += usize::from(
                    matches!(event, Event::Answer { label, approves: true } if pending.contains(label)),
                );
            }
        }
    }
    assert!(on_the_spot > 200 && later > 5, "{on_the_spot} and {later} denials were approved");
}

#[test]
fn adding_a_denial_a_rule_or_a_budget_never_grants_more() {
    let strictness = |step: &Step| match step.verdict().decision() {
        Decision::Allow => 0,
        Decision::NeedsApproval => 1,
        _ => 2,
    };
    let mut tightened = 0;
    for mut random in seeds(120) {
        let (plan, mut events) = (Plan::new(&mut random), transcript(&mut random));
        events.retain(|event| !matches!(event, Event::Answer { .. }));
        let (mut stricter, rule) = (plan.clone(), Rule::new(&mut random));
        let tool = &mut stricter.tools[random.usize(..3)];
        match random.u8(..6) {
            0 => (tool.permission, stricter.denies_others) = ("deny", true),
            1 => tool.claims = true,
            2 => tool.rules.insert(random.usize(..=tool.rules.len()), rule),
            3 => stricter.shared_rules.insert(0, (vec![pick(&mut random, &TOOLS)], rule)),
            _ => stricter.budgets.insert(0, Budget::new(&mut random)),
        }
        let mut replays = [replay(&plan), replay(&stricter)];
        for (at, event) in events.iter().enumerate() {
            let steps = replays.each_mut().map(|replay| play(replay, &event.to_json(at)));
            let [Some(before), Some(after)] = steps else { continue };
            let is_no_looser = strictness(&after) >= strictness(&before);
            assert!(is_no_looser, "{}\n{}", plan.to_json(), case(&stricter, &events[..=at]));
            tightened += usize::from(strictness(&after) > strictness(&before));
            // Past this their histories differ: a refused call leaves its budget to a later one.
            if strictness(&after) != strictness(&before)
                || after.verdict().reason() != before.verdict().reason()
            {
                break;
            }
        }
    }
    assert!(tightened > 10, "only {tightened} additions changed a decision");
}
