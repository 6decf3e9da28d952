//! How a ranking of stocks pays, fades and changes: returns by quantile, the IC by day and by horizon, and turnover.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rayon::prelude::*;
use serde::Serialize;

use super::Estimate;
use super::attribution::{self, Attribution};
use super::bootstrap::daily_mean;
use super::cross_section::{CrossSection, DECAY_DAYS};
use super::samples::{Returns, Sample, sample_days};

/// What the order of each day's scores was worth.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ranking {
    /// Each day's stocks are cut by score into groups of equal size. This is each group's mean return minus that of
    /// all the day's stocks, the lowest scores first.
    pub quantile_returns: Vec<Estimate>,
    /// The highest group's mean return minus the lowest's.
    pub quantile_spread: Estimate,
    /// The days whose scores and returns both differ among the stocks.
    pub daily_ic: Vec<DailyIc>,
    /// The rank IC with later returns.
    pub decay: Vec<Decay>,
    /// How the ranking changes from one day's predictions to the next.
    pub turnover: Turnover,
    /// How much of the ranking's return comes from known factors, if the days have enough stocks to tell.
    pub attribution: Option<Attribution>,
}

/// One day's correlation of score and return.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DailyIc {
    /// The first day that was held.
    pub date: Date,
    /// Pearson's.
    pub ic: f64,
    /// Spearman's.
    pub rank_ic: f64,
}

/// The mean rank IC at one distance from the prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Decay {
    /// The day, the first that is held being 1.
    pub day: usize,
    /// With that day's return alone.
    pub on_day: Estimate,
    /// With the return from the entry through that day.
    pub through_day: Estimate,
}

/// Means over each pair of consecutive days with predictions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Turnover {
    /// The share of the highest quantile's stocks that are new to it.
    pub top: Estimate,
    /// The same for the lowest quantile.
    pub bottom: Estimate,
    /// The correlation of the stocks' ranks on the two days.
    pub rank_autocorrelation: Estimate,
}

/// How much of an evaluation is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Full,
    /// Without the costly parts that the verdict does not read.
    Summary,
}

impl Ranking {
    /// The predictions are usually `spacing` sessions apart.
    pub(super) fn new(returns: &Returns, samples: &[Sample], spacing: usize, quantiles: usize, detail: Detail) -> Self {
        let market = returns.fills.market;
        let days: Vec<CrossSection> =
            sample_days(samples).filter_map(|day| CrossSection::new(day, quantiles)).collect();
        let overlap = returns.horizon.div_ceil(spacing);
        let over_days = |of: &dyn Fn(&CrossSection) -> Option<f64>| daily_mean(days.iter().map(of), overlap).estimate();

        let decay_days = if detail == Detail::Full { &days[..] } else { &[] };
        let decays: Vec<_> =
            decay_days.par_iter().map_init(BTreeMap::new, |exits, day| day.decay(returns, exits)).collect();
        let decay = |(index, day): (usize, usize)| {
            let series = |kind: usize| decays.iter().map(move |of_day| of_day[index][kind]);
            let through_day = daily_mean(series(1), day.div_ceil(spacing)).estimate();
            Decay { day, on_day: daily_mean(series(0), 1).estimate(), through_day }
        };
        let stocks = market.tickers().len();
        let changes: Vec<_> = days.par_windows(2).map(|pair| pair[1].turnover(&pair[0], stocks, quantiles)).collect();
        let [top, bottom, rank_autocorrelation] =
            [0, 1, 2].map(|kind| daily_mean(changes.iter().map(|change| change[kind]), 1).estimate());
        let daily_ic =
            |day: &CrossSection| day.ic.map(|[ic, rank_ic]| DailyIc { date: market.dates()[day.day], ic, rank_ic });
        Self {
            quantile_returns: (0..quantiles).map(|quantile| over_days(&|day| day.excess_return(quantile))).collect(),
            quantile_spread: over_days(&|day| Some(day.excess_return(quantiles - 1)? - day.excess_return(0)?)),
            daily_ic: days.iter().filter_map(daily_ic).collect(),
            decay: DECAY_DAYS.into_iter().enumerate().map(decay).collect(),
            turnover: Turnover { top, bottom, rank_autocorrelation },
            attribution: attribution::attribute(&days, returns.characteristics, overlap),
        }
    }
}
