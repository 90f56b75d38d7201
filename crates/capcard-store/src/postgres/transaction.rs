//! The statements of a transaction: one round trip to begin, and one to commit.

use std::collections::HashMap;

use capcard::audit::Record;
use capcard::store::{Changes, Entry, HEAD, Rows, StoreError};
use tokio_postgres::Row;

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

const HEADS: &str = "SELECT grp, value FROM capcard_rows WHERE grp = ANY ($1) AND item = ''";

const PUT: &str = "
    INSERT INTO capcard_rows VALUES ($1, $2, $3, $4)
    ON CONFLICT (grp, item) DO UPDATE SET expires = $3, value = $4";

/// Writes the same line as `Head::append`. The server does it so that the chain's head, which
/// every transaction needs, is never held while a client is slow or gone.
const APPEND: &str = r#"
    WITH head AS (
        UPDATE capcard_audit_head SET seq = seq + 1, prev = hash, hash = encode(sha256(convert_to(
            '{"v":1,"seq":' || seq + 1 || ',"prev":"' || hash || '",' || $1::text, 'UTF8')), 'hex')
        RETURNING seq, prev, hash
    )
    INSERT INTO capcard_audit VALUES ((SELECT seq FROM head), (SELECT
        '{"v":1,"seq":' || seq || ',"prev":"' || prev || '",' || $1 || ',"hash":"' || hash || '"}'
        FROM head))"#;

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
    let queries: [Query<'_>; 4] = [
        BEGIN,
        (HOLD, &[&ids]),
        (HEADS, &[&groups]),
        ("SELECT token FROM capcard_locks WHERE name = ANY ($1)", &[&names]),
    ];
    let needed = queries.split_at(if names.is_empty() { 3 } else { 4 }).0;
    let mut answers = db.pipeline(needed).await?.into_iter().skip(1);
    let mut next = || answers.next().unwrap_or_default();

    version::check_writable(column(&next(), 0)?)?;
    let mut heads: Heads = groups.iter().map(|&group| (group.to_owned(), None)).collect();
    for row in next() {
        heads.insert(row.try_get(0)?, row.try_get(1)?);
    }
    let found = next().iter().map(|row| row.try_get(0)).collect::<Result<Vec<i64>, _>>()?;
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

pub(super) async fn commit(db: &mut Connection, changes: &Changes) -> Result<(), PgError> {
    let rows: Vec<_> = (changes.rows().iter())
        .map(|change| {
            let expires = change.entry().and_then(Entry::expires).map(micros);
            (change.group(), change.item(), expires, change.entry().map(Entry::encode))
        })
        .collect();
    let records = changes.records().iter().map(members).collect::<Result<Vec<_>, _>>()?;

    let mut queries: Vec<(_, Vec<&dyn Parameter>)> = Vec::new();
    for (group, item, expires, value) in &rows {
        queries.push(match value {
            Some(value) => (PUT, vec![group, item, expires, value]),
            None if *item == HEAD => ("DELETE FROM capcard_rows WHERE grp = $1", vec![group]),
            None => ("DELETE FROM capcard_rows WHERE grp = $1 AND item = $2", vec![group, item]),
        });
    }
    for record in &records {
        queries.push((APPEND, vec![record]));
    }
    // After a failed statement the server turns this into a rollback.
    queries.push((COMMIT.0, Vec::new()));
    let queries: Vec<Query<'_>> = queries.iter().map(|(sql, values)| (*sql, &**values)).collect();
    db.pipeline(&queries).await.map(drop)
}

/// Commits a record that goes with no change to a row.
pub(super) async fn append_alone(db: &mut Connection, record: &Record) -> Result<(), PgError> {
    begin_upkeep(db).await?;
    db.pipeline(&[(APPEND, &[&members(record)?]), COMMIT]).await.map(drop)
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
