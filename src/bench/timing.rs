//! The wall time of whole epochs.

use std::fmt;
use std::time::Instant;

use serde::Serialize;

use super::Workload;
use crate::numbers::median;
use crate::{Error, Result};

/// How fast a workload ran. Times are medians, cover all seeds, and end when the adapter has finished.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timing {
    /// Posts on the input days.
    pub posts: usize,
    /// An epoch's training steps.
    pub epoch_seconds: f64,
    /// Target days times stocks times seeds, over `epoch_seconds`.
    pub stock_days_per_second: f64,
    /// Predicting the same days, and reading the predictions back.
    pub predict_seconds: f64,
    /// The target days in a step of that prediction.
    pub predict_days: usize,
    /// The seeds.
    pub seeds: usize,
    /// How many of them ran in the same dispatches.
    pub seeds_together: usize,
    /// Training steps in an epoch.
    pub steps: usize,
    /// The most dispatches in one.
    pub dispatches_per_step: usize,
    /// On the adapter.
    pub resident_bytes: u64,
    /// The adapter.
    pub adapter: String,
}

impl Workload {
    /// Times `epochs` epochs and as many predictions, each after one that is not timed.
    pub fn time(&mut self, epochs: usize) -> Result<Timing> {
        check_repeats(epochs)?;
        let (mut epoch_seconds, mut predict_seconds) = (0.0, 0.0);
        let scheduler = &mut self.scheduler;
        for group in self.seeds.chunks(scheduler.capacity()) {
            scheduler.start_fresh(group)?;
            epoch_seconds += median_seconds(epochs, || scheduler.train(&self.order, &mut |_| {}))?;
            predict_seconds += median_seconds(epochs, || scheduler.predict(0).map(drop))?;
        }
        Ok(Timing {
            posts: self.posts,
            epoch_seconds,
            stock_days_per_second: (self.stock_days * self.seeds.len()) as f64 / epoch_seconds,
            predict_seconds,
            predict_days: self.predict_days,
            seeds: self.seeds.len(),
            seeds_together: scheduler.capacity(),
            steps: self.order.len(),
            dispatches_per_step: scheduler.dispatches_per_step(),
            resident_bytes: scheduler.resident_bytes(),
            adapter: self.gpu.adapter().to_string(),
        })
    }
}

pub(super) fn check_repeats(epochs: usize) -> Result<()> {
    Error::within("epochs", epochs, 1..=10_000)
}

fn median_seconds(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    work()?;
    seconds_of(times, work).map(median)
}

pub(super) fn seconds_of(times: usize, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
    let timed = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64())
    };
    (0..times).map(timed).collect()
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "epoch       {:.4} s, {:.0} stock-days a second", self.epoch_seconds, self.stock_days_per_second)?;
        writeln!(f, "prediction  {:.4} s", self.predict_seconds)?;
        writeln!(f, "steps       {}, of at most {} dispatches", self.steps, self.dispatches_per_step)?;
        writeln!(f, "seeds       {}, {} at a time", self.seeds, self.seeds_together)?;
        write!(f, "resident    {:.0} MB, with {} posts", self.resident_bytes as f64 / 1e6, self.posts)
    }
}
