//! The session that calls go through, kept in step with the card's files and the server's tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use capcard::internal::{lint_error_lines, was_halted};
use capcard::{Card, CardWatcher, Dispatcher, Reload, Session};
use parking_lot::Mutex;
use rmcp::{Peer, RoleServer};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::sleep;

use super::ask::Elicitor;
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
    /// Marked when the client's list of tools may be out of date.
    pub(super) changes: watch::Sender<()>,
    whole_session: Session,
    view: Mutex<UpstreamView>,
}

struct UpstreamView {
    /// This session leaves out the tools that the server lacks, so that nobody is asked about them.
    session: Session,
    /// The server's tools that `drift` was worked out from.
    offered: Option<Arc<[Value]>>,
    drift: Drift,
    /// A halted session lists no tools.
    is_halted: bool,
}

impl Gate {
    pub(super) async fn open(
        dispatcher: Dispatcher,
        session: Session,
        upstream: Option<Connection>,
        card_files: Option<CardWatcher>,
        elicitor: Elicitor,
    ) -> Self {
        let card = dispatcher.card();
        warn_of_said(&card);
        let view = UpstreamView {
            session: session.clone(),
            offered: None,
            drift: Drift::default(),
            is_halted: was_halted(&session),
        };
        let gate = Self {
            card_files,
            dispatcher,
            upstream,
            elicitor,
            changes: watch::Sender::new(()),
            whole_session: session,
            view: Mutex::new(view),
        };
        gate.list_upstream().await;
        gate
    }

    /// The session, under the card as its files now have it.
    pub(super) async fn session(&self) -> Session {
        self.reload_if_changed().await;
        self.notice_changes();
        self.view.lock().session.clone()
    }

    /// As [`Self::session`], but with the tools that the server lacks.
    pub(super) async fn whole_session(&self) -> &Session {
        self.reload_if_changed().await;
        &self.whole_session
    }

    /// The files that no write may change: those of the card, and those that a reload may read.
    pub(super) fn card_paths(&self) -> Vec<PathBuf> {
        let mut paths = self.card_files.as_ref().map(CardWatcher::files).unwrap_or_default();
        paths.extend(self.dispatcher.card().files().map(PathBuf::from));
        paths
    }

    /// Catches up with a halt, and with the server's latest list of tools.
    pub(super) fn notice_changes(&self) {
        let mut view = self.view.lock();
        let is_halted = was_halted(&self.whole_session);
        if std::mem::replace(&mut view.is_halted, is_halted) != is_halted {
            self.changes.send_replace(());
        }
        if let Some(offered) = self.upstream.as_ref().and_then(Connection::offered)
            && !view.offered.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, &offered))
        {
            view.offered = Some(offered);
            self.compare(&mut view);
        }
    }

    /// Follows the card's files, the server's tools and the store's suspensions. It never returns.
    pub(super) async fn keep_current(&self) {
        let card = async {
            while self.card_files.is_some() {
                sleep(POLL_INTERVAL).await;
                self.reload_if_changed().await;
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
                    self.changes.send_replace(());
                }
            }
            sleep(SUSPENSIONS_INTERVAL).await;
        }
    }

    /// Tells a handshake-era client of each change; a stateless one subscribes. It never returns.
    pub(super) async fn announce_changes(&self, client: Peer<RoleServer>) {
        let mut changes = self.changes.subscribe();
        while changes.changed().await.is_ok() {
            if client.peer_info().is_some_and(|it| it.protocol_version.has_initialize()) {
                // It fails only once the client is gone.
                let _ = client.notify_tool_list_changed().await;
            }
        }
    }

    pub(super) async fn close(&self) {
        if let Some(upstream) = &self.upstream {
            upstream.close().await;
        }
    }

    async fn reload_if_changed(&self) {
        let Some(files) = &self.card_files else { return };
        let path = files.path().display();
        match files.reload_if_changed().await {
            Ok(Reload::Reloaded) => {
                let card = self.dispatcher.card();
                lint_error_lines(&card).for_each(log::warn);
                warn_of_said(&card);
                self.compare(&mut self.view.lock());
                self.changes.send_replace(());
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

    fn compare(&self, view: &mut UpstreamView) {
        let Some(offered) = &view.offered else { return };
        let card = self.dispatcher.card();
        let drift = Drift::between(&card, offered);
        drift.report_since(&view.drift);
        let present = card.tools().map(|tool| tool.name()).filter(|name| !drift.lacks(name));
        // It fails only if the host has just reloaded the card, and then the last view stands.
        if drift.missing.is_empty() {
            view.session = self.whole_session.clone();
        } else if let Ok(session) = self.whole_session.child().tools(present).open() {
            view.session = session;
        }
        if drift.missing != view.drift.missing {
            self.changes.send_replace(());
        }
        view.drift = drift;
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
