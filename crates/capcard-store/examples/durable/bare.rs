//! Commits of one small row, as durable as the store's.

use std::sync::{Arc, Mutex};

use crate::{Client, Fallible, is_postgres};

const TABLE: &str = "CREATE TABLE IF NOT EXISTS bare_commits (value text)";
const INSERT: &str = "INSERT INTO bare_commits VALUES ('a small row')";

pub(crate) fn clients(location: &str, count: usize) -> Fallible<Vec<Client>> {
    if is_postgres(location) {
        return (0..count).map(|_| postgres(location)).collect();
    }
    // One connection behind a mutex is SQLite's best case, as no writer has to poll.
    let db = rusqlite::Connection::open(format!("{location}.bare"))?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON",
    )?;
    db.execute_batch(TABLE)?;
    let db = Arc::new(Mutex::new(db));
    let client = |db: Arc<Mutex<rusqlite::Connection>>| -> Client {
        Box::new(move || {
            db.lock().map_err(|_| "a client panicked")?.prepare_cached(INSERT)?.execute([])?;
            Ok(())
        })
    };
    Ok(std::iter::repeat_n(db, count).map(client).collect())
}

/// A connection of its own, and one round trip a commit.
fn postgres(url: &str) -> Fallible<Client> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (client, socket) = runtime.block_on(tokio_postgres::connect(url, tokio_postgres::NoTls))?;
    runtime.spawn(socket);
    runtime.block_on(client.batch_execute(&format!("SET synchronous_commit = on; {TABLE}")))?;
    let insert = runtime.block_on(client.prepare(INSERT))?;
    Ok(Box::new(move || Ok(runtime.block_on(client.execute(&insert, &[])).map(drop)?)))
}
