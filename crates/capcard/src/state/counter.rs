//! A budget's counter over a sliding window.
//!
//! The head holds the running total and the newest spends, and older spends lie in pages. Each
//! spend is read at most once more, as it leaves the window, so a check costs the same at any size.
//! A chapter is 64 pages, and has a row with its sum, so that a burst leaves without being read.

use std::time::Duration;

use compact_str::{CompactString, ToCompactString, format_compact};
use rust_decimal::Decimal;

use super::{keys, read};
use crate::base::time::Moment;
use crate::checks::expr::add_exactly;
use crate::store::{
    Amount, Changes, CounterRow, Entry, HEAD, Reserved, Rows, Spend, SpendPage, StoreError, Stored,
};

const PAGE: u64 = 64;
const PAGES_A_CHAPTER: u64 = 64;
const CHAPTER: u64 = PAGE * PAGES_A_CHAPTER;

/// How many pages that have left the window one spend deletes.
const SWEEP: u64 = 8;

/// The row of a full chapter: one spend, of its sum, at the time of its last.
fn chapter_item(number: u64) -> CompactString {
    format_compact!("c/{number}")
}

/// A counter, less the spends that have left its window.
#[derive(Debug)]
pub(super) struct Counter {
    group: String,
    /// `None` if nothing in it counts any more.
    head: Option<Entry>,
    pub(super) total: Decimal,
    first: u64,
    first_at: Moment,
}

impl Counter {
    pub(super) fn load(
        rows: &mut dyn Rows,
        group: String,
        window: Option<Duration>,
        now: Moment,
    ) -> Result<Self, StoreError> {
        let mut counter = Self { group, head: None, total: Decimal::ZERO, first: 0, first_at: now };
        let Some(head) = rows.get(&counter.group, HEAD)? else { return Ok(counter) };
        let row = CounterRow::of(&head)?;
        let has_left = |at: Moment| window.is_some_and(|window| at.plus(window) <= now);
        if row.tail.last().is_none_or(|newest| has_left(newest.0)) {
            return Ok(counter);
        }
        (counter.total, counter.first, counter.first_at) = (row.total.0, row.first, row.first_at);
        while has_left(counter.first_at) {
            if counter.first.is_multiple_of(CHAPTER)
                && counter.first + CHAPTER <= row.pages * PAGE
                && let Some(sum) =
                    rows.get(&counter.group, &chapter_item(counter.first / CHAPTER))?
                && let [Spend(last, Amount(sum))] = *SpendPage::of(&sum)?.0
                && has_left(last)
            {
                counter.total = counter.total.checked_sub(sum).unwrap_or(counter.total);
                counter.first += CHAPTER;
                continue;
            }
            let number = counter.first / PAGE;
            let page;
            let spends = if number < row.pages {
                // Outside a transaction it may be gone. Counting too much refuses more, not less.
                let Some(found) = rows.get(&counter.group, &number.to_compact_string())? else {
                    break;
                };
                page = found;
                &SpendPage::of(&page)?.0
            } else {
                &row.tail
            };
            let before = counter.first;
            for &Spend(at, Amount(amount)) in spends.iter().skip((before % PAGE) as usize) {
                counter.first_at = at;
                if !has_left(at) {
                    break;
                }
                counter.total = counter.total.checked_sub(amount).unwrap_or(counter.total);
                counter.first += 1;
            }
            if counter.first == before {
                break;
            }
        }
        Ok(Self { head: Some(head), ..counter })
    }

    pub(super) fn spend(
        self,
        amount: Decimal,
        window: Option<Duration>,
        now: Moment,
        changes: &mut Changes,
    ) -> Result<Reserved, StoreError> {
        let Self { group, head, total, first, first_at } = self;
        let mut row = match head {
            Some(head) => CounterRow::of(&head)?.clone(),
            None => {
                changes.push(&group, HEAD, None);
                let (life, chapter) = (keys::random_life()?, Some(Amount::default()));
                CounterRow { life, chapter, ..CounterRow::default() }
            }
        };
        for left in row.swept..(first / PAGE).min(row.swept + SWEEP) {
            changes.push(&group, &left.to_compact_string(), None);
            if left.is_multiple_of(PAGES_A_CHAPTER) {
                changes.push(&group, &chapter_item(left / PAGES_A_CHAPTER), None);
            }
            row.swept = left + 1;
        }
        let sum = |a| add_exactly(a, amount).ok_or_else(|| StoreError::new("a counter overflows"));
        (row.total, row.first, row.first_at) = (Amount(sum(total)?), first, first_at);
        // Replicas' clocks differ, and spends must stay in order.
        let at = row.tail.last().map_or(now, |newest| newest.0.max(now));
        match row.tail.last_mut() {
            Some(newest) if window.is_none() || newest.0 == at => {
                *newest = Spend(at, Amount(sum(newest.1.0)?));
            }
            _ => {
                if row.tail.len() as u64 == PAGE {
                    row.turn_page(&group, changes);
                }
                row.tail.push(Spend(at, Amount(amount)));
            }
        }
        row.chapter = row.chapter.and_then(|sum| add_exactly(sum.0, amount)).map(Amount);
        row.expires = window.map(|window| at.plus(window));
        let (life, spend) = (row.life, row.pages * PAGE + row.tail.len() as u64 - 1);
        changes.push(&group, HEAD, Some(row.into_entry()));
        Ok(Reserved::Counter { group: group.into(), life, spend, amount: Amount(amount) })
    }
}

impl CounterRow {
    fn turn_page(&mut self, group: &str, changes: &mut Changes) {
        let (spends, chapter) = (std::mem::take(&mut self.tail), self.pages / PAGES_A_CHAPTER);
        if (self.pages + 1).is_multiple_of(PAGES_A_CHAPTER)
            && let (Some(sum), Some(last)) = (self.chapter.replace(Amount::default()), spends.last())
            // A chapter that has begun to leave is never skipped whole.
            && self.first <= chapter * CHAPTER
        {
            let sum = SpendPage(vec![Spend(last.0, sum)]).into_entry();
            changes.push(group, &chapter_item(chapter), Some(sum));
        }
        changes.push(group, &self.pages.to_compact_string(), Some(SpendPage(spends).into_entry()));
        self.pages += 1;
    }
}

/// Takes `amount` out of a spend, unless that has left the window.
pub(super) fn give_back(
    rows: &mut dyn Rows,
    group: &str,
    life: u64,
    spend: u64,
    amount: Decimal,
    changes: &mut Changes,
) -> Result<(), StoreError> {
    let row: Option<CounterRow> = read(rows, group, HEAD)?;
    let Some(mut row) = row.filter(|row| row.life == life && spend >= row.first) else {
        return Ok(());
    };
    let (number, at) = (spend / PAGE, (spend % PAGE) as usize);
    let mut lessen = |item: CompactString, at: usize| {
        let Some(mut page) = read::<SpendPage>(rows, group, &item)? else { return Ok(()) };
        if let Some(spend) = page.0.get_mut(at) {
            spend.1.lessen(amount);
        }
        changes.push(group, &item, Some(page.into_entry()));
        Ok::<(), StoreError>(())
    };
    if number < row.pages {
        lessen(number.to_compact_string(), at)?;
    } else if let Some(spend) = row.tail.get_mut(at) {
        spend.1.lessen(amount);
    }
    if spend / CHAPTER < row.pages / PAGES_A_CHAPTER {
        lessen(chapter_item(spend / CHAPTER), 0)?;
    } else if let Some(sum) = &mut row.chapter {
        sum.lessen(amount);
    }
    row.total.lessen(amount);
    changes.push(group, HEAD, Some(row.into_entry()));
    Ok(())
}

impl Amount {
    pub(super) fn lessen(&mut self, by: Decimal) {
        self.0 = self.0.checked_sub(by).unwrap_or(self.0).max(Decimal::ZERO);
    }
}
