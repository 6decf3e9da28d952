//! The settings of training: seeds, epochs, the loss and the optimiser.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::models::{Needs, Sampler};
use crate::schedule::{Loss, Observations, Optimiser, Window, blocks, prediction_days, random_batches};
use crate::sentence::Encoder;
use crate::{Error, Result, Variant};

const MOST_SEEDS: usize = 1000;

/// How a model is trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// What turns the posts' text into vectors, for MAN-SF. It is not trained.
    pub encoder: Encoder,
    /// The first seed. A seed decides the initial weights and the dropout masks.
    pub seed: u32,
    /// How many consecutive seeds are trained. The run predicts with their mean.
    pub seeds: usize,
    /// Decides the order of the steps and StockNet's batches, which all seeds share.
    pub shuffle_seed: u32,
    /// The most passes over the training days.
    pub epochs: usize,
    /// What training minimises.
    pub loss: Loss,
    /// What makes an epoch the best, on the validation days.
    pub stop_on: StopOn,
    /// A seed stops after this many epochs without a better one.
    pub patience: usize,
    /// The weights that are kept are the mean of this many epochs', ending with the best.
    pub average: usize,
    /// The weights that are validated and kept are a moving average over about this many steps; 0 for none.
    pub average_steps: usize,
    /// The batch size of MAN-SF, in consecutive days of all stocks.
    pub batch_days: usize,
    /// The batch size of StockNet, in samples.
    pub batch_samples: usize,
    /// Adam's learning rate. Unset, 0.0005 for MAN-SF and 0.001 for StockNet.
    pub learning_rate: Option<f64>,
    /// Lower the learning rate by this share after each epoch.
    pub learning_rate_decay: f64,
    /// The largest norm of a gradient, 0 standing for no limit. Unset, 0 for MAN-SF and 15 for StockNet.
    pub clip_norm: Option<f64>,
    /// The L2 penalty, as in PyTorch's Adam.
    pub weight_decay: f64,
    /// A run whose weights training starts from.
    pub init: Option<PathBuf>,
    /// Walk forward: train a new model for each run of this many test days.
    pub retrain_every: Option<usize>,
    /// A fold, and the final model, train on at most this many days. Unset, on all from the first.
    pub window: Option<usize>,
    /// In the end, train again up to the latest day, each seed for the epochs that validation chose.
    #[serde(rename = "final")]
    pub refit: bool,
}

/// The validation score that early stopping uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopOn {
    /// The highest MCC.
    Mcc,
    /// The lowest loss.
    Loss,
    /// The highest mean of the days' rank correlations between the scores and the returns from the next open.
    RankIc,
}
named!(StopOn, "stop_on", Mcc = "mcc", Loss = "loss", RankIc = "rank-ic");

impl StopOn {
    /// Its name in a table.
    pub fn label(self) -> &'static str {
        match self {
            Self::Mcc => "MCC",
            Self::Loss => "loss",
            Self::RankIc => "rank IC",
        }
    }

    /// An epoch's validation score, with its sign chosen so that higher is better.
    pub(crate) fn merit(self, score: f64) -> f64 {
        if self == Self::Loss { -score } else { score }
    }
}

impl Default for Training {
    fn default() -> Self {
        Self {
            encoder: Encoder::Hashed,
            seed: 0,
            seeds: 1,
            shuffle_seed: 0,
            epochs: 15,
            loss: Loss::CrossEntropy,
            stop_on: StopOn::Mcc,
            patience: 8,
            average: 1,
            average_steps: 0,
            batch_days: 8,
            batch_samples: 32,
            learning_rate: None,
            learning_rate_decay: 0.0,
            clip_norm: None,
            weight_decay: 0.0,
            init: None,
            retrain_every: None,
            window: None,
            refit: false,
        }
    }
}

impl Training {
    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        Error::within("seeds", self.seeds, 1..=MOST_SEEDS)?;
        Error::within("seed", self.seed, 0..=u32::MAX - MOST_SEEDS as u32)?;
        Error::within("epochs", self.epochs, 1..=10_000)?;
        Error::within("patience", self.patience, 1..=10_000)?;
        Error::within("average", self.average, 1..=100)?;
        Error::within("average_steps", self.average_steps, 0..=1_000_000)?;
        Error::within("learning_rate_decay", self.learning_rate_decay, 0.0..=0.99)?;
        self.retrain_every.map_or(Ok(()), |days| Error::within("retrain_every", days, 1..=100_000))?;
        self.window.map_or(Ok(()), |days| Error::within("window", days, 1..=100_000))?;
        Error::within("batch_days", self.batch_days, 1..=10_000)?;
        Error::within("batch_samples", self.batch_samples, 1..=1_000_000)?;
        self.learning_rate.map_or(Ok(()), |rate| Error::within("learning_rate", rate, 1e-9..=1.0))?;
        self.clip_norm.map_or(Ok(()), |norm| Error::within("clip_norm", norm, 0.0..=1e9))?;
        Error::within("weight_decay", self.weight_decay, 0.0..=1.0)
    }

    pub(crate) fn all_seeds(&self) -> Vec<u32> {
        (self.seed..).take(self.seeds).collect()
    }

    pub(crate) fn optimiser(&self, variant: Variant) -> Optimiser {
        let Needs { learning_rate, clip_norm, .. } = variant.needs();
        Optimiser {
            learning_rate: self.learning_rate.unwrap_or(learning_rate),
            weight_decay: self.weight_decay,
            clip_norm: self.clip_norm.unwrap_or(clip_norm),
            learning_rate_decay: self.learning_rate_decay,
            average_steps: self.average_steps,
        }
    }

    /// The training steps over those windows of these targets that have the label or the return that the loss needs.
    pub(crate) fn steps(&self, variant: Variant, data: &dyn Observations, targets: Range<usize>) -> Vec<Vec<Window>> {
        let blocks = blocks(targets, self.batch_days, data.stocks(), |window| data.has_outcome(window, self.loss));
        match variant.needs().sampler {
            Sampler::Days => blocks,
            Sampler::Random => random_batches(blocks.concat(), self.batch_samples, self.shuffle_seed),
        }
    }

    /// The target days in a step that validates or tests. It reuses the scratch of training, so where training
    /// takes blocks of days it takes the same, unless a window is a single row of features.
    pub(super) fn validation_days(&self, variant: Variant, stocks: usize, lookback: usize) -> usize {
        match variant.needs().sampler {
            Sampler::Days if variant.needs().is_row_wise && lookback == 1 => prediction_days(stocks),
            Sampler::Days => self.batch_days,
            Sampler::Random => prediction_days(stocks * self.seeds),
        }
    }

    /// The same training with every setting set, and those that the variant has no use for at their defaults.
    pub(super) fn resolved(&self, variant: Variant) -> Self {
        let (Optimiser { learning_rate, clip_norm, .. }, unused) = (self.optimiser(variant), Self::default());
        let (batch_days, batch_samples) = match variant.needs().sampler {
            Sampler::Days => (self.batch_days, unused.batch_samples),
            Sampler::Random => (unused.batch_days, self.batch_samples),
        };
        Self {
            encoder: if variant.reads_vectors() { self.encoder.clone() } else { unused.encoder },
            loss: if variant.is_stocknet() { unused.loss } else { self.loss },
            init: self.init.clone(),
            batch_days,
            batch_samples,
            learning_rate: Some(learning_rate),
            clip_norm: Some(clip_norm),
            window: self.window.filter(|_| self.retrain_every.is_some() || self.refit),
            ..*self
        }
    }
}
