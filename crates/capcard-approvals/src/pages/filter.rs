//! The query string of the inbox and the history.

use capcard::TicketQuery;
use serde::Deserialize;
use url::form_urlencoded::Serializer;

use crate::visit::Visit;

pub(super) const PAGE_SIZE: usize = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    pub(super) card: String,
    pub(super) tool: String,
    /// `NAME=VALUE`, or a tenant's name alone.
    pub(super) principal: String,
    /// Where this page starts.
    pub(super) after: String,
    /// Whether the inbox has gone on to what only others can answer.
    pub(super) others: bool,
}

impl Filter {
    /// From the start of the list.
    pub(super) fn query(&self, visit: &Visit) -> TicketQuery {
        let mut query = visit.tickets().limit(PAGE_SIZE);
        if let Some(card) = given(&self.card) {
            query = query.card(card);
        }
        if let Some(tool) = given(&self.tool) {
            query = query.tool(tool);
        }
        if let Some(principal) = given(&self.principal) {
            let (name, value) = principal.split_once('=').unwrap_or(("tenant", principal));
            query = query.principal(name.trim(), value.trim());
        }
        query
    }

    /// From the start of this page.
    pub(super) fn page_query(&self, visit: &Visit) -> TicketQuery {
        match given(&self.after) {
            Some(cursor) => self.query(visit).after(cursor),
            None => self.query(visit),
        }
    }

    pub(super) fn is_set(&self) -> bool {
        [&self.card, &self.tool, &self.principal].into_iter().any(|it| given(it).is_some())
    }

    /// A link to `path` that keeps the filter, and adds `position`.
    pub(super) fn link(&self, path: &str, position: &[(&str, &str)]) -> String {
        let kept = [("card", &*self.card), ("tool", &*self.tool), ("principal", &*self.principal)];
        let pairs = kept.iter().chain(position).filter(|(_, value)| !value.is_empty());
        format!("{path}?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
    }
}

fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}
