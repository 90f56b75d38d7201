//! Counts of a log's records.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use capcard::audit::{Record, RecordKind};
use capcard::text::escape;
use capcard::{Decision, reason};
use serde_json::{Value, json};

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
}

fn count(counts: &mut Counts, name: &str) {
    *counts.entry(name.to_owned()).or_default() += 1;
}

impl Summary {
    /// A record that is not counted may still end a call that is.
    pub(super) fn add(&mut self, record: &Record, is_counted: bool) {
        let call = record.call.as_deref().unwrap_or_default();
        // A decision that ends an open call says that its intent was not committed after all.
        let is_ours = self.open.remove(call) | is_counted;
        self.records += u64::from(is_counted);
        match (record.kind, record.decision, record.outcome.as_deref()) {
            (_, _, Some("unknown")) if is_ours => _ = self.open.insert(call.to_owned()),
            (_, _, Some(outcome)) if is_ours => count(&mut self.outcomes, outcome),
            (RecordKind::Answer, Some(decision), _) if is_counted => {
                let answer = if decision == Decision::Allow { "approved" } else { "rejected" };
                count(&mut self.answers, answer);
            }
            (RecordKind::Decision, Some(decision), _) if is_counted => {
                let why = record.reason.as_deref().unwrap_or_default();
                count(&mut self.decisions, decision.as_str());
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
        sections.into_iter().chain([("records", self.records.into())]).collect()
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
        Ok(())
    }
}
