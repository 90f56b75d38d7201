//! Which records a command looks at.

use capcard::audit::Record;
use jiff::Timestamp;

use crate::commands::operate::principal::PrincipalFilter;
use crate::input;

/// Filters that keep or drop a call's records together.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Scope {
    /// Only this card's records
    #[arg(long, value_name = "NAME")]
    card: Option<String>,
    /// Only this session's; may be repeated
    #[arg(long, value_name = "ID")]
    session: Vec<String>,
    /// Only this tool's; may be repeated
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    #[command(flatten)]
    principal: PrincipalFilter,
    /// From this RFC 3339 time or UTC date, or from this long ago, such as 24h
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl Scope {
    pub(super) fn holds(&self, record: &Record) -> bool {
        let time = || record.time.parse::<Timestamp>().ok();
        self.card.as_ref().is_none_or(|card| *card == record.card)
            && (self.session.is_empty() || self.session.contains(&record.session))
            && (self.tool.is_empty() || record.tool.iter().any(|tool| self.tool.contains(tool)))
            && self.principal.holds(&record.principal)
            && self.since.is_none_or(|since| time().is_none_or(|time| since <= time))
            && self.until.is_none_or(|until| time().is_none_or(|time| time < until))
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let midnight = || format!("{text}T00:00:00Z").parse().ok();
    let ago = || Timestamp::now().checked_sub(input::duration(text)?.abs()).ok();
    (text.parse().ok().or_else(midnight).or_else(ago))
        .ok_or("a time looks like 2030-01-01T09:00:00Z, 2030-01-01 or 24h")
}
