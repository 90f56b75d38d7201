//! One refund policy, decided six ways, from a call's JSON text to the verdict.

pub mod cases;
#[cfg(feature = "peers")]
mod cedar;
#[cfg(feature = "peers")]
mod cel;
mod gate;
#[cfg(feature = "peers")]
mod glue;
mod hand;
#[cfg(feature = "peers")]
mod regorus;

use std::hint::black_box;
use std::time::Duration;

use cases::{Case, Cases};

use crate::Result;
use crate::timing::{Job, medians};

/// Decides a call, and shows its decision and its reason to a callback.
type Decide = Box<dyn FnMut(&Case, &mut dyn FnMut(&str, &str)) -> Result<()>>;

struct Contender {
    name: &'static str,
    decide: Decide,
}

impl Contender {
    fn check(&mut self, case: &Case) -> Result<()> {
        let mut got = (String::new(), String::new());
        let decided = (self.decide)(case, &mut |decision, reason| {
            got = (decision.to_owned(), reason.to_owned());
        });
        let Case { text, verdict, .. } = case;
        match decided {
            Ok(()) if got == *verdict => Ok(()),
            Ok(()) => Err(format!("{} gives {got:?}, not {verdict:?}, for {text}", self.name))?,
            Err(error) => Err(format!("{} fails on {text}: {error}", self.name))?,
        }
    }

    #[inline(never)] // So that a profiler can start here.
    fn round(&mut self, cases: &[Case]) {
        for case in cases {
            let decided = (self.decide)(black_box(case), &mut |decision, reason| {
                black_box((decision, reason));
            });
            decided.expect("it decided this case before");
        }
    }
}

/// Every contender, once each has given every case its verdict.
fn agreeing() -> Result<Vec<Contender>> {
    let Cases { facts, timed, untimed } = Cases::read()?;
    let all = [
        ("capcard", gate::new(&facts)?),
        #[cfg(feature = "peers")]
        ("cedar", cedar::new(&facts)?),
        #[cfg(feature = "peers")]
        ("regorus", regorus::new(&facts)?),
        #[cfg(feature = "peers")]
        ("cel", cel::new(&facts)?),
        ("hand_typed", hand::typed(&facts)),
        ("hand_value", hand::over_value(&facts)),
    ];
    let checked = all.into_iter().map(|(name, decide)| {
        let mut contender = Contender { name, decide };
        timed.iter().chain(&untimed).try_for_each(|case| contender.check(case))?;
        Ok(contender)
    });
    checked.collect()
}

/// Each key of `peers --json`, with a job and how many calls that makes.
fn jobs() -> Result<Vec<(&'static str, Job<'static>, usize)>> {
    let mut jobs = Vec::new();
    for mut contender in agreeing()? {
        let cases = Cases::read()?.timed;
        let (name, calls) = (contender.name, cases.len());
        jobs.push((name, Box::new(move || contender.round(&cases)) as Job<'_>, calls));
    }
    let Cases { facts, timed, .. } = Cases::read()?;
    let refund = timed.first().ok_or("there is no call")?;
    for (name, is_audited) in [("dispatch", false), ("dispatch_audit", true)] {
        jobs.push((name, gate::dispatching(&facts, refund, is_audited)?, 1));
    }
    Ok(jobs)
}

/// Runs each job once, which checks its verdicts.
pub fn agree() -> Result<()> {
    let mut jobs = jobs()?;
    jobs.iter_mut().for_each(|(_, job, _)| job());
    println!("{} contenders agree", jobs.len());
    Ok(())
}

pub fn compare(as_json: bool) -> Result<()> {
    let (keys, jobs): (Vec<_>, Vec<_>) =
        jobs()?.into_iter().map(|(name, job, calls)| ((name, calls), job)).unzip();
    let rounds = medians(jobs, Duration::from_secs(5));
    let times: Vec<_> = keys
        .iter()
        .zip(rounds)
        .map(|(&(name, calls), round)| (name, round / calls as f64))
        .collect();
    if as_json {
        let object: serde_json::Value =
            times.iter().map(|&(name, ns)| (name, ns.round() as u64)).collect();
        println!("{object}");
    } else {
        println!("{:<16}{:>10}{:>12}", "", "ns a call", "× capcard");
        for (name, ns) in &times {
            println!("{name:<16}{ns:>10.0}{:>12.2}", ns / times[0].1);
        }
    }
    Ok(())
}

pub fn repeat(name: &str, rounds: usize) -> Result<()> {
    let found = jobs()?.into_iter().find(|it| it.0 == name);
    let (_, mut job, _) = found.ok_or_else(|| format!("there is no contender {name:?}"))?;
    (0..rounds).for_each(|_| job());
    Ok(())
}
