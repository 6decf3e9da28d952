//! What training tells its caller on the way.

use super::metrics::Epoch;
use crate::market::SplitDates;
use crate::sentence;

/// How far training has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A sentence model is being fetched, or is encoding the posts.
    Encoder(sentence::Progress),
    /// StockNet's words have been counted.
    Vocabulary {
        /// How many it has.
        words: usize,
        /// How many of them the file of word vectors has, if there is one.
        pretrained: Option<usize>,
    },
    /// A fold of a walk-forward run starts.
    Fold {
        /// Which, from 1.
        fold: usize,
        /// Of how many.
        folds: usize,
        /// Its days.
        dates: SplitDates,
    },
    /// The final model starts. It has no validation days.
    Final(SplitDates),
    /// These seeds start together.
    Seeds {
        /// The first of them.
        first: u32,
        /// How many.
        count: usize,
    },
    /// They go on from a checkpoint.
    Resumed {
        /// The epochs that it had.
        epochs: usize,
    },
    /// Something differs from when the resumed run started, and does not keep it from going on.
    Changed(&'a str),
    /// Steps of an epoch have finished.
    Steps {
        /// The epoch, from 1.
        epoch: usize,
        /// How many.
        done: usize,
        /// Of how many.
        steps: usize,
    },
    /// An epoch has been scored.
    Epoch {
        /// The epoch, from 1.
        epoch: usize,
        /// For each seed that has not stopped.
        results: &'a [Epoch],
        /// The wall time of its steps.
        seconds: f64,
    },
}
