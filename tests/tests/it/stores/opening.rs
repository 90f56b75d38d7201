//! Opening stores: at the same moment, of the wrong kind, too new, and over TLS.

use std::sync::Barrier;

use capcard_store::{AuditFile, Options, RecordingFile};

use super::bank::*;
use super::site::Site;

on_stores!([sqlite, postgres] [a_newer_schema_is_refused, a_store_is_created_once, only_a_writer_creates]);

fn refusal(location: &str) -> String {
    capcard_store::open(location).unwrap_err().to_string()
}

fn a_newer_schema_is_refused(site: Site) {
    let (bank, store) = (Bank::default(), site.open());
    let running = chat(&bank.gate(store.clone()), "s");
    site.set_version(3);
    assert!(refusal(&site.location).contains("version 3, from a newer capcard"));
    for command in [&["approvals", "list"][..], &["audit", "verify"], &["prune"]] {
        site.capcard(command).fails_with("version 3, from a newer capcard");
    }
    let pruned = store.prune(bank.now() + HOUR * 24 * 365);
    assert!(pruned.unwrap_err().to_string().contains("version 3"));
    assert_eq!((site.version(), store.list("s/").unwrap().len()), (3, 1));
    assert_eq!((&*send(&running, pay("a", 1)), bank.payments()), ("denied unavailable", 0));
}

fn a_store_is_created_once(site: Site) {
    let (start, location) = (Barrier::new(8), &site.location);
    let open = || {
        start.wait();
        let options = Options::new().timeout(HOUR / 60);
        options.open(location).unwrap().digest_key().unwrap().unwrap()
    };
    let keys = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(open)).map(|it| it.join().unwrap())
    });
    assert!(keys.iter().all(|key| *key == keys[0]));
}

fn only_a_writer_creates(site: Site) {
    for command in
        [&["approvals", "list"][..], &["unknown", "list"], &["audit", "verify"], &["prune"]]
    {
        site.capcard(command).exits(2);
    }
    assert!(Options::new().create(false).open(&site.location).is_err());
    assert!(Options::new().read_only(true).open(&site.location).is_err());
}

#[test]
fn another_kind_of_file_is_refused_and_left_alone() {
    let site = Site::sqlite();
    site.sql("CREATE TABLE orders (id)");
    let notes = site.path("notes.txt");
    std::fs::write(&notes, "Buy milk, and do not lose this note.\n".repeat(9)).unwrap();
    assert!(refusal(&site.location).contains("another program's SQLite database"));
    assert!(refusal(notes.to_str().unwrap()).contains("not a SQLite database"));
    assert!(refusal(site.folder.path().to_str().unwrap()).contains("a folder"));
    assert!(refusal(site.path("no/such.db").to_str().unwrap()).contains("folder does not exist"));
    for path in [notes, site.path("store.db")] {
        let before = std::fs::read(&path).unwrap();
        assert!(AuditFile::open(&path).unwrap_err().to_string().contains("not an audit record"));
        assert!(
            RecordingFile::open(&path).unwrap_err().to_string().contains("other than a recording")
        );
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn postgres_checks_the_servers_certificate() {
    let site = Site::postgres();
    let folder = std::env::var("CAPCARD_POSTGRES_CERTIFICATES").unwrap();
    let url = |mode: &str, root: &str| {
        format!("{}&sslmode={mode}&sslrootcert={folder}/{root}.crt", site.location)
    };
    // The certificate names the address, and not `localhost`.
    let by_name = |url: String| url.replace("@127.0.0.1", "@localhost");
    let required = format!("{}&sslmode=require", site.location);
    for url in [required, url("verify-full", "root"), by_name(url("verify-ca", "root"))] {
        let gate = Bank::default().gate(capcard_store::open(url).unwrap());
        assert_eq!(send(&chat(&gate, "s"), pay("a", 1)), "ran");
    }
    assert!(refusal(&url("verify-full", "other")).contains("is not signed by a valid root"));
    assert!(refusal(&by_name(url("verify-full", "root"))).contains("does not name this host"));
}
