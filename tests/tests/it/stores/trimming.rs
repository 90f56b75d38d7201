//! Reading after a number, archiving and trimming, in both stores and in a file.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use capcard::audit::{AuditSink, Record};
use capcard::store::StoreErrorKind;
use capcard_store::{AuditFile, AuditLog, DamageKind, Head, Options};
use serde_json::json;

use super::bank::*;
use super::grants::{as_app, grant_as_documented, roles};
use super::site::{Ran, Site};

// With a store in memory, the log is a file.
on_stores!([memory, sqlite, postgres] [
    archives_and_the_rest_are_one_chain,
    removing_more_than_was_trimmed_is_found,
    a_trim_that_could_lose_records_changes_nothing,
    writers_go_on_meanwhile,
    the_commands_read_a_trimmed_log,
]);

/// A log, wherever the site keeps it.
struct Log {
    site: Site,
    location: String,
    session: capcard::Session,
}

impl Log {
    fn with(records: u64, site: Site) -> Self {
        let mut builder = Bank::default().builder(card(), site.open());
        let mut location = site.location.clone();
        if !site.open().keeps_audit() {
            location = site.path("log").display().to_string();
            builder = builder.audit(AuditFile::open(&location).unwrap());
        }
        let log = Self { session: chat(&builder.build().unwrap(), "s"), site, location };
        log.add(records);
        log
    }

    fn add(&self, records: u64) {
        for _ in 0..records {
            assert_eq!(send(&self.session, "{".into()), "denied malformed_call");
        }
    }

    fn open(&self) -> AuditLog {
        AuditLog::open_with(&self.location, &Options::new()).unwrap()
    }

    fn head(&self) -> Head {
        self.open().verify(None).unwrap().head()
    }

    fn remove_by_hand(&self, seq: u64) {
        if self.location == self.site.location {
            return self.site.sql(&format!("DELETE FROM capcard_audit WHERE seq = {seq}"));
        }
        let text = fs::read_to_string(&self.location).unwrap();
        let is_kept = |line: &&str| !line.contains(&format!(r#""seq":{seq},"#));
        fs::write(&self.location, text.split_inclusive('\n').filter(is_kept).collect::<String>())
            .unwrap();
    }

    fn audit(&self, words: &str) -> Ran {
        let start = ["audit", "--store", &self.location].into_iter();
        self.site.capcard(&start.chain(words.split(' ')).collect::<Vec<_>>())
    }
}

fn numbers(log: &AuditLog, after: u64) -> Vec<u64> {
    log.records_after(after).unwrap().map(|it| it.unwrap().seq()).collect()
}

#[track_caller]
fn fails<T: std::fmt::Debug>(result: Result<T, capcard::store::StoreError>, text: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(text), "{error}");
}

fn archives_and_the_rest_are_one_chain(site: Site) {
    let it = Log::with(2, site);
    let (log, early, [a, b, c]) = (it.open(), it.head(), ["a", "b", "c"].map(|n| it.site.path(n)));
    it.add(4);
    assert_eq!(
        (numbers(&log, 4), numbers(&log, 6), numbers(&log, u64::MAX)),
        (vec![5, 6], vec![], vec![])
    );
    let fourth = log.archive(..=4, &a).unwrap().head();
    assert_eq!(fs::metadata(&a).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(
        [log.trim_archived(&a, "ops").unwrap(), log.trim_archived(&a, "ops").unwrap()],
        [4, 0]
    );
    assert_eq!(numbers(&log, 4), [5, 6, 7]);
    fails(log.records_after(2).unwrap().next().unwrap(), "no longer holds records 3 to 4");
    assert!(log.verify(Some(&fourth)).unwrap().is_intact());
    assert_eq!(log.verify_after(&fourth).unwrap().start(), fourth);
    fails(log.verify(Some(&early)), "record 2 was trimmed");
    fails(log.verify_after(&early), "record 2 was trimmed");

    // The second archive does not hold the first trim's record, and the third leaves no other.
    log.archive(..=5, &b).unwrap();
    assert_eq!(log.trim_archived(&b, "ops").unwrap(), 1);
    log.archive(.., &c).unwrap();
    assert_eq!(log.trim_archived(&c, "ops").unwrap(), 3);
    it.add(1);
    assert_eq!(numbers(&log, 8), [9, 10]);
    for archive in [&a, &b, &c] {
        let found = AuditLog::file(archive).verify(None).unwrap();
        assert!(found.is_intact() && found.is_archive());
    }
    let whole = log.verify_with_archives([&c, &a, &b, &a], Some(&early)).unwrap();
    assert_eq!((whole.damage(), whole.start().seq(), whole.head()), (None, 0, it.head()));
    let gap = log.verify_with_archives([&a, &c], None).unwrap();
    assert!(gap.damage().unwrap().to_string().ends_with("no archive holds record 5"));
    let forged: Head = format!("2:{}", "0".repeat(64)).parse().unwrap();
    let found = log.verify_with_archives([&a, &b, &c], Some(&forged)).unwrap();
    assert_eq!(
        found.damage().map(|it| (it.kind(), it.archive())),
        Some((DamageKind::Rewritten, Some(&*a)))
    );
    fails(log.verify_with_archives([&b, &c], Some(&early)), "record 2 was trimmed");
    fails(AuditFile::open(&c), "it is an archive");
}

fn removing_more_than_was_trimmed_is_found(site: Site) {
    let it = Log::with(3, site);
    let (log, third) = (it.open(), it.head());
    it.add(2);
    assert_eq!(log.trim_through(&third, "ops").unwrap(), 3);
    let last = it.head();
    it.remove_by_hand(4);
    let damage = log.verify(None).unwrap().damage().cloned().unwrap();
    assert_eq!(damage.to_string(), "line 1: record 4 was removed");
    assert!(log.verify_after(&last).unwrap().is_intact());
    assert!(!log.verify_after(&third).unwrap().is_intact());
    fails(log.trim_through(&last, "ops"), "the log is damaged");
    fails(log.archive(.., it.site.path("a")), "the log is damaged");
    assert_eq!(numbers(&log, 4), [5, 6]);
    assert!(!it.site.path("a").exists());

    it.add(1);
    it.remove_by_hand(6);
    assert_eq!(
        log.verify(None).unwrap().damage().unwrap().to_string(),
        "line 1: records 1 to 4 were removed"
    );
}

fn a_trim_that_could_lose_records_changes_nothing(site: Site) {
    let (it, other) = (Log::with(5, site), Log::with(3, Site::memory()));
    let (log, path) = (it.open(), |name| it.site.path(name));
    log.archive(.., path("whole")).unwrap();
    log.archive(3.., path("late")).unwrap();
    other.open().archive(.., path("foreign")).unwrap();
    let text = fs::read_to_string(path("whole")).unwrap();
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    fs::write(path("cut"), lines[..5].concat()).unwrap();
    fs::write(path("holed"), [&lines[..1], &lines[2..]].concat().concat()).unwrap();
    fs::write(path("edited"), text.replace("malformed_call", "ok")).unwrap();
    fs::write(path("plain"), lines[1..].concat()).unwrap();
    for (archive, why) in [
        ("late", "lacks records 1 to 2"),
        ("foreign", "is not in this log"),
        ("cut", "was truncated"),
        ("holed", "record 1 was removed"),
        ("edited", "record 1 was edited"),
        ("plain", "not an archive"),
        ("missing", "missing"),
    ] {
        fails(log.trim_archived(path(archive), "ops"), why);
    }
    fails(log.trim_through(&other.head(), "ops"), "is not in this log");
    fails(log.trim_through(&it.head(), " "), "needs the name");
    fails(AuditLog::file(path("whole")).trim_archived(path("whole"), "ops"), "never trimmed");
    fails(log.archive(.., path("whole")), "exists");
    fails(log.archive(..=9, path("new")), "the log holds records 1 to 5");
    fails(log.archive(6.., path("new")), "no record to archive");
    assert!(!log.verify_with_archives([path("foreign")], None).unwrap().is_intact());
    assert_eq!(numbers(&log, 0), [1, 2, 3, 4, 5]);
}

fn writers_go_on_meanwhile(site: Site) {
    let (it, done) = (Log::with(1, site), AtomicBool::new(false));
    let (log, archives) =
        (it.open(), Vec::from_iter((0..6).map(|n| it.site.path(&format!("a{n}")))));
    let write =
        || (0..400).take_while(|_| !done.load(Ordering::Relaxed)).map(|_| it.add(1)).count();
    let written: usize = std::thread::scope(|scope| {
        let writers = [scope.spawn(write), scope.spawn(write)];
        for archive in &archives {
            log.archive(.., archive).unwrap();
            assert!(log.trim_archived(archive, "ops").unwrap() > 0);
        }
        done.store(true, Ordering::Relaxed);
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    let whole = log.verify_with_archives(&archives, None).unwrap();
    let expected = (1 + written + archives.len()) as u64;
    assert_eq!((whole.damage(), whole.start().seq(), whole.head().seq()), (None, 0, expected));
}

fn the_commands_read_a_trimmed_log(site: Site) {
    let it = Log::with(0, site);
    assert_eq!(send(&it.session, pay("a", 1)), "ran");
    let early = it.head();
    it.add(1);
    it.audit("archive --to a --until 2099-01-01").fails_with("no record to archive");
    it.audit("trim --by ops").fails_with("--archive");
    // This parts a call's intent from its outcome.
    assert_eq!(it.audit("archive --to a --through 1 --format json").exits(0).json()["records"], 1);
    assert_eq!(it.audit("trim --archive a --by ops").exits(0).out, "records removed: 1\n");

    let shown = it.audit("show --kind trim").exits(0);
    assert!(shown.out.contains("through record 1  by ops  note: archived in a"), "{shown:?}");
    assert!(shown.err.contains("starts at record 2"));
    let summary = it.audit("show --summary --format json").exits(0).json();
    assert_eq!((&summary["records"], &summary["outcomes"]), (&json!(3), &json!({"ran": 1})));
    assert_eq!(it.audit(&format!("show --after {early}")).exits(0).out.lines().count(), 2);
    it.audit("show --after 0").fails_with("no longer holds record 1");
    assert!(it.audit("diff a a").exits(0).out.contains("differences: 0"));
    fs::write(it.site.path("copy"), it.audit("show --format json").exits(0).out).unwrap();
    assert!(it.audit("verify copy").exits(0).out.contains("through 1 were trimmed"));
    assert_eq!(it.audit("verify --format json --archives a").exits(0).json()["records"], 4);
    it.audit(&format!("verify --after {early}")).exits(0);

    it.audit(&format!("trim --through {early} --by ops")).exits(0);
    let saved = it.audit("archive --to b --until 2101-01-01").exits(0);
    assert!(saved.out.starts_with("archived records 3 to 5"), "{saved:?}");
    it.audit("verify --archives a b").exits(1);
}

#[test]
fn a_trim_that_is_cut_short_verifies_and_is_completed() {
    let it = Log::with(1_600, Site::sqlite());
    let (log, archive) = (it.open(), it.site.path("a"));
    log.archive(..=1_500, &archive).unwrap();
    let mut reader = log.records().unwrap().peekable();
    assert!(reader.peek().is_some());
    for (stop_at, start) in [(1, 0), (1_200, 1_000)] {
        it.site.sql(&format!(
            "CREATE TRIGGER stop BEFORE DELETE ON capcard_audit WHEN old.seq = {stop_at}
             BEGIN SELECT RAISE(FAIL, 'stopped'); END"
        ));
        fails(log.trim_archived(&archive, "ops"), "stopped");
        it.site.sql("DROP TRIGGER stop");
        assert_eq!(
            log.verify(None).map(|it| (it.is_intact(), it.start().seq())).unwrap(),
            (true, start)
        );
        assert!(log.verify_with_archives([&archive], None).unwrap().is_intact());
    }
    assert_eq!((log.trim_archived(&archive, "ops").unwrap(), it.head().seq()), (500, 1_601));
    fails(reader.collect::<Result<Vec<_>, _>>().map(drop), "trimmed while it was read");
}

#[test]
fn a_trimmed_file_keeps_its_link_its_permissions_and_its_readers() {
    let it = Log::with(3, Site::memory());
    fs::set_permissions(&it.location, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&it.location, it.site.path("link")).unwrap();
    let reader = it.open().records().unwrap();
    let old = fs::File::open(&it.location).unwrap();
    assert_eq!(AuditLog::file(it.site.path("link")).trim_through(&it.head(), "ops").unwrap(), 3);
    assert_eq!(reader.map(|it| it.unwrap().seq()).collect::<Vec<_>>(), [1, 2, 3, 4]);
    assert_eq!(fs::metadata(&it.location).unwrap().permissions().mode() & 0o777, 0o640);
    AuditFile::open(it.site.path("link")).unwrap().record(&Record::default()).unwrap();
    assert_eq!(numbers(&it.open(), 3), [4, 5]);

    // A writer that still has the old file finds no record to follow.
    fs::write(it.site.path("old"), std::io::read_to_string(old).unwrap()).unwrap();
    fails(AuditFile::open(it.site.path("old")), "is not an audit record");
}

#[test]
fn backups_from_before_and_after_a_trim() {
    let Log { site, session, .. } = Log::with(2, Site::sqlite());
    site.capcard(&["backup", "before"]).exits(0);
    assert_eq!(send(&session, pay("a", 1)), "ran");
    drop(session);
    site.capcard(&["audit", "archive", "--to", "a"]).exits(0);
    fails(site.log().trim_archived(site.path("a"), "ops"), "opened only to read");
    site.capcard(&["audit", "trim", "--archive", "a", "--by", "ops"]).exits(0);
    site.capcard(&["backup", "after"]).exits(0);
    for (backup, code) in [("after", 0), ("before", 1)] {
        let audit = |words: &[&str]| site.capcard(&[&["audit", "--store", "new"], words].concat());
        site.capcard(&["restore", backup, "--store", "new"]).exits(0);
        audit(&["verify"]).exits(0);
        audit(&["verify", "--archives", "a"]).exits(code);
        audit(&["trim", "--archive", "a", "--by", "ops"]).exits(code * 2);
    }
}

#[test]
#[ignore = "needs PostgreSQL: .ci/steps/20-postgres"]
fn the_services_role_archives_but_does_not_trim() {
    let it = Log::with(2, Site::postgres());
    let prefix = roles(&it.site, "");
    grant_as_documented(&it.site, &prefix);
    let rights = format!(
        "SELECT has_table_privilege('{prefix}_app', 'capcard_audit', 'UPDATE, DELETE, TRUNCATE')::int"
    );
    assert_eq!(it.site.number(&rights), 0);
    let log = AuditLog::open_with(as_app(&it.site, &prefix), &Options::new()).unwrap();
    log.archive(.., it.site.path("a")).unwrap();
    assert_eq!(
        log.trim_archived(it.site.path("a"), "ops").unwrap_err().kind(),
        StoreErrorKind::Refused
    );
    assert_eq!(numbers(&log, 0), [1, 2]);
}
