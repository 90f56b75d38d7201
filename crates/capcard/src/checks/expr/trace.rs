//! What a session has heard from its user and remembered from its tools.

use std::collections::{HashMap, HashSet};

use compact_str::CompactString;
use rust_decimal::Decimal;

use crate::base::text::Message;
use crate::store::{Remembered, TracePage};

/// A session's stored pages, indexed for `said` and `seen`.
#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// How many pages it holds.
    pub(crate) pages: u64,
    messages: Vec<Message>,
    pub(super) message_bytes: usize,
    numbers: HashSet<Decimal>,
    seen: HashMap<CompactString, Seen>,
}

/// One `seen.NAME`.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub(super) in_order: Vec<Remembered>,
    pub(super) texts: HashSet<CompactString>,
    pub(super) numbers: HashSet<Decimal>,
}

impl Trace {
    pub(crate) fn add(&mut self, page: &TracePage) {
        self.pages += 1;
        match page {
            TracePage::Said(text) => {
                let message = Message::new(text);
                self.numbers.extend(
                    message.numbers().iter().filter_map(|n| Decimal::from_str_exact(n).ok()),
                );
                self.message_bytes += text.len() + 256;
                self.messages.push(message);
            }
            TracePage::Seen(lists) => {
                for (name, values) in lists {
                    let seen = self.seen.entry(name.clone()).or_default();
                    let fresh = values.iter().filter(|value| match value {
                        Remembered::Text(text) => seen.texts.insert(text.clone()),
                        Remembered::Number(number) => seen.numbers.insert(number.0),
                    });
                    seen.in_order.extend(fresh.cloned());
                }
            }
        }
    }

    pub(crate) fn has_seen(&self, name: &str, value: &Remembered) -> bool {
        self.seen(name).is_some_and(|seen| match value {
            Remembered::Text(text) => seen.texts.contains(text),
            Remembered::Number(number) => seen.numbers.contains(&number.0),
        })
    }

    pub(super) fn seen(&self, name: &str) -> Option<&Seen> {
        self.seen.get(name)
    }

    pub(super) fn said_number(&self, number: Decimal) -> bool {
        self.numbers.contains(&number)
    }

    pub(super) fn said(&self, text: &str, exact_case: bool) -> bool {
        // Parsing adds a `/` to a URL argument that has no path.
        let bare = text.strip_suffix('/').filter(|bare| {
            bare.split_once("://").is_some_and(|(_, host)| !host.contains(['/', '?', '#']))
        });
        let says = |text| self.messages.iter().any(|message| message.says(text, exact_case));
        says(text) || bare.is_some_and(says)
    }
}
