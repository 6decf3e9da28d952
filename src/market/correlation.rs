//! A graph of the stocks that move together.

use std::ops::Range;

use rayon::prelude::*;

use super::Market;

/// Sums kept apart, so that the compiler can add them side by side.
const LANES: usize = 8;

impl Market {
    /// Links each stock to those whose returns on `days` correlate most with its own, if they do so positively.
    pub(crate) fn correlated(&self, days: Range<usize>) -> Vec<(u32, u32)> {
        let series: Vec<_> = (0..self.tickers().len()).map(|stock| standardised(self, days.clone(), stock)).collect();
        let nearest = |stock: usize| {
            let others = (0..series.len()).filter(|&other| other != stock);
            let mut scored: Vec<_> = others.map(|other| (dot(&series[stock], &series[other]), other)).collect();
            scored.retain(|&(correlation, _)| correlation > 0.0);
            // The sort is stable, so ties go by ticker.
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            scored.truncate(self.rules().neighbours);
            scored.into_iter().map(move |(_, other)| (stock, other))
        };
        super::links::undirected((0..series.len()).into_par_iter().flat_map_iter(nearest).collect())
    }
}

/// Clipped returns, so that one bad bar decides nothing, with mean 0 and length 1. A missing day counts as the mean,
/// which shrinks the correlation of stocks that share few days.
fn standardised(market: &Market, days: Range<usize>, stock: usize) -> Vec<f32> {
    let returns = || days.clone().map(|day| market.features(day, stock).map(|features| f64::from(features[0])));
    let mean = returns().flatten().sum::<f64>() / returns().flatten().count().max(1) as f64;
    let length = returns().flatten().map(|value| (value - mean).powi(2)).sum::<f64>().sqrt();
    let scale =
        |value: Option<f64>| value.filter(|_| length > 1e-8).map_or(0.0, |value| (value - mean) / length) as f32;
    let mut series: Vec<f32> = returns().map(scale).collect();
    series.resize(series.len().next_multiple_of(LANES), 0.0);
    series
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let pairs = a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0);
    pairs.fold([0.0; LANES], |sums, (a, b)| std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])).iter().sum()
}
