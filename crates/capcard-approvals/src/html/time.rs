//! Times, as people say them.

use std::time::SystemTime;

use jiff::Timestamp;

pub(crate) struct Time {
    /// Such as `2030-01-01T09:00:00Z`.
    pub(crate) exact: String,
    /// Such as `5 min ago` or `in 23 h`.
    pub(crate) relative: String,
}

impl Time {
    pub(crate) fn new(time: SystemTime, now: SystemTime) -> Self {
        let relative = match now.duration_since(time) {
            Ok(past) if past.as_secs() < 60 => "just now".to_owned(),
            Ok(past) => format!("{} ago", length(past.as_secs())),
            Err(ahead) => format!("in {}", length(ahead.duration().as_secs())),
        };
        let exact = format!("{:.0}", Timestamp::try_from(time).unwrap_or(Timestamp::MAX));
        Self { exact, relative }
    }
}

fn length(seconds: u64) -> String {
    match seconds {
        ..60 => "under a minute".to_owned(),
        60..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}
