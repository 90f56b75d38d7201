//! Counts of a log's records.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::time::Duration;

use capcard::audit::{Record, RecordKind};
use capcard::internal::person_key;
use capcard::text::escape;
use capcard::{Decision, reason};
use serde_json::{Value, json};

use super::answers::{AnswerKind, AskReport, Tickets};
use super::spreadsheet::Sheet;
use crate::commands::operate::{length, principal};

type Counts = BTreeMap<String, u64>;

#[derive(Default)]
pub(super) struct Summary {
    records: u64,
    decisions: Counts,
    reasons: Counts,
    warnings: Counts,
    marks: Counts,
    tools: Counts,
    answers: Counts,
    outcomes: Counts,
    /// The allowed calls whose outcome is not known so far.
    open: HashSet<String>,
    /// Verdicts and answers.
    principals: BTreeMap<String, Counts>,
    /// For each person, their name as it was first written, and their answers.
    approvers: BTreeMap<Option<String>, (String, Counts)>,
    tickets: Tickets,
}

/// Figures in columns, with a name for each row.
struct Table {
    title: &'static str,
    columns: Vec<&'static str>,
    rows: Vec<(String, Vec<String>)>,
}

impl Table {
    fn of_counts<'c>(
        title: &'static str,
        columns: Vec<&'static str>,
        rows: impl Iterator<Item = (&'c String, &'c Counts)>,
    ) -> Self {
        let figures = |counts: &Counts| {
            columns.iter().map(|&column| counts.get(column).unwrap_or(&0).to_string()).collect()
        };
        let rows = rows.map(|(name, counts)| (name.clone(), figures(counts))).collect();
        Self { title, columns, rows }
    }

    fn describe(&self, out: &mut impl Write) -> io::Result<()> {
        let widths = || self.columns.iter().map(|column| column.len().max(8));
        writeln!(out, "{}:", self.title)?;
        let header =
            self.columns.iter().zip(widths()).map(|(column, width)| format!("{column:>width$}"));
        writeln!(out, "{}", header.collect::<Vec<_>>().join("  "))?;
        for (name, figures) in &self.rows {
            for (figure, width) in figures.iter().zip(widths()) {
                write!(out, "{figure:>width$}  ")?;
            }
            writeln!(out, "{}", escape(name))?;
        }
        Ok(())
    }
}

fn count(counts: &mut Counts, name: &str) {
    *counts.entry(name.to_owned()).or_default() += 1;
}

impl Summary {
    /// A record that is not counted may still end a call that is.
    pub(super) fn add(&mut self, record: &Record, is_counted: bool) {
        self.records += u64::from(is_counted);
        self.tickets.add(record, is_counted);
        if let Some(answer) = AnswerKind::of(record) {
            if is_counted {
                self.add_answer(record, answer.as_str());
            }
            return;
        }
        // Any other record without a call is an operator's.
        let Some(call) = record.call.as_deref() else { return };
        // A decision that ends an open call says that its intent was not committed after all.
        let is_ours = self.open.remove(call) | is_counted;
        match (record.kind, record.decision, record.outcome.as_deref()) {
            (_, _, Some("unknown")) if is_ours => _ = self.open.insert(call.to_owned()),
            (_, _, Some(outcome)) if is_ours => count(&mut self.outcomes, outcome),
            (RecordKind::Decision, Some(decision), _) if is_counted => {
                let why = record.reason.as_deref().unwrap_or_default();
                count(&mut self.decisions, decision.as_str());
                self.count_for_principal(record, decision.as_str());
                for warning in &record.warnings {
                    count(&mut self.warnings, warning);
                }
                for mark in &record.marks {
                    count(&mut self.marks, mark);
                }
                // Unknown tools are counted together, since a model can make up any number.
                let tool = record.tool.as_deref().filter(|_| why != reason::UNKNOWN_TOOL);
                count(&mut self.tools, tool.unwrap_or("(none on the card)"));
                match decision {
                    Decision::Allow => _ = self.open.insert(call.to_owned()),
                    _ => count(&mut self.reasons, why),
                }
            }
            _ => {}
        }
    }

    fn add_answer(&mut self, record: &Record, answer: &str) {
        count(&mut self.answers, answer);
        self.count_for_principal(record, answer);
        if let Some(name) = &record.approver {
            let new = || (name.trim().to_owned(), Counts::new());
            count(&mut self.approvers.entry(person_key(name)).or_insert_with(new).1, answer);
        }
    }

    fn count_for_principal(&mut self, record: &Record, what: &str) {
        if let Some(principal) = principal::shown(&record.principal) {
            count(self.principals.entry(principal).or_default(), what);
        }
    }

    fn by_approver(&self) -> BTreeMap<&String, &Counts> {
        self.approvers.values().map(|(name, counts)| (name, counts)).collect()
    }

    /// By principal and by approver.
    fn sums(&self) -> [Table; 2] {
        let answers = AnswerKind::ALL.map(AnswerKind::as_str);
        let verdicts =
            [Decision::Allow, Decision::NeedsApproval, Decision::Deny].map(Decision::as_str);
        let approvers = self.by_approver().into_iter();
        [
            Table::of_counts(
                "principals",
                verdicts.into_iter().chain(answers).collect(),
                self.principals.iter(),
            ),
            Table::of_counts("approvers", answers.into(), approvers),
        ]
    }

    /// `figures` gives the approval rate and the two times, under the names in `last_columns`.
    fn asks(
        &self,
        last_columns: [&'static str; 3],
        figures: impl Fn(&AskReport) -> [String; 3],
    ) -> Table {
        let row = |ask: AskReport| {
            let counts =
                [ask.asked, ask.approved, ask.rejected, ask.undecided].map(|it| it.to_string());
            let name = format!("{} ({} on {})", ask.reason, ask.tool, ask.card);
            (name, counts.into_iter().chain(figures(&ask)).collect())
        };
        let columns =
            ["asked", "approved", "rejected", "undecided"].into_iter().chain(last_columns);
        let rows = self.tickets.asks().into_iter().map(row).collect();
        Table { title: "asks", columns: columns.collect(), rows }
    }

    fn sections(&self) -> [(&'static str, Counts); 7] {
        let mut outcomes = self.outcomes.clone();
        if !self.open.is_empty() {
            outcomes.insert("unknown".into(), self.open.len() as u64);
        }
        [
            ("decisions", self.decisions.clone()),
            ("reasons", self.reasons.clone()),
            ("warnings", self.warnings.clone()),
            ("marks", self.marks.clone()),
            ("tools", self.tools.clone()),
            ("answers", self.answers.clone()),
            ("outcomes", outcomes),
        ]
    }

    pub(super) fn to_json(&self) -> Value {
        let sections = self.sections().map(|(name, counts)| (name, json!(counts)));

        let rest = [
            ("records", self.records.into()),
            ("principals", json!(self.principals)),
            ("approvers", json!(self.by_approver())),
            ("asks", json!(self.tickets.asks())),
        ];
        sections.into_iter().chain(rest).collect()
    }

    /// One figure a row, which suits a pivot table.
    pub(super) fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let mut sheet = Sheet::new(out, &["section", "name", "measure", "value"])?;
        sheet.row(&["records", "", "count", &self.records.to_string()])?;
        for (title, counts) in self.sections() {
            for (name, count) in counts {
                sheet.row(&[title, &name, "count", &count.to_string()])?;
            }
        }
        let asks = self.asks(["approval_rate", "median_seconds", "longest_seconds"], |ask| {
            let figures = [ask.approval_rate, ask.median_seconds, ask.longest_seconds];
            figures.map(|figure| figure.map(|it| format!("{it:.3}")).unwrap_or_default())
        });
        for Table { title, columns, rows } in self.sums().into_iter().chain([asks]) {
            for (name, figures) in &rows {
                for (&column, figure) in columns.iter().zip(figures) {
                    sheet.row(&[title, name, column, figure])?;
                }
            }
        }
        sheet.finish()
    }

    pub(super) fn describe(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "records: {}", self.records)?;
        for (title, counts) in self.sections().into_iter().filter(|(_, it)| !it.is_empty()) {
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            writeln!(out, "{title}:")?;
            counts
                .iter()
                .try_for_each(|(name, count)| writeln!(out, "{count:>8}  {}", escape(name)))?;
        }
        let asks = self.asks(["rate", "median", "longest"], |ask| {
            let time = |seconds| Duration::try_from_secs_f64(seconds).ok().map(length);
            // Rounded down, so that only an ask that was never rejected shows 100%.
            let rate = (ask.approved * 100).checked_div(ask.approved + ask.rejected);
            let figures = [
                rate.map(|it| format!("{it}%")),
                ask.median_seconds.and_then(time),
                ask.longest_seconds.and_then(time),
            ];
            figures.map(|figure| figure.unwrap_or_else(|| "-".into()))
        });
        let mut tables = self.sums().into_iter().chain([asks]).filter(|it| !it.rows.is_empty());
        tables.try_for_each(|table| table.describe(out))
    }
}
