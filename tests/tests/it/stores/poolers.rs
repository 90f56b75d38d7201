//! Through PgBouncer the store works, and leaves nothing on the connections that others get.

use std::time::{Duration, Instant};

use capcard::block_on;
use capcard_store::Options;

use super::bank::*;
use super::fixtures::{check, restore_format_1};
use super::site::{Site, eventually};
use super::upgrading::Transaction;

const ADVISORY_LOCKS: &str = "
    FROM pg_locks WHERE locktype = 'advisory'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

fn advisory_locks(site: &Site) -> i64 {
    site.number(&format!("SELECT count(*) {ADVISORY_LOCKS}"))
}

/// Takes one of the pool's server connections, as another application would, and finds it as new.
/// PgBouncer itself sets the two that are left out, for each client.
fn borrow_connection(site: &Site) -> Transaction {
    let checks = "DO $$ BEGIN
        ASSERT NOT EXISTS (SELECT FROM pg_settings WHERE source = 'session'
                           AND name NOT IN ('application_name', 'client_encoding')), 'a setting';
        ASSERT NOT EXISTS (SELECT FROM pg_prepared_statements), 'a prepared statement';
        ASSERT NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory'
                           AND pid = pg_backend_pid()), 'an advisory lock';
    END $$";
    Transaction::begin(site, checks)
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn nothing_is_left_on_a_pooled_connection() {
    let (site, bank) = (Site::pgbouncer_database("pool_of_two"), Bank::default());
    let store = site.open();
    let chat = chat(&bank.gate(store.clone()), "s");
    assert_eq!(send(&chat, pay("a", 1)), "ran");
    let permit = block_on(chat.authorize(pay("a", 1))).unwrap();
    let newest = "SELECT max(extract(epoch FROM backend_start) * 1e6)::bigint
                  FROM pg_stat_activity WHERE datname = current_database() AND usename IS NOT NULL";
    let started = site.number(newest);
    assert_eq!(advisory_locks(&site), 1);
    borrow_connection(&site).commit();
    assert_eq!(brief(block_on(permit.run())), "ran");
    store.prune(bank.now() + HOUR * 24 * 365).unwrap();

    for connection in [(); 2].map(|()| borrow_connection(&site)) {
        connection.commit();
    }
    assert_eq!(advisory_locks(&site), 0);
    assert_eq!(site.number(newest), started, "those were not the connections that the store used");
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn each_pooled_transaction_has_the_stores_settings() {
    let site = Site::pgbouncer();
    let store = site.open();
    let database = site.location.rsplit_once('/').unwrap().1;
    site.sql(&format!(
        "CREATE FUNCTION is_synced() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             ASSERT current_setting('synchronous_commit') = 'on';
             ASSERT current_setting('transaction_isolation') = 'read committed';
             ASSERT current_setting('statement_timeout') = '1min';
             RETURN NULL;
         END $$;
         CREATE TRIGGER is_synced AFTER INSERT ON capcard_audit EXECUTE FUNCTION is_synced();
         SET synchronous_commit = off;
         SET default_transaction_isolation = serializable;
         ALTER DATABASE {database} SET synchronous_commit = off;
         ALTER DATABASE {database} SET default_transaction_isolation = serializable"
    ));
    assert_eq!(send(&chat(&Bank::default().gate(store), "s"), pay("a", 1)), "ran");
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_pooled_lock_outlasts_the_grace_the_timeout_and_its_server_connection() {
    let site = Site::pgbouncer();
    let grace = Duration::from_secs(2);
    let holder = site.open_with(&Options::new().timeout(grace));
    let rival = site.open_with(&Options::new().timeout(HOUR / 60).lock_grace(grace));
    let lock = eventually(|| holder.try_lock("a").unwrap_or_default().ok_or(()));
    site.sql(&format!("SELECT pg_terminate_backend(pid) {ADVISORY_LOCKS}"));
    let began = Instant::now();
    while began.elapsed() < grace * 3 / 2 {
        assert!(rival.try_lock("a").unwrap().is_none());
        std::thread::sleep(Duration::from_millis(100));
    }
    let holds_back_vacuuming = format!(
        "SELECT count(backend_xmin) FROM pg_stat_activity WHERE pid IN (SELECT pid {ADVISORY_LOCKS})"
    );
    assert_eq!((advisory_locks(&site), site.number(&holds_back_vacuuming)), (1, 0));
    drop(lock);
    eventually(|| rival.try_lock("a").unwrap().ok_or(()));
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_store_is_upgraded_and_used_in_session_mode() {
    let site = Site::pgbouncer_database("by_session");
    restore_format_1(&site);
    let store = site.open();
    assert!(store.try_lock("a").unwrap().is_some());
    assert_eq!(site.version(), 2);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_store_is_upgraded_and_used_in_transaction_mode() {
    let site = Site::pgbouncer();
    restore_format_1(&site);
    check(&site);
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_pool_that_is_too_small_for_a_lock_is_named() {
    let site = Site::pgbouncer_database("pool_of_one");
    let store = site.open_with(&Options::new().timeout(Duration::from_secs(1)));
    let error = store.try_lock("a").map(drop).unwrap_err().to_string();
    assert!(error.contains("its pooler needs more server connections"), "{error}");
    borrow_connection(&site).commit();
    eventually(|| store.list("s/"));
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn statement_mode_is_refused() {
    let site = Site::pgbouncer_database("by_statement");
    let error = capcard_store::open(&site.location).unwrap_err().to_string();
    assert!(error.contains("not allowed in statement pooling mode"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn a_direct_connection_holds_a_lock_without_a_transaction() {
    let mut site = Site::postgres();
    site.location.push_str("&application_name=direct");
    let store = site.open();
    let _lock = store.try_lock("a").unwrap().unwrap();
    let states = "SELECT count(*) FROM pg_stat_activity
                  WHERE application_name = 'direct' AND state = 'idle'";
    assert_eq!(site.number(states), 2);
}
