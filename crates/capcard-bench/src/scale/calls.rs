//! What one call costs, by its size and by the size of the facts.

use std::collections::HashMap;
use std::future::ready;

use capcard::HandlerError;
use serde_json::{Value, json};

use super::desk::{self, JsonSink, builder, call, card, chat, checking, open, order, refund};
use super::{Bench, Unit, row};
use crate::Result;
use crate::timing::{Job, medians};

pub(super) fn dispatch(bench: Bench) -> Result<()> {
    let read = call("lookup_order", json!({"order_id": "c-1"}));
    for (what, call) in [("dispatch of a read", &read), ("dispatch of a refund", &refund("c-1"))] {
        let mut jobs: Vec<Job<'_>> = Vec::new();
        for builder in [builder(&card()?)?, builder(&card()?)?.audit(JsonSink)] {
            let chat = chat(&builder.build()?, "c-1")?;
            jobs.push(Box::new(move || desk::dispatch(&chat, call)));
        }
        let times = medians(jobs, bench.time());
        row(what, ["no audit", "audit"], Unit::Nanoseconds, [times[0], times[1]]);
    }
    Ok(())
}

pub(super) fn shapes(bench: Bench) -> Result<()> {
    let arguments = json!({"order_id": "c-1", "amount": 79.5}).to_string();
    let function = json!({"name": "issue_refund", "arguments": arguments});
    let wrapped = json!({"id": "call_1", "type": "function", "function": function}).to_string();
    let job =
        |call| Result::<_>::Ok(checking(chat(&builder(&card()?)?.build()?, "c-1")?, vec![call]));
    let times = medians(vec![job(refund("c-1"))?, job(wrapped)?], bench.time());
    row("allowed refund, by shape", ["plain", "OpenAI"], Unit::Nanoseconds, [times[0], times[1]]);
    Ok(())
}

pub(super) fn orders(bench: Bench) -> Result<()> {
    let sizes = bench.sizes(4, 1_000_000);
    let ids = |count| (0..count).map(|number: usize| format!("o-{number:07}"));
    let four_of = |count| ids(count).step_by(count / 4).map(|id| refund(&id)).collect();
    bench.compare("decision, by orders in a value", sizes, |count| {
        let orders: Value = ids(count).map(|id| (id, order("c-1"))).collect();
        let mut facts = json!({"customer": "c-1"});
        facts["orders"] = orders;
        Ok(checking(open(&builder(&card()?)?.build()?, "chat", facts)?, four_of(count)))
    })?;
    bench.compare("decision, by orders in a lookup", sizes, |count| {
        let owners: HashMap<_, _> = ids(count).map(|id| (id, "c-1")).collect();
        let lookup =
            move |id: String| ready(Ok::<_, HandlerError>(owners.get(&id).copied().map(order)));
        let desk = builder(&card()?)?.lookup("orders", lookup).build()?;
        Ok(checking(open(&desk, "chat", json!({"customer": "c-1"}))?, four_of(count)))
    })
}

pub(super) fn argument(bench: Bench) -> Result<()> {
    let card = json!({"name": "notes", "tools": [{
        "name": "save",
        "args": {"type": "object", "properties": {
            "text": {"type": "string", "maxLength": 2_000_000},
            "rows": {"type": "array", "items": {
                "type": "object", "properties": {"id": {"type": "integer", "minimum": 0}}
            }}
        }},
        "rules": [{"require": "!has(args.text) || !args.text.contains('DROP')", "reason": "sql"}]
    }]});
    let sizes = bench.sizes((1 << 20) / 10, 1 << 20);
    let saving = |arguments| {
        let chat = open(&builder(&card)?.build()?, "chat", json!({}))?;
        Ok(checking(chat, vec![call("save", arguments)]))
    };
    let line = "A line of text, and its break.\n";
    bench.compare("decision, by bytes of text", sizes, |bytes| {
        saving(json!({"text": line.repeat(bytes / (line.len() + 1))}))
    })?;
    bench.compare("decision, by bytes of small objects", sizes, |bytes| {
        saving(json!({"rows": vec![json!({"id": 12_345_678}); bytes / 16]}))
    })
}
