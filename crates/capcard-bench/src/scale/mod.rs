//! What might grow, each measured at a small and a large size.
//!
//! Every timed call asserts its verdict, so that no figure is that of an early refusal.

mod calls;
mod cards;
mod desk;
mod editor;
mod layers;
mod probe;
mod state;
mod threads;

use std::time::Duration;

use clap::ValueEnum;

pub use probe::Probe;

use crate::Result;
use crate::timing::{Job, medians};

#[derive(Clone, Copy, ValueEnum)]
pub enum Topic {
    /// A full dispatch, without and with an audit sink
    Dispatch,
    /// A decision on the plainest call, and on one as OpenAI sends it, with cents
    Shapes,
    /// A decision by the number of tools on the card
    Tools,
    /// A decision by the number of orders
    Orders,
    /// `in seen` by the number of values remembered
    Seen,
    /// A budget check by the number of calls in its window, and after a quiet day
    Budget,
    /// A decision by the size of an argument
    Argument,
    /// Time and memory to load a card
    Load,
    /// A decision under three layers, beside the same checks in one file
    Layers,
    /// Time to load a card whose rules have selectors
    Selectors,
    /// Time to lint a card
    Lint,
    /// Time from an edit to its diagnostics, on the GitHub card
    Editor,
    /// Time to replay a transcript
    Replay,
    /// Memory over sessions that come and go
    Sessions,
    /// Two threads on one dispatcher, beside two processes
    Threads,
}

pub fn measure(topics: Vec<Topic>, is_smoke: bool) -> Result<()> {
    let bench = Bench { is_smoke };
    let topics = if topics.is_empty() { Topic::value_variants() } else { &topics };
    topics.iter().try_for_each(|topic| match topic {
        Topic::Dispatch => calls::dispatch(bench),
        Topic::Shapes => calls::shapes(bench),
        Topic::Tools => cards::tools(bench),
        Topic::Orders => calls::orders(bench),
        Topic::Seen => state::seen(bench),
        Topic::Budget => state::budget(bench),
        Topic::Argument => calls::argument(bench),
        Topic::Load => cards::load(bench),
        Topic::Layers => layers::decision(bench),
        Topic::Selectors => layers::load(bench),
        Topic::Lint => cards::lint(bench),
        Topic::Editor => editor::edit(bench),
        Topic::Replay => state::replay(bench),
        Topic::Sessions => state::sessions(bench),
        Topic::Threads => threads::threads(bench),
    })
}

impl Probe {
    pub fn run(self) -> Result<()> {
        let figure = match self {
            Self::Load => cards::memory_to_load(),
            Self::Sessions { count, abandon } => state::memory_for_sessions(count, abandon),
            Self::Rate { millis, dispatch } => {
                threads::rate(&threads::desk()?, "c-1", millis, dispatch)
            }
        };
        println!("{}", figure?);
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Bench {
    is_smoke: bool,
}

impl Bench {
    fn sizes(self, small: usize, large: usize) -> [usize; 2] {
        if self.is_smoke { [4, 40] } else { [small, large] }
    }

    fn time(self) -> Duration {
        Duration::from_millis(if self.is_smoke { 1 } else { 1_000 })
    }

    /// Times a job made for each of two sizes, interleaved, and prints the row.
    fn compare<'a>(
        self,
        what: &str,
        sizes: [usize; 2],
        job: impl Fn(usize) -> Result<Job<'a>>,
    ) -> Result<()> {
        let times = medians(vec![job(sizes[0])?, job(sizes[1])?], self.time());
        row(what, sizes, Unit::Nanoseconds, [times[0], times[1]]);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Unit {
    Nanoseconds,
    Bytes,
    CallsASecond,
}

impl Unit {
    fn show(self, figure: f64) -> String {
        match self {
            Self::Nanoseconds if figure < 1e4 => format!("{figure:.0} ns"),
            Self::Nanoseconds if figure < 1e6 => format!("{:.1} µs", figure / 1e3),
            Self::Nanoseconds => format!("{:.1} ms", figure / 1e6),
            Self::Bytes => format!("{:.1} MiB", figure / f64::from(1 << 20)),
            Self::CallsASecond => format!("{:.0}k/s", figure / 1e3),
        }
    }
}

fn row(what: &str, labels: [impl std::fmt::Display; 2], unit: Unit, [a, b]: [f64; 2]) {
    let ([first, second], ratio, a, b) = (labels, b / a, unit.show(a), unit.show(b));
    println!("{what:<40}{first:>10}: {a:<10}{second:>10}: {b:<10} × {ratio:.2}");
}
