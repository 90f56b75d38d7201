//! What people answered: the kinds of answer, and how each ask fares.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use capcard::audit::{Record, RecordKind};
use capcard::{Decision, reason};
use jiff::Timestamp;
use serde::Serialize;

/// What became of one person's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AnswerKind {
    /// It was the last approval that the ticket needed.
    Approved,
    /// It counted, and more were needed.
    Partial,
    Rejected,
    /// It did not count.
    Refused,
}

impl AnswerKind {
    pub(super) const ALL: [Self; 4] =
        [Self::Approved, Self::Partial, Self::Rejected, Self::Refused];

    /// `None` if the record is not an answer.
    pub(super) fn of(record: &Record) -> Option<Self> {
        if record.kind != RecordKind::Answer {
            return None;
        }
        Some(match (record.outcome.as_deref(), record.decision) {
            (Some("pending"), _) => Self::Partial,
            (Some(_), _) => Self::Refused,
            (None, Some(Decision::Allow)) => Self::Approved,
            (None, _) => Self::Rejected,
        })
    }

    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Partial => "partial",
            Self::Rejected => "rejected",
            Self::Refused => "refused",
        }
    }
}

/// The tickets of a log, by their ids.
#[derive(Default)]
pub(super) struct Tickets(HashMap<String, LoggedTicket>);

struct LoggedTicket {
    card: String,
    tool: String,
    reasons: BTreeSet<String>,
    opened: Option<Timestamp>,
    /// `None` until it is decided. A rejection can follow an approval, and then holds.
    is_approved: Option<bool>,
    /// From its opening to the first answer that decided it.
    seconds: Option<f64>,
    /// Whether the filters keep its opening, or an answer that counted.
    is_counted: bool,
}

/// How the tickets that showed one ask ended.
#[derive(Default, Serialize)]
pub(super) struct AskReport {
    pub(super) card: String,
    pub(super) tool: String,
    pub(super) reason: String,
    pub(super) asked: u64,
    pub(super) approved: u64,
    pub(super) rejected: u64,
    pub(super) undecided: u64,
    /// Of those that were decided.
    pub(super) approval_rate: Option<f64>,
    pub(super) median_seconds: Option<f64>,
    pub(super) longest_seconds: Option<f64>,
}

impl Tickets {
    pub(super) fn add(&mut self, record: &Record, is_counted: bool) {
        let Some(id) = &record.ticket else { return };
        let time = record.time.parse::<Timestamp>().ok();
        if (record.kind, record.decision) == (RecordKind::Decision, Some(Decision::NeedsApproval)) {
            // A call that is made again while it waits has the same ticket, and asks nobody anew.
            self.0.entry(id.clone()).or_insert_with(|| LoggedTicket {
                card: record.card.clone(),
                tool: record.tool.clone().unwrap_or_default(),
                reasons: record.asks.iter().chain(&record.reason).cloned().collect(),
                opened: time,
                is_approved: None,
                seconds: None,
                is_counted,
            });
            return;
        }
        let Some(ticket) = self.0.get_mut(id) else { return };
        match AnswerKind::of(record) {
            Some(AnswerKind::Refused) => {}
            Some(AnswerKind::Partial) => ticket.is_counted |= is_counted,
            Some(answer) => {
                ticket.is_counted |= is_counted;
                ticket.is_approved = Some(answer == AnswerKind::Approved);
                let waited = time.zip(ticket.opened).map(|(end, start)| end.duration_since(start));
                ticket.seconds = ticket.seconds.or(waited.map(|it| it.as_secs_f64().max(0.0)));
            }
            // An audit file lacks the answers that were given elsewhere, but has their effects.
            None if record.kind != RecordKind::Decision => {}
            None if record.decision == Some(Decision::Allow) => ticket.is_approved = Some(true),
            None if record.reason.as_deref() == Some(reason::APPROVAL_REJECTED) => {
                ticket.is_approved = Some(false);
            }
            None => {}
        }
    }

    /// One for each card, tool and reason, the most frequent first.
    pub(super) fn asks(&self) -> Vec<AskReport> {
        let mut by_ask: BTreeMap<[&str; 3], Vec<&LoggedTicket>> = BTreeMap::new();
        for ticket in self.0.values().filter(|it| it.is_counted) {
            for reason in &ticket.reasons {
                by_ask.entry([&ticket.card, &ticket.tool, reason]).or_default().push(ticket);
            }
        }
        let mut reports: Vec<_> = by_ask.iter().map(|(&ask, it)| AskReport::of(ask, it)).collect();
        reports.sort_by_key(|report| std::cmp::Reverse(report.asked));
        reports
    }
}

impl AskReport {
    fn of(ask: [&str; 3], tickets: &[&LoggedTicket]) -> Self {
        let [card, tool, reason] = ask.map(str::to_owned);
        let count = |state| tickets.iter().filter(|it| it.is_approved == state).count() as u64;
        let (approved, rejected) = (count(Some(true)), count(Some(false)));
        let decided = approved + rejected;
        let mut seconds: Vec<f64> = tickets.iter().filter_map(|it| it.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let middle =
            seconds.get(seconds.len().saturating_sub(1) / 2).zip(seconds.get(seconds.len() / 2));
        Self {
            card,
            tool,
            reason,
            asked: tickets.len() as u64,
            approved,
            rejected,
            undecided: count(None),
            approval_rate: (decided > 0).then(|| approved as f64 / decided as f64),
            median_seconds: middle.map(|(low, high)| low.midpoint(*high)),
            longest_seconds: seconds.last().copied(),
        }
    }
}
