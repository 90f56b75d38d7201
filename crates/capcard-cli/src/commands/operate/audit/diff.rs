//! `capcard audit diff`

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, Write};
use std::path::PathBuf;

use capcard::audit::{Record, RecordKind};
use capcard::text::escape;
use capcard_store::AuditLog;
use serde::Serialize;
use serde_json::json;

use super::filter::Scope;
use super::print::{labelled, logged_values};
use super::{LogArg, StoreArg};
use crate::commands::operate::principal;
use crate::failure::Failure;
use crate::output::{self, Format};

/// Show where a real run drifted from its dry run
///
/// Calls are paired by principal, tool and arguments. From a log that holds both runs, the first
/// side takes the dry one and the second the real one. Exits with 1 if there is drift.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    dry: LogArg,
    /// The real run's log [default: the same one]
    real: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

/// A decision, and how its call ended.
#[derive(Serialize)]
struct LoggedCall {
    seq: u64,
    #[serde(flatten)]
    record: Record,
}

#[derive(Serialize)]
struct Drift<'a> {
    kind: &'static str,
    dry: Option<&'a LoggedCall>,
    real: Option<&'a LoggedCall>,
}

pub(super) fn run(args: &Args, store: &StoreArg, format: Format) -> Result<bool, Failure> {
    let [dry, real] = calls(&args.dry.open(store)?, &args.scope)?;
    let (dry, real) = match &args.real {
        None if dry.is_empty() => {
            return Err(Failure::new("the log holds no dry run; name two logs"));
        }
        None => (dry, real),
        Some(other) => {
            let [other_dry, other_real] = calls(&AuditLog::open(other)?, &args.scope)?;
            let first_of =
                |first: Vec<LoggedCall>, second| if first.is_empty() { second } else { first };
            (first_of(dry, real), first_of(other_real, other_dry))
        }
    };
    let keys = dry.iter().chain(&real).filter_map(|call| call.record.digest_key_id.as_ref());
    let compares_digests = keys.collect::<HashSet<_>>().len() <= 1;
    if !compares_digests {
        output::note(
            "the runs have different secrets, so only logged arguments are compared; to compare \
             all, give both runs one store, one audit file, or copies of one `.key` file",
        );
    }
    let drift = pair(&dry, &real, compares_digests);
    let out = &mut io::stdout().lock();
    if format == Format::Json {
        let (dry, real) = (dry.len(), real.len());
        let report = json!({"dry": dry, "real": real, "all_arguments_compared": compares_digests, "drift": drift});
        return output::json_line(out, &report).map(|()| drift.is_empty());
    }
    for Drift { kind, dry, real } in &drift {
        writeln!(out, "{}", kind.replace('_', " "))?;
        if let Some(call) = dry {
            call.describe(out, "dry")?;
        }
        if let Some(call) = real {
            call.describe(out, "real")?;
        }
    }
    writeln!(
        out,
        "dry calls: {}, real calls: {}, differences: {}",
        dry.len(),
        real.len(),
        drift.len()
    )?;
    Ok(drift.is_empty())
}

/// The calls of a log's dry runs, and those of its real ones.
fn calls(log: &AuditLog, scope: &Scope) -> Result<[Vec<LoggedCall>; 2], Failure> {
    let (mut calls, mut positions) = (Vec::<LoggedCall>::new(), HashMap::new());
    for logged in scope.read(log)? {
        let logged = logged?;
        let record = logged.record();
        if record.kind == RecordKind::Decision && scope.holds(record) {
            positions.insert(record.call.clone(), calls.len());
            calls.push(LoggedCall { seq: logged.seq(), record: record.clone() });
        } else if record.outcome.is_some()
            && let Some(call) = positions.get(&record.call).and_then(|&at| calls.get_mut(at))
        {
            call.record.outcome.clone_from(&record.outcome);
        }
    }
    let runs: (Vec<_>, Vec<_>) = calls.into_iter().partition(|call| call.record.dry_run);
    Ok(runs.into())
}

fn pair<'a>(
    dry: &'a [LoggedCall],
    real: &'a [LoggedCall],
    compares_digests: bool,
) -> Vec<Drift<'a>> {
    let mut unpaired: HashMap<String, VecDeque<&LoggedCall>> = HashMap::new();
    for call in real {
        unpaired.entry(call.identity(compares_digests)).or_default().push_back(call);
    }
    let (mut drift, mut previous) = (Vec::new(), 0);
    for call in dry {
        let paired =
            unpaired.get_mut(&call.identity(compares_digests)).and_then(VecDeque::pop_front);
        let kind = match paired {
            None => Some("only_in_dry_run"),
            Some(paired) if call.result() != paired.result() => Some("changed"),
            Some(paired) if paired.seq < previous => Some("reordered"),
            Some(_) => None,
        };
        previous = paired.map_or(previous, |paired| paired.seq);
        drift.extend(kind.map(|kind| Drift { kind, dry: Some(call), real: paired }));
    }
    let mut extra: Vec<_> = unpaired.into_values().flatten().collect();
    extra.sort_by_key(|call| call.seq);
    let only_real = |call| Drift { kind: "only_in_real_run", dry: None, real: Some(call) };
    drift.into_iter().chain(extra.into_iter().map(only_real)).collect()
}

impl LoggedCall {
    fn identity(&self, with_digests: bool) -> String {
        let Record { tool, arguments, digests, paths, hosts, principal, .. } = &self.record;
        let digests: Vec<_> =
            digests.iter().map(|(name, it)| (name, with_digests.then_some(it))).collect();
        let principal: Vec<_> = principal.iter().collect();
        json!([principal, tool, arguments, digests, paths, hosts]).to_string()
    }

    fn result(&self) -> String {
        let Record { decision, reason, outcome, warnings, marks, .. } = &self.record;
        let (warnings, marks) = (labelled("warnings", warnings), labelled("marks", marks));
        let parts = [
            decision.map(|it| it.as_str()),
            reason.as_deref(),
            outcome.as_deref(),
            warnings.as_deref(),
            marks.as_deref(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn describe(&self, out: &mut impl Write, side: &str) -> io::Result<()> {
        let digests = self.record.digests.iter().map(|(name, it)| format!("{name}=#{it:.8}"));
        let values = [logged_values(&self.record)].into_iter().chain(digests);
        let values = values.filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ");
        let tool = self.record.tool.as_deref().unwrap_or("-");
        let whose = principal::shown(&self.record.principal).map(|it| format!(" for {it}"));
        let (whose, result) = (whose.unwrap_or_default(), self.result());
        let line = format!("  {side:<4} record {}: {tool}({values}){whose}: {result}", self.seq);
        writeln!(out, "{}", escape(&line))
    }
}
