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

pub struct Contender {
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
pub fn agreeing() -> Result<Vec<Contender>> {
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

pub fn compare(as_json: bool) -> Result<()> {
    let (mut contenders, cases) = (agreeing()?, &Cases::read()?.timed);
    let jobs = contenders.iter_mut().map(|it| Box::new(move || it.round(cases)) as Job<'_>);
    let rounds = medians(jobs.collect(), Duration::from_secs(5));
    let times: Vec<_> = rounds.iter().map(|round| round / cases.len() as f64).collect();
    let named = contenders.iter().map(|it| it.name).zip(&times);
    if as_json {
        let object: serde_json::Value = named.map(|(name, ns)| (name, ns.round() as u64)).collect();
        println!("{object}");
    } else {
        println!("{:<12}{:>10}{:>12}", "", "ns a call", "× capcard");
        named.for_each(|(name, ns)| println!("{name:<12}{ns:>10.0}{:>12.2}", ns / times[0]));
    }
    Ok(())
}

pub fn repeat(name: &str, rounds: usize) -> Result<()> {
    let found = agreeing()?.into_iter().find(|it| it.name == name);
    let mut contender = found.ok_or_else(|| format!("there is no contender {name:?}"))?;
    let cases = Cases::read()?.timed;
    (0..rounds).for_each(|_| contender.round(&cases));
    Ok(())
}
