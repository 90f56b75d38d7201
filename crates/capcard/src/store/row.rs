//! The stored format. The names of these fields and variants are stored, and the golden test pins
//! them. A field added here needs a default, so that older stores still open.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use compact_str::CompactString;
use rust_decimal::Decimal;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::operations::{CounterLabel, SuspensionsRow};
use super::{ApproverRow, CredentialRow, Quorum, StoreError, StoredAsk, VoteRow};
use crate::Principal;
use crate::base::ask_id::AskId;
use crate::base::mark_id::MarkId;
use crate::base::time::Moment;

/// The value of a row. A durable store keeps [`Self::encode`] and [`Self::expires`].
#[derive(Clone)]
pub struct Entry(Arc<Row>);

impl Entry {
    /// The value as JSON text.
    pub fn encode(&self) -> String {
        // Writing string-keyed values to memory cannot fail.
        let text = serde_json::to_string(&*self.0).unwrap_or_default();
        if self.0.needs_schema_2() { format!(r#"{{"schema_2":{text}}}"#) } else { text }
    }

    /// Reads what [`Self::encode`] wrote.
    pub fn decode(text: &str) -> Result<Self, StoreError> {
        let damaged = |_| unreadable("a stored row is damaged, or from a newer capcard");
        Ok(Self(match serde_json::from_str(text).map_err(damaged)? {
            Row::Schema2(row) => row.into(),
            row => Arc::new(row),
        }))
    }

    /// When the row may be pruned, if ever.
    pub fn expires(&self) -> Option<SystemTime> {
        self.expiry().map(Into::into)
    }

    /// Whether it holds a call's arguments, of which deleting the row should leave no trace.
    pub fn is_confidential(&self) -> bool {
        matches!(*self.0, Row::TicketBody(_))
    }

    fn expiry(&self) -> Option<Moment> {
        match &*self.0 {
            Row::Session(row) => row.expires,
            Row::Counter(row) => row.expires,
            Row::Ticket(row) => Some(row.forgotten),
            Row::TicketBody(row) => Some(row.expires),
            Row::CallTickets(row) => Some(row.expires),
            Row::Run(row) => row.expires,
            Row::LockRuns(row) => row.expires,
            Row::Index(row) => row.expires,
            Row::Fate(row) => Some(row.expires),
            Row::Progress(row) => Some(row.expires),
            Row::Notice(row) => Some(row.expires),
            Row::Credential(row) => row.expires,
            Row::Approver(_) => None,
            Row::Suspensions(_) => None,
            Row::Trace(_) | Row::Spends(_) | Row::Schema2(_) => None,
        }
    }

    pub(crate) fn has_expired(&self, now: Moment) -> bool {
        self.expiry().is_some_and(|expiry| expiry <= now)
    }
}

/// Shows no value, since a ticket holds arguments.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("expires", &self.expiry()).finish_non_exhaustive()
    }
}

/// A kind of row.
pub(crate) trait Stored: Sized {
    fn of(entry: &Entry) -> Result<&Self, StoreError>;
    fn into_entry(self) -> Entry;
}

fn wrong_kind() -> StoreError {
    unreadable("a stored row is of the wrong kind")
}

fn unreadable(why: &'static str) -> StoreError {
    StoreError::of_kind(super::StoreErrorKind::Unreadable, why)
}

macro_rules! rows {
    ($($kind:ident($row:ty),)*) => {
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum Row {
            $($kind($row),)*
            /// Only in a row's text, where it wraps one that the first release must not read.
            #[serde(rename = "schema_2")]
            Schema2(Box<Row>),
        }

        $(impl Stored for $row {
            fn of(entry: &Entry) -> Result<&Self, StoreError> {
                match &*entry.0 {
                    Row::$kind(row) => Ok(row),
                    _ => Err(wrong_kind()),
                }
            }

            fn into_entry(self) -> Entry {
                Entry(Arc::new(Row::$kind(self)))
            }
        })*
    };
}

rows! {
    Session(SessionRow),
    Trace(TracePage),
    Counter(CounterRow),
    Spends(SpendPage),
    Ticket(TicketRow),
    TicketBody(TicketBody),
    CallTickets(CallTickets),
    Run(Arc<RunRow>),
    LockRuns(LockRuns),
    Index(super::IndexRow),
    Fate(super::FateRow),
    Progress(super::ProgressRow),
    Notice(super::NoticeRow),
    Approver(ApproverRow),
    Credential(CredentialRow),
    Suspensions(SuspensionsRow),
}

/// A run's row is shared with the dispatcher that waits for its handler.
impl Stored for RunRow {
    fn of(entry: &Entry) -> Result<&Self, StoreError> {
        Ok(<Arc<Self>>::of(entry)?)
    }

    fn into_entry(self) -> Entry {
        Arc::new(self).into_entry()
    }
}

impl Row {
    /// Whether the first release would pass over a part of it that guards something.
    fn needs_schema_2(&self) -> bool {
        match self {
            Self::Session(row) => !row.marks.is_empty() || !row.principal.is_empty(),
            Self::Ticket(row) => !row.principal.is_empty() || !row.quorums.is_empty(),
            Self::Run(row) => !row.principal.is_empty(),
            _ => false,
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An exact decimal, stored as text.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Amount(pub(crate) Decimal);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.0.array_string().as_ref())
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        let text = CompactString::deserialize(reader)?;
        Decimal::from_str_exact(&text).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct SessionRow {
    /// Random: tells this session from an earlier one with the same id.
    pub(crate) life: u64,
    /// Grows whenever a verdict reached before might now differ.
    pub(crate) version: u64,
    pub(crate) tracked: bool,
    /// The session may call only the tools that every one of these loops has.
    pub(crate) loops: BTreeSet<CompactString>,
    pub(crate) skills: BTreeSet<CompactString>,
    pub(crate) tainted_by: Option<CompactString>,
    pub(crate) calls: u64,
    pub(crate) started: BTreeMap<CompactString, u64>,
    /// The reason of the refusal that ended it.
    pub(crate) halted_by: Option<CompactString>,
    /// Whether it has used up `halt.afterCalls`.
    pub(crate) out_of_calls: bool,
    /// The budgets that have no `per`.
    pub(crate) spent: BTreeMap<CompactString, Amount>,
    pub(crate) trace_pages: u64,
    pub(crate) trace_bytes: usize,
    /// Whether a message, or a remembered value, was not kept.
    pub(crate) said_lost: bool,
    pub(crate) seen_lost: bool,
    /// No ticket of this session matters from then on.
    pub(crate) tickets_until: Option<Moment>,
    pub(crate) expires: Option<Moment>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) marks: BTreeSet<MarkId>,
    /// A fact that is here never changes.
    #[serde(default, skip_serializing_if = "Principal::is_empty")]
    pub(crate) principal: Principal,
}

impl SessionRow {
    /// Whether it may have a ticket that has not expired.
    pub(crate) fn has_tickets(&self, now: Moment) -> bool {
        self.tickets_until.is_some_and(|until| now < until)
    }
}

/// One addition to what a session has heard or seen.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TracePage {
    Said(String),
    Seen(Vec<(CompactString, Vec<Remembered>)>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Remembered {
    Text(CompactString),
    Number(Amount),
}

/// A budget's counter: a log of spends in the order of their times, numbered from 0 and stored in
/// pages.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct CounterRow {
    /// Random: tells this counter from an earlier one with the same name.
    pub(crate) life: u64,
    /// The sum of the spends from `first` on.
    pub(crate) total: Amount,
    pub(crate) first: u64,
    pub(crate) first_at: Moment,
    /// How many full pages came before `tail`.
    pub(crate) pages: u64,
    pub(crate) tail: Vec<Spend>,
    /// The sum of the chapter that `tail` is in; `None` if it has too many digits.
    pub(crate) chapter: Option<Amount>,
    /// How many pages have been deleted.
    pub(crate) swept: u64,
    pub(crate) expires: Option<Moment>,
    /// The least that a clock which wrote to this log was ahead of the store's, in microseconds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) clock_offset: i64,
    /// When the newest spend was made by the store's clock, if its own time is later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) written: Option<Moment>,
    /// Where the window began for a writer that could not move `first` that far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cursor: Option<Cursor>,
    /// The logs of other clocks, whose spends would be out of order in this one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) others: Vec<CounterRow>,
    /// Only the first log has one, and none that the first release wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<CounterLabel<Amount>>,
}

/// Where in a log the window begins at the time `as_of`, and the sum from there on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) as_of: Moment,
    pub(crate) total: Amount,
    pub(crate) first: u64,
    pub(crate) first_at: Moment,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spend(pub(crate) Moment, pub(crate) Amount);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SpendPage(pub(crate) Vec<Spend>);

/// The part of a ticket that holds no value from the call.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TicketRow {
    pub(crate) card: String,
    pub(crate) card_digest: String,
    pub(crate) session: String,
    pub(crate) session_life: u64,
    pub(crate) tool: String,
    pub(crate) source: Option<String>,
    /// Of the tool and the canonical arguments.
    pub(crate) call_digest: String,
    /// Digests of the asks that were shown.
    pub(crate) shown: Vec<AskId>,
    pub(crate) line: u32,
    pub(crate) created: Moment,
    pub(crate) expires: Moment,
    /// Until then it is known to have expired; later it is just unknown.
    pub(crate) forgotten: Moment,
    /// The answer that decided it.
    pub(crate) answer: Option<AnswerRow>,
    /// One for each of `shown`; empty if no ask has `approvers`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) quorums: Vec<Option<Quorum>>,
    /// Kept only where there are `quorums`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) votes: Vec<VoteRow>,
    /// The file of `line`, unless it is the one that was loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    #[serde(default, skip_serializing_if = "Principal::is_empty")]
    pub(crate) principal: Principal,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AnswerRow {
    pub(crate) approved: bool,
    pub(crate) by: String,
    pub(crate) comment: Option<String>,
    pub(crate) at: Moment,
    /// Never stored, as a dry run's rows stay in memory.
    #[serde(skip)]
    pub(crate) in_dry_run: bool,
}

/// The part of a ticket that is erased when it ends.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TicketBody {
    /// Canonical JSON.
    pub(crate) arguments: String,
    pub(crate) asks: Vec<StoredAsk>,
    /// The labels and values of the tool's `show`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) summary: Vec<(String, String)>,
    /// Whether the session was tainted, where no ask says so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_tainted: bool,
    pub(crate) idempotency_key: Option<String>,
    /// The provider's id of the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) call_id: Option<String>,
    pub(crate) expires: Moment,
}

/// The tickets of one call in one session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct CallTickets {
    pub(crate) ids: Vec<String>,
    pub(crate) expires: Moment,
}

/// A call whose handler has started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunRow {
    pub(crate) call: Arc<str>,
    pub(crate) key: Arc<str>,
    /// Whether the host chose the key, and so may send it again.
    pub(crate) host_key: bool,
    pub(crate) card: CompactString,
    pub(crate) card_digest: Arc<str>,
    pub(crate) session: CompactString,
    pub(crate) session_life: u64,
    pub(crate) tool: CompactString,
    /// Of the tool and the canonical arguments; kept only with a host's key.
    pub(crate) call_digest: Option<String>,
    pub(crate) started: Moment,
    /// By then the dispatcher has stopped waiting for the handler.
    pub(crate) deadline: Moment,
    pub(crate) state: RunState,
    pub(crate) reserved: Vec<Reserved>,
    pub(crate) expires: Option<Moment>,
    /// The group of the [`LockRuns`] that lists it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lock: Option<CompactString>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) handler: HandlerState,
    /// The approved tickets that it spent, whose history gets its outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tickets: Vec<String>,
    #[serde(default, skip_serializing_if = "Principal::is_empty")]
    pub(crate) principal: Principal,
}

/// What is known of the code that runs a call whose outcome is not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HandlerState {
    /// Its dispatcher is waiting for it, or has died.
    #[default]
    Awaited,
    /// It has taken half of its time or more, and may be running after its deadline too.
    StillRunning,
    /// Nobody waits for it any more. What it began may go on until then, by the store's clock.
    Dropped {
        until: Moment,
    },
    Returned,
}

/// The open runs of one value of a `lock`, oldest first.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct LockRuns {
    /// Their groups.
    pub(crate) runs: Vec<CompactString>,
    pub(crate) expires: Option<Moment>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunState {
    Unknown,
    Ran,
    Failed,
}

/// What a call took from a budget, so that it can be given back.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reserved {
    Session { budget: CompactString, amount: Amount },
    Counter { group: CompactString, life: u64, spend: u64, amount: Amount },
}
