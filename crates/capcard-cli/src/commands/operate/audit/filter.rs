//! Which records a command looks at.

use capcard::audit::Record;
use capcard::store::StoreError;
use capcard_store::{AuditLog, Head, Logged};
use jiff::Timestamp;

use crate::commands::operate::principal::PrincipalFilter;
use crate::{input, output};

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
    /// Only records after this number or head; a store does not read the others
    #[arg(long, value_name = "SEQ", value_parser = seq)]
    after: Option<u64>,
}

impl Scope {
    /// The records to look at. Counts and comparisons would mislead if a trim went unmentioned.
    pub(super) fn read(
        &self,
        log: &AuditLog,
    ) -> Result<impl Iterator<Item = Result<Logged, StoreError>>, StoreError> {
        let mut records =
            self.after.map_or_else(|| log.records(), |seq| log.records_after(seq))?.peekable();
        if self.after.is_none()
            && let Some(Ok(first)) = records.peek()
            && first.seq() > 1
        {
            output::note(format!(
                "this log starts at record {}; older ones are not included",
                first.seq()
            ));
        }
        let mut has_noted = false;
        Ok(records.inspect(move |logged| {
            if let Ok(logged) = logged
                && !logged.is_chained()
                && !has_noted
            {
                has_noted = true;
                output::note(format!(
                    "the records from {} on are not yet chained, and their numbers may change",
                    logged.seq()
                ));
            }
        }))
    }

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

pub(super) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let midnight = || format!("{text}T00:00:00Z").parse().ok();
    let ago = || Timestamp::now().checked_sub(input::duration(text)?.abs()).ok();
    (text.parse().ok().or_else(midnight).or_else(ago))
        .ok_or("a time looks like 2030-01-01T09:00:00Z, 2030-01-01 or 24h")
}

pub(super) fn seq(text: &str) -> Result<u64, &'static str> {
    let of_head = |_| text.parse::<Head>().map(|head| head.seq());
    text.parse().or_else(of_head).map_err(|_| "give a record's number, or a head")
}
