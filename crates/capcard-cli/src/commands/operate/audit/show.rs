//! `capcard audit show`

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufWriter, Write};

use capcard::Decision;
use capcard::audit::{Record, RecordKind};
use capcard::text::escape;
use capcard_store::Logged;

use super::filter::Scope;
use super::summary::Summary;
use super::{LogArg, StoreArg};
use crate::commands::operate::principal;
use crate::failure::Failure;
use crate::output::{self, Format};

/// Print records, oldest first, or a summary of them
///
/// With `--format json` each record is one line, as it is stored.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    log: LogArg,
    /// Count the records by tool, verdict, warning and outcome
    #[arg(long, conflicts_with = "last")]
    summary: bool,
    /// Only the last N that match
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    scope: Scope,
    /// Only records of this kind
    #[arg(long, value_parser = ["decision", "outcome", "answer", "settlement", "skill"])]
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
    /// Only this call's records
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Only the records of this idempotency key
    #[arg(long)]
    key: Option<String>,
    /// Only this ticket's records
    #[arg(long, value_name = "ID")]
    ticket: Option<String>,
    /// Only what this person answered or settled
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
            (&self.approver, record.approver.as_deref()),
        ];
        wanted.iter().all(|(wanted, found)| wanted.is_none() || wanted.as_deref() == *found)
            && self.warning.as_ref().is_none_or(|wanted| record.warnings.contains(wanted))
            && self.scope.holds(record)
    }
}

pub(super) fn run(args: &Args, store: &StoreArg, format: Format) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    let (mut summary, mut last) = (Summary::default(), VecDeque::new());
    let mut show = |logged: Logged| {
        let Some(most) = args.last else { return print(&mut out, &logged, format) };
        last.push_back(logged);
        last.drain(..last.len().saturating_sub(most));
        Ok(())
    };
    // A call that a crash cut off has only its `allow`.
    let mut unended = HashMap::new();
    for logged in args.log.open(store)?.records()? {
        let logged = logged?;
        let record = logged.record();
        let is_match = args.matches(record, record.outcome.as_deref());
        let is_intent =
            (record.kind, record.decision) == (RecordKind::Decision, Some(Decision::Allow));
        unended.remove(&record.call);
        if args.summary {
            summary.add(record, is_match);
        } else if is_match {
            show(logged)?;
        } else if is_intent && args.matches(record, Some("unknown")) {
            unended.insert(record.call.clone(), logged);
        }
    }
    let mut unended: Vec<_> = unended.into_values().collect();
    unended.sort_by_key(Logged::seq);
    unended.into_iter().try_for_each(show)?;
    last.iter().try_for_each(|logged| print(&mut out, logged, format))?;
    match format {
        _ if !args.summary => {}
        Format::Text => summary.describe(&mut out)?,
        Format::Json => output::json_line(&mut out, &summary.to_json())?,
    }
    Ok(out.flush()?)
}

fn print(out: &mut impl Write, logged: &Logged, format: Format) -> io::Result<()> {
    let record = logged.record();
    if format == Format::Json {
        return writeln!(out, "{}", escape(logged.line()));
    }
    let what = match (record.kind, record.decision, record.outcome.as_deref().unwrap_or("")) {
        (RecordKind::Answer, Some(Decision::Allow), _) => "approved".to_owned(),
        (RecordKind::Answer, ..) => "rejected".to_owned(),
        (RecordKind::Settlement, _, outcome) => format!("settled: {outcome}"),
        (RecordKind::Skill, ..) => "skill loaded".to_owned(),
        (_, decision, outcome) => decision.map_or(outcome, |it| it.as_str()).to_owned(),
    };
    let reason = record.reason.as_deref().filter(|&reason| reason != capcard::reason::OK);
    let remarks = [
        reason.map(|reason| match record.line {
            Some(line) => format!("{reason} ({})", output::place(record.file.as_deref(), line)),
            None => reason.to_owned(),
        }),
        Some(logged_values(record)).filter(|values| !values.is_empty()),
        labelled("warnings", &record.warnings),
        labelled("marks", &record.marks),
        principal::shown(&record.principal).map(|principal| format!("for {principal}")),
        record.approver.as_ref().map(|by| format!("by {by}")),
        record.note.as_ref().map(|note| format!("note: {note}")),
        record.dry_run.then(|| "dry run".to_owned()),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("  ");
    let (seq, session, tool) =
        (logged.seq(), &record.session, record.tool.as_deref().unwrap_or("-"));
    let time = record.time.split(['.', 'Z']).next().unwrap_or_default();
    let line = format!("{seq:>5}  {time}Z  {session}  {what:<14}  {tool}  {remarks}");
    writeln!(out, "{}", escape(line.trim_end()))
}

/// Such as `warnings: a, b`; `None` for an empty list.
pub(super) fn labelled(label: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{label}: {}", items.join(", ")))
}

/// The arguments, paths and hosts that a record holds in the clear.
pub(super) fn logged_values(record: &Record) -> String {
    let arguments = record.arguments.iter().map(|(name, value)| format!("{name}={value}"));
    let is_shown = |path: &&String| record.arguments.values().any(|value| value == *path);
    let paths =
        record.paths.iter().filter(|path| !is_shown(path)).map(|path| format!("file={path:?}"));
    let hosts = record.hosts.iter().map(|host| format!("host={host:?}"));
    arguments.chain(paths).chain(hosts).collect::<Vec<_>>().join(" ")
}
