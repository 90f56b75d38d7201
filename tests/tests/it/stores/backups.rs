//! Backing a SQLite store up, and restoring it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::bank::*;
use super::site::Site;

fn mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn files(site: &Site) -> Vec<String> {
    let names = fs::read_dir(&site.folder).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

/// A store that has paid 30, with its backup `b.db`, and then paid 7 more.
fn backed_up(bank: &Bank) -> Site {
    let site = Site::sqlite();
    let session = chat(&bank.gate(site.open()), "s");
    assert_eq!(send(&session, pay("a", 30)), "ran");
    site.capcard(&["backup", "b.db"]).exits(0);
    assert_eq!(send(&session, pay("a", 7)), "ran");
    site
}

/// What the store holds, once no connection of this process is left on it.
fn restored(site: &Site, bank: &Bank) -> u32 {
    super::site::eventually(|| capcard_store::restore(site.path("b.db"), &site.location));
    site.capcard(&["audit", "verify"]).exits(0);
    assert_eq!(mode(&site.location), 0o600);
    spent(&chat(&bank.gate(site.open()), "s"))
}

#[test]
fn a_backup_of_a_live_store_is_private_and_restores_that_moment() {
    let bank = Bank::default();
    let site = backed_up(&bank);
    assert_eq!(mode(site.path("b.db")), 0o600);
    site.capcard(&["backup", "b.db"]).fails_with("exists");
    assert_eq!(restored(&site, &bank), 30);

    let kept = files(&site).into_iter().find(|name| name.contains("before-restore")).unwrap();
    let old = capcard_store::open(site.path(&kept)).unwrap();
    assert_eq!((spent(&chat(&bank.gate(old), "s")), mode(site.path(&kept))), (37, 0o600));
}

#[test]
fn a_store_is_restored_after_a_crash_or_any_damage() {
    let damages: [fn(&Site); 4] = [
        |_| {},
        |site| _ = fs::copy(site.path("b.db"), &site.location).unwrap(),
        |site| fs::write(&site.location, "not a database ".repeat(500)).unwrap(),
        |site| fs::remove_file(&site.location).unwrap(),
    ];
    for damage in damages {
        let bank = Bank::default();
        let live = backed_up(&bank);
        // A copy of an open store's files is what a killed process leaves.
        let (session, crashed) = (chat(&bank.gate(live.open()), "s"), Site::sqlite());
        assert_eq!(send(&session, pay("a", 1)), "ran");
        for name in ["b.db", "store.db", "store.db-wal", "store.db-shm"] {
            fs::copy(live.path(name), crashed.path(name)).unwrap();
        }
        damage(&crashed);
        assert_eq!(restored(&crashed, &bank), 30);
    }
}

#[test]
fn a_store_that_is_open_is_not_restored() {
    let bank = Bank::default();
    let site = backed_up(&bank);
    let session = chat(&bank.gate(site.open()), "s");
    let before = files(&site);
    site.capcard(&["restore", "b.db"]).fails_with("it is in use");
    assert_eq!(files(&site), before);
    assert_eq!((&*send(&session, pay("a", 1)), spent(&session)), ("ran", 38));
}

#[test]
fn what_is_not_a_whole_backup_or_not_a_store_changes_nothing() {
    let bank = Bank::default();
    let site = backed_up(&bank);
    let whole = fs::read(site.path("b.db")).unwrap();
    fs::write(site.path("cut.db"), &whole[..whole.len() / 2]).unwrap();
    fs::write(site.path("empty.db"), "").unwrap();
    fs::write(site.path("notes.txt"), "Buy milk. ".repeat(50)).unwrap();
    let other = rusqlite::Connection::open(site.path("orders.db")).unwrap();
    other.execute_batch("CREATE TABLE orders (id)").unwrap();
    drop(other);
    for (arguments, why) in [
        (&["restore", "cut.db"][..], "damaged"),
        (&["restore", "empty.db"], "empty"),
        (&["restore", "absent.db"], "no such file"),
        (&["restore", "orders.db"], "another program's"),
        (&["restore", "b.db", "--store", "orders.db"], "another program's"),
        (&["restore", "b.db", "--store", "b.db"], "the backup itself"),
        (&["restore", "b.db", "--store", "."], "a folder"),
        (&["restore", "b.db", "--store", "notes.txt"], "not a SQLite database"),
        (&["backup", "./store.db-journal"], "uses that name itself"),
        (&["backup", "no/such.db"], "folder does not exist"),
        (&["backup", "c.db", "--store", "postgres://app@db/shop"], "pg_dump"),
    ] {
        site.capcard(arguments).fails_with(why);
    }
    assert!(!files(&site).iter().any(|name| name.contains("partial") || name.contains("restore")));
    assert_eq!(spent(&chat(&bank.gate(site.open()), "s")), 37);
}

#[test]
fn a_restore_brings_back_no_approval_that_may_have_been_spent() {
    let (site, bank) = (Site::sqlite(), Bank::default());
    let gate = bank.gate(site.open());
    let [spent, unspent] = [110, 120].map(|amount| ask(&chat(&gate, "s"), pay("a", amount)));
    approve(&gate, &spent);
    approve(&gate, &unspent);
    site.capcard(&["backup", "b.db"]).exits(0);
    assert_eq!(redeem(&chat(&gate, "s"), &spent), "ran");
    drop(gate);

    restored(&site, &bank);
    let session = chat(&bank.gate(site.open()), "s");
    assert_eq!((&*redeem(&session, &spent), bank.payments()), ("pending over_limit", 1));
    assert_eq!(redeem(&session, &unspent), "ran");
    let elsewhere = site.capcard(&["restore", "b.db", "--store", "new.db"]).exits(0);
    assert!(elsewhere.err.contains("pending again: 2"), "{elsewhere:?}");
}

#[test]
fn a_store_that_others_can_read_draws_a_warning() {
    let site = Site::sqlite();
    assert_eq!(site.open().list("s/").unwrap().len(), 0);
    assert_eq!(site.capcard(&["approvals", "list"]).exits(0).err, "");
    fs::set_permissions(&site.location, Permissions::from_mode(0o644)).unwrap();
    let card = fixture("card.json").display().to_string();
    for command in [&["approvals", "list"][..], &["replay", &card, "--store", "store.db"]] {
        let warned = site.capcard(command).exits(0).err;
        assert!(
            warned.contains("warning: store `") && warned.contains("other users can read"),
            "{warned}"
        );
    }
}

#[test]
fn a_tilde_that_no_shell_expanded_is_named() {
    let (site, card) = (Site::sqlite(), fixture("card.json").display().to_string());
    for option in ["--store", "--audit", "--record", "--root"] {
        site.capcard(&["replay", &card, option, "~/gate/x"]).fails_with("only a shell expands `~`");
    }
    site.capcard(&["replay", "~/card.json"]).fails_with("only a shell expands `~`");
}
