//! The statements that read and write the store.

use capcard::audit::Record;
use capcard::store::{Changes, Entry, HEAD, Rows, StoreError, StoreErrorKind};
use rusqlite::{Connection, OptionalExtension, Params, Row, params, params_from_iter};

use super::{PAGE_SIZE, SqliteError};
use crate::Head;
use crate::audit::{PAGE, members};
use crate::bytes::{after_prefix, micros};

/// How many expired rows one transaction deletes.
pub(super) const BATCH: usize = 500;

/// SQLite keeps at most a quarter page of a row in its B-tree, and leaves stray copies of that
/// part when it rebalances. The rest is on overflow pages, which never move and are zeroed when
/// freed. So a confidential value starts with this many spaces.
const PADDING: usize = PAGE_SIZE as usize / 4;

const DELETE_GROUP: [&str; 2] = [
    "DELETE FROM capcard_rows WHERE grp = ?1 AND confidential",
    "DELETE FROM capcard_rows WHERE grp = ?1",
];
const DELETE_ITEM: [&str; 2] = [
    "DELETE FROM capcard_rows WHERE grp = ?1 AND item = ?2 AND confidential",
    "DELETE FROM capcard_rows WHERE grp = ?1 AND item = ?2",
];

pub(super) struct Tables<'a>(pub(super) &'a Connection);

impl Tables<'_> {
    pub(super) fn row(&self, group: &str, item: &str) -> Result<Option<Entry>, SqliteError> {
        let sql = "SELECT value FROM capcard_rows WHERE grp = ?1 AND item = ?2";
        let value: Option<String> =
            self.0.prepare_cached(sql)?.query_row([group, item], |row| row.get(0)).optional()?;
        Ok(value.as_deref().map(Entry::decode).transpose()?)
    }

    pub(super) fn heads(
        &self,
        first: &str,
        prefix: &str,
        limit: usize,
    ) -> Result<Vec<(String, Entry)>, SqliteError> {
        let sql = "SELECT grp, value FROM capcard_rows WHERE grp >= ?1 AND grp < ?2 AND item = ''
                   ORDER BY grp LIMIT ?3";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let heads: Vec<(String, String)> =
            self.all(sql, params![first, after_prefix(prefix), limit])?;
        heads.into_iter().map(|(group, value)| Ok((group, Entry::decode(&value)?))).collect()
    }

    pub(super) fn expired(&self, now: i64) -> Result<Vec<(String, String)>, SqliteError> {
        let sql = "SELECT grp, item FROM capcard_rows WHERE expires <= ?1 LIMIT ?2";
        self.all(sql, [now, BATCH as i64])
    }

    /// Returns whether a confidential value was erased.
    pub(super) fn apply(&self, changes: &Changes) -> Result<bool, SqliteError> {
        let mut erased = false;
        for change in changes.rows() {
            match change.entry() {
                Some(entry) => self.put(change.group(), change.item(), entry)?,
                None => erased |= self.delete(change.group(), change.item())?,
            }
        }
        if !changes.records().is_empty() {
            self.append(changes.records())?;
        }
        Ok(erased)
    }

    fn put(&self, group: &str, item: &str, entry: &Entry) -> Result<(), SqliteError> {
        let sql = "INSERT INTO capcard_rows VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                   SET expires = ?3, confidential = ?4, value = ?5";
        let confidential = entry.is_confidential();
        let value = " ".repeat(if confidential { PADDING } else { 0 }) + &entry.encode();
        let expires = entry.expires().map(micros);
        self.0.prepare_cached(sql)?.execute(params![group, item, expires, confidential, value])?;
        Ok(())
    }

    /// Returns whether a confidential value was erased.
    pub(super) fn delete(&self, group: &str, item: &str) -> Result<bool, SqliteError> {
        // Two statements cost a fraction of one with `RETURNING`, which builds a table.
        let (statements, names): (_, &[&str]) =
            if item == HEAD { (DELETE_GROUP, &[group]) } else { (DELETE_ITEM, &[group, item]) };
        let run = |sql| self.0.prepare_cached(sql)?.execute(params_from_iter(names));
        let [confidential, rest] = statements;
        let erased = run(confidential)?;
        run(rest)?;
        Ok(erased > 0)
    }

    pub(super) fn append(&self, records: &[Record]) -> Result<(), SqliteError> {
        let mut head = self.audit_head()?;
        let seq = |head: &Head| i64::try_from(head.seq()).map_err(StoreError::new);
        let mut insert = self.0.prepare_cached("INSERT INTO capcard_audit VALUES (?1, ?2)")?;
        for record in records {
            let line = head.append(&members(record)?);
            insert.execute(params![seq(&head)?, line])?;
        }
        let sql = "UPDATE capcard_audit_head SET seq = ?1, hash = ?2";
        self.0.prepare_cached(sql)?.execute(params![seq(&head)?, head.hash()])?;
        Ok(())
    }

    pub(super) fn audit_head(&self) -> Result<Head, SqliteError> {
        let mut select = self.0.prepare_cached("SELECT seq, hash FROM capcard_audit_head")?;
        let (seq, hash): (i64, String) = select.query_row([], |row| row.try_into())?;
        Ok(Head::stored(seq, &hash)?)
    }

    pub(super) fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, SqliteError> {
        let sql = "SELECT seq, line FROM capcard_audit WHERE seq > ?1 ORDER BY seq LIMIT ?2";
        self.all(sql, [seq, PAGE])
    }

    pub(super) fn delete_lines(&self, first: i64, last: i64) -> Result<(), SqliteError> {
        let sql = "DELETE FROM capcard_audit WHERE seq BETWEEN ?1 AND ?2";
        self.0.prepare_cached(sql)?.execute([first, last])?;
        Ok(())
    }

    fn all<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, SqliteError>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let mut statement = self.0.prepare_cached(sql)?;
        let rows = statement.query_map(params, |row| T::try_from(row))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

impl Rows for Tables<'_> {
    fn get(&mut self, group: &str, item: &str) -> Result<Option<Entry>, StoreError> {
        self.row(group, item).map_err(|error| match error {
            SqliteError::Work(error) | SqliteError::Other(error) => error,
            SqliteError::Busy => {
                StoreError::of_kind(StoreErrorKind::TimedOut, "the store is locked")
            }
        })
    }
}
