//! Puts the card, the shop and the store together.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use capcard::{Builder, Card, CardError, CardLoader, Dispatcher, SessionBuilder, Trust};
use serde_json::{Value, json};

use crate::shop::{Shop, sample_orders};
use crate::{Fallible, handlers};

/// A copy of `cards/refund-desk.json`, which is outside the package. A test keeps them equal.
const CARD: &str = include_str!("../card.json");
/// Likewise a copy of `cards/refund-desk-approvers.yaml`, which extends that card.
#[cfg(feature = "approvals")]
const APPROVERS: &str = include_str!("../approvers.yaml");

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Keep sessions, budgets, tickets and the audit log in this SQLite file or PostgreSQL URL
    #[arg(long, global = true, value_name = "PATH|URL")]
    #[arg(env = "REFUND_DESK_STORE", hide_env_values = true)]
    store: Option<PathBuf>,
    /// Keep the orders and the ledger in this SQLite file
    #[arg(long, global = true, value_name = "DB", env = "REFUND_DESK_ORDERS")]
    orders: Option<PathBuf>,
    /// Append all traffic to this file, in the clear, as events for `capcard replay`
    #[arg(long, global = true, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Use this card in place of the built-in one
    #[arg(long, global = true, value_name = "FILE")]
    card: Option<PathBuf>,
    /// Impose a layer that the card need not name; may be repeated
    #[arg(long = "base", global = true, value_name = "FILE")]
    bases: Vec<PathBuf>,
}

pub(crate) struct Desk {
    pub(crate) gate: Dispatcher,
    pub(crate) shop: Shop,
}

impl Options {
    pub(crate) fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// A desk for a conversation. What no option names lives in memory, and a shop with no orders
    /// gets the samples.
    pub(crate) fn open(&self) -> Fallible<Desk> {
        let desk = self.build_desk(Shop::open(self.orders.as_deref())?)?;
        if desk.shop.is_empty()? {
            desk.shop.add(&sample_orders())?;
        }
        Ok(desk)
    }

    /// A desk on `store`, with the sample orders in memory and the card that names approvers.
    #[cfg(feature = "approvals")]
    pub(crate) fn open_with_approvers(
        &self,
        store: std::sync::Arc<dyn capcard::store::Store>,
    ) -> Fallible<Desk> {
        // The demo's approvers and payments must not get into anybody's real store or ledger.
        if self.store.is_some() || self.orders.is_some() {
            return Err(
                "the demo keeps everything in memory: drop --store and --orders, and unset \
                        REFUND_DESK_STORE and REFUND_DESK_ORDERS"
                    .into(),
            );
        }
        let shop = Shop::open(None)?;
        shop.add(&sample_orders())?;
        let card = self.load_card(|loader| {
            loader
                .file("refund-desk.json", CARD)
                .name("refund-desk-approvers.yaml")
                .parse(APPROVERS)
        })?;
        Ok(Desk { gate: self.builder(card, &shop)?.store(store).build()?, shop })
    }

    /// A desk for one step of many processes, which must all see the same state.
    pub(crate) fn open_shared(&self) -> Fallible<Desk> {
        if !self.has_store() {
            return Err("give --store PATH|URL: tickets and the daily limit are kept there".into());
        }
        self.build_desk(self.existing_shop()?)
    }

    /// The shop in `--orders`, which is made if it is new.
    pub(crate) fn shop(&self) -> Fallible<Shop> {
        let missing = "give --orders DB: the orders and the ledger are kept there";
        Shop::open(Some(self.orders.as_deref().ok_or(missing)?))
    }

    pub(crate) fn existing_shop(&self) -> Fallible<Shop> {
        match &self.orders {
            Some(file) if !file.exists() => {
                Err(format!("there are no orders in {file:?}: `refund-desk seed` adds some").into())
            }
            _ => self.shop(),
        }
    }

    fn build_desk(&self, shop: Shop) -> Fallible<Desk> {
        let card = self.load_card(|loader| loader.name("refund-desk.json").parse(CARD))?;
        Ok(Desk { gate: self.builder(card, &shop)?.build()?, shop })
    }

    /// The card in `--card`, or else the built-in one, under each `--base`.
    fn load_card(
        &self,
        built_in: impl FnOnce(CardLoader) -> Result<Card, CardError>,
    ) -> Fallible<Card> {
        let loader = self.bases.iter().fold(Card::loader(), CardLoader::base);
        Ok(match &self.card {
            Some(file) => loader.load(file)?,
            None => built_in(loader)?,
        })
    }

    fn builder(&self, card: Card, shop: &Shop) -> Fallible<Builder> {
        capcard::internal::lint_error_lines(&card).for_each(|it| eprintln!("warning: {it}"));
        let mut builder = handlers::register(Dispatcher::builder(card), shop);
        if let Some(location) = &self.store {
            let store = capcard_store::open(location)?;
            for warning in store.warnings() {
                eprintln!("warning: {}", capcard::text::escape(&warning));
            }
            builder = builder.store(store);
        }
        if let Some(file) = &self.record {
            builder = builder.record(capcard_store::RecordingFile::open(file)?);
        }
        Ok(builder)
    }
}

impl Desk {
    /// A chat with the signed-in `customer`.
    pub(crate) fn chat(&self, id: &str, customer: &str, trust: Trust) -> SessionBuilder {
        self.gate.session(id, trust).facts(signed_in(customer))
    }
}

/// What the desk knows about a chat, and the model cannot say.
pub(crate) fn signed_in(customer: &str) -> Value {
    json!({"customer": customer})
}

/// A name that no earlier chat in the store has.
pub(crate) fn new_chat_id() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("chat-{:x}-{:x}", now.as_nanos(), std::process::id())
}
