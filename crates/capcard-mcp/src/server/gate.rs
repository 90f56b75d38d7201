//! What all clients share, kept in step with the card's files and the server's tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capcard::internal::{is_shutting_down, lint_error_lines};
use capcard::{Card, CardWatcher, Dispatcher, Reload, Session};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::sleep;

use super::changes::Changes;
use super::elicitor::Elicitor;
use crate::log;
use crate::upstream::Connection;
use crate::upstream::drift::Drift;

/// How often the card's files are looked at, and at most how often the server's tools are listed.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How often the store is asked for suspensions. A call is refused at once all the same.
const SUSPENSIONS_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Gate {
    pub(super) dispatcher: Dispatcher,
    pub(super) upstream: Option<Connection>,
    card_files: Option<CardWatcher>,
    pub(super) elicitor: Elicitor,
    /// Whether it serves many clients, and outlives each.
    pub(super) is_shared: bool,
    pub(super) changes: Changes,
    is_closing: watch::Sender<bool>,
    seen: Mutex<Seen>,
}

/// What `drift` was worked out from.
struct Seen {
    card: Card,
    offered: Option<Arc<[Value]>>,
    drift: Drift,
}

impl Gate {
    pub(super) async fn open(
        dispatcher: Dispatcher,
        upstream: Option<Connection>,
        card_files: Option<CardWatcher>,
        elicitor: Elicitor,
        is_shared: bool,
    ) -> Self {
        let card = dispatcher.card();
        warn_of_said(&card);
        let gate = Self {
            dispatcher,
            upstream,
            card_files,
            elicitor,
            is_shared,
            changes: Changes::default(),
            is_closing: watch::Sender::new(false),
            seen: Mutex::new(Seen { card, offered: None, drift: Drift::default() }),
        };
        gate.list_upstream().await;
        gate
    }

    /// The session under the card as its files now have it, without the tools that the server
    /// lacks, so that nobody is asked about those.
    pub(super) async fn narrowed(&self, session: &Session) -> Session {
        self.reload_if_changed().await;
        self.notice_changes();
        let seen = self.seen.lock();
        if seen.drift.missing.is_empty() {
            return session.clone();
        }
        let present = seen.card.tools().map(|it| it.name()).filter(|it| !seen.drift.lacks(it));
        // It fails only if the card has just been reloaded, and forwarding checks the tool again.
        session.child().tools(present).open().unwrap_or_else(|_| session.clone())
    }

    /// The files that no write may change: those of the card, and those that a reload may read.
    pub(super) fn card_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.card_files.as_ref().map(CardWatcher::files).unwrap_or_default();
        paths.extend(self.dispatcher.card().files().map(PathBuf::from));
        paths
    }

    /// Catches up with a new card, whoever loaded it, and with the server's latest list of tools.
    pub(super) fn notice_changes(&self) {
        let mut seen = self.seen.lock();
        let card = self.dispatcher.card();
        let is_new_card = card.digest() != seen.card.digest();
        let is_seen = |list: &_| seen.offered.as_ref().is_some_and(|it| Arc::ptr_eq(it, list));
        let new_list =
            self.upstream.as_ref().and_then(Connection::offered).filter(|it| !is_seen(it));
        if !is_new_card && new_list.is_none() {
            return;
        }
        let offered = new_list.or_else(|| seen.offered.take());
        let drift = offered.as_ref().map(|it| Drift::between(&card, it)).unwrap_or_default();
        drift.report_since(&seen.drift);
        if is_new_card || drift.missing != seen.drift.missing {
            self.changes.announce_to_all();
        }
        *seen = Seen { card, offered, drift };
    }

    /// Follows the card, the server's tools and the store's suspensions. It never returns.
    pub(super) async fn keep_current(&self) {
        let card = async {
            loop {
                sleep(POLL_INTERVAL).await;
                if self.is_closing() {
                    self.is_closing.send_replace(true);
                }
                self.reload_if_changed().await;
                self.notice_changes();
            }
        };
        let server = async {
            while let Some(upstream) = &self.upstream {
                upstream.tools_changed().await;
                self.list_upstream().await;
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::join!(card, server, self.follow_suspensions());
    }

    /// Another process suspends a tool, so only polling finds it. It never returns.
    async fn follow_suspensions(&self) {
        let (operations, card, mut known) =
            (self.dispatcher.operations(), self.dispatcher.card(), Vec::new());
        loop {
            if let Ok(all) = operations.suspensions().await {
                let own = all.iter().filter(|it| it.card() == card.name());
                let tools: Vec<_> = own.map(|it| it.tool().to_owned()).collect();
                if tools != known {
                    known = tools;
                    self.changes.announce_to_all();
                }
            }
            sleep(SUSPENSIONS_INTERVAL).await;
        }
    }

    /// Whether it has been closed, or its dispatcher is shutting down.
    pub(super) fn is_closing(&self) -> bool {
        *self.is_closing.borrow() || is_shutting_down(&self.dispatcher)
    }

    /// Resolves soon after [`Self::is_closing`] holds.
    pub(super) async fn closing(&self) {
        // It cannot fail, since this holds the sender.
        let _ = self.is_closing.subscribe().wait_for(|&is_closing| is_closing).await;
    }

    pub(super) async fn close(&self) {
        self.is_closing.send_replace(true);
        if let Some(upstream) = &self.upstream {
            upstream.close().await;
        }
    }

    pub(super) async fn reload_if_changed(&self) {
        let Some(files) = &self.card_files else { return };
        let path = files.path().display();
        match files.reload_if_changed().await {
            Ok(Reload::Reloaded) => {
                let card = self.dispatcher.card();
                lint_error_lines(&card).for_each(log::warn);
                warn_of_said(&card);
                self.notice_changes();
                log::note(format_args!("reloaded {path}"));
            }
            Ok(_) => {}
            Err(why) => {
                log::warn(format_args!(
                    "{path} was not reloaded, and the old card stays in force:"
                ));
                why.to_string().lines().for_each(log::note);
            }
        }
    }

    async fn list_upstream(&self) {
        let Some(upstream) = &self.upstream else { return };
        match upstream.list_tools().await {
            Ok(_) => self.notice_changes(),
            Err(error) => log::warn(error),
        }
    }
}

fn warn_of_said(card: &Card) {
    if card.uses_said() {
        log::warn(
            "the card uses `said`, which is never true here: an MCP server does not see what the \
             user wrote",
        );
    }
}
