//! Creating and upgrading the tables, and refusing ones that are not ours to use.

use capcard::internal::random_bytes;

use super::connection::{BEGIN, COMMIT, Connection, column};
use super::error::PgError;
use super::grants;
use crate::bytes::Key;
use crate::failure::reworded;
use crate::{Head, Options, version};

pub(super) const VERSION: &str = "SELECT version FROM capcard_meta";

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

/// Sets up the store if there is none or upgrades an older one, and returns the digest key.
pub(super) async fn prepare(db: &mut Connection, options: &Options) -> Result<Key, PgError> {
    if !exists(db).await? {
        if !options.creates() {
            return Err(PgError::unreadable("the database holds no capcard store"));
        }
        set_up(db).await?;
    }
    let found = stored_version(db).await?;
    if found != version::CURRENT && !options.read_only {
        upgrade(db).await.map_err(|error| match error {
            PgError::Other(cause) => {
                let message = format!("cannot upgrade its schema from version {found}: {cause}");
                reworded(message, cause).into()
            }
            error => error,
        })?;
    }
    let key: Vec<u8> = column(&db.query(("SELECT digest_key FROM capcard_meta", &[])).await?, 0)?;
    key.try_into().map_err(|_| PgError::unreadable("the stored digest key is damaged"))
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
        return Err(PgError::refused(&format!("the database's encoding is {encoding}; use UTF8")));
    }
    db.pipeline(&[BEGIN, ("SELECT pg_advisory_xact_lock(hashtext('capcard'), 0)", &[])]).await?;
    if !exists(db).await? {
        db.script(TABLES).await?;
        grants::revoke_all(db).await?;
        let key: Key = random_bytes()?;
        db.pipeline(&[
            ("INSERT INTO capcard_meta VALUES ($1, $2)", &[&version::CURRENT, &key.as_slice()]),
            ("INSERT INTO capcard_audit_head VALUES (0, $1, $1)", &[&Head::default().hash()]),
        ])
        .await?;
    }
    db.query(COMMIT).await.map(drop)
}

/// The version of a store that this build can read.
async fn stored_version(db: &mut Connection) -> Result<i32, PgError> {
    let found = column(&db.query((VERSION, &[])).await?, 0)?;
    version::check_readable(found)?;
    Ok(found)
}

/// A transaction of any release starts by reading the version, and so shares a lock on its table
/// until it ends. Waiting for those means that none which saw the old version meets a new row.
async fn upgrade(db: &mut Connection) -> Result<(), PgError> {
    db.pipeline(&[BEGIN, ("LOCK TABLE capcard_meta IN ACCESS EXCLUSIVE MODE", &[])]).await?;
    // Another process may have got in first, and may be newer than this one.
    if stored_version(db).await? != version::CURRENT {
        grants::revoke_anonymous(db).await?;
        db.query(("UPDATE capcard_meta SET version = $1", &[&version::CURRENT])).await?;
    }
    db.query(COMMIT).await.map(drop)
}
