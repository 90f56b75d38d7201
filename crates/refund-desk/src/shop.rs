//! The shop's database of orders and refunds. It does what it is told: the card decides.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::Serialize;

use crate::Fallible;
use crate::money::Cents;

/// "desk", in the file's header.
const APPLICATION_ID: i32 = 0x6465_736b;

/// This is under the dispatcher's limit on a lookup, so that a locked file is named as the cause.
const BUSY_TIMEOUT: Duration = Duration::from_secs(8);

const SCHEMA: &str = "
    CREATE TABLE orders (
        id TEXT PRIMARY KEY,
        customer TEXT NOT NULL,
        item TEXT NOT NULL,
        total_cents INTEGER NOT NULL CHECK (total_cents >= 0),
        address TEXT NOT NULL DEFAULT 'the address on file',
        tracking TEXT NOT NULL DEFAULT 'Delivered.'
    ) STRICT;
    CREATE TABLE refunds (
        id INTEGER PRIMARY KEY,
        idempotency_key TEXT NOT NULL UNIQUE,
        order_id TEXT NOT NULL REFERENCES orders,
        cents INTEGER NOT NULL CHECK (cents > 0)
    ) STRICT;
    CREATE INDEX refunds_by_order ON refunds (order_id);";

const ORDERS: &str = "
    SELECT id, customer, item, total_cents, address, tracking,
        (SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = orders.id)
    FROM orders";

const REFUNDS: &str = "SELECT id, idempotency_key, order_id, cents FROM refunds";

/// Clones share one connection.
#[derive(Clone)]
pub(crate) struct Shop(Arc<Mutex<Connection>>);

#[derive(Clone)]
pub(crate) struct NewOrder {
    pub(crate) id: String,
    pub(crate) customer: String,
    pub(crate) item: String,
    pub(crate) total: Cents,
}

#[derive(Serialize)]
pub(crate) struct Order {
    pub(crate) id: String,
    pub(crate) customer: String,
    pub(crate) item: String,
    pub(crate) total: Cents,
    pub(crate) refunded: Cents,
    pub(crate) address: String,
    /// The carrier writes this, so only a tool whose output is untrusted may show it.
    #[serde(skip)]
    pub(crate) tracking: String,
}

pub(crate) struct Payment {
    pub(crate) number: i64,
    pub(crate) idempotency_key: String,
    pub(crate) order_id: String,
    pub(crate) amount: Cents,
}

impl Shop {
    /// Opens the file, or sets it up if it is new. With no file, the shop lives in memory.
    pub(crate) fn open(file: Option<&Path>) -> Fallible<Self> {
        let Some(file) = file else { return Self::set_up(Connection::open_in_memory()?) };
        // The path is made absolute, so that SQLite never reads it as `:memory:` or a URI.
        let open = || Self::set_up(Connection::open(std::path::absolute(file)?)?);
        open().map_err(|error| format!("cannot use the orders in {file:?}: {error}").into())
    }

    fn set_up(mut db: Connection) -> Fallible<Self> {
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.pragma_update(None, "foreign_keys", true)?;
        let id = |db: &Connection| db.pragma_query_value(None, "application_id", |row| row.get(0));
        if id(&db) != Ok(APPLICATION_ID) {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let tables = "SELECT count(*) FROM sqlite_schema";
            match (id(&transaction)?, transaction.query_row(tables, [], |row| row.get(0))?) {
                (APPLICATION_ID, _) => {}
                (0, 0) => {
                    transaction.execute_batch(SCHEMA)?;
                    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
                }
                _ => return Err("it is some other database".into()),
            }
            transaction.commit()?;
        }
        Ok(Self(Arc::new(Mutex::new(db))))
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds the orders whose ids are new, and counts them.
    pub(crate) fn add(&self, orders: &[NewOrder]) -> rusqlite::Result<usize> {
        let mut db = self.db();
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut added = 0;
        for NewOrder { id, customer, item, total } in orders {
            added += transaction.execute(
                "INSERT INTO orders (id, customer, item, total_cents) VALUES (?, ?, ?, ?)
                 ON CONFLICT DO NOTHING",
                params![id, customer, item, total.0],
            )?;
        }
        transaction.commit()?;
        Ok(added)
    }

    pub(crate) fn is_empty(&self) -> rusqlite::Result<bool> {
        self.db().query_row("SELECT NOT EXISTS (SELECT 1 FROM orders)", [], |row| row.get(0))
    }

    pub(crate) fn order(&self, id: &str) -> rusqlite::Result<Option<Order>> {
        self.db().query_row(&format!("{ORDERS} WHERE id = ?"), [id], order).optional()
    }

    pub(crate) fn orders_of(&self, customer: &str) -> rusqlite::Result<Vec<Order>> {
        let query = format!("{ORDERS} WHERE customer = ? ORDER BY id");
        self.db().prepare(&query)?.query_map([customer], order)?.collect()
    }

    /// Changes an order's address, and says whether there is such an order.
    pub(crate) fn redirect(&self, id: &str, address: &str) -> rusqlite::Result<bool> {
        Ok(self.db().execute("UPDATE orders SET address = ? WHERE id = ?", [address, id])? == 1)
    }

    /// Pays, unless `key` has paid before. Either way it returns the payment of that key.
    pub(crate) fn pay(&self, key: &str, order: &str, amount: Cents) -> rusqlite::Result<Payment> {
        let mut db = self.db();
        let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute(
            "INSERT INTO refunds (idempotency_key, order_id, cents) VALUES (?, ?, ?)
             ON CONFLICT (idempotency_key) DO NOTHING",
            params![key, order, amount.0],
        )?;
        let query = format!("{REFUNDS} WHERE idempotency_key = ?");
        let paid = transaction.query_row(&query, [key], payment)?;
        transaction.commit()?;
        Ok(paid)
    }

    /// Every payment, oldest first.
    pub(crate) fn ledger(&self) -> rusqlite::Result<Vec<Payment>> {
        self.db().prepare(&format!("{REFUNDS} ORDER BY id"))?.query_map([], payment)?.collect()
    }
}

/// The orders of the scripted day.
pub(crate) fn sample_orders() -> [NewOrder; 4] {
    [
        ("o-1", "c-1", "Desk lamp", 80),
        ("o-2", "c-2", "Kettle", 40),
        ("o-3", "c-1", "Two chairs", 300),
        ("o-4", "c-1", "Headphones", 80),
    ]
    .map(|(id, customer, item, dollars)| NewOrder {
        id: id.into(),
        customer: customer.into(),
        item: item.into(),
        total: Cents(dollars * 100),
    })
}

fn order(row: &Row<'_>) -> rusqlite::Result<Order> {
    Ok(Order {
        id: row.get(0)?,
        customer: row.get(1)?,
        item: row.get(2)?,
        total: Cents(row.get(3)?),
        address: row.get(4)?,
        tracking: row.get(5)?,
        refunded: Cents(row.get(6)?),
    })
}

fn payment(row: &Row<'_>) -> rusqlite::Result<Payment> {
    Ok(Payment {
        number: row.get(0)?,
        idempotency_key: row.get(1)?,
        order_id: row.get(2)?,
        amount: Cents(row.get(3)?),
    })
}
