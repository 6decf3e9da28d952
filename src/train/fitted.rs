//! What fitting leaves behind: each model's days, weights and calibration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use crate::Weights;
use crate::market::graph::Sectors;
use crate::market::{Links, Scale, SplitDates};
use crate::schedule::PostVectors;
use crate::text::Vocabulary;

/// A run's models, with all that predicting needs besides its settings.
#[derive(Clone, Debug)]
pub(crate) struct Models {
    /// One for each fold, then the final model if there is one. The last predicts.
    pub fits: Vec<Fit>,
    /// What they learned. A run that was opened from a folder holds only the last.
    pub learned: Vec<Learned>,
    pub vectors: PostVectors,
    /// Of the sentence model that they were trained with.
    pub encoder_fingerprint: Option<String>,
    /// The sectors that they trained with, if those were the graph.
    pub sectors: Sectors,
    /// Of what they read of the market.
    pub data_fingerprint: String,
}

impl Models {
    pub fn newest(&self) -> &Fit {
        &self.fits[self.fits.len() - 1]
    }

    pub fn newest_learned(&self) -> &Learned {
        &self.learned[self.learned.len() - 1]
    }
}

/// The days of one of a run's models, and what it found there besides its weights. Formats 1 and 2 have only the first
/// two fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fit {
    #[serde(flatten)]
    pub dates: SplitDates,
    /// The mean over its training windows.
    pub posts_per_window: f64,
    /// The trading days before its training ended.
    #[serde(default)]
    pub history: usize,
    /// The stocks in the universe on its last training day.
    #[serde(default)]
    pub stocks: usize,
    /// For each of the user's own features, how many days old its values could be on the training days.
    #[serde(default)]
    pub feature_ages: BTreeMap<String, usize>,
    /// In the order of their biases.
    #[serde(default)]
    pub relation_kinds: Vec<String>,
    /// If it was trained to rank.
    pub calibration: Option<Calibration>,
}

/// All that one model took from its training days.
#[derive(Clone, Debug)]
pub(crate) struct Learned {
    /// Each seed's.
    pub weights: Vec<Weights>,
    pub scale: Scale,
    /// If it reads words.
    pub vocabulary: Option<Vocabulary>,
    /// The edges that it trained with, if they came from a file or from correlations.
    pub links: Option<Links>,
}

/// What one of a run's models starts from.
#[derive(Clone)]
pub(crate) struct Start {
    pub learned: Learned,
    /// The kinds of relation that its weights have a bias for.
    pub relation_kinds: Vec<String>,
}
