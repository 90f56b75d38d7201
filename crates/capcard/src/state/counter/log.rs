//! One log of spends, in the order of their times.
//!
//! The head holds the running total and the newest spends, and older spends lie in pages. Each
//! spend is read at most once more, as it leaves the window, so a check costs the same at any size.
//! A chapter is 64 pages, and has a row with its sum, so that a burst leaves without being read.

use std::time::Duration;

use compact_str::{CompactString, format_compact};
use rust_decimal::Decimal;

use crate::base::time::Moment;
use crate::checks::expr::add_exactly;
use crate::state::read;
use crate::store::{
    Amount, Changes, CounterRow, Cursor, Rows, Spend, SpendPage, StoreError, Stored,
};

const PAGE: u64 = 64;
const PAGES_A_CHAPTER: u64 = 64;
const CHAPTER: u64 = PAGE * PAGES_A_CHAPTER;
/// How many pages that have left the window one spend deletes.
const SWEEP: u64 = 8;

/// Names the rows of one log.
#[derive(Clone, Copy)]
pub(super) struct Pages<'a> {
    pub(super) group: &'a str,
    /// `None` for the counter's first log.
    pub(super) life: Option<u64>,
}

impl Pages<'_> {
    fn item(self, kind: &str, number: u64) -> CompactString {
        match self.life {
            None => format_compact!("{kind}{number}"),
            Some(life) => format_compact!("{life:x}/{kind}{number}"),
        }
    }

    fn page(self, number: u64) -> CompactString {
        self.item("", number)
    }

    /// The row of a full chapter: one spend, of its sum, at the time of its last.
    fn chapter(self, number: u64) -> CompactString {
        self.item("c/", number)
    }
}

fn has_left(at: Moment, window: Option<Duration>, as_of: Moment) -> bool {
    window.is_some_and(|window| at.plus(window) <= as_of)
}

impl CounterRow {
    pub(super) fn newest(&self) -> Moment {
        self.tail.last().map_or(self.first_at, |newest| newest.0)
    }

    pub(super) fn has_all_left(&self, window: Option<Duration>, as_of: Moment) -> bool {
        self.tail.last().is_none_or(|newest| has_left(newest.0, window, as_of))
    }

    fn count(&self) -> u64 {
        self.pages * PAGE + self.tail.len() as u64
    }

    /// How far the window is known to have moved by the time `as_of`, with no page read.
    #[inline]
    pub(super) fn known_cursor(&self, as_of: Moment, window: Option<Duration>) -> Cursor {
        if self.has_all_left(window, as_of) {
            let (total, first, first_at) = (Amount::default(), self.count(), self.newest());
            return Cursor { as_of, total, first, first_at };
        }
        match self.cursor {
            Some(later) if later.as_of <= as_of && window.is_some() => Cursor { as_of, ..later },
            _ => Cursor { as_of, total: self.total, first: self.first, first_at: self.first_at },
        }
    }

    /// Moves `cursor` past the spends that have left, until its total `is_enough`.
    #[inline]
    pub(super) fn walk(
        &self,
        mut cursor: Cursor,
        window: Option<Duration>,
        pages: Pages<'_>,
        rows: &mut dyn Rows,
        is_enough: impl Fn(Decimal) -> bool,
    ) -> Result<Cursor, StoreError> {
        while has_left(cursor.first_at, window, cursor.as_of)
            && cursor.first < self.count()
            && !is_enough(cursor.total.0)
        {
            if !self.advance(&mut cursor, window, pages, rows)? {
                break;
            }
        }
        Ok(cursor)
    }

    /// Moves past a chapter or within a page, and says whether it moved.
    fn advance(
        &self,
        cursor: &mut Cursor,
        window: Option<Duration>,
        pages: Pages<'_>,
        rows: &mut dyn Rows,
    ) -> Result<bool, StoreError> {
        let before = cursor.first;
        if before.is_multiple_of(CHAPTER)
            && before + CHAPTER <= self.pages * PAGE
            && let Some(sum) = rows.get(pages.group, &pages.chapter(before / CHAPTER))?
            && let [Spend(last, Amount(sum))] = *SpendPage::of(&sum)?.0
            && has_left(last, window, cursor.as_of)
        {
            cursor.total.lessen(sum);
            cursor.first += CHAPTER;
            return Ok(true);
        }
        let page;
        let spends = if before / PAGE < self.pages {
            // Outside a transaction it may be gone. Counting too much refuses more, not less.
            let Some(found) = rows.get(pages.group, &pages.page(before / PAGE))? else {
                return Ok(false);
            };
            page = found;
            &SpendPage::of(&page)?.0
        } else {
            &self.tail
        };
        for &Spend(at, Amount(amount)) in spends.iter().skip((before % PAGE) as usize) {
            cursor.first_at = at;
            if !has_left(at, window, cursor.as_of) {
                break;
            }
            cursor.total.lessen(amount);
            cursor.first += 1;
        }
        Ok(cursor.first > before)
    }

    /// Deletes a few of the pages that hold only spends before the one numbered `first`.
    pub(super) fn sweep(&mut self, first: u64, pages: Pages<'_>, changes: &mut Changes) {
        for left in self.swept..(first / PAGE).min(self.pages).min(self.swept + SWEEP) {
            changes.push(pages.group, &pages.page(left), None);
            if left.is_multiple_of(PAGES_A_CHAPTER) {
                changes.push(pages.group, &pages.chapter(left / PAGES_A_CHAPTER), None);
            }
            self.swept = left + 1;
        }
    }

    /// Adds a spend, no earlier than the newest, and returns its number.
    pub(super) fn append(
        &mut self,
        amount: Decimal,
        window: Option<Duration>,
        now: Moment,
        pages: Pages<'_>,
        changes: &mut Changes,
    ) -> Result<u64, StoreError> {
        let plus = |sum: Amount| {
            let sum = add_exactly(sum.0, amount).map(Amount);
            sum.ok_or_else(|| StoreError::new("a counter overflows"))
        };
        self.total = plus(self.total)?;
        if let Some(cursor) = &mut self.cursor {
            cursor.total = plus(cursor.total)?;
        }
        let at = self.tail.last().map_or(now, |newest| newest.0.max(now));
        // A spend that has left the window takes in no later one.
        let is_newest_counted = self.cursor.map_or(self.first, |it| it.first) < self.count();
        match self.tail.last_mut() {
            Some(newest) if is_newest_counted && (window.is_none() || newest.0 == at) => {
                *newest = Spend(at, plus(newest.1)?);
            }
            _ => {
                if self.tail.len() as u64 == PAGE {
                    self.turn_page(pages, changes);
                }
                self.tail.push(Spend(at, Amount(amount)));
            }
        }
        self.chapter = self.chapter.and_then(|sum| plus(sum).ok());
        Ok(self.count() - 1)
    }

    fn turn_page(&mut self, pages: Pages<'_>, changes: &mut Changes) {
        let (spends, chapter) = (std::mem::take(&mut self.tail), self.pages / PAGES_A_CHAPTER);
        if (self.pages + 1).is_multiple_of(PAGES_A_CHAPTER)
            && let (Some(sum), Some(last)) = (self.chapter.replace(Amount::default()), spends.last())
            // A chapter that has begun to leave is never skipped whole.
            && self.first <= chapter * CHAPTER
        {
            let sum = SpendPage(vec![Spend(last.0, sum)]).into_entry();
            changes.push(pages.group, &pages.chapter(chapter), Some(sum));
        }
        changes.push(pages.group, &pages.page(self.pages), Some(SpendPage(spends).into_entry()));
        self.pages += 1;
    }

    /// Takes `amount` out of a spend, unless that has left the window.
    pub(super) fn lessen(
        &mut self,
        spend: u64,
        amount: Decimal,
        pages: Pages<'_>,
        rows: &mut dyn Rows,
        changes: &mut Changes,
    ) -> Result<(), StoreError> {
        if spend < self.first {
            return Ok(());
        }
        let (number, at) = (spend / PAGE, (spend % PAGE) as usize);
        let mut lessen_stored = |item: CompactString, at: usize| {
            let Some(mut page) = read::<SpendPage>(rows, pages.group, &item)? else {
                return Ok(());
            };
            if let Some(spend) = page.0.get_mut(at) {
                spend.1.lessen(amount);
            }
            changes.push(pages.group, &item, Some(page.into_entry()));
            Ok::<(), StoreError>(())
        };
        if number < self.pages {
            lessen_stored(pages.page(number), at)?;
        } else if let Some(spend) = self.tail.get_mut(at) {
            spend.1.lessen(amount);
        }
        if spend / CHAPTER < self.pages / PAGES_A_CHAPTER {
            lessen_stored(pages.chapter(spend / CHAPTER), 0)?;
        } else if let Some(sum) = &mut self.chapter {
            sum.lessen(amount);
        }
        self.total.lessen(amount);
        if let Some(cursor) = self.cursor.as_mut().filter(|cursor| spend >= cursor.first) {
            cursor.total.lessen(amount);
        }
        Ok(())
    }
}

impl Amount {
    pub(in crate::state) fn lessen(&mut self, by: Decimal) {
        self.0 = self.0.checked_sub(by).unwrap_or(self.0).max(Decimal::ZERO);
    }
}
