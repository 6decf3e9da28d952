//! Simple rules that a model should beat, made from the same past as the model.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::samples::Sample;
use crate::market::Market;
use crate::numbers::logistic::Logistic;
use crate::numbers::mean;

/// Logistic regression takes evenly spaced training samples, at most this many, and this many days of a window.
const MOST_SAMPLES: usize = 100_000;
const MOST_DAYS: usize = 20;

/// A rule that needs no model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Baseline {
    /// The share of up labels on the training days.
    Majority,
    /// One half plus the window's mean return.
    Momentum,
    /// One half minus the last day's return.
    Reversal,
    /// Logistic regression on the window's price features.
    Logistic,
}
named!(
    Baseline,
    "baseline",
    Majority = "majority",
    Momentum = "momentum",
    Reversal = "reversal",
    Logistic = "logistic"
);

/// The targets that a model was trained on, and the first that it then predicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fitted {
    /// They come before `from`.
    pub train: Range<usize>,
    /// It predicted from this target until the next model did.
    pub from: usize,
}

impl Baseline {
    pub(super) const ALL: [Self; 4] = [Self::Majority, Self::Momentum, Self::Reversal, Self::Logistic];
}

/// Each sample's probability by each of [`Baseline::ALL`]. No sample comes before the first of `fits`.
pub(super) fn predict(market: &Market, samples: &[Sample], fits: &[Fitted]) -> Vec<[f32; 4]> {
    let fit_of = |sample: &Sample| fits.partition_point(|fit| fit.from <= sample.target) - 1;
    let of_fit = |samples: &[Sample]| {
        let (majority, logistic) = fit(market, fits[fit_of(&samples[0])].train.clone());
        let predict = |inputs: &mut Vec<f64>, &Sample { target, stock, .. }: &Sample| {
            inputs.clear();
            write_window(market, target, stock, window_days(market), inputs);
            let (mean_return, last_return) = (mean(inputs.iter().step_by(3).copied()), inputs[0]);
            inputs.truncate(3 * MOST_DAYS);
            inputs.push(1.0);
            [majority, 0.5 + mean_return, 0.5 - last_return, logistic.p_up(inputs)]
                .map(|p_up| p_up.clamp(0.0, 1.0) as f32)
        };
        samples.par_iter().map_init(Vec::new, predict).collect::<Vec<_>>()
    };
    samples.par_chunk_by(|a, b| fit_of(a) == fit_of(b)).flat_map(of_fit).collect()
}

fn fit(market: &Market, train: Range<usize>) -> (f64, Logistic) {
    let target_days = Vec::from_iter(market.labelled_within(train));
    let count_labels = |&target_day: &usize| {
        let labels = market.get_labels(target_day);
        [true, false].map(|up| labels.iter().filter(|&&label| label == Some(up)).count())
    };
    let day_counts: Vec<[usize; 2]> = target_days.par_iter().map(count_labels).collect();
    let (mut day_offsets, mut label_count, mut up_count) = (Vec::new(), 0, 0);
    for [ups, downs] in day_counts {
        day_offsets.push(label_count);
        (label_count, up_count) = (label_count + ups + downs, up_count + ups);
    }
    let majority = if label_count == 0 { 0.5 } else { up_count as f64 / label_count as f64 };

    // Sample `k` is the label at index `k * label_count / sample_count`.
    let (sample_count, width) = (label_count.min(MOST_SAMPLES), 3 * window_days(market).min(MOST_DAYS));
    let sample_day = |(&target_day, offset): (&usize, usize)| {
        let labels = market.get_labels(target_day);
        let stocks = Vec::from_iter((0..labels.len()).filter(|&stock| labels[stock].is_some()));
        let [first, end] =
            [offset, offset + stocks.len()].map(|index| (index * sample_count).div_ceil(label_count.max(1)));
        let (mut rows, mut ups) = (Vec::with_capacity((end - first) * (width + 1)), Vec::new());
        for stock in (first..end).map(|sample| stocks[sample * label_count / sample_count - offset]) {
            write_window(market, target_day, stock, width / 3, &mut rows);
            rows.push(1.0);
            ups.extend(labels[stock]);
        }
        (rows, ups)
    };
    let (rows, ups): (Vec<_>, Vec<_>) = target_days.par_iter().zip(day_offsets).map(sample_day).unzip();
    (majority, Logistic::fit(&rows.concat(), width, &ups.concat()))
}

/// The baselines read at least a week, even if the model reads a single day because its features look back further.
fn window_days(market: &Market) -> usize {
    market.rules().lookback.max(5)
}

/// Appends the features of the `day_count` days before `target_day`, the last first. A day without them counts as zero.
#[inline]
fn write_window(market: &Market, target_day: usize, stock: usize, day_count: usize, inputs: &mut Vec<f64>) {
    for lag in 0..day_count {
        let features = target_day.checked_sub(lag + 1).and_then(|day| market.features(day, stock));
        inputs.extend_from_slice(&features.unwrap_or_default().map(f64::from));
    }
}
