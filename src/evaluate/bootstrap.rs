//! Intervals from a circular bootstrap over blocks of days. Stocks move together, so a day is one observation.

use std::sync::LazyLock;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::numbers::{deviation, ratio};

const RESAMPLES: usize = 1000;
/// With fewer days whose returns do not overlap, there is no interval.
pub(super) const FEWEST_DAYS: usize = 10;
/// The quantiles of the normal distribution for a 95% interval, and for the 97.5% interval that a [`Finding`] uses.
const NORMAL_POINTS: [f64; 2] = [1.959_964, 2.241_403];

/// Every series takes its blocks by the same random numbers, so two series of the same days are resampled in pairs.
static DRAWS: LazyLock<Vec<u32>> = LazyLock::new(|| ChaCha8Rng::seed_from_u64(0).random_iter().take(1 << 20).collect());

/// A score, and the range in which its long-run value lies with 95% confidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// `None` where it is undefined, such as the correlation of a constant.
    pub value: Option<f64>,
    /// `None` too if there are too few days.
    pub interval: Option<[f64; 2]>,
}

/// On which side of zero a score lies. It goes by the 97.5% interval, so that the two findings on a model, for ranking
/// and for direction, raise a false alarm at most 5 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    /// Above.
    Better,
    /// Below.
    Worse,
    /// It cannot be told.
    Unclear,
}

/// A score on the days as they were, and on each resample of them.
pub(super) struct Replicated {
    value: Option<f64>,
    replicates: Vec<Option<f64>>,
    /// The half widths of both intervals, in standard deviations of the replicates.
    reach: [f64; 2],
}

/// Sums over the days as they were, and over each resample.
pub(super) struct Resampled<const N: usize> {
    sums: [f64; N],
    replicates: Vec<[f64; N]>,
    reach: [f64; 2],
}

/// `overlap` is the number of consecutive days whose returns share a bar: 1 if none do.
pub(super) fn block_days(days: usize, overlap: usize) -> usize {
    let length = (days as f64).cbrt().round().max(1.0) as usize;
    if overlap > 1 { length.max(2 * overlap) } else { length }
}

/// The mean of a daily series, without the days on which it is undefined.
pub(super) fn daily_mean(values: impl Iterator<Item = Option<f64>>, overlap: usize) -> Replicated {
    let daily: Vec<[f64; 2]> = values.flatten().map(|value| [1.0, value]).collect();
    Resampled::new(&daily, overlap).score(|&[count, sum]| ratio(sum, count))
}

impl Estimate {
    /// The mean of a daily series whose values each cover `overlap` days.
    pub(crate) fn of_daily(values: impl Iterator<Item = Option<f64>>, overlap: usize) -> Self {
        daily_mean(values, overlap).estimate()
    }
}

impl<const N: usize> Resampled<N> {
    pub fn new(daily: &[[f64; N]], overlap: usize) -> Self {
        let (days, length) = (daily.len(), block_days(daily.len(), overlap));
        let sums = sum(daily.iter());
        if days < FEWEST_DAYS * overlap {
            return Self { sums, replicates: Vec::new(), reach: [0.0; 2] };
        }
        let blocks: Vec<_> =
            (0..days).map(|first| sum((first..first + length).map(|day| &daily[day % days]))).collect();
        let drawn = days.div_ceil(length);
        let block = |&draw: &u32| &blocks[((u64::from(draw) * days as u64) >> 32) as usize];
        let resamples = DRAWS.chunks_exact(drawn).cycle().take(RESAMPLES);
        let replicates = resamples.map(|draws| sum(draws.iter().map(block))).collect();
        // With few blocks, the variance is understated and uncertain. On 64 days, a percentile interval would cover the
        // true value only about 92% of the time.
        let correction = (drawn * length) as f64 / (days - length) as f64;
        let freedom = 1.5 * (days as f64 / length as f64 - 1.0);
        // The blocks separate some days whose returns overlap. If the scores never change, that loses this share of the
        // variance.
        let lost = (overlap * overlap - 1) as f64 / (3 * overlap * length) as f64;
        let reach = NORMAL_POINTS.map(|point| (correction / (1.0 - lost)).sqrt() * student_point(point, freedom));
        Self { sums, replicates, reach }
    }

    /// `score` must not change when all sums are scaled alike.
    pub fn score(&self, score: impl Fn(&[f64; N]) -> Option<f64>) -> Replicated {
        Replicated {
            value: score(&self.sums),
            replicates: self.replicates.iter().map(score).collect(),
            reach: self.reach,
        }
    }
}

impl Replicated {
    pub fn minus(&self, other: &Self) -> Self {
        let minus = |(a, b): (&Option<f64>, &Option<f64>)| Some((*a)? - (*b)?);
        let replicates = self.replicates.iter().zip(&other.replicates).map(minus).collect();
        Self { value: minus((&self.value, &other.value)), replicates, reach: self.reach }
    }

    fn standard_error(&self) -> Option<f64> {
        let defined: Vec<f64> = self.replicates.iter().flatten().copied().collect();
        (defined.len() > RESAMPLES * 9 / 10).then(|| deviation(&defined))
    }

    pub fn estimate(&self) -> Estimate {
        let margin = self.standard_error().map(|error| self.reach[0] * error);
        Estimate { value: self.value, interval: self.value.zip(margin).map(|(value, by)| [value - by, value + by]) }
    }

    /// `None` where there is no interval.
    pub fn finding(&self) -> Option<Finding> {
        let (value, margin) = (self.value?, self.reach[1] * self.standard_error()?);
        Some(match value.abs() > margin {
            true if value > 0.0 => Finding::Better,
            true => Finding::Worse,
            false => Finding::Unclear,
        })
    }
}

fn sum<'a, const N: usize>(rows: impl Iterator<Item = &'a [f64; N]>) -> [f64; N] {
    rows.fold([0.0; N], |sums, row| std::array::from_fn(|column| sums[column] + row[column]))
}

/// The quantile of Student's t that matches the quantile `z` of the normal distribution, by its Cornish-Fisher series.
/// From six degrees of freedom on, it is accurate to 0.005.
fn student_point(z: f64, freedom: f64) -> f64 {
    let zz = z * z;
    let terms = [
        (zz + 1.0) / 4.0,
        ((5.0 * zz + 16.0) * zz + 3.0) / 96.0,
        (((3.0 * zz + 19.0) * zz + 17.0) * zz - 15.0) / 384.0,
    ];
    z * (1.0 + terms.iter().rev().fold(0.0, |later, term| (term + later) / freedom))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_points_of_students_t_are_those_of_the_tables() {
        let tables = [(6.0, [2.447, 2.969]), (10.0, [2.228, 2.634]), (30.0, [2.042, 2.360]), (1000.0, [1.962, 2.245])];
        for (freedom, expected) in tables {
            for (z, expected) in NORMAL_POINTS.into_iter().zip(expected) {
                assert!((student_point(z, freedom) - expected).abs() < 0.005, "{freedom}");
            }
        }
    }
}
