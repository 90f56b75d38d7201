//! A budget's counter over a sliding window, shared by dispatchers whose clocks may differ.
//!
//! Each spend counts by its own time, so a counter has one log for each clock that has written to
//! it. Nearly always that is one. No spend is deleted while it counts by the store's clock.

mod log;

use std::iter::once;
use std::time::Duration;

use compact_str::CompactString;
use rust_decimal::Decimal;
use smallvec::SmallVec;

use self::log::Pages;
use super::{Storage, keys, read};
use crate::base::time::Moment;
use crate::card::policy::Budget;
use crate::store::{
    Amount, Changes, CounterLabel, CounterRow, Cursor, Entry, HEAD, Reserved, Rows, StoreError,
    Stored,
};

/// A spend that is at most this much out of order takes the newest one's time.
const JITTER: Duration = Duration::from_secs(1);
/// Clocks that are ahead by amounts that differ by less than this share a log.
const SAME_CLOCK: Duration = Duration::from_mins(1);
/// Past this a spend joins the log that suits it best, where it may count for longer.
const MOST_LOGS: usize = 8;

/// The clocks at one instant.
#[derive(Debug, Clone, Copy)]
pub(super) struct Clocks {
    now: Moment,
    store: Moment,
    /// Whether a transcript has set `now`. It keeps to its own time, which may yet go back.
    is_stated: bool,
}

impl Clocks {
    pub(super) fn read(storage: &Storage, now: Moment) -> Self {
        Self { now, store: storage.store_time(now), is_stated: storage.transcript_time().is_some() }
    }

    fn offset(self) -> i64 {
        self.now.micros().saturating_sub(self.store.micros())
    }

    /// The log of a clock that is ahead is read by that clock, or its spends would count until that
    /// future came. A host that simulates time reads its own past by its own clock.
    #[inline]
    fn reading_time(self, log: &CounterRow, window: Option<Duration>) -> Moment {
        let is_simulated = self.offset().unsigned_abs() > JITTER.as_secs() * 1_000_000;
        if self.is_stated || (is_simulated && log.newest() <= self.now) {
            return self.now;
        }
        match self.really_ended(log, window) {
            Some(end) => self.now.max(end),
            None => self.now.max(self.store.shifted(log.clock_offset)),
        }
    }

    /// The end of a log's last window by its own times, if a window has really passed since then.
    fn really_ended(self, log: &CounterRow, window: Option<Duration>) -> Option<Moment> {
        let (written, window) = log.written.zip(window)?;
        (written.plus(window) <= self.store).then(|| log.newest().plus(window))
    }

    /// What has left `log` by then counts for nobody.
    fn deletion_time(self, log: &CounterRow, window: Option<Duration>) -> Option<Moment> {
        let by_store =
            self.really_ended(log, window).unwrap_or(self.store.shifted(log.clock_offset.max(0)));
        (!self.is_stated).then(|| by_store.min(self.reading_time(log, window)))
    }

    fn may_delete(self, log: &CounterRow, window: Option<Duration>) -> bool {
        self.deletion_time(log, window).is_some_and(|time| log.has_all_left(window, time))
    }
}

impl CounterRow {
    fn logs(&self) -> impl Iterator<Item = &Self> {
        once(self).chain(&self.others)
    }

    fn with_room_for_a_spend(&self) -> Self {
        let mut tail = Vec::with_capacity(self.tail.len() + 1);
        tail.extend_from_slice(&self.tail);
        Self { tail, others: self.others.clone(), label: None, ..*self }
    }

    fn log_mut(&mut self, position: usize) -> Option<&mut Self> {
        match position.checked_sub(1) {
            None => Some(self),
            Some(other) => self.others.get_mut(other),
        }
    }

    fn empty(clocks: Clocks) -> Result<Self, StoreError> {
        Ok(Self {
            life: keys::random_life()?,
            first_at: clocks.now,
            chapter: Some(Amount::default()),
            clock_offset: clocks.offset(),
            ..Self::default()
        })
    }

    /// The window of its latest spend. Every release has set the expiry from that.
    pub(super) fn window(&self) -> Option<Duration> {
        let newest = self.logs().map(Self::newest).max()?;
        Some(self.expires?.since(newest))
    }

    /// An empty counter of the same budget. It has a new life, so no earlier spend is given back to it.
    pub(super) fn emptied(&self, clocks: Clocks) -> Result<Self, StoreError> {
        let expires = self.window().map(|window| clocks.now.plus(window));
        Ok(Self { expires, label: self.label.clone(), ..Self::empty(clocks)? })
    }

    /// The position of the log that a spend made now joins; `None` if it needs a new one.
    fn log_for(&self, clocks: Clocks) -> Option<usize> {
        let lead = |offset: i64| Duration::from_micros(offset.try_into().unwrap_or(0));
        let own_lead = lead(clocks.offset());
        let in_order =
            || self.logs().enumerate().filter(|(_, it)| it.newest() <= clocks.now.plus(JITTER));
        let newest = |(_, log): &(usize, &Self)| log.newest();
        let of_this_clock =
            in_order().filter(|(_, log)| lead(log.clock_offset).abs_diff(own_lead) < SAME_CLOCK);
        // Clocks that are ahead must not take the room of those that are right.
        let room = if own_lead < SAME_CLOCK { 2 * MOST_LOGS } else { MOST_LOGS };
        let chosen = match of_this_clock.max_by_key(newest) {
            None if self.logs().count() < room => None,
            None => in_order().max_by_key(newest).or(self.logs().enumerate().min_by_key(newest)),
            own => own,
        };
        chosen.map(|(position, _)| position)
    }
}

fn pages<'a>(group: &'a str, position: usize, log: &CounterRow) -> Pages<'a> {
    Pages { group, life: (position > 0).then_some(log.life) }
}

/// A counter, less the spends that have left its window, or as many of them as had to be read.
#[derive(Debug)]
pub(super) struct Counter {
    group: CompactString,
    head: Option<Entry>,
    pub(super) total: Decimal,
    /// One for each log.
    cursors: SmallVec<[Cursor; 1]>,
}

impl Counter {
    /// It stops at a total that `fits`, so a check after a quiet time does not read all that has left.
    pub(super) fn load(
        rows: &mut dyn Rows,
        group: CompactString,
        window: Option<Duration>,
        clocks: Clocks,
        fits: impl Fn(Decimal) -> bool,
    ) -> Result<Self, StoreError> {
        let head = rows.get(&group, HEAD)?;
        Self::with_head(rows, group, head, window, clocks, fits)
    }

    #[inline]
    pub(super) fn with_head(
        rows: &mut dyn Rows,
        group: CompactString,
        head: Option<Entry>,
        window: Option<Duration>,
        clocks: Clocks,
        fits: impl Fn(Decimal) -> bool,
    ) -> Result<Self, StoreError> {
        let mut cursors: SmallVec<[Cursor; 1]> = SmallVec::new();
        if let Some(row) = head.as_ref().map(CounterRow::of).transpose()? {
            for log in row.logs() {
                cursors.push(log.known_cursor(clocks.reading_time(log, window), window));
            }
            for (position, log) in row.logs().enumerate() {
                let is_enough = |own| {
                    let others = cursors.iter().enumerate().filter(|(at, _)| *at != position);
                    fits(others.fold(own, |sum: Decimal, (_, it)| sum.saturating_add(it.total.0)))
                };
                let Some(&known) = cursors.get(position) else { break };
                let read =
                    log.walk(known, window, pages(&group, position, log), rows, is_enough)?;
                if let Some(cursor) = cursors.get_mut(position) {
                    *cursor = read;
                }
            }
        }
        let totals = cursors.iter().map(|cursor| cursor.total.0);
        let total = totals.reduce(Decimal::saturating_add).unwrap_or_default();
        Ok(Self { group, head, total, cursors })
    }

    pub(super) fn spend(
        self,
        amount: Decimal,
        budget: &Budget,
        max: Decimal,
        clocks: Clocks,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<Reserved, StoreError> {
        let Self { group, head, mut cursors, .. } = self;
        let window = budget.window;
        let mut row = match head.as_ref().map(CounterRow::of).transpose()? {
            Some(row) if !row.logs().all(|log| clocks.may_delete(log, window)) => {
                row.with_room_for_a_spend()
            }
            _ => {
                changes.push(&group, HEAD, None);
                cursors.clear();
                CounterRow::empty(clocks)?
            }
        };
        let position = match if window.is_some() { row.log_for(clocks) } else { Some(0) } {
            Some(position) => position,
            None => {
                row.others.push(CounterRow::empty(clocks)?);
                row.others.len()
            }
        };
        let log = row.log_mut(position).ok_or_else(|| StoreError::new("a counter is damaged"))?;
        let (pages, life) = (pages(&group, position, log), log.life);
        log.clock_offset = log.clock_offset.min(clocks.offset());
        if let Some(&read) = cursors.get(position) {
            let read = log.walk(read, window, pages, rows, |_| false)?;
            let kept = match clocks.deletion_time(log, window) {
                Some(time) if time >= read.as_of => Some(read),
                Some(time) => {
                    Some(log.walk(log.known_cursor(time, window), window, pages, rows, |_| false)?)
                }
                None => None,
            };
            if let Some(Cursor { total, first, first_at, .. }) = kept {
                (log.total, log.first, log.first_at) = (total, first, first_at);
            }
            log.cursor = Some(read).filter(|read| read.first > log.first);
        }
        log.sweep(log.first, pages, changes);
        let spend = log.append(amount, window, clocks.now, pages, changes)?;
        log.written = (log.newest() > clocks.store.plus(JITTER)).then_some(clocks.store);
        row.others.retain_mut(|log| {
            let is_over = log.life != life && clocks.may_delete(log, window);
            if is_over {
                log.sweep(u64::MAX, Pages { group: &group, life: Some(log.life) }, changes);
            }
            !is_over || log.swept < log.pages
        });
        let newest = row.logs().map(CounterRow::newest).max();
        row.expires = newest.zip(window).map(|(newest, window)| newest.plus(window));
        let (card, budget) = (budget.card.clone(), budget.name.clone());
        row.label = Some(CounterLabel { card, budget, max: Amount(max) });
        changes.push_head(group.clone(), Some(row.into_entry()));
        Ok(Reserved::Counter { group, life, spend, amount: Amount(amount) })
    }
}

/// Takes `amount` out of a spend in the log with this `life`, unless that has left the window.
pub(super) fn give_back(
    rows: &mut dyn Rows,
    group: &str,
    life: u64,
    spend: u64,
    amount: Decimal,
    changes: &mut Changes,
) -> Result<(), StoreError> {
    let Some(mut row) = read::<CounterRow>(rows, group, HEAD)? else { return Ok(()) };
    let Some(position) = row.logs().position(|log| log.life == life) else { return Ok(()) };
    if let Some(log) = row.log_mut(position) {
        let pages = pages(group, position, log);
        log.lessen(spend, amount, pages, rows, changes)?;
    }
    changes.push(group, HEAD, Some(row.into_entry()));
    Ok(())
}
