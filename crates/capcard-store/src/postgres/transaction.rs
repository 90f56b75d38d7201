//! The statements of a transaction: one round trip to begin, and one to commit.

use std::collections::{BTreeMap, HashMap};

use capcard::audit::Record;
use capcard::store::{Changes, Entry, HEAD, Rows, StoreError};
use tokio_postgres::Row;

use super::chain::{self, CHAIN, WAIT_FOR_HEAD};
use super::connection::{BEGIN, COMMIT, Connection, Parameter, Query, column, wait};
use super::error::PgError;
use super::locks::Locks;
use super::schema;
use super::server::Server;
use crate::audit::members;
use crate::bytes::micros;
use crate::version;
use crate::wait::Deadline;

const HOLD: &str = "
    SELECT (SELECT version FROM capcard_meta),
           (SELECT count(pg_advisory_xact_lock(id)) FROM unnest($1::bigint[]) AS id)";

/// The heads of some groups, then the tokens of some locks. It is apart from [`HOLD`] because a
/// statement sees only what was committed before it began to wait.
const HEADS: &str = "
    SELECT grp, value, NULL::bigint FROM capcard_rows WHERE grp = ANY ($1) AND item = ''
    UNION ALL SELECT NULL, NULL, token FROM capcard_locks WHERE name = ANY ($2)";

/// Every decision reads this group's head without holding it. Reading it early saves a round trip.
const SUSPENSIONS: &str = "suspensions";

/// Writes rows, and adds records to the queue that [`chain`] describes.
const PUT: &str = "
    INSERT INTO capcard_rows
    SELECT unnest($1::text[]), unnest($2::text[]), unnest($3::bigint[]), unnest($4::text[])
    UNION ALL
    SELECT 'unchained', reverse(lpad(txid_current()::text, 20, '0') || lpad(n::text, 10, '0')), NULL, members
    FROM unnest($5::text[]) WITH ORDINALITY AS records (members, n)
    ON CONFLICT (grp, item) DO UPDATE SET expires = excluded.expires, value = excluded.value";

const DELETE_GROUPS: &str = "DELETE FROM capcard_rows WHERE grp = ANY ($1)";

const DELETE_ITEM: &str = "DELETE FROM capcard_rows WHERE grp = $1 AND item = $2";

/// The heads of a transaction's groups, which it is sure to read.
pub(super) type Heads = HashMap<String, Option<String>>;

/// `ids` are the groups' advisory locks, sorted.
pub(super) async fn begin(
    db: &mut Connection,
    groups: &[&str],
    ids: &[i64],
    locks: &Locks,
) -> Result<Heads, PgError> {
    let (names, tokens) = locks.held();
    let groups = [groups, &[SUSPENSIONS]].concat();
    let queries: [Query<'_>; 3] = [BEGIN, (HOLD, &[&ids]), (HEADS, &[&groups, &names])];
    let mut answers = db.pipeline(&queries).await?.into_iter().skip(1);
    let mut next = || answers.next().unwrap_or_default();

    version::check_writable(column(&next(), 0)?)?;
    let mut heads: Heads = groups.iter().map(|&group| (group.to_owned(), None)).collect();
    let mut found: Vec<i64> = Vec::new();
    for row in next() {
        match row.try_get(2)? {
            Some(token) => found.push(token),
            None => drop(heads.insert(row.try_get(0)?, row.try_get(1)?)),
        }
    }
    // A row is also missing if its lock was dropped a moment ago.
    if tokens.iter().any(|token| !found.contains(token) && locks.held().1.contains(token)) {
        return Err(PgError::unreachable(
            "this process lost a lock while it was cut off from the server",
        ));
    }
    Ok(heads)
}

pub(super) async fn get(
    db: &mut Connection,
    group: &str,
    item: &str,
) -> Result<Option<Entry>, PgError> {
    let sql = "SELECT value FROM capcard_rows WHERE grp = $1 AND item = $2";
    db.query((sql, &[&group, &item])).await?.first().map(|row| entry(row, 0)).transpose()
}

pub(super) fn entry(row: &Row, index: usize) -> Result<Entry, PgError> {
    Ok(Entry::decode(row.try_get(index)?)?)
}

/// Returns whether its records are in the chain, which they can be only with `tries_to_chain`.
pub(super) async fn commit(
    db: &mut Connection,
    changes: &Changes,
    tries_to_chain: bool,
) -> Result<bool, PgError> {
    let writes = Writes::of(changes)?;
    let chains = tries_to_chain && !writes.records.is_empty();
    // After a failed statement the server turns the commit into a rollback.
    let ending: &[Query<'_>] = if chains { &[CHAIN, COMMIT] } else { &[COMMIT] };
    let answers = writes.send(db, ending).await?;
    Ok(chains && answers.iter().rev().nth(1).is_some_and(|it| chain::is_complete(it)))
}

/// Commits a record that goes with no change to a row.
pub(super) async fn append_alone(db: &mut Connection, record: &Record) -> Result<(), PgError> {
    let writes = Writes { records: vec![members(record)?], ..Writes::default() };
    begin_upkeep(db).await?;
    writes.send(db, &[WAIT_FOR_HEAD, CHAIN, COMMIT]).await.map(drop)
}

/// What a transaction's changes come to, so that a few statements can make them all.
#[derive(Default)]
struct Writes<'a> {
    /// These go first.
    deleted_groups: Vec<&'a str>,
    /// The last value of each row, by group and item.
    rows: BTreeMap<(&'a str, &'a str), Option<&'a Entry>>,
    records: Vec<String>,
}

impl<'a> Writes<'a> {
    fn of(changes: &'a Changes) -> Result<Self, StoreError> {
        let records = changes.records().iter().map(members).collect::<Result<_, _>>()?;
        let mut writes = Self { records, ..Self::default() };
        for change in changes.rows() {
            if change.entry().is_none() && change.item() == HEAD {
                writes.rows.retain(|(group, _), _| *group != change.group());
                writes.deleted_groups.push(change.group());
            } else {
                writes.rows.insert((change.group(), change.item()), change.entry());
            }
        }
        Ok(writes)
    }

    /// Sends them and then `ending`, in one round trip.
    async fn send(
        &self,
        db: &mut Connection,
        ending: &[Query<'_>],
    ) -> Result<Vec<Vec<Row>>, PgError> {
        let (mut groups, mut items, mut expiries, mut values) = (vec![], vec![], vec![], vec![]);
        let mut deleted_items: Vec<[&dyn Parameter; 2]> = Vec::new();
        for ((group, item), entry) in &self.rows {
            let Some(entry) = entry else {
                deleted_items.push([group, item]);
                continue;
            };
            groups.push(*group);
            items.push(*item);
            expiries.push(entry.expires().map(micros));
            values.push(entry.encode());
        }
        let deleted_groups: [&dyn Parameter; 1] = [&self.deleted_groups];
        let put: [&dyn Parameter; 5] = [&groups, &items, &expiries, &values, &self.records];

        let mut queries: Vec<Query<'_>> = Vec::new();
        if !self.deleted_groups.is_empty() {
            queries.push((DELETE_GROUPS, &deleted_groups));
        }
        queries.extend(deleted_items.iter().map(|row| (DELETE_ITEM, row.as_slice())));
        if !groups.is_empty() || !self.records.is_empty() {
            queries.push((PUT, &put));
        }
        queries.extend_from_slice(ending);
        db.pipeline(&queries).await
    }
}

/// Begins a transaction that holds no group.
pub(super) async fn begin_upkeep(db: &mut Connection) -> Result<(), PgError> {
    let begun = db.pipeline(&[BEGIN, (schema::VERSION, &[])]).await?;
    Ok(version::check_writable(column(begun.last().map_or(&[], Vec::as_slice), 0)?)?)
}

/// The rows as an open transaction sees them.
pub(super) struct TransactionRows<'a> {
    pub(super) db: &'a mut Connection,
    pub(super) heads: Heads,
    pub(super) server: &'a Server,
    pub(super) deadline: Deadline,
    /// A read failed, so the server would take `COMMIT` for `ROLLBACK` and not say so.
    pub(super) failed: Option<StoreError>,
}

impl Rows for TransactionRows<'_> {
    fn get(&mut self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        match self.heads.get(group).filter(|_| item == HEAD) {
            Some(head) => head.as_deref().map(Entry::decode).transpose(),
            None => wait(self.deadline, get(self.db, group, item))
                .map_err(|error| self.failed.insert(self.server.error(error)).clone()),
        }
    }
}
