//! A series of daily returns in figures.

use serde::Serialize;

use super::bootstrap::Resampled;
use super::measures::mean_over_deviation;
use crate::numbers::deviation;

/// What daily returns came to. Cash earns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Performance {
    /// Compounded.
    pub annual_return: f64,
    /// The annual standard deviation.
    pub volatility: f64,
    /// Annual; `None` if the returns do not vary.
    pub sharpe: Option<f64>,
    /// With 95% confidence.
    pub sharpe_interval: Option<[f64; 2]>,
    /// The deepest fall from a peak, as a negative share of it.
    pub max_drawdown: f64,
}

impl Performance {
    /// Of at least one day, in a year of `year` days.
    pub fn new(returns: &[f64], year: f64) -> Self {
        let moments: Vec<_> = returns.iter().map(|&change| [1.0, change, change * change]).collect();
        let sharpe =
            Resampled::new(&moments, 1).score(|&sums| Some(mean_over_deviation(sums)? * year.sqrt())).estimate();
        let curve = Self::curve(returns);
        Self {
            annual_return: curve.last().map_or(0.0, |[capital, _]| capital.powf(year / returns.len() as f64) - 1.0),
            volatility: deviation(returns) * year.sqrt(),
            sharpe: sharpe.value,
            sharpe_interval: sharpe.interval,
            max_drawdown: curve.iter().map(|&[_, drawdown]| drawdown).fold(0.0, f64::min),
        }
    }

    /// After each day, what has become of a capital of 1, and its drawdown. Capital that is lost stays lost.
    pub fn curve(returns: &[f64]) -> Vec<[f64; 2]> {
        let (mut capital, mut peak) = (1.0, 1.0f64);
        let day = |change: &f64| {
            capital *= (1.0 + change).max(0.0);
            peak = peak.max(capital);
            [capital, capital / peak - 1.0]
        };
        returns.iter().map(day).collect()
    }
}
