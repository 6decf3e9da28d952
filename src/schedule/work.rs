//! The steps to record, and the usual ways of cutting days into them.

use std::ops::Range;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Loss, Observations, Optimiser, Window};
use crate::models::Load;
use crate::{Error, Result, limits};

/// The steps to record. A step is any sorted set of present windows: a block of days, or random samples.
#[derive(Clone, Debug, Default)]
pub struct Work {
    /// Training steps. The loss of each is the mean over its windows that have a label, or a forward return.
    pub train: Vec<Vec<Window>>,
    /// Sets of steps to predict, such as the validation days and the test days.
    pub predict: Vec<Vec<Vec<Window>>>,
    /// Steps to predict with their attention.
    pub explain: Vec<Vec<Window>>,
    /// What training minimises. Ranks are taken among the windows of one day in one step.
    pub loss: Loss,
    /// How training steps change the weights.
    pub optimiser: Optimiser,
}

/// The sizes of these training steps. Windows overlap, so each counts only the posts of its last day.
pub(crate) fn compute_load(data: &dyn Observations, steps: &[Vec<Window>], loss: Loss) -> Load {
    let count_posts =
        |step: &Vec<Window>| step.iter().map(|window| data.posts(window.target - 1, window.stock).len()).sum::<usize>();
    Load {
        features: data.feature_count(),
        relation_kinds: data.relation_kinds(),
        post_width: data.post_width(),
        vocabulary: data.vocabulary(),
        lookback: data.lookback(),
        loss,
        windows: steps.iter().map(Vec::len).sum::<usize>() / steps.len().max(1),
        max_windows: steps.iter().map(Vec::len).max().unwrap_or(0),
        posts: steps.par_iter().map(count_posts).sum::<usize>() / steps.len().max(1),
    }
}

impl Work {
    /// The days that its windows read. It also checks the windows, since the kernels trust every index that is computed
    /// from them.
    pub(super) fn input_days(&self, data: &dyn Observations) -> Result<Range<usize>> {
        Error::within("the number of stocks", data.stocks(), 1..=limits::STOCKS)?;
        Error::within("lookback", data.lookback(), 1..=limits::DAYS)?;
        Error::within("the number of features", data.feature_count(), 1..=2 * limits::FEATURES)?;
        Error::within("learning_rate_decay", self.optimiser.learning_rate_decay, 0.0..=0.99)?;
        Error::within("the width of a post's vector", data.post_width(), 1..=limits::EMBEDDING_WIDTH)?;
        Error::within("the size of the vocabulary", data.vocabulary(), 1..=u32::MAX as usize)?;
        let steps = Vec::from_iter(self.train.iter().chain(self.predict.iter().flatten()).chain(&self.explain));
        let is_usable =
            |window: &Window| window.stock < data.stocks() && window.target >= data.lookback() && data.present(*window);
        if !steps
            .par_iter()
            .all(|step| !step.is_empty() && step.is_sorted_by(|a, b| a < b) && step.iter().all(is_usable))
        {
            let message = "a step must be a sorted set of at least one window of a stock in the universe";
            return Err(Error::Setting(message.into()));
        }
        let first = steps.iter().map(|step| step[0].target).min().unwrap_or(0);
        let last = steps.iter().map(|step| step[step.len() - 1].target).max().unwrap_or(0);
        Error::within("the number of days", last, 0..=limits::DAYS)?;
        Ok(data.first_input_day(first)..last)
    }
}

/// The windows that `keep` accepts in each run of `days` targets, leaving out runs that have none.
pub fn blocks(targets: Range<usize>, days: usize, stocks: usize, keep: impl Fn(Window) -> bool) -> Vec<Vec<Window>> {
    let block = |first: usize| {
        let days = first..first.saturating_add(days).min(targets.end);
        let mut windows = Vec::with_capacity(days.len() * stocks);
        for target in days {
            windows.extend((0..stocks).map(|stock| Window { target, stock }).filter(|&window| keep(window)));
        }
        windows.shrink_to_fit();
        windows
    };
    targets.clone().step_by(days).map(block).filter(|block| !block.is_empty()).collect()
}

/// Deals windows out at random into steps of `size`; the last may be smaller.
pub fn random_batches(mut windows: Vec<Window>, size: usize, seed: u32) -> Vec<Vec<Window>> {
    windows.shuffle(&mut ChaCha8Rng::seed_from_u64(u64::from(seed) << 32));
    windows.chunks_mut(size).for_each(<[Window]>::sort_unstable);
    windows.chunks(size).map(<[Window]>::to_vec).collect()
}

/// How many target days to predict in one step. A block encodes the posts of `lookback - 1` days more than it
/// predicts, so long blocks waste less, and a prediction does not depend on its block.
pub fn prediction_days(stocks: usize) -> usize {
    (16_384 / stocks.max(1)).clamp(8, 64)
}
