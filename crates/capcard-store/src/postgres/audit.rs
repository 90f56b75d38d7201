//! Reading and trimming the audit table.

use std::time::SystemTime;

use capcard::audit::Record;
use capcard::store::StoreError;

use super::connection::{COMMIT, column};
use super::error::PgError;
use super::{PostgresState, chainer, transaction};
use crate::Head;
use crate::audit::{AuditTable, PAGE};

impl AuditTable for PostgresState {
    fn lines_after(&self, seq: i64) -> Result<Vec<(i64, String)>, StoreError> {
        let sql = "SELECT seq, line FROM capcard_audit WHERE seq > $1 ORDER BY seq LIMIT $2";
        self.pool.run(async |db| {
            let rows = db.query((sql, &[&seq, &PAGE])).await?;
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
        })
    }

    fn head(&self) -> Result<Head, StoreError> {
        self.pool.run(async |db| {
            let head = db.query(("SELECT seq, hash FROM capcard_audit_head", &[])).await?;
            Ok(Head::stored(column(&head, 0)?, &column::<String>(&head, 1)?)?)
        })
    }

    fn unchained(&self) -> Result<Option<Vec<String>>, StoreError> {
        chainer::unchained(&self.pool)
    }

    fn now(&self) -> SystemTime {
        self.pool.server.clock.now()
    }

    fn check_may_trim(&self) -> Result<(), StoreError> {
        self.refuse_if_read_only()?;
        let sql = "SELECT has_table_privilege('capcard_audit', 'DELETE')";
        self.pool.run(async |db| {
            if column(&db.query((sql, &[])).await?, 0)? {
                return Ok(());
            }
            Err(PgError::refused("this role may not delete records; trim as the tables' owner"))
        })
    }

    fn append(&self, record: &Record) -> Result<(), StoreError> {
        // If this is repeated, the log says twice that the same records go, which does no harm.
        self.pool.run(async |db| transaction::append_alone(db, record).await)?;
        self.chainer.chain_now()
    }

    fn delete(&self, first: i64, last: i64) -> Result<(), StoreError> {
        let sql = "DELETE FROM capcard_audit WHERE seq BETWEEN $1 AND $2";
        self.pool.run(async |db| {
            transaction::begin_upkeep(db).await?;
            db.pipeline(&[(sql, &[&first, &last]), COMMIT]).await.map(drop)
        })
    }
}
