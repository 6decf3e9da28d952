//! How much of a ranking's return comes from factors that everybody knows.

use rayon::prelude::*;
use serde::Serialize;

use super::bootstrap::daily_mean;
use super::characteristics::{Characteristics, Profile};
use super::cross_section::CrossSection;
use super::portfolio::scale_to_capital;
use super::{Estimate, Finding};
use crate::numbers::regression::{dot, least_squares};
use crate::numbers::{mean, ranks};

/// With fewer stocks, the factors would explain much of any return.
const FEWEST_STOCKS: usize = 20;
/// If the ranking is itself one of the factors, its residual is only rounding error, and must not look like a steady
/// gain.
const ROUNDING: f64 = 1e-9;

/// The mean return of a portfolio that weights each stock by its rank, with half of the capital long and half short,
/// split into parts that add up to it. Each day's returns are regressed on the factors, and a factor's part is its
/// slope times the portfolio's exposure to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Attribution {
    /// The whole return, before costs.
    pub total: Estimate,
    /// From the stocks' betas.
    pub market: Estimate,
    /// From their dollar volumes, which stand in for their size.
    pub size: Estimate,
    /// From the last year's returns, without the last month.
    pub momentum: Estimate,
    /// From the last day's and the last month's returns.
    pub reversal: Estimate,
    /// What is left.
    pub residual: Estimate,
    #[serde(skip)]
    pub(super) finding: Option<Finding>,
}

pub(super) fn attribute(days: &[CrossSection], known: &Characteristics, overlap: usize) -> Option<Attribution> {
    let parts: Vec<[f64; 6]> = days.par_iter().filter_map(|day| parts(day, known)).collect();
    let means = std::array::from_fn::<_, 6, _>(|part| daily_mean(parts.iter().map(|day| Some(day[part])), overlap));
    let [total, market, size, momentum, reversal, residual] = means.each_ref().map(|mean| mean.estimate());
    let finding = means[5].finding();
    (!parts.is_empty()).then_some(Attribution { total, market, size, momentum, reversal, residual, finding })
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let centre = mean(values.iter().copied());
    values.iter_mut().for_each(|value| *value -= centre);
    values
}

/// In the order of the fields of [`Attribution`].
fn parts(day: &CrossSection, known: &Characteristics) -> Option<[f64; 6]> {
    if day.stocks.len() < FEWEST_STOCKS || day.ranks.first() == day.ranks.last() {
        return None;
    }
    let profiles: Vec<Profile> = day.stocks.iter().map(|&stock| known.of(day.day, stock)).collect();
    let column = |of: fn(&Profile) -> f32| Vec::from_iter(profiles.iter().map(|profile| f64::from(of(profile))));
    let factors = [
        column(|stock| stock.beta),
        ranks(&column(|stock| stock.dollar_volume.unwrap_or(0.0))),
        ranks(&column(|stock| stock.momentum)),
        ranks(&column(|stock| stock.last_month)),
        ranks(&column(|stock| stock.last_day)),
    ]
    .map(centred);
    let mut weights = centred(day.ranks.clone());
    scale_to_capital(&mut weights);

    let slopes = least_squares(&factors, &day.outcomes);
    let [market, size, momentum, month, last_day] = std::array::from_fn(|k| slopes[k] * dot(&weights, &factors[k]));
    let total = dot(&weights, &day.outcomes);
    let residual = total - market - size - momentum - month - last_day;
    Some([total, market, size, momentum, month + last_day, if residual.abs() < ROUNDING { 0.0 } else { residual }])
}
