//! The indexes of tickets. A ticket has a row in each scope that it belongs to.
//!
//! An index may name a ticket that no longer belongs there, so readers check each one.

use std::collections::BTreeSet;

use super::{SessionKey, Storage, StoredTicket, keys};
use crate::base::digest;
use crate::base::time::Moment;
use crate::store::page::Page;
use crate::store::{Changes, HEAD, IndexRow, Store, StoreError, Stored, TicketRow};

/// How many tickets are read for one page, however few of them match.
const MOST_READ: usize = 250;

/// The tickets that have something in common.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scope<'a> {
    All,
    Card(&'a str),
    Tool(&'a str),
    /// Those whose principal has all of these names and values.
    Principal(Vec<&'a str>),
    /// Those with an ask for this role.
    Role(&'a str),
    /// Those with an ask for no role in particular.
    AnyRole,
    /// Those of the session with this group.
    Session(&'a str),
}

impl<'a> Scope<'a> {
    /// The same facts give the same scope, in any order. `None` if there are none.
    pub(super) fn of_principal(facts: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let facts: BTreeSet<_> = facts.collect();
        let parts: Vec<_> = facts.into_iter().flat_map(|(name, value)| [name, value]).collect();
        (!parts.is_empty()).then_some(Self::Principal(parts))
    }

    /// How the names of its rows start. Two scopes that shared a name would only cost time.
    fn prefix(&self, index: &str) -> String {
        format!("{index}{:.16}/", digest::of_json(self))
    }
}

impl StoredTicket {
    /// How the names of its rows in `index` start, but for its roles and its session.
    fn prefixes(&self, index: &str) -> BTreeSet<String> {
        // A cursor names a ticket of the scope, so each combination of facts needs its own.
        let principals = self.row.principal.and_fewer();
        let principals = principals.iter().filter_map(|it| Scope::of_principal(it.iter()));
        let scopes = [Scope::All, Scope::Card(&self.row.card), Scope::Tool(&self.row.tool)];
        scopes.into_iter().chain(principals).map(|scope| scope.prefix(index)).collect()
    }

    /// Adds it to the inbox or takes it out. Expiry orders the inbox, so that a reader can start
    /// after all that have expired.
    pub(super) fn set_in_inbox(&self, is_in: bool, changes: &mut Changes) {
        let position = format!("{}/{}", keys::sortable(self.row.expires), self.id);
        let entry = is_in.then(|| IndexRow { expires: Some(self.row.expires) }.into_entry());
        // The roles of every ask, met or not, so that votes leave its rows as they are.
        let unanswered = TicketRow { answer: None, votes: Vec::new(), ..self.row.clone() };
        let roles = unanswered.wanted_roles().into_iter();
        let session = self.session_group();
        let roles = roles.map(|role| role.map_or(Scope::AnyRole, Scope::Role));
        let mut prefixes = self.prefixes(keys::INBOX);
        prefixes.extend(roles.chain([Scope::Session(&session)]).map(|it| it.prefix(keys::INBOX)));
        for prefix in prefixes {
            changes.push(&(prefix + &position), HEAD, entry.clone());
        }
    }

    pub(super) fn add_to_history(&self, until: Moment, changes: &mut Changes) {
        let position = format!("{}/{}", keys::sortable_latest_first(self.row.created), self.id);
        let entry = IndexRow { expires: Some(until) }.into_entry();
        for prefix in self.prefixes(keys::HISTORY) {
            changes.push(&(prefix + &position), HEAD, Some(entry.clone()));
        }
    }
}

impl Storage {
    /// Takes the tickets of a session that has ended out of the inbox, where they would hide others.
    pub(crate) fn clear_inbox_of(&self, session: &SessionKey) -> Result<(), StoreError> {
        let listed = self.store.list(&Scope::Session(&session.group).prefix(keys::INBOX))?;
        self.transact(&mut [&session.group], |rows, changes| {
            for id in listed.iter().filter_map(|(name, _)| name.rsplit('/').next()) {
                if let Some(ticket) =
                    StoredTicket::load(rows, id)?.filter(|it| it.row.session_life == session.life)
                {
                    ticket.set_in_inbox(false, changes);
                }
            }
            Ok(())
        })
    }
}

/// The position before every ticket in the inbox that has not expired.
pub(super) fn after_expired(now: Moment) -> String {
    keys::sortable(now.shifted(1))
}

/// Whether it is written as a page's cursor is.
pub(super) fn is_position(text: &str) -> bool {
    let is_digits =
        |part: &str, count| part.len() == count && part.bytes().all(|it| it.is_ascii_hexdigit());
    text.split_once('/').is_some_and(|(time, id)| is_digits(time, 16) && is_digits(id, 32))
}

/// One page of the tickets in any of `scopes`. `load` gets a ticket's id, and may pass it over.
pub(super) fn read_page<T>(
    store: &dyn Store,
    index: &str,
    scopes: &[Scope<'_>],
    after: &str,
    limit: usize,
    mut load: impl FnMut(&str) -> Result<Option<T>, StoreError>,
) -> Result<Page<T>, StoreError> {
    let mut positions = BTreeSet::new();
    for prefix in scopes.iter().map(|scope| scope.prefix(index)) {
        // One more than is read tells whether the list goes on.
        let heads = store.list_page(&prefix, Some(&format!("{prefix}{after}")), MOST_READ + 1)?;
        positions.extend(
            heads.iter().filter_map(|(name, _)| Some(name.strip_prefix(&prefix)?.to_owned())),
        );
    }
    let (mut items, mut last) = (Vec::new(), None);
    for (read, position) in positions.into_iter().enumerate() {
        if read == MOST_READ || items.len() == limit {
            return Ok(Page::new(items, last));
        }
        if let Some((_, id)) = position.split_once('/') {
            items.extend(load(id)?);
        }
        last = Some(position);
    }
    Ok(Page::new(items, None))
}
