//! Lets a model run one SQL statement on SQLite. The handler would run any: the card stops the rest.

use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use capcard::{Call, Card, Dispatcher, HandlerError, Outcome, Trust, block_on};
use rusqlite::{Connection, Row, params_from_iter};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const CARD: &str = include_str!("../../../cards/order-queries.yaml");
pub(crate) const STATEMENT: &str = "SELECT id, state FROM orders WHERE id = ?";

const ORDERS: &str = "
    CREATE TABLE orders (id TEXT PRIMARY KEY, state TEXT NOT NULL, email TEXT NOT NULL);
    INSERT INTO orders VALUES
        ('501', 'packed', 'c-1@shop.test'), ('502', 'shipped', 'c-2@shop.test'),
        ('503', 'delivered', 'c-3@shop.test'), ('999', 'packed', 'c-9@shop.test');";

#[derive(Deserialize, JsonSchema)]
struct Query {
    sql: String,
    params: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Cancellation {
    order_id: String,
}

/// A writable database, and every statement that has reached it.
#[derive(Clone)]
pub(crate) struct Database(Arc<Mutex<(Connection, Vec<String>)>>);

impl Database {
    pub(crate) fn open() -> rusqlite::Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(ORDERS)?;
        Ok(Self(Arc::new(Mutex::new((connection, Vec::new())))))
    }

    fn lock(&self) -> MutexGuard<'_, (Connection, Vec<String>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn statements(&self) -> Vec<String> {
        self.lock().1.clone()
    }

    pub(crate) fn query(&self, sql: &str, params: &[String]) -> Result<Vec<Value>, HandlerError> {
        let (connection, statements) = &mut *self.lock();
        statements.push(sql.to_owned());
        let mut statement = connection.prepare(sql)?;
        let columns: Vec<String> = statement.column_names().map(Into::into).collect();
        let to_json = |row: &Row<'_>| {
            columns.iter().map(|name| Ok((name, row.get::<_, String>(name.as_str())?))).collect()
        };
        let rows = statement.query_map(params_from_iter(params), to_json)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

/// `rewrite` stands for a bug in the handler, which changes the statement after it is checked.
pub(crate) fn gate(
    database: &Database,
    rewrite: fn(String) -> String,
) -> Result<Dispatcher, Box<dyn Error>> {
    const CANCEL: &str = "UPDATE orders SET state = 'cancelled' WHERE id = ? AND state = 'packed' RETURNING id, state";
    let (reader, writer) = (database.clone(), database.clone());
    let gate = Dispatcher::builder(Card::parse(CARD)?)
        .handler("run_sql", move |query: Query| reader.query(&rewrite(query.sql), &query.params))
        .handler("cancel_order", move |order: Cancellation| {
            writer.query(CANCEL, &[order.order_id])
        });
    Ok(gate.build()?)
}

pub(crate) fn select_every_column(sql: String) -> String {
    sql.replace("id, state", "*")
}

fn describe(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Denied(verdict) => format!("denied: {}", verdict.reason()),
        _ => format!("the model reads: {}", outcome.for_model()),
    }
}

pub(crate) async fn report(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let database = Database::open()?;
    let query = |sql: &str, id: &str| Call::new("run_sql", json!({"sql": sql, "params": [id]}));
    let sound = gate(&database, |sql| sql)?;
    let chat = sound.session("chat-1", Trust::Stated).on_loop("reporting").open().await?;
    for (sql, id) in [
        (STATEMENT, "501"),
        (STATEMENT, "999"),
        ("SELECT * FROM orders WHERE id = ?", "501"),
        ("SELECT id, state FROM orders WHERE id = ?; DROP TABLE orders", "501"),
        ("DELETE FROM orders WHERE id = ?", "501"),
    ] {
        writeln!(out, "{sql}  [{id}]\n    {}", describe(&chat.dispatch(query(sql, id)).await))?;
    }
    let cancel = Call::new("cancel_order", json!({"order_id": "501"})).source("user");
    writeln!(out, "cancel_order  [501]\n    {}", describe(&chat.dispatch(cancel).await))?;
    writeln!(out, "\nReached the database:\n    {}", database.statements().join("\n    "))?;

    let careless = gate(&database, select_every_column)?;
    let chat = careless.session("chat-2", Trust::Stated).on_loop("reporting").open().await?;
    let outcome = chat.dispatch(query(STATEMENT, "501")).await;
    writeln!(out, "\nWith a handler that selects every column:\n    {}", describe(&outcome))?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    block_on(report(&mut io::stdout()))
}
