//! Listing and resetting budgets' counters, with no card at hand.

use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::{Operations, OperationsError, operator, record};
use crate::audit::{Record, RecordKind};
use crate::base::digest;
use crate::base::text::quoted;
use crate::state::counter::{Clocks, Counter};
use crate::state::{Storage, keys};
use crate::store::page::Page;
use crate::store::{CounterRow, Entry, HEAD, Rows, StoreError, Stored};

/// How the group of every counter starts.
const COUNTERS: &str = "b/";

/// How many counters are looked at for one page, and so the most that it holds.
const MOST_READ: usize = 1_000;

/// Which counters to list.
#[derive(Debug, Clone)]
#[must_use]
pub struct CounterQuery {
    card: Option<String>,
    budget: Option<String>,
    key: Option<String>,
    after: Option<String>,
    limit: usize,
}

impl Default for CounterQuery {
    fn default() -> Self {
        Self { card: None, budget: None, key: None, after: None, limit: 50 }
    }
}

impl CounterQuery {
    /// The first 50 of all counters.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only those of the card, or the layer, with this name.
    pub fn card(self, name: impl Into<String>) -> Self {
        Self { card: Some(name.into()), ..self }
    }

    /// Only those of budgets with this name.
    pub fn budget(self, name: impl Into<String>) -> Self {
        Self { budget: Some(name.into()), ..self }
    }

    /// Only those for this value of `per`, also where only its digest is stored.
    pub fn key(self, value: impl Into<String>) -> Self {
        Self { key: Some(value.into()), ..self }
    }

    /// Goes on from the [`Page::next`] of an earlier page.
    pub fn after(self, cursor: impl Into<String>) -> Self {
        Self { after: Some(cursor.into()), ..self }
    }

    /// At most this many on a page, from 1 to 1,000.
    pub fn limit(self, most: usize) -> Self {
        Self { limit: most.clamp(1, MOST_READ), ..self }
    }

    /// The longest start that the groups of all its counters share.
    fn prefix(&self) -> String {
        let Some(card) = &self.card else { return COUNTERS.to_owned() };
        let budget = self.budget.as_deref().map(|name| format!("{}/", stored_part(name)));
        format!("{COUNTERS}{}/{}", stored_part(card), budget.unwrap_or_default())
    }

    fn holds(&self, group: &str) -> bool {
        let [_, budget, key] = parts(group);
        let is_key = |wanted: &str| {
            let as_text = format!("'{}'", wanted.replace('\'', "''"));
            key == wanted || key == stored_part(wanted) || key == stored_part(&as_text)
        };
        self.budget.as_deref().is_none_or(|wanted| budget == stored_part(wanted))
            && self.key.as_deref().is_none_or(is_key)
    }
}

/// `text` as it stands in a group's name.
fn stored_part(text: &str) -> String {
    keys::name("", &[text]).trim_start_matches('/').to_owned()
}

/// The card, the budget and the key in a counter's group.
fn parts(group: &str) -> [&str; 3] {
    let mut parts = group.split('/').skip(1);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// A digest, so that it is safe in a command and a URL whatever the key is.
fn id_of(group: &str) -> String {
    digest::of_text(group).chars().take(32).collect()
}

/// What one budget holds for one value of its `per`, as of the time it was read.
///
/// It serialises as `{id, card, budget, key, spent, max, window_seconds}`, with amounts as text.
#[derive(Debug, Clone)]
pub struct BudgetCounter {
    id: String,
    card: String,
    budget: String,
    key: String,
    spent: String,
    max: Option<String>,
    fullness: Option<f64>,
    window: Option<Duration>,
}

impl BudgetCounter {
    fn read(
        group: &str,
        head: Entry,
        clocks: Clocks,
        rows: &mut dyn Rows,
    ) -> Result<Self, StoreError> {
        let row = CounterRow::of(&head)?;
        let (label, window) = (row.label.clone(), row.window());
        let spent =
            Counter::with_head(rows, group.into(), Some(head), window, clocks, |_| false)?.total;
        let max = label.as_ref().map(|label| label.max.0);
        let [card, budget, key] = parts(group);
        let text = key.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        Ok(Self {
            id: id_of(group),
            card: label.as_ref().map_or(card, |label| &label.card).to_owned(),
            budget: label.as_ref().map_or(budget, |label| &label.budget).to_owned(),
            key: text.map_or_else(|| key.to_owned(), |text| text.replace("''", "'")),
            spent: spent.normalize().to_string(),
            max: max.map(|max| max.normalize().to_string()),
            fullness: max.and_then(|max| fullness(spent, max)),
            window,
        })
    }

    /// What [`Operations::reset`] takes.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the card, or of the layer, that declares the budget.
    pub fn card(&self) -> &str {
        &self.card
    }

    /// The budget's name.
    pub fn budget(&self) -> &str {
        &self.budget
    }

    /// The value of `per`, which may be a model's text. One that is long, or has a space, `/`, `#`
    /// or anything but ASCII, is not stored: this is then `#` and its digest.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The exact sum of the spends that are in the window.
    pub fn spent(&self) -> &str {
        &self.spent
    }

    /// The budget's `max` at the latest spend. Release 0.1 stored none.
    pub fn max(&self) -> Option<&str> {
        self.max.as_deref()
    }

    /// `spent` divided by `max`. It is over 1 if calls were approved, or only warned, past the limit.
    pub fn fullness(&self) -> Option<f64> {
        self.fullness
    }

    /// The budget's `window` at the latest spend, if it has one.
    pub fn window(&self) -> Option<Duration> {
        self.window
    }
}

fn fullness(spent: Decimal, max: Decimal) -> Option<f64> {
    if max.is_zero() { Some(1.0) } else { Some(spent.to_f64()? / max.to_f64()?) }
}

impl Serialize for BudgetCounter {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = out.serialize_struct("BudgetCounter", 7)?;
        out.serialize_field("id", self.id())?;
        out.serialize_field("card", self.card())?;
        out.serialize_field("budget", self.budget())?;
        out.serialize_field("key", self.key())?;
        out.serialize_field("spent", self.spent())?;
        out.serialize_field("max", &self.max())?;
        out.serialize_field("window_seconds", &self.window.map(|it| it.as_secs_f64()))?;
        out.end()
    }
}

impl Operations {
    /// The counters of the budgets that have `per`, by card, budget and key. A budget without
    /// `per` is counted in each session, and is not here.
    pub async fn counters(
        &self,
        query: &CounterQuery,
    ) -> Result<Page<BudgetCounter>, OperationsError> {
        let query = query.clone();
        let listing = self.storage.read(move |storage, rows| {
            let now = storage.now();
            let heads =
                storage.store.list_page(&query.prefix(), query.after.as_deref(), MOST_READ)?;
            let (mut has_more, mut last, mut counters) = (heads.len() == MOST_READ, None, vec![]);
            for (group, head) in heads {
                if query.holds(&group) && !head.has_expired(now) {
                    if counters.len() == query.limit {
                        has_more = true;
                        break;
                    }
                    let clocks = Clocks::read(storage, now);
                    counters.push(BudgetCounter::read(&group, head, clocks, rows)?);
                }
                last = Some(group);
            }
            Ok(Page::new(counters, last.filter(|_| has_more)))
        });
        Ok(listing.await?)
    }

    /// Empties the counter with this [`BudgetCounter::id`], and returns it as it was. A call that
    /// spent before the reset gives nothing back after it.
    pub async fn reset(&self, id: &str, by: &str) -> Result<BudgetCounter, OperationsError> {
        let by = operator(by)?;
        let group = self.group_of(id).await?;
        let resetting = self.storage.write(move |storage| reset(storage, &group, &by));
        resetting.await?.ok_or(OperationsError::UnknownCounter)
    }

    async fn group_of(&self, id: &str) -> Result<String, OperationsError> {
        let mut after: Option<String> = None;
        loop {
            let listing = self.storage.read(move |storage, _| {
                storage.store.list_page(COUNTERS, after.as_deref(), MOST_READ)
            });
            let mut heads = listing.await?;
            if let Some((group, _)) = heads.iter().find(|(group, _)| id_of(group) == id) {
                return Ok(group.clone());
            }
            after = Some(heads.pop().ok_or(OperationsError::UnknownCounter)?.0);
        }
    }
}

/// It holds the counter's group, as every spend and give-back does.
fn reset(storage: &Storage, group: &str, by: &str) -> Result<Option<BudgetCounter>, StoreError> {
    storage.transact(&mut [group], |rows, changes| {
        let Some(head) = rows.get(group, HEAD)? else { return Ok(None) };
        let now = storage.now();
        let clocks = Clocks::read(storage, now);
        let emptied = CounterRow::of(&head)?.emptied(clocks)?;
        let before = BudgetCounter::read(group, head, clocks, rows)?;
        changes.push(group, HEAD, None);
        changes.push(group, HEAD, Some(emptied.into_entry()));
        // The log is kept for good, so it names the counter without its key.
        let (id, budget, spent) = (&before.id, quoted(&before.budget), &before.spent);
        let note = Some(format!("the counter {id} of the budget {budget} held {spent}"));
        let record = record(storage, RecordKind::Reset, &before.card, by, now);
        changes.push_record(Record { note, ..record });
        Ok(Some(before))
    })
}
