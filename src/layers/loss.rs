//! What a model is trained to do, and a batch's part in that: `classifier.wgsl`, `correlation.wgsl`.

use serde::{Deserialize, Serialize};

use super::{Ragged, Tape};
use crate::gpu::{KernelLaunch, NONE, Tensor};

/// How many invocations share a day's correlation, on a GPU.
const SPLIT_COUNT: usize = 64;

/// What training minimises. A score is the up logit minus the down logit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// The papers': the cross-entropy of the labels.
    #[default]
    CrossEntropy,
    /// The squared difference between a stock's score and the standardised rank of its return among its day's.
    Rank,
    /// One minus the correlation between a day's scores and those ranks.
    Correlation,
}
named!(Loss, "loss", CrossEntropy = "cross-entropy", Rank = "rank", Correlation = "correlation");

impl Loss {
    /// Whether it learns from each day's ranks, and not from labels.
    pub fn ranks(self) -> bool {
        self != Self::CrossEntropy
    }
}

/// A label as `common/head.wgsl` reads it.
pub(crate) fn encode_label(label: Option<bool>) -> u32 {
    label.map_or(NONE, u32::from)
}

/// A standardised rank as `common/head.wgsl` reads it.
pub(crate) fn encode_rank(rank: Option<f32>) -> u32 {
    rank.map_or(NONE, f32::to_bits)
}

/// The weight of one row in a loss that is the mean over `labelled` rows.
pub(crate) fn compute_loss_scale(labelled: usize) -> f32 {
    (labelled.max(1) as f32).recip()
}

/// What each row should give, as the shaders read it.
#[derive(Clone, Copy)]
pub(crate) struct Labels {
    /// [`NONE`] in prediction, where no label reaches the adapter.
    pub(super) table: u32,
    /// The weight of one labelled row in the step's loss.
    pub(super) loss_scale: f32,
    pub(super) loss: Loss,
    /// For a correlation.
    pub(super) days: Days,
}

/// The rows that have a rank, by day.
#[derive(Clone, Copy, Default)]
pub(super) struct Days {
    count: usize,
    largest: usize,
    offsets: u32,
    indices: u32,
}

impl Labels {
    /// The loss is the mean over `labelled` rows, which may lie in several batches.
    pub fn new(tape: &mut Tape, labels: &[Option<bool>], labelled: usize) -> Self {
        Self::of_words(tape, labels.iter().copied().map(encode_label), labelled)
    }

    /// The same for a loss that ranks. `days` holds each day's rows, among which may be [`NONE`].
    pub fn ranks(tape: &mut Tape, loss: Loss, ranks: &[Option<f32>], days: &[Vec<u32>], labelled: usize) -> Self {
        let labels = Self::of_words(tape, ranks.iter().copied().map(encode_rank), labelled);
        if !tape.training || loss != Loss::Correlation {
            return Self { loss: if tape.training { loss } else { Loss::CrossEntropy }, ..labels };
        }
        let ranked = |day: &Vec<u32>| {
            Vec::from_iter(day.iter().copied().filter(|&row| row != NONE && ranks[row as usize].is_some()))
        };
        let days: Ragged = days.iter().map(ranked).filter(|rows| !rows.is_empty()).collect();
        let (count, largest) = (days.len(), days.lengths().max().unwrap_or(0));
        let days = Days { count, largest, offsets: tape.table(days.offsets), indices: tape.table(days.indices) };
        Self { loss, days, ..labels }
    }

    fn of_words(tape: &mut Tape, words: impl Iterator<Item = u32>, labelled: usize) -> Self {
        let (table, loss_scale) = (if tape.training { tape.table(words) } else { NONE }, compute_loss_scale(labelled));
        Self { table, loss_scale, loss: Loss::CrossEntropy, days: Days::default() }
    }

    /// From the logits in `results` to each ranked row's part of the loss and its score's gradient.
    pub(super) fn correlate(self, tape: &mut Tape, results: Tensor, terms: Tensor) {
        let (Days { count, largest, offsets, indices }, split_count) =
            (self.days, tape.config.split_count(SPLIT_COUNT, 1));
        let kernel = tape.config.reduction_kernel("correlation", split_count).with("SPLIT_COUNT", split_count);
        let launch =
            (KernelLaunch::new(kernel, "loss", count * split_count).read("results", results).write("terms", terms))
                .set("days", count)
                .set("offsets", offsets)
                .set("indices", indices)
                .set("ranks", self.table)
                .float("loss_scale", self.loss_scale)
                .costs(8 * results.rows, 2 * largest.div_ceil(split_count) + split_count);
        if count > 0 {
            tape.push(launch);
        }
    }
}
