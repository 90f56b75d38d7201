//! Concurrent transactions on SQLite share a commit, and nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use capcard::store::{Changes, Entry, Rows, Store, StoreError};

use super::site::{Site, eventually};

/// Writes a row in each group.
fn rows(groups: &[&str]) -> Result<Changes, StoreError> {
    let (entry, mut changes) = (Entry::decode(r#"{"trace":{"said":"x"}}"#)?, Changes::default());
    for group in groups {
        changes.push(group, "", Some(entry.clone()));
    }
    Ok(changes)
}

type Work<'a> = &'a (dyn Fn(&mut dyn Rows) -> Result<Changes, StoreError> + Sync);

/// A store in which writing the group `bad` fails in this way, and a second connection to it.
fn failing_with(site: &Site, raised: &str) -> [Arc<dyn Store>; 2] {
    let stores = [site.open(), site.open()];
    site.sql(&format!(
        "CREATE TRIGGER bad BEFORE INSERT ON capcard_rows WHEN new.grp = 'bad'
         BEGIN SELECT RAISE({raised}, 'refused'); END"
    ));
    stores
}

/// Queues `others` behind a transaction that writes `first`, and gives how each ended, that one's
/// first. `None` unless all of them ran before its commit, which a busy machine can prevent.
fn in_one_batch(
    [store, outside]: &[Arc<dyn Store>; 2],
    others: &[Work<'_>],
) -> Option<Vec<String>> {
    let is_shared = AtomicBool::new(true);
    let is_committed = |group: &str| outside.get(group, "").unwrap().is_some();
    let ends = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        let first = store.transact(&[], &mut |_| {
            for work in others {
                threads.push(scope.spawn(|| {
                    store.transact(&[], &mut |seen| {
                        let is_in = seen.get("first", "")?.is_some() && !is_committed("first");
                        is_shared.fetch_and(is_in, SeqCst);
                        work(seen)
                    })?;
                    assert!(is_committed("first"), "it was acknowledged before its commit");
                    Ok(())
                }));
                std::thread::sleep(Duration::from_millis(50));
            }
            rows(&["first"])
        });
        let ends = [Ok(first)].into_iter().chain(threads.into_iter().map(|it| it.join()));
        let describe = |end| match end {
            Ok(Ok(())) => "ok".to_owned(),
            Ok(Err::<(), StoreError>(error)) => error.to_string(),
            Err(_) => "panicked".to_owned(),
        };
        ends.map(describe).collect()
    });
    is_shared.into_inner().then_some(ends)
}

fn groups(store: &dyn Store) -> Vec<String> {
    store.list("").unwrap().into_iter().map(|(group, _)| group).collect()
}

#[test]
fn a_failure_or_a_panic_undoes_only_its_own_transaction() {
    eventually(|| {
        let site = Site::sqlite();
        let stores = failing_with(&site, "FAIL");
        let last = |seen: &mut dyn Rows| {
            assert!(seen.get("half", "")?.is_none());
            rows(&["last"])
        };
        let others: [Work<'_>; 5] = [
            &|_| rows(&["second"]),
            &|_| Err(StoreError::new("no")),
            &|_| panic!("on purpose"),
            &|_| rows(&["half", "bad"]),
            &last,
        ];
        let ends = in_one_batch(&stores, &others).ok_or("not one batch")?;
        assert!(ends[4].ends_with("refused"), "{ends:?}");
        assert_eq!(ends, ["ok", "ok", "no", "panicked", &ends[4], "ok"]);
        assert_eq!(groups(&*stores[1]), ["first", "last", "second"]);
        Ok::<_, &str>(())
    });
}

/// A full disk does the same.
#[test]
fn none_is_acknowledged_if_sqlite_rolls_the_batch_back() {
    eventually(|| {
        let site = Site::sqlite();
        let stores = failing_with(&site, "ROLLBACK");
        let ends = in_one_batch(&stores, &[&|_| rows(&["second"]), &|_| rows(&["bad"])]);
        let ends = ends.filter(|ends| ends[1].contains("rolled back")).ok_or("not one batch")?;
        assert!(ends[0].contains("rolled back") && ends[2].ends_with("refused"), "{ends:?}");
        stores[0].transact(&[], &mut |_| rows(&["later"])).unwrap();
        assert_eq!(groups(&*stores[1]), ["later"]);
        Ok::<_, &str>(())
    });
}

#[test]
fn a_panic_in_the_first_transaction_frees_the_file() {
    let site = Site::sqlite();
    let (store, outside) = (site.open(), site.open());
    let panicking = || store.transact(&[], &mut |_| panic!("on purpose"));
    assert!(std::thread::scope(|scope| scope.spawn(panicking).join()).is_err());
    outside.transact(&[], &mut |_| rows(&["a"])).unwrap();
    store.transact(&[], &mut |_| rows(&["b"])).unwrap();
    assert_eq!(groups(&*outside), ["a", "b"]);
}
