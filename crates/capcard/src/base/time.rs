//! Points in time and the card's way of writing durations.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Serialize};

/// Microseconds since 1970. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment(i64);

impl Moment {
    pub(crate) fn parse(rfc3339: &str) -> Option<Self> {
        rfc3339.parse::<Timestamp>().ok().map(|time| Self(time.as_microsecond()))
    }

    pub(crate) fn plus(self, duration: Duration) -> Self {
        let latest = Timestamp::MAX.as_microsecond();
        Self(self.0.saturating_add(micros(duration)).min(latest))
    }

    pub(crate) fn shifted(self, micros: i64) -> Self {
        Self(self.0.saturating_add(micros))
    }

    /// Zero if `earlier` is not earlier.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub(crate) fn micros(self) -> i64 {
        self.0
    }

    /// As it is displayed, in a string that does not have to grow.
    pub(crate) fn to_text(self) -> String {
        DateTimePrinter::new().timestamp_to_string(&self.timestamp())
    }

    pub(crate) fn timestamp(self) -> Timestamp {
        let nearest = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_microsecond(self.0).unwrap_or(nearest)
    }
}

fn micros(duration: Duration) -> i64 {
    let seconds = i64::try_from(duration.as_secs()).unwrap_or(i64::MAX);
    seconds.saturating_mul(1_000_000).saturating_add(duration.subsec_micros().into())
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Self(micros(after)),
            Err(before) => Self(-micros(before.duration())),
        }
    }
}

impl From<Moment> for SystemTime {
    fn from(moment: Moment) -> Self {
        let distance = Duration::from_micros(moment.0.unsigned_abs());
        let time = match moment.0 {
            ..0 => UNIX_EPOCH.checked_sub(distance),
            _ => UNIX_EPOCH.checked_add(distance),
        };
        time.unwrap_or(UNIX_EPOCH)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

/// Reads `90s`, `15m`, `1.5h`, `30d`, `250ms` or a run of them, such as `1h30m`.
///
/// It must come to whole milliseconds, since that is how an ask names a budget's window.
pub fn parse_duration(text: &str) -> Option<Duration> {
    parse_fine_duration(text).filter(|length| length.subsec_nanos().is_multiple_of(1_000_000))
}

/// As [`parse_duration`], down to nanoseconds. Nothing is rounded.
pub(crate) fn parse_fine_duration(text: &str) -> Option<Duration> {
    let is_of_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: Option<Duration> = None;
    let mut rest = text;
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c| !is_of_number(c))?);
        let (unit, after) = after.split_at(after.find(is_of_number).unwrap_or(after.len()));
        let millis = match unit {
            "ms" => 1,
            "s" => 1_000,
            "m" => 60_000,
            "h" => 3_600_000,
            "d" => 86_400_000,
            _ => return None,
        };
        total = Some(total.unwrap_or_default().checked_add(times(count, millis)?)?);
        rest = after;
    }
    total.filter(|total| *total <= Duration::from_millis(u64::MAX))
}

/// The decimal `count` times a unit of `millis`.
fn times(count: &str, millis: u64) -> Option<Duration> {
    let (whole, fraction) = count.split_once('.').unwrap_or((count, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let number =
        |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse::<u64>().ok() };
    let fraction = fraction.trim_end_matches('0');
    let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
    let scaled = u128::from(number(fraction)?) * u128::from(millis) * 1_000_000;
    if !scaled.is_multiple_of(divisor) {
        return None;
    }
    let whole = Duration::from_millis(number(whole)?.checked_mul(millis)?);
    whole.checked_add(Duration::from_nanos((scaled / divisor).try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations() {
        assert_eq!(parse_duration("90s"), Some(Duration::from_secs(90)));
        assert_eq!(parse_duration("1h30m"), Some(Duration::from_mins(90)));
        assert_eq!(parse_duration("30d"), Some(Duration::from_hours(720)));
        assert_eq!(parse_duration("1.5h"), Some(Duration::from_mins(90)));
        assert_eq!(parse_duration(".5d1.m0.0010s"), Some(Duration::from_millis(43_260_001)));
        assert_eq!(parse_fine_duration("0.5ms"), Some(Duration::from_micros(500)));
        assert_eq!(parse_fine_duration("0.0000000001s"), None);
        let large = "99999999999999999999d";
        for bad in ["", "5", "h", "-1s", ".h", "1.2.3h", "1,5h", "0.5ms", "1 h", "1w", large] {
            assert_eq!(parse_duration(bad), None, "{bad}");
        }
    }
}
