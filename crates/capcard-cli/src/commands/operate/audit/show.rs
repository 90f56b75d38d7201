//! `capcard audit show`

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufWriter, Write};

use capcard::Decision;
use capcard::audit::{Record, RecordKind};
use capcard::internal::person_key;
use capcard::text::escape;
use capcard_store::{AuditLog, Logged};

use super::answers::AnswerKind;
use super::filter::Scope;
use super::spreadsheet::Sheet;
use super::summary::Summary;
use super::{LogArg, LogFormat, StoreArg, print};
use crate::failure::Failure;
use crate::output;

/// Print records, oldest first, or a summary of them
///
/// With `--format json` each record is one line, as it is stored. `--format csv` is for a spreadsheet.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Count by tool, verdict, outcome, principal and approver, and say how each ask is answered
    #[arg(long, conflicts_with = "last")]
    summary: bool,
    /// Only the last N that match
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    scope: Scope,
    /// Only records of this kind
    #[arg(long, value_parser = ["decision", "outcome", "answer", "settlement", "skill", "approver", "suspension", "lift", "reset", "trim"])]
    kind: Option<String>,
    /// Only decisions with this verdict
    #[arg(long, value_parser = ["allow", "needs_approval", "deny"])]
    decision: Option<String>,
    /// Only records with this reason
    #[arg(long)]
    reason: Option<String>,
    /// Only decisions with this warning
    #[arg(long, value_name = "REASON")]
    warning: Option<String>,
    /// Only outcomes and settlements of this kind; `unknown` ends with each `allow` that has none
    #[arg(long, value_parser = ["ran", "failed", "nothing_happened", "unknown"])]
    outcome: Option<String>,
    /// Only answers of this kind; a `partial` one counted, and more were needed
    #[arg(long, value_name = "KIND", value_parser = AnswerKind::ALL.map(AnswerKind::as_str))]
    answer: Option<String>,

    /// Only this call's records
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Only the records of this idempotency key
    #[arg(long)]
    key: Option<String>,
    /// Only this ticket's records
    #[arg(long, value_name = "ID")]
    ticket: Option<String>,
    /// Only what this person answered or did as an operator, in any letter case
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
}

impl Args {
    fn matches(&self, record: &Record, outcome: Option<&str>) -> bool {
        let verdict = record.decision.filter(|_| record.kind == RecordKind::Decision);
        let wanted = [
            (&self.kind, Some(record.kind.as_str())),
            (&self.decision, verdict.map(|it| it.as_str())),
            (&self.reason, record.reason.as_deref()),
            (&self.outcome, outcome),
            (&self.call, record.call.as_deref()),
            (&self.key, record.idempotency_key.as_deref().or(record.call.as_deref())),
            (&self.ticket, record.ticket.as_deref()),
            (&self.answer, AnswerKind::of(record).map(AnswerKind::as_str)),
        ];
        wanted.iter().all(|(wanted, found)| wanted.is_none() || wanted.as_deref() == *found)
            && self.warning.as_ref().is_none_or(|wanted| record.warnings.contains(wanted))
            && self.approver.as_deref().is_none_or(|wanted| {
                record.approver.as_deref().map(person_key) == Some(person_key(wanted))
            })
            && self.scope.holds(record)
    }
}

pub(super) fn run(args: &Args, store: &StoreArg, format: LogFormat) -> Result<(), Failure> {
    let (log, mut out) = (args.log.open(store)?, BufWriter::new(io::stdout().lock()));
    if args.summary {
        let mut summary = Summary::default();
        for logged in args.scope.read(&log)? {
            let logged = logged?;
            let record = logged.record();
            summary.add(record, args.matches(record, record.outcome.as_deref()));
        }
        match format {
            LogFormat::Text => summary.describe(&mut out)?,
            LogFormat::Json => output::json_line(&mut out, &summary.to_json())?,
            LogFormat::Csv => summary.write_csv(&mut out)?,
        }
        return Ok(out.flush()?);
    }
    match format {
        LogFormat::Text => each_match(args, &log, |it| print::line(&mut out, it))?,
        LogFormat::Json => each_match(args, &log, |it| writeln!(out, "{}", escape(it.line())))?,
        LogFormat::Csv => {
            let mut sheet = Sheet::new(&mut out, &print::COLUMNS)?;
            each_match(args, &log, |it| sheet.row(&print::cells(it)))?;
            sheet.finish()?;
        }
    }
    Ok(out.flush()?)
}

fn each_match(
    args: &Args,
    log: &AuditLog,
    mut print: impl FnMut(&Logged) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut last = VecDeque::new();
    let mut show = |logged: Logged| {
        let Some(most) = args.last else { return print(&logged) };
        last.push_back(logged);
        last.drain(..last.len().saturating_sub(most));
        Ok(())
    };
    // A call that a crash cut off has only its `allow`.
    let mut unended = HashMap::new();
    for logged in args.scope.read(log)? {
        let logged = logged?;
        let record = logged.record();
        let is_intent =
            (record.kind, record.decision) == (RecordKind::Decision, Some(Decision::Allow));
        unended.remove(&record.call);
        if args.matches(record, record.outcome.as_deref()) {
            show(logged)?;
        } else if is_intent && args.matches(record, Some("unknown")) {
            unended.insert(record.call.clone(), logged);
        }
    }
    let mut unended: Vec<_> = unended.into_values().collect();
    unended.sort_by_key(Logged::seq);
    unended.into_iter().try_for_each(show)?;
    Ok(last.iter().try_for_each(print)?)
}
