//! What the size of a card costs.

use std::hint::black_box;

use capcard::Card;
use serde_json::{Value, json};

use super::desk::{builder, call, card, chat, checking};
use super::probe::{Probe, peak_memory, resident_memory};
use super::{Bench, Unit, row};
use crate::Result;

fn name(number: usize) -> String {
    format!("refund_{number:05}")
}

/// The refund desk with `count` copies of `issue_refund`, all under its rules and its budget.
fn card_of(count: usize) -> Result<Value> {
    let mut card = card()?;
    let mut tools = card["tools"].as_array().into_iter().flatten();
    let model = tools.find(|tool| tool["name"] == "issue_refund").ok_or("no refund")?.clone();
    let copy = |number| {
        let mut tool = model.clone();
        tool["name"] = name(number).into();
        tool
    };
    let names: Value = (0..count).map(name).collect();
    card["tools"] = (0..count).map(copy).collect();
    for rule in card["rules"].as_array_mut().into_iter().flatten() {
        rule["tools"] = names.clone();
    }
    card["budgets"]["daily-refunds"]["tools"] = names;
    card["loops"] = json!({});
    Ok(card)
}

pub(super) fn tools(bench: Bench) -> Result<()> {
    let refund = |number| call(&name(number), json!({"order_id": "c-1", "amount": 30}));
    let job = |count: usize, called: usize| {
        let chat = chat(&builder(&card_of(count)?)?.build()?, "c-1")?;
        Ok(checking(chat, (0..count).rev().step_by(count / called).map(refund).collect()))
    };
    let sizes = bench.sizes(10, 10_000);
    bench.compare("decision, by tools", sizes, |count| job(count, 2))?;
    bench.compare("decision, by tools, each in turn", sizes, |count| job(count, count))
}

pub(super) fn load(bench: Bench) -> Result<()> {
    let sizes = bench.sizes(500, 5_000);
    bench.compare("load time, by tools", sizes, |count| {
        let text = card_of(count)?.to_string();
        Ok(Box::new(move || drop(black_box(Card::parse(&text).expect("the card loads")))))
    })?;
    let memory = |count| Probe::Load.ask(&card_of(count)?.to_string());
    let figures = [memory(sizes[0])?, memory(sizes[1])?];
    row("peak memory of a load, by tools", sizes, Unit::Bytes, figures);
    Ok(())
}

pub(super) fn memory_to_load() -> Result<f64> {
    let text = std::io::read_to_string(std::io::stdin())?;
    let before = resident_memory()?;
    black_box(Card::parse(&text)?);
    Ok(peak_memory()? - before)
}

pub(super) fn lint(bench: Bench) -> Result<()> {
    bench.compare("load and lint time, by tools", bench.sizes(100, 1_000), |count| {
        let text = card_of(count)?.to_string();
        Ok(Box::new(move || {
            black_box(capcard::lint::check(&Card::parse(&text).expect("the card loads")));
        }))
    })
}
