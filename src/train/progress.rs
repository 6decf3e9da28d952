//! One seed's epochs so far, and its best.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::metrics::Epoch;
use super::training::Training;
use crate::layers::State;
use crate::{Result, Weights};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub seed: u32,
    /// The epochs that it must take, where there is no validation to stop it.
    pub fixed: Option<usize>,
    pub epochs: Vec<Epoch>,
    /// Of each epoch's steps.
    pub seconds: Vec<f64>,
    pub best_epoch: usize,
    /// Whether the caller has stopped it early.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    #[serde(skip)]
    pub best: Weights,
    /// After the last epochs, as many as are averaged, the latest first.
    #[serde(skip)]
    pub recent: VecDeque<Weights>,
    /// The sets of [`Self::OPTIMISER`], on their way between a checkpoint and the adapter.
    #[serde(skip)]
    pub optimiser: Vec<Weights>,
    /// How many of the epochs the checkpoint has.
    #[serde(skip)]
    pub saved: usize,
}

impl Progress {
    /// What a checkpoint keeps of the optimiser, and under which names. It needs the trained weights only where `recent`
    /// holds their moving average.
    pub const OPTIMISER: [(&str, State); 3] =
        [("means", State::ExpAvg), ("squares", State::ExpAvgSq), ("trained", State::Weights)];

    /// Whether it would take another epoch, if [`Training::epochs`] allowed it.
    pub fn wants_more(&self, training: &Training) -> bool {
        !self.stopped && self.epochs.len() < self.fixed.unwrap_or(self.best_epoch + training.patience)
    }

    pub fn is_running(&self, training: &Training) -> bool {
        self.wants_more(training) && self.epochs.len() < training.epochs
    }

    pub fn record(&mut self, epoch: Epoch, seconds: f64, weights: Weights, training: &Training) {
        self.recent.push_front(weights);
        self.recent.truncate(training.average);
        let merit = |epoch: &Epoch| training.stop_on.merit(epoch.score(training.stop_on));
        let beats = |earlier: &Epoch| merit(&epoch) > merit(earlier);
        if self.fixed.is_some() || self.epochs.iter().all(beats) {
            (self.best_epoch, self.best) = (self.epochs.len() + 1, self.recent[0].clone());
            for (count, earlier) in (2u8..).zip(self.recent.iter().skip(1)) {
                let sums = self.best.values_mut().flat_map(|array| &mut array.values);
                let values = earlier.values().flat_map(|array| &array.values);
                sums.zip(values).for_each(|(mean, value)| *mean += (value - *mean) / f32::from(count));
            }
        }
        self.epochs.push(epoch);
        self.seconds.push(seconds);
        if !self.wants_more(training) {
            self.recent.clear();
        }
    }
}

/// The first tensor that holds an infinity or a NaN.
pub(crate) fn not_finite(weights: &Weights) -> Option<&String> {
    weights.iter().find(|(_, array)| !array.values.iter().all(|value| value.is_finite())).map(|(name, _)| name)
}

/// Where training leaves its state, to go on from later. As it stands, it keeps nothing.
pub(crate) trait Checkpoints: Send {
    /// Turns to one of the run's models, counted from 0.
    fn start_model(&mut self, _fit: usize) {}

    /// What has been kept of a seed that is otherwise `fresh`.
    fn load(&self, fresh: Progress, _most_epochs: usize) -> Result<Progress> {
        Ok(fresh)
    }

    fn is_due(&self) -> bool {
        false
    }

    /// Keeps the seeds that have moved on.
    fn save(&mut self, _seeds: &mut [&mut Progress]) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct NoCheckpoints;

impl Checkpoints for NoCheckpoints {}
