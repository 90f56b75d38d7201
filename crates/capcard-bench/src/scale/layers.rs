//! What layers and selectors cost.

use std::hint::black_box;

use capcard::{Card, Dispatcher};
use serde_json::{Value, json};

use super::desk::{card, chat, checking, refund};
use super::{Bench, Unit, row};
use crate::Result;
use crate::timing::medians;

/// The keys of the layer with this number: two rules, and a name that is denied.
fn layer(number: usize) -> Value {
    json!({
        "name": format!("layer-{number}"),
        "facts": {"customer": {"type": "string"}},
        "denied": [format!("drop_{number}_*")],
        "rules": [
            {"tools": ["issue_*"], "require": format!("args.amount < {number}000"), "reason": "cap"},
            {"tools": ["issue_*"], "require": format!("facts.customer != 'c-{number}0'"), "reason": "frozen"},
        ],
    })
}

pub(super) fn decision(bench: Bench) -> Result<()> {
    let (mut one_file, mut loader) = (card()?, Card::loader());
    for number in 1..=3 {
        let (layer, file) = (layer(number), format!("{number}.json"));
        let tools = one_file["tools"].as_array_mut().ok_or("no tools")?;
        let tool =
            tools.iter_mut().find(|tool| tool["name"] == "issue_refund").ok_or("no refund")?;
        for mut rule in layer["rules"].as_array().into_iter().flatten().cloned() {
            rule.as_object_mut().ok_or("no rule")?.remove("tools");
            tool["rules"].as_array_mut().ok_or("no rules")?.push(rule);
        }
        loader = loader.file(&file, layer.to_string()).base(&file);
    }
    let job = |card: Card| {
        let desk = Dispatcher::builder(card).build_without_handlers()?;
        Result::<_>::Ok(checking(chat(&desk, "c-1")?, vec![refund("c-1")]))
    };
    let cards = [Card::parse(&one_file.to_string())?, loader.parse(&card()?.to_string())?];
    let times = medians(cards.into_iter().map(job).collect::<Result<_>>()?, bench.time());
    row("allowed refund, by files", ["one", "3 layers"], Unit::Nanoseconds, [times[0], times[1]]);
    Ok(())
}

/// `count` tools under ten rules, each of which selects a third or more of them.
fn card_of(count: usize) -> Value {
    let tool = |number: usize| {
        let name = format!("{}_{number:05}", ["get", "list", "update"][number % 3]);
        json!({"name": name, "writes": number % 3 == 2, "args": ["owner", "repo"]})
    };
    let selectors = ["@repo", "@writes", "@reads", "get_*", "*"];
    let rule = |(number, selector): (usize, &&str)| json!({"tools": [selector], "require": format!("args.owner != 'o-{number}'"), "reason": "blocked"});
    json!({
        "name": "many",
        "groups": {"repo": {"hasArgs": ["owner", "repo"], "except": ["list_*"]}},
        "rules": selectors.iter().cycle().take(10).enumerate().map(rule).collect::<Value>(),
        "tools": (0..count).map(tool).collect::<Value>(),
    })
}

pub(super) fn load(bench: Bench) -> Result<()> {
    bench.compare("load time under selectors, by tools", bench.sizes(500, 5_000), |count| {
        let text = card_of(count).to_string();
        Ok(Box::new(move || drop(black_box(Card::parse(&text).expect("the card loads")))))
    })
}
