//! The distinct steps of one or more folds, which a scheduler records once for all of them.

use std::collections::HashMap;

use rayon::prelude::*;

use super::config::Config;
use crate::market::{Market, Splits};
use crate::schedule::{Observations, Optimiser, Window, Work, blocks};

/// The final model has no validation days, and takes the spread of its scores from so many of its last training days.
const SPREAD_DAYS: usize = 60;
/// Folds share a scheduler while their distinct steps have at most this many times the windows of the newest fold's.
const MAX_GROWTH: usize = 3;

/// The steps of one fold. `T` is a step's windows, or its index in [`SharedSteps`].
pub(super) struct FoldSteps<T> {
    pub train: Vec<T>,
    pub valid: Vec<T>,
    pub test: Vec<T>,
}

impl FoldSteps<Vec<Window>> {
    /// `data` has the fold's splits.
    pub fn new(market: &Market, data: &dyn Observations, config: &Config, splits: &Splits, is_final: bool) -> Self {
        let (Config { model, training, .. }, stocks) = (config, data.stocks());
        let last_days = splits.train.end.saturating_sub(SPREAD_DAYS).max(splits.train.start)..splits.train.end;
        let valid = if is_final && training.loss.ranks() { last_days } else { splits.valid.clone() };
        let days = training.validation_days(model.name, stocks, data.lookback());
        let predict =
            |targets| blocks(targets, days, stocks, |window| market.is_predicted(window.target, window.stock));
        let (train, (valid, test)) = rayon::join(
            || training.steps(model.name, data, splits.train.clone()),
            || (predict(valid), predict(splits.test.clone())),
        );
        Self { train, valid, test }
    }
}

/// Steps without repeats.
#[derive(Default)]
struct StepSet {
    steps: Vec<Vec<Window>>,
    /// By a step's first window and length.
    indices: HashMap<(Window, usize), Vec<usize>>,
}

impl StepSet {
    fn find(&self, step: &[Window]) -> Option<usize> {
        self.indices.get(&(step[0], step.len()))?.iter().copied().find(|&index| self.steps[index] == step)
    }

    fn insert(&mut self, step: Vec<Window>) -> usize {
        self.find(&step).unwrap_or_else(|| {
            self.indices.entry((step[0], step.len())).or_default().push(self.steps.len());
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    /// The number of windows that it would hold with these steps added.
    fn count_windows_with(&self, steps: &[Vec<Window>]) -> usize {
        let added: usize = steps.par_iter().filter(|step| self.find(step).is_none()).map(Vec::len).sum();
        added + self.steps.iter().map(Vec::len).sum::<usize>()
    }
}

#[derive(Default)]
pub(super) struct SharedSteps {
    train: StepSet,
    predict: StepSet,
}

impl SharedSteps {
    /// Whether the fold repeats enough of the steps so far to share their scheduler.
    pub fn has_room_for(&self, FoldSteps { train, valid, test }: &FoldSteps<Vec<Window>>) -> bool {
        let count = |steps: &[Vec<Window>]| steps.iter().map(Vec::len).sum::<usize>();
        let shared = self.train.count_windows_with(train) + self.predict.count_windows_with(valid) + count(test);
        shared <= MAX_GROWTH * (count(train) + count(valid) + count(test))
    }

    /// Returns the indices of the fold's training steps and prediction sets in [`Self::into_work`].
    pub fn add(&mut self, FoldSteps { train, valid, test }: FoldSteps<Vec<Window>>) -> FoldSteps<usize> {
        let train = train.into_iter().map(|step| self.train.insert(step)).collect();
        let [valid, test] =
            [valid, test].map(|steps| steps.into_iter().map(|step| self.predict.insert(step)).collect());
        FoldSteps { train, valid, test }
    }

    /// Each prediction step is a set of its own.
    pub fn into_work(self, config: &Config, optimiser: Optimiser) -> Work {
        let predict = self.predict.steps.into_iter().map(|step| vec![step]).collect();
        Work { train: self.train.steps, predict, explain: Vec::new(), loss: config.training.loss, optimiser }
    }
}
