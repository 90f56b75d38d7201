//! URLs and redirects through a dispatcher. The web is a table: nothing is connected to.

use std::sync::{Arc, Mutex};

use capcard::{Call, Card, Context, Dispatcher, HandlerError, Outcome, Trust, block_on};
use serde_json::{Value, json};

const CARD: &str = r#"{
    "name": "web",
    "hostAllow": ["api.shop.test", "*.cdn.test", "admin.shop.test"],
    "tools": [
        {"name": "fetch", "args": ["url"], "urls": ["url"], "hostAllow": ["api.shop.test", "*.cdn.test"]},
        {"name": "administer", "args": ["url"], "urls": ["url"]}
    ]
}"#;

/// The outcome, and each URL that was requested, if the first is redirected to `location`.
fn fetch(url: &str, location: Option<&'static str>) -> (Outcome, Vec<String>) {
    let requested = Arc::new(Mutex::new(Vec::new()));
    let web = Arc::clone(&requested);
    let handler = move |_: Value, cx: Context| {
        web.lock().unwrap().push(cx.urls()[0].as_str().to_owned());
        if let Some(location) = location {
            let next = cx.check_redirect(location).ok_or("redirected off the card")?;
            web.lock().unwrap().push(next.as_str().to_owned());
        }
        Ok::<_, HandlerError>("page")
    };
    let gate = Dispatcher::builder(Card::parse(CARD).unwrap()).fallback(handler).build().unwrap();
    let session = block_on(gate.session("s", Trust::Stated).open()).unwrap();
    let outcome = block_on(session.dispatch(Call::new("fetch", json!({"url": url}))));
    (outcome, requested.lock().unwrap().clone())
}

const OFF_THE_CARD: [&str; 11] = [
    "https://other.test/",
    "https://admin.shop.test/",
    "https://cdn.test/",
    "https://api.shop.test.other.test/",
    "https://api.shop.test@other.test/",
    "https://user@api.shop.test/",
    r"https://other.test\@api.shop.test/",
    "https://other.test/#.cdn.test",
    "http://api.shop.test/",
    "https://api.shop.test:8443/",
    "/relative",
];

#[test]
fn the_handler_gets_the_url_as_parsed() {
    let (outcome, requested) = fetch("HTTPS://API.Shop.Test:443/a/../b c", None);
    assert_eq!(outcome.label(), "ran");
    assert_eq!(requested, ["https://api.shop.test/b%20c"]);
}

#[test]
fn a_host_off_the_card_is_never_requested() {
    for url in OFF_THE_CARD {
        let (outcome, requested) = fetch(url, None);
        assert_eq!((outcome.verdict().reason(), requested.len()), ("host_not_allowed", 0), "{url}");
    }
}

#[test]
fn a_redirect_is_held_to_the_same_lists() {
    let start = "https://api.shop.test/";
    assert_eq!(fetch(start, Some("https://EU.cdn.test/x")).1, [start, "https://eu.cdn.test/x"]);
    for location in OFF_THE_CARD {
        let (outcome, requested) = fetch(start, Some(location));
        assert_eq!((outcome.label(), requested), ("failed", vec![start.to_owned()]), "{location}");
    }
}
