//! Standardising features, against the same day's stocks or against a stock's own history.

use super::series::Series;
use super::{HISTORY, Standardise};
use crate::numbers::{mean, median_f32};

/// A standardised value is clipped to plus or minus this.
const CLIP: f32 = 4.0;
/// The standard deviation of a normal distribution, in median absolute deviations.
const MADS_IN_A_STD: f32 = 1.4826;
/// A spread below this share of the values' size is rounding, which standardising would blow up into a signal.
const ROUNDING: f32 = 1e-6;
const TILE_ROW_COUNT: usize = 64;

pub(super) fn standardize_by_history(series: &Series) -> Series {
    let mean = series.mean(HISTORY);
    let spread = series
        .std_around(&mean, HISTORY)
        .with(&mean, |std, mean| if std > f64::from(ROUNDING) * mean.abs() { std } else { f64::NAN });
    series.minus(&mean).over(&spread)
}

/// Standardises one day's `values`, which are by stock and feature, over the stocks of `universe`. It then clips them,
/// and sets missing values to 0.
pub(super) fn standardize_day(values: &mut [f32], universe: &[u32], standards: &[Standardise], scratch: &mut Vec<f32>) {
    let feature_count = standards.len();
    scratch.resize(feature_count * universe.len(), 0.0);
    // The rows are transposed in tiles that stay in the L1 cache.
    for (tile, stocks) in universe.chunks(TILE_ROW_COUNT).enumerate() {
        for (feature, column) in scratch.chunks_mut(universe.len()).enumerate() {
            for (cell, &stock) in column[tile * TILE_ROW_COUNT..].iter_mut().zip(stocks) {
                *cell = values[stock as usize * feature_count + feature];
            }
        }
    }
    let compute_scale = |(feature, standard): (usize, &Standardise)| match standard {
        Standardise::Stocks => {
            compute_robust_scale(retain_finite(&mut scratch[feature * universe.len()..][..universe.len()]))
        }
        Standardise::History => (0.0, 1.0),
    };
    let (centers, gains): (Vec<f32>, Vec<f32>) = standards.iter().enumerate().map(compute_scale).unzip();
    for row in values.chunks_exact_mut(feature_count) {
        for ((value, center), gain) in row.iter_mut().zip(&centers).zip(&gains) {
            let standard = (*value - center) * gain;
            *value = if value.is_finite() & !standard.is_nan() { standard.clamp(-CLIP, CLIP) } else { 0.0 };
        }
    }
}

/// Moves the finite `values` to the front, in no particular order, and returns them.
fn retain_finite(values: &mut [f32]) -> &mut [f32] {
    let mut length = values.len();
    for start in (0..values.len()).step_by(16).rev() {
        let end = values.len().min(start + 16);
        // This test is vectorised, and most chunks pass it.
        if values[start..end].iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
            continue;
        }
        for index in (start..end).rev() {
            if !values[index].is_finite() {
                length -= 1;
                values.swap(index, length);
            }
        }
    }
    &mut values[..length]
}

/// Returns the median of `values` and the inverse of their spread. Where most stocks share one value, as with a flag,
/// the root mean square stands in for the median absolute deviation.
fn compute_robust_scale(values: &mut [f32]) -> (f32, f32) {
    if values.is_empty() {
        return (0.0, 0.0);
    }
    let center = median_f32(values) as f32;
    values.iter_mut().for_each(|value| *value = (*value - center).abs());
    let (floor, mut spread) = (ROUNDING * center.abs(), MADS_IN_A_STD * median_f32(values) as f32);
    if spread <= floor {
        spread = mean(values.iter().map(|&value| f64::from(value).powi(2))).sqrt() as f32;
    }
    (center, if spread > floor { spread.recip() } else { 0.0 })
}
