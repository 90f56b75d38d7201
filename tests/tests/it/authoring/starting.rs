//! `capcard init`, and a tool's entry from a Rust type.

use std::fs;

use capcard::authoring::ToolEntry;
use capcard::{Call, Card, Dispatcher, HandlerError, Permission, Trust, block_on};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Folder;

#[test]
fn both_starters_are_one_card_whose_tests_pass() {
    let (folder, name) = (Folder::new(), "a \"shop\": #1");
    let digests = ["card.json", "card.YML"].map(|file| {
        assert_eq!(folder.run(&["init", file, "--name", name]).code, 0);
        assert_eq!(folder.run(&["test", "--strict", file]).code, 0);
        let linted = folder.run(&["lint", "--strict", file]);
        assert_eq!(linted.code, 0, "{}", linted.out);
        let card = Card::load(folder.path().join(file)).unwrap();
        assert_eq!(card.name(), name);
        card.digest().to_owned()
    });
    assert_eq!(digests[0], digests[1]);
}

#[test]
fn init_names_the_card_and_overwrites_nothing() {
    let folder = Folder::new().with("card.json", "mine").with("billing/readme", "");
    let ended = folder.run(&["init"]);
    assert!(ended.code == 2 && ended.err.contains("card.json exists"), "{ended:?}");
    assert_eq!(fs::read_to_string(folder.path().join("card.json")).unwrap(), "mine");
    assert_eq!(folder.run(&["init", "billing"]).code, 0);
    assert_eq!(Card::load(folder.path().join("billing/card.json")).unwrap().name(), "billing");
    assert_eq!(Card::parse(&folder.run(&["init", "-"]).out).unwrap().name(), "starter");
}

/// Ship an order.
#[derive(Deserialize, Serialize, JsonSchema)]
struct Shipment {
    parcels: u32,
    speed: Speed,
    #[serde(default)]
    notes: Vec<String>,
    to: Option<Address>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Speed {
    Slow,
    Fast,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Address {
    floor: i8,
}

#[test]
fn an_entry_lets_through_what_its_type_takes_and_no_more() {
    let entry = ToolEntry::of::<Shipment>("ship").result::<Shipment>().allow();
    let card = Card::parse(&format!(r#"{{"name": "post", "tools": [{entry}]}}"#)).unwrap();
    assert_eq!(card.tool("ship").unwrap().description(), Some("Ship an order."));
    let echo = |shipment: Shipment| Ok::<_, HandlerError>(shipment);
    let gate = Dispatcher::builder(card).handler("ship", echo).build().unwrap();
    let chat = block_on(gate.session("s", Trust::Stated).open()).unwrap();
    let ship =
        |arguments: Value| block_on(chat.dispatch(Call::new("ship", arguments).source("user")));
    let shipped = ship(json!({"parcels": u32::MAX, "speed": "fast", "to": {"floor": -1}}));
    assert!(!shipped.is_error(), "{shipped:?}");
    for bad in [
        json!({"parcels": 1_u64 << 32, "speed": "fast"}),
        json!({"parcels": 1, "speed": "warp"}),
        json!({"parcels": 1, "speed": "slow", "to": {"floor": 128}}),
        json!({"parcels": 1, "speed": "slow", "to": {"floor": 1, "door": 2}}),
    ] {
        assert_eq!(ship(bad).verdict().reason(), "bad_arguments");
    }
}

#[test]
fn an_entry_starts_as_a_write_that_asks() {
    #[derive(JsonSchema)]
    struct Nothing {}
    let card = json!({"name": "post", "tools": [ToolEntry::of::<Nothing>("close")]});
    let card = Card::parse(&card.to_string()).unwrap();
    let tool = card.tool("close").unwrap();
    assert_eq!((tool.permission(), tool.writes()), (Permission::Ask, true));
}
