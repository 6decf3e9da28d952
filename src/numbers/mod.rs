//! Plain statistics, which training and evaluation share.

pub(crate) mod logistic;
mod order;
pub(crate) mod regression;
pub(crate) mod scores;

pub(crate) use order::{median, median_f32, ranks, rising_order, standard_ranks};

/// 0 for none.
pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (count, sum) = values.into_iter().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    sum / f64::max(count, 1.0)
}

/// Sums of terms of two lists' values. Four running sums of each let the processor add several terms at once.
fn sums<const N: usize>(a: &[f64], b: &[f64], terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut lanes = [[0.0; 4]; N];
    let mut add = |lane: usize, a, b| lanes.iter_mut().zip(terms(a, b)).for_each(|(sums, term)| sums[lane] += term);
    a_fours.iter().zip(b_fours).for_each(|(a, b)| (0..4).for_each(|lane| add(lane, a[lane], b[lane])));
    a_rest.iter().zip(b_rest).for_each(|(&a, &b)| add(0, a, b));
    lanes.map(|sums| sums.iter().sum())
}

/// The sample covariance of two lists of one length, and their variances; 0 for fewer than two pairs.
fn second_moments(a: &[f64], b: &[f64]) -> [f64; 3] {
    let (Some(&a0), Some(&b0)) = (a.first(), b.first()) else { return [0.0; 3] };
    // Taken from the first value, so that a constant list gives exactly 0.
    let [centre_a, centre_b] = sums(a, b, |a, b| [a - a0, b - b0]).map(|sum| sum / a.len() as f64);
    let products = |a: f64, b: f64| [a * b, a * a, b * b];
    sums(a, b, |a, b| products(a - a0 - centre_a, b - b0 - centre_b)).map(|sum| sum / (a.len().max(2) - 1) as f64)
}

/// The sample covariance; 0 for fewer than two pairs.
pub(crate) fn covariance(a: &[f64], b: &[f64]) -> f64 {
    second_moments(a, b)[0]
}

/// The sample standard deviation.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    covariance(values, values).sqrt()
}

/// `None` where it is not a number, or `whole` is zero.
pub(crate) fn ratio(part: f64, whole: f64) -> Option<f64> {
    Some(part / whole).filter(|ratio| ratio.is_finite())
}

/// Pearson's; `None` if either list is constant.
pub(crate) fn correlation(a: &[f64], b: &[f64]) -> Option<f64> {
    let [covariance, of_a, of_b] = second_moments(a, b);
    ratio(covariance, of_a.sqrt() * of_b.sqrt())
}
