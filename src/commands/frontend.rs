//! What a command needs of the program that runs it.

use std::fmt;

use serde::Serialize;

use crate::gpu::GpuOptions;
use crate::market::Market;
use crate::train::StopOn;
use crate::{Gpu, Interrupt, Result};

/// The command line, or Python. Texts may hold [`Mention`](crate::Mention)s, which it spells in its own way.
pub trait Frontend {
    /// Tells what is being done.
    fn note(&self, text: &str);
    /// Tells what may make the result other than the user expects.
    fn warn(&self, text: &str);
    /// So many of a task's steps are done.
    fn progress(&self, task: &str, done: usize, steps: usize);
    /// An epoch has been scored. The next starts when this returns.
    fn epoch(&self, epoch: &EpochReport);
    /// Opens an adapter, or takes one that is open.
    fn open(&self, options: &GpuOptions) -> Result<Gpu>;
    /// Says that `open` will be called with these options, once the files have been read.
    fn preload(&self, _options: GpuOptions) {}
    /// What stops the command.
    fn interrupt(&self) -> Interrupt;

    /// Passes on a market's warnings.
    fn warn_about(&self, market: &Market) {
        market.warnings().iter().for_each(|warning| self.warn(warning));
    }
}

/// An epoch's results, as means over the seeds that took it.
#[derive(Clone, Debug, Serialize)]
pub struct EpochReport {
    pub(super) epoch: usize,
    pub(super) epochs: usize,
    /// From 1. The final model, which has no validation days, has none.
    pub(super) fold: Option<usize>,
    pub(super) seeds: usize,
    pub(super) seconds: f64,
    pub(super) loss: f64,
    pub(super) stop_on: StopOn,
    pub(super) valid_loss: Option<f64>,
    pub(super) valid_accuracy: Option<f64>,
    pub(super) valid_mcc: Option<f64>,
    pub(super) valid_rank_ic: Option<f64>,
}

impl fmt::Display for EpochReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "epoch {:>2}/{}  loss {:.4}", self.epoch, self.epochs, self.loss)?;
        match (self.stop_on, self.valid_rank_ic, self.valid_accuracy.zip(self.valid_mcc)) {
            (StopOn::RankIc, Some(rank_ic), _) => write!(f, "  validation rank IC {rank_ic:.4}")?,
            (_, _, Some((accuracy, mcc))) => write!(f, "  validation {:.1}%, MCC {mcc:.3}", 100.0 * accuracy)?,
            _ => {}
        }
        write!(f, "  {:.2} s", self.seconds)
    }
}
