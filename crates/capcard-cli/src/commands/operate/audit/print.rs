//! One record as a line of text, or as a row of CSV.

use std::io::{self, Write};

use capcard::audit::{Record, RecordKind};
use capcard::text::escape;
use capcard_store::Logged;

use super::answers::AnswerKind;
use crate::commands::operate::principal;
use crate::output;

#[rustfmt::skip]
pub(super) const COLUMNS: [&str; 29] = [
    "seq", "time", "kind", "card", "session", "principal", "tool", "source", "decision", "answer",
    "outcome", "reason", "asks", "approver", "roles", "note", "arguments", "paths", "hosts",
    "warnings", "marks", "file", "line", "ticket", "call", "idempotency_key", "card_digest", "dry_run",
    "through",
];

/// One for each of [`COLUMNS`].
pub(super) fn cells(logged: &Logged) -> [String; COLUMNS.len()] {
    let record = logged.record();
    let text = |value: Option<&str>| value.unwrap_or_default().to_owned();
    // An answer has a column of its own, so that no sum takes it for a verdict or an outcome.
    let answer = AnswerKind::of(record);
    let arguments = Some(&record.arguments).filter(|it| !it.is_empty());
    [
        logged.seq().to_string(),
        record.time.clone(),
        record.kind.as_str().to_owned(),
        record.card.clone(),
        record.session.clone(),
        principal::shown(&record.principal).unwrap_or_default(),
        text(record.tool.as_deref()),
        text(record.source.as_deref()),
        text(record.decision.filter(|_| answer.is_none()).map(|it| it.as_str())),
        text(answer.map(AnswerKind::as_str)),
        text(record.outcome.as_deref().filter(|_| answer.is_none())),
        text(record.reason.as_deref()),
        record.asks.join(", "),
        text(record.approver.as_deref()),
        record.roles.join(", "),
        text(record.note.as_deref()),
        arguments.map(|it| serde_json::json!(it).to_string()).unwrap_or_default(),
        record.paths.join(", "),
        record.hosts.join(", "),
        record.warnings.join(", "),
        record.marks.join(", "),
        text(record.file.as_deref()),
        record.line.map(|line| line.to_string()).unwrap_or_default(),
        text(record.ticket.as_deref()),
        text(record.call.as_deref()),
        text(record.idempotency_key.as_deref()),
        record.card_digest.clone(),
        text(record.dry_run.then_some("true")),
        text(record.through.as_deref()),
    ]
}

pub(super) fn line(out: &mut impl Write, logged: &Logged) -> io::Result<()> {
    let record = logged.record();
    let outcome = record.outcome.as_deref().unwrap_or("");
    let what = match (record.kind, AnswerKind::of(record)) {
        (_, Some(AnswerKind::Partial)) => "partial answer".to_owned(),
        (_, Some(AnswerKind::Refused)) => "answer refused".to_owned(),
        (_, Some(answer)) => answer.as_str().to_owned(),
        (RecordKind::Settlement, _) => format!("settled: {outcome}"),
        (RecordKind::Skill, _) => "skill loaded".to_owned(),
        (RecordKind::Suspension, _) => "suspended".to_owned(),
        (RecordKind::Lift, _) => "lifted".to_owned(),
        (RecordKind::Reset, _) => "budget reset".to_owned(),
        (RecordKind::Trim, _) => "log trimmed".to_owned(),
        (RecordKind::Approver, _) => format!("approver {outcome}"),
        _ => record.decision.map_or(outcome, |it| it.as_str()).to_owned(),
    };
    let reason = record.reason.as_deref().filter(|&reason| reason != capcard::reason::OK);
    let is_of_card = record.session.is_empty() && !record.card.is_empty();
    let whose = if record.kind == RecordKind::Approver { "" } else { "by " };
    let remarks = [
        record
            .through
            .as_deref()
            .and_then(|head| head.split(':').next())
            .map(|seq| format!("through record {seq}")),
        is_of_card.then(|| format!("card {}", record.card)),
        reason.map(|reason| match record.line.filter(|_| record.kind != RecordKind::Answer) {
            Some(line) => format!("{reason} ({})", output::place(record.file.as_deref(), line)),
            None => reason.to_owned(),
        }),
        Some(logged_values(record)).filter(|values| !values.is_empty()),
        labelled("warnings", &record.warnings),
        labelled("marks", &record.marks),
        principal::shown(&record.principal).map(|principal| format!("for {principal}")),
        record.approver.as_ref().map(|name| format!("{whose}{name}")),
        labelled("roles", &record.roles),
        record.note.as_ref().map(|note| format!("note: {note}")),
        record.dry_run.then(|| "dry run".to_owned()),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("  ");
    let session = if record.session.is_empty() { "-" } else { &record.session };
    let (seq, tool) = (logged.seq(), record.tool.as_deref().unwrap_or("-"));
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
