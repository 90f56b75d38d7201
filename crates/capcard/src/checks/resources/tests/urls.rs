use serde_json::{Value, json};

use super::{arguments, load, taking};
use crate::checks::resources::ResourceRules;

fn fetcher(hosts: Value) -> Result<ResourceRules, String> {
    load(json!({"hostAllow": hosts}), json!({"args": taking(json!({"url": {}})), "urls": ["url"]}))
}

#[test]
fn hosts_are_compared_parsed() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        (
            "API.shop.test./",
            &["https://api.shop.test", "HTTPS://Api.Shop.Test.:443/a?b#c"],
            &[
                "http://api.shop.test",
                "https://api.shop.test:8443",
                "https://api.shop.test..",
                "https://x.api.shop.test",
                "https://api.shop.test.other.test",
                "https://api.shop.test@other.test",
                "https://other.test\\@api.shop.test",
                "https://other.test#@api.shop.test",
                "https://me@api.shop.test",
                "https://:pw@api.shop.test",
                "blob:https://api.shop.test/a",
                "//api.shop.test",
                "api.shop.test",
                "",
            ],
        ),
        (
            "*.cdn.test",
            &["https://a.cdn.test", "https://a.b.cdn.test."],
            &["https://cdn.test", "https://xcdn.test", "https://.cdn.test", "https://a..cdn.test"],
        ),
        (
            "http://localhost:8080",
            &["http://localhost:8080/"],
            &["http://localhost", "https://localhost:8080"],
        ),
        ("shop.test:8443", &["https://shop.test:8443"], &["https://shop.test"]),
        ("http://*.shop.test:80", &["http://a.shop.test"], &["https://a.shop.test"]),
        (
            "bücher.test",
            &["https://xn--bcher-kva.test", "https://BÜCHER.test"],
            &["https://bucher.test"],
        ),
        ("192.0.2.1", &["https://192.0.2.1", "https://0xc0000201"], &["https://192.0.2.10"]),
        ("[2001:db8::1]", &["https://[2001:DB8:0::1]"], &["https://[2001:db8::2]"]),
        ("redis://Cache.test:6379", &["redis://CACHE.test:6379/0"], &["redis://cache.test"]),
    ];
    for &(entry, allowed, refused) in cases {
        let resources = fetcher(json!([entry])).unwrap();
        allowed.iter().for_each(|url| {
            assert!(resources.check_url(&Default::default(), url).is_some(), "{entry}: {url}")
        });
        refused.iter().for_each(|url| {
            assert!(resources.check_url(&Default::default(), url).is_none(), "{entry}: {url}")
        });
    }
}

#[test]
fn faulty_entries_do_not_load() {
    for (entry, fault) in [
        ("shop.test/v1", "has a path"),
        ("https://shop.test/.", "has a path"),
        ("shop.test?a", "has a path"),
        ("me@shop.test", "user name"),
        ("*", "has a `*`"),
        ("a*.shop.test", "has a `*`"),
        ("shop.test:*", "has a `*`"),
        ("*.192.0.2.1", "not a host"),
        (".shop.test", "not a host"),
        ("a.test,b.test", "not a host"),
        ("shop.test\n", "not a host"),
        ("shop.test ", "not a host"),
        ("shop.test\u{1}", "not a host"),
        ("shop.test:70000", "not a host"),
        ("file://shop.test", "not a host"),
        ("", "not a host"),
    ] {
        let error = fetcher(json!([entry])).unwrap_err();
        assert!(error.contains(fault), "{entry}: {error}");
    }
}

#[test]
fn arguments_are_rewritten_as_parsed() {
    let value =
        json!({"url": [" https://SHOP.test:443/a/../b\n", "https://shop.test\\@other.test"]});
    let mut args = arguments(&value);
    let checked =
        fetcher(json!(["shop.test"])).unwrap().check_urls(&Default::default(), &mut args).unwrap();
    let parsed = json!({"url": ["https://shop.test/b", "https://shop.test/@other.test"]});
    assert_eq!(args.to_value(), parsed);
    assert_eq!((checked[1].argument(), checked[1].host()), ("url", "shop.test"));
}

#[test]
fn a_refusal_holds_the_host_and_no_secret() {
    let resources = fetcher(json!(["shop.test"])).unwrap();
    for (url, host) in [
        ("https://other.test/secret?secret#secret", Some("other.test")),
        ("https://secret:secret@shop.test", Some("shop.test")),
        ("secret:secret@shop.test", None),
    ] {
        let cause = resources
            .check_urls(&Default::default(), &mut arguments(&json!({"url": url})))
            .unwrap_err();
        assert_eq!(cause.reason(), "host_not_allowed");
        assert_eq!(cause.details().find(|it| it.0 == "host").map(|it| it.1), host);
        assert!(!format!("{cause:?}").contains("secret"), "{cause:?}");
    }
}
