//! Medians of short, interleaved batches, so that a busy moment favours nobody.

use std::time::{Duration, Instant};

/// Long beside a reading of the clock, and short beside the scheduler's time slice.
const BATCH: Duration = Duration::from_micros(250);
const FEWEST_BATCHES: usize = 5;

pub type Job<'a> = Box<dyn FnMut() + 'a>;

fn time(job: &mut Job<'_>, runs: u32) -> Duration {
    let began = Instant::now();
    (0..runs).for_each(|_| job());
    began.elapsed()
}

/// Also warms the job up.
fn runs_in_a_batch(job: &mut Job<'_>) -> u32 {
    let mut runs = 1;
    while time(job, runs).min(time(job, runs)) < BATCH {
        runs *= 2;
    }
    runs
}

/// The median nanoseconds that each job takes, from about `total` of taking turns.
pub fn medians(mut jobs: Vec<Job<'_>>, total: Duration) -> Vec<f64> {
    let runs: Vec<_> = jobs.iter_mut().map(runs_in_a_batch).collect();
    let mut samples = vec![Vec::new(); jobs.len()];
    let (began, mut batches) = (Instant::now(), 0);
    while batches < FEWEST_BATCHES || began.elapsed() < total {
        for ((job, &runs), samples) in jobs.iter_mut().zip(&runs).zip(&mut samples) {
            samples.push(time(job, runs).as_nanos() as f64 / f64::from(runs));
        }
        batches += 1;
    }
    samples.into_iter().map(median).collect()
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
