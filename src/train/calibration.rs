//! From the seeds' outputs to one score and one probability.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::market::{IndexedPrediction, Market};
use crate::numbers::logistic::Logistic;
use crate::numbers::{deviation, mean};
use crate::schedule::{Output, Window};
use crate::{Error, Result};

/// The slope is kept above zero, so that the probabilities follow the order of the scores even if the validation days
/// show no skill.
const LEAST_SLOPE: f64 = 1e-3;
const LEAST_SPREAD: f64 = 1e-3;

/// Turns the scores of a model that was trained to rank into probabilities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calibration {
    /// The mean and the standard deviation of each seed's scores.
    seeds: Vec<[f64; 2]>,
    /// `p_up = sigmoid(slope * score + intercept)`.
    slope: f64,
    intercept: f64,
}

impl Calibration {
    /// `outputs` are each seed's on the validation days, and `rose` says whether each stock went up. The slope is
    /// fitted there. The intercept goes by `up_share`, of all days so far, since a few months say little about how
    /// often stocks rise.
    pub fn fit(outputs: &[Vec<Output>], rose: &[Option<bool>], up_share: f64) -> Self {
        let share = up_share.clamp(0.01, 0.99);
        let flat = Self { seeds: Vec::new(), slope: 0.0, intercept: (share / (1.0 - share)).ln() }.for_seeds(outputs);
        let known = rose
            .par_iter()
            .enumerate()
            .filter_map(|(window, rose)| Some(([flat.score(outputs, window), 1.0], (*rose)?)));
        let (rows, labels): (Vec<_>, Vec<_>) = known.unzip();
        Self { slope: Logistic::fit(rows.as_flattened(), 1, &labels).weights[0].max(LEAST_SLOPE), ..flat }
    }

    /// The same curve for other seeds, from their outputs on any days.
    pub fn for_seeds(&self, outputs: &[Vec<Output>]) -> Self {
        let moments = |outputs: &Vec<Output>| {
            let scores = Vec::from_iter(outputs.iter().map(|output| f64::from(output.score())));
            [mean(scores.iter().copied()), deviation(&scores)]
        };
        let mut seeds: Vec<_> = outputs.par_iter().map(moments).collect();
        // A seed that has learned nothing gives nearly one score, whose noise must not be blown up.
        let least = (mean(seeds.iter().map(|&[_, std]| std)) / 2.0).max(LEAST_SPREAD);
        seeds.iter_mut().for_each(|[_, std]| *std = std.max(least));
        Self { seeds, ..*self }
    }

    /// For one of its seeds alone.
    pub fn of_seed(&self, seed: usize) -> Self {
        Self { seeds: vec![self.seeds[seed]], ..*self }
    }

    fn score(&self, outputs: &[Vec<Output>], window: usize) -> f64 {
        let standard = |(seed, [mean, std]): (&Vec<Output>, &[f64; 2])| (f64::from(seed[window].score()) - mean) / std;
        mean(outputs.iter().zip(&self.seeds).map(standard))
    }
}

/// What the seeds together say of one window.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub p_up: f32,
    pub score: f32,
}

impl Estimate {
    pub fn at(self, market: &Market, Window { target, stock }: Window) -> IndexedPrediction {
        IndexedPrediction {
            target,
            stock,
            p_up: self.p_up,
            score: self.score,
            horizon: market.rules().horizon.unwrap_or(1),
        }
    }
}

/// With a calibration, the score is the mean of the seeds' standardised scores. Without one, it is their mean
/// probability.
pub(crate) fn ensemble(outputs: &[Vec<Output>], calibration: Option<&Calibration>) -> Result<Vec<Estimate>> {
    if outputs.iter().flatten().any(|output| !output.logits.iter().all(|logit| logit.is_finite())) {
        return Err(Error::Gpu(
            "the model gave a value that is not a number: its weights or inputs are too large".into(),
        ));
    }
    let estimate = |window: usize| match calibration {
        Some(calibration) => {
            let score = calibration.score(outputs, window);
            let p_up = (1.0 + (-calibration.slope * score - calibration.intercept).exp()).recip();
            Estimate { p_up: p_up as f32, score: score as f32 }
        }
        None => {
            let p_up = mean(outputs.iter().map(|seed| f64::from(seed[window].p_up))) as f32;
            Estimate { p_up, score: p_up }
        }
    };
    Ok((0..outputs[0].len()).into_par_iter().map(estimate).collect())
}
