//! Creating the tables, and refusing ones that are not ours to use.

use capcard::internal::random_bytes;

use super::connection::{Connection, PgError, column};
use crate::Head;
use crate::bytes::Key;

const VERSION: i32 = 1;

const TABLES: &str = r#"
    CREATE TABLE capcard_meta (version integer NOT NULL, digest_key bytea NOT NULL);
    CREATE TABLE capcard_rows (
        grp text COLLATE "C" NOT NULL,
        item text COLLATE "C" NOT NULL,
        expires bigint,
        value text NOT NULL,
        PRIMARY KEY (grp, item)
    );
    CREATE INDEX capcard_rows_expiry ON capcard_rows (expires) WHERE expires IS NOT NULL;
    CREATE TABLE capcard_locks (
        name bigint PRIMARY KEY,
        token bigint NOT NULL,
        holder bigint NOT NULL
    );
    CREATE TABLE capcard_audit (seq bigint PRIMARY KEY, line text NOT NULL);
    CREATE TABLE capcard_audit_head (
        seq bigint NOT NULL,
        prev text NOT NULL,
        hash text NOT NULL
    );
    -- Logical replication refuses updates to a table that has no identity.
    ALTER TABLE capcard_meta REPLICA IDENTITY FULL;
    ALTER TABLE capcard_audit_head REPLICA IDENTITY FULL;
"#;

/// Sets up the store if there is none, and returns the digest key.
pub(super) async fn prepare(db: &mut Connection, create: bool) -> Result<Key, PgError> {
    if !exists(db).await? {
        if !create {
            return Err(PgError::other("the database holds no capcard store"));
        }
        set_up(db).await?;
    }
    accept(column(&db.query(("SELECT version FROM capcard_meta", &[])).await?, 0)?)?;
    let key: Vec<u8> = column(&db.query(("SELECT digest_key FROM capcard_meta", &[])).await?, 0)?;
    key.try_into().map_err(|_| PgError::other("the stored digest key is damaged"))
}

async fn exists(db: &mut Connection) -> Result<bool, PgError> {
    // `to_regclass` will not do: its cache can miss a table that was made while we waited.
    let sql = "SELECT EXISTS (SELECT FROM pg_tables
               WHERE tablename = 'capcard_meta' AND schemaname = ANY (current_schemas(false)))";
    column(&db.query((sql, &[])).await?, 0)
}

async fn set_up(db: &mut Connection) -> Result<(), PgError> {
    let encoding: String = column(&db.query(("SHOW server_encoding", &[])).await?, 0)?;
    if encoding != "UTF8" && encoding != "SQL_ASCII" {
        return Err(PgError::other(&format!("the database's encoding is {encoding}; use UTF8")));
    }
    db.script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('capcard'), 0)").await?;
    if !exists(db).await? {
        db.script(TABLES).await?;
        let key: Key = random_bytes()?;
        db.pipeline(&[
            ("INSERT INTO capcard_meta VALUES ($1, $2)", &[&VERSION, &key.as_slice()]),
            ("INSERT INTO capcard_audit_head VALUES (0, $1, $1)", &[&Head::default().hash()]),
        ])
        .await?;
    }
    db.script("COMMIT").await
}

pub(super) fn accept(version: i32) -> Result<(), PgError> {
    Ok(crate::durable::accept_version(version, VERSION)?)
}
