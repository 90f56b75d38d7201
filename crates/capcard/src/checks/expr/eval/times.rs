//! Evaluates the functions that take a time zone.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;

use super::{Evaluator, Outcome, invalid};
use crate::checks::expr::{Function, zone};

/// What it takes to find a zone, and its offset at one time.
const STEPS_A_ZONE: usize = 16;

impl Evaluator<'_> {
    fn zone(&mut self, function: Function, name: &str) -> Outcome<TimeZone> {
        self.spend(STEPS_A_ZONE)?;
        zone::named(name).ok_or_else(|| invalid(function, "a time zone"))
    }

    /// `timestamp(text, zone)`.
    pub(super) fn local_time(&mut self, text: &str, zone: &str) -> Outcome<Timestamp> {
        let zone = self.zone(Function::Timestamp, zone)?;
        zone::local_time(text, &zone).ok_or_else(|| invalid(Function::Timestamp, zone::LOCAL_TIME))
    }

    /// What `getter` reads from a clock in `zone`, or else in UTC.
    pub(super) fn time_field(
        &mut self,
        getter: Function,
        time: Timestamp,
        zone: Option<&str>,
    ) -> Outcome<Decimal> {
        let zone = match zone {
            Some(name) => self.zone(getter, name)?,
            None => TimeZone::UTC,
        };
        let shown = zone.to_datetime(time);
        Ok(match getter {
            Function::GetHours => shown.hour().into(),
            Function::GetMinutes => shown.minute().into(),
            Function::GetDayOfWeek => shown.weekday().to_sunday_zero_offset().into(),
            Function::GetDate => shown.day().into(),
            Function::GetMonth => (shown.month() - 1).into(),
            _ => shown.year().into(),
        })
    }
}
