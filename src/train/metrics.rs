//! What a run measured, as `metrics.json` holds it.

use std::fmt;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, Estimate};
use super::outcomes::{Outcomes, mean_ic};
use super::training::StopOn;
use crate::market::IndexedPrediction;
use crate::numbers::scores::{Counts, Scores, count_labelled};
use crate::numbers::{deviation, mean, median};

/// One seed's pass over the training days.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean of its steps' losses.
    pub loss: f64,
    /// On the validation days, after it.
    pub valid: Scores,
    /// The mean loss there.
    pub valid_loss: f64,
    /// The rank IC there, if any day has one.
    pub valid_rank_ic: Option<f64>,
}

impl Epoch {
    /// The validation score of this kind.
    pub fn score(&self, kind: StopOn) -> f64 {
        match kind {
            StopOn::Mcc => self.valid.mcc,
            StopOn::Loss => self.valid_loss,
            StopOn::RankIc => self.valid_rank_ic.unwrap_or(0.0),
        }
    }
}

/// The mean of the days' rank correlations between the scores and the returns from the next open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankIcs {
    /// On the validation days: the mean over seeds and folds.
    pub valid: Option<f64>,
    /// On the test days: the mean over seeds.
    pub test: Option<f64>,
    /// The standard deviation of the seeds' own.
    pub test_deviation: Option<f64>,
    /// On the test days, of the ensemble.
    pub ensemble: Option<f64>,
}

/// One seed's training in one fold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeedMetrics {
    /// The fold, from 1. Only a walk-forward run has more than one.
    pub fold: usize,
    /// The seed.
    pub seed: u32,
    /// The epoch whose weights were kept, from 1.
    pub best_epoch: usize,
    /// On the validation days.
    pub valid: Scores,
    /// On the test days.
    pub test: Scores,
    /// The rank IC on the validation days.
    pub valid_rank_ic: Option<f64>,
    /// Every epoch that it ran.
    pub epochs: Vec<Epoch>,
}

/// What one fold's training measured.
pub(super) struct Trained {
    pub seeds: Vec<SeedMetrics>,
    /// The ensemble's, for every predicted window of the test days.
    pub predictions: Vec<IndexedPrediction>,
    pub test: Arc<Outcomes>,
    /// Each seed's, for the same windows.
    pub by_seed: Vec<Vec<Estimate>>,
    pub calibration: Option<Calibration>,
    pub epoch_seconds: Vec<f64>,
    pub dispatches_per_step: usize,
}

/// A run's scores and speed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// On the validation days: the mean over seeds and folds.
    pub valid: Scores,
    /// On the test days of all folds: the mean over seeds.
    pub test: Scores,
    /// The standard deviation of the seeds' test scores.
    pub test_deviation: Scores,
    /// On the test days, of the seeds' ensemble.
    pub ensemble: Scores,
    /// The scores of always predicting up, on the test days.
    pub always_up: Scores,
    /// Runs of formats 1 and 2 have none.
    #[serde(default)]
    pub rank_ic: RankIcs,
    /// The edges that counted on all days, for want of a start.
    #[serde(default)]
    pub undated_edges: usize,
    /// The labelled samples on the test days.
    pub test_samples: usize,
    /// The median wall time of an epoch's training steps, for the seeds that ran together.
    pub epoch_seconds: f64,
    /// The wall time of training and scoring all seeds.
    pub seconds: f64,
    /// The most dispatches in a training step.
    pub dispatches_per_step: usize,
    /// The adapter that it ran on.
    pub adapter: String,
    /// Each seed on its own, by fold.
    pub seeds: Vec<SeedMetrics>,
}

impl Metrics {
    /// Joins the folds' test days. There is at least one fold.
    pub(super) fn new(folds: &[Trained], seconds: f64, adapter: String) -> Self {
        let (test, test_ics): (Vec<_>, Vec<_>) = (0..folds[0].seeds.len())
            .into_par_iter()
            .map(|seed| score_test_days(folds, |fold, window| fold.by_seed[seed][window]))
            .unzip();
        let (ensemble, ensemble_ic) = score_test_days(folds, |fold, window| {
            let IndexedPrediction { p_up, score, .. } = fold.predictions[window];
            Estimate { p_up, score }
        });
        let always_up = count_labelled(folds.iter().flat_map(|fold| &fold.test.labels).map(|&label| (1.0, label)));
        let numbered = |(fold, of): (usize, &Trained)| {
            Vec::from_iter(of.seeds.iter().map(|seed| SeedMetrics { fold, ..seed.clone() }))
        };
        let seeds: Vec<_> = (1..).zip(folds).flat_map(numbered).collect();
        Self {
            valid: Scores::mean(&Vec::from_iter(seeds.iter().map(|seed| seed.valid))),
            test: Scores::mean(&test),
            test_deviation: Scores::deviation(&test),
            ensemble,
            always_up: Scores::from_counts(always_up),
            rank_ic: RankIcs {
                valid: mean_ic(seeds.iter().map(|seed| seed.valid_rank_ic)),
                test: mean_ic(test_ics.iter().copied()),
                test_deviation: test_ics.into_iter().collect::<Option<Vec<_>>>().map(|all| deviation(&all)),
                ensemble: ensemble_ic,
            },
            undated_edges: 0,
            test_samples: always_up.iter().sum::<f64>() as usize,
            epoch_seconds: median(folds.iter().flat_map(|fold| fold.epoch_seconds.clone()).collect()),
            seconds,
            dispatches_per_step: folds.iter().map(|fold| fold.dispatches_per_step).max().unwrap_or(0),
            adapter,
            seeds,
        }
    }

    /// How many there are.
    pub fn folds(&self) -> usize {
        self.seeds.last().map_or(1, |seed| seed.fold.max(1))
    }

    /// The mean over seeds and folds of the validation score that their kept epochs had.
    pub fn stopping_score(&self, kind: StopOn) -> f64 {
        mean(self.seeds.iter().filter_map(|seed| Some(seed.epochs.get(seed.best_epoch.checked_sub(1)?)?.score(kind))))
    }
}

/// The papers' scores and the rank IC over all folds' test days, of `get_estimate(fold, window)`.
fn score_test_days(
    folds: &[Trained],
    get_estimate: impl Fn(&Trained, usize) -> Estimate + Sync,
) -> (Scores, Option<f64>) {
    let (mut counts, mut daily_ics) = (Counts::default(), Vec::new());
    for fold in folds {
        let p_ups = (0..fold.test.windows.len()).map(|window| get_estimate(fold, window).p_up);
        counts.iter_mut().zip(fold.test.count_calls(p_ups)).for_each(|(total, count)| *total += count);
        daily_ics.extend(fold.test.daily_rank_ic(|window| get_estimate(fold, window).score));
    }
    (Scores::from_counts(counts), mean_ic(daily_ics))
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = vec![("validation", self.valid, self.rank_ic.valid), ("test", self.test, self.rank_ic.test)];
        let (folds, seeds) = (self.folds(), self.seeds.len() / self.folds());
        if seeds > 1 {
            rows.extend([
                ("test, standard deviation", self.test_deviation, self.rank_ic.test_deviation),
                ("test, ensemble", self.ensemble, self.rank_ic.ensemble),
            ]);
        }
        rows.push(("test, always up", self.always_up, None));
        writeln!(f, "{:26} {:>8} {:>7} {:>9} {:>7} {:>8}", "", "accuracy", "F1", "macro F1", "MCC", "rank IC")?;
        for (name, Scores { accuracy, f1, macro_f1, mcc }, rank_ic) in rows {
            let rank_ic = rank_ic.map_or("-".into(), |value| format!("{value:.3}"));
            writeln!(f, "{name:26} {:>7.1}% {f1:>7.3} {macro_f1:>9.3} {mcc:>7.3} {rank_ic:>8}", 100.0 * accuracy)?;
        }
        match &self.seeds[..] {
            [seed] => write!(f, "\nKept epoch {} of {}", seed.best_epoch, seed.epochs.len())?,
            _ if folds == 1 => write!(f, "\nMeans over {seeds} seeds")?,
            _ => write!(f, "\nThe test days of {folds} folds, with {seeds} seed(s) each")?,
        }
        write!(f, "; {} test samples; {:.2} s an epoch.", self.test_samples, self.epoch_seconds)
    }
}
