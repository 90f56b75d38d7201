//! A PostgreSQL store's time is the server's, whatever this machine's clock says.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::bank::*;
use super::site::{Site, eventually};

const YEAR_2020: u64 = 1_577_836_800;

/// A site whose schema comes before the server's own functions, and so can replace its clock.
fn site() -> Site {
    let mut site = Site::postgres();
    site.location.push_str("%2Cpg_catalog");
    site
}

fn set_clock(site: &Site, seconds: u64) -> SystemTime {
    site.sql(&format!(
        "CREATE OR REPLACE FUNCTION clock_timestamp() RETURNS timestamptz LANGUAGE sql
         AS 'SELECT to_timestamp({seconds})'"
    ));
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn is_just_after(time: SystemTime, start: SystemTime) -> bool {
    (start..start + HOUR).contains(&time)
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn it_is_read_on_connecting_and_on_pruning_and_runs_on_between() {
    let site = site();
    let start = set_clock(&site, YEAR_2020);
    let store = site.open();
    let first = store.now();
    assert!(is_just_after(first, start), "{first:?}");
    eventually(|| if store.now() > first { Ok(()) } else { Err("the clock stands still") });

    for seconds in [YEAR_2020 * 2, YEAR_2020] {
        let stepped = set_clock(&site, seconds);
        assert!(!is_just_after(store.now(), stepped));
        store.prune(UNIX_EPOCH).unwrap();
        assert!(is_just_after(store.now(), stepped), "{:?}", store.now());
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_machine_that_is_years_ahead_prunes_nothing_that_is_live() {
    let site = site();
    set_clock(&site, YEAR_2020);
    let events = r#"{"clock": "2020-01-01T00:00:00Z"}
        {"session": {"id": "live", "facts": {"customer": "c-1"}}}
        {"tool": "pay", "arguments": {"to": "a", "amount": 100}, "source": "user"}
        {"tool": "pay", "arguments": {"to": "a", "amount": 101}, "source": "user"}"#;
    std::fs::write(site.path("events.jsonl"), events).unwrap();
    let card = fixture("card.json").display().to_string();
    site.capcard(&["replay", &card, "events.jsonl", "--store", &site.location]).exits(0);
    let groups = || ["s/", "b/", "t/"].map(|prefix| site.open().list(prefix).unwrap().len());

    site.capcard(&["prune"]).exits(0);
    assert_eq!(groups(), [1, 1, 1]);
    set_clock(&site, YEAR_2020 + 365 * 86_400);
    site.capcard(&["prune"]).exits(0);
    assert_eq!(groups(), [0, 0, 0]);
}
