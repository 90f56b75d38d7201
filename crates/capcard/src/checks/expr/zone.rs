//! Time zones, and times as a clock in one of them shows them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

/// What [`local_time`] reads, for a message.
pub(super) const LOCAL_TIME: &str =
    "a time with no offset, such as '2030-01-31 09:00:00', that its zone neither skips nor repeats";

/// A zone of the IANA database, or a fixed offset.
pub(super) fn named(name: &str) -> Option<TimeZone> {
    if let Some(offset) = offset(name) {
        return Some(TimeZone::fixed(offset));
    }
    // The machine's files are never read, so that every process comes to the same verdict.
    TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown())
}

/// Reads `+02:00`, `-03:30` or `02:00`.
fn offset(text: &str) -> Option<Offset> {
    let size = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (hours, minutes) = size.split_once(':').filter(|_| has_form(size, "00:00"))?;
    let (hours, minutes): (i32, i32) = (hours.parse().ok()?, minutes.parse().ok()?);
    if hours > 23 || minutes > 59 {
        return None;
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    Offset::from_seconds(sign * (hours * 3_600 + minutes * 60)).ok()
}

/// The one moment at which clocks in `zone` show `text`. A date alone is the start of that day.
pub(super) fn local_time(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    // The form is checked first, since the parser would pass over an offset or another zone.
    let is_date = has_form(text, "0000-00-00");
    let has_time = match text.split_once('.') {
        Some((whole, fraction)) => {
            has_form(whole, "0000-00-00T00:00:00")
                && fraction.bytes().all(|byte| byte.is_ascii_digit())
        }
        None => has_form(text, "0000-00-00T00:00:00") || has_form(text, "0000-00-00T00:00"),
    };
    if !is_date && !has_time {
        return None;
    }
    let shown: DateTime = text.parse().ok()?;
    let moments = zone.to_ambiguous_timestamp(shown);
    if is_date {
        // Some zones change their clocks at midnight, and a few have skipped a whole day.
        moments.compatible().ok().filter(|&start| zone.to_datetime(start).date() == shown.date())
    } else {
        moments.unambiguous().ok()
    }
}

/// In `form`, `0` stands for any digit, and `T` also for `t` or a space.
fn has_form(text: &str, form: &str) -> bool {
    text.len() == form.len()
        && text.bytes().zip(form.bytes()).all(|(byte, wanted)| match wanted {
            b'0' => byte.is_ascii_digit(),
            b'T' => matches!(byte, b'T' | b't' | b' '),
            _ => byte == wanted,
        })
}
