//! One day's scores and returns, side by side.

use std::collections::BTreeMap;

use super::measures::information_coefficients;
use super::samples::{Returns, Sample};
use crate::numbers::{correlation, mean, ranks, ratio, rising_order};

/// The days after a prediction at which its decay is measured.
pub(super) const DECAY_DAYS: [usize; 8] = [1, 2, 3, 4, 5, 10, 15, 20];
pub(super) type DayDecay = [[Option<f64>; 2]; DECAY_DAYS.len()];

/// One day's stocks that have a return, by rising score.
pub(super) struct CrossSection {
    pub day: usize,
    pub stocks: Vec<usize>,
    pub ranks: Vec<f64>,
    pub outcomes: Vec<f64>,
    /// Equal scores share a quantile, as in pandas' `qcut`. It is empty if there are fewer stocks than quantiles.
    pub quantiles: Vec<usize>,
    pub mean_outcome: f64,
    pub ic: Option<[f64; 2]>,
}

impl CrossSection {
    pub fn new(samples: &[Sample], quantiles: usize) -> Option<Self> {
        let rows: Vec<_> = samples.iter().filter_map(|one| Some((one.score, one.stock, one.outcome?))).collect();
        let (last, order) = (rows.len().checked_sub(1)?, rising_order(&Vec::from_iter(rows.iter().map(|row| row.0))));
        let (scores, stocks, outcomes): (Vec<_>, _, Vec<_>) = order.into_iter().map(|index| rows[index]).collect();
        let edges: Vec<f64> = (1..quantiles).map(|edge| scores[edge * last / quantiles]).collect();
        let quantile = |score: &f64| edges.partition_point(|edge| edge < score);
        Some(Self {
            day: samples[0].target,
            stocks,
            ranks: ranks(&scores),
            mean_outcome: mean(outcomes.iter().copied()),
            quantiles: scores.iter().filter(|_| scores.len() >= quantiles).map(quantile).collect(),
            ic: information_coefficients(&scores, &outcomes),
            outcomes,
        })
    }

    /// The places of a quantile's stocks.
    pub fn members(&self, quantile: usize) -> std::ops::Range<usize> {
        let below = |quantile| self.quantiles.partition_point(|&other| other < quantile);
        below(quantile)..below(quantile + 1)
    }

    pub fn excess_return(&self, quantile: usize) -> Option<f64> {
        let members = &self.outcomes[self.members(quantile)];
        let is_part = (1..self.outcomes.len()).contains(&members.len());
        is_part.then(|| mean(members.iter().copied()) - self.mean_outcome)
    }

    /// The rank ICs with the return of each of [`DECAY_DAYS`] alone, and with the return through it. `exits` keeps the
    /// prices by last day and stock, since the next days need most of them again.
    pub fn decay(&self, returns: &Returns, exits: &mut BTreeMap<usize, Vec<Option<f64>>>) -> DayDecay {
        let Returns { fills, sessions, .. } = returns;
        exits.retain(|&last, _| last >= self.day);
        let mut prices = |held: usize| -> Option<Vec<f64>> {
            let last = sessions.last_of(self.day, held);
            let known = exits.entry(last).or_insert_with(|| vec![None; fills.market.tickers().len()]);
            let price = |&stock: &usize| {
                known[stock] = known[stock].or_else(|| Some(fills.exit(last, stock)?.1));
                known[stock]
            };
            self.stocks.iter().map(price).collect()
        };
        let rank_ic = |from: Option<&[f64]>, to: Option<&[f64]>| {
            let changes: Vec<f64> = from?.iter().zip(to?).map(|(from, to)| to / from - 1.0).collect();
            correlation(&self.ranks, &ranks(&changes))
        };
        let entries: Option<Vec<f64>> =
            self.stocks.iter().map(|&stock| Some(fills.on(self.day, stock)?.price)).collect();
        DECAY_DAYS.map(|day| {
            let ends = prices(day);
            let through_day = rank_ic(entries.as_deref(), ends.as_deref());
            [if day == 1 { through_day } else { rank_ic(prices(day - 1).as_deref(), ends.as_deref()) }, through_day]
        })
    }

    /// The shares of the highest and the lowest quantile that are new since `before`, and the ranks' correlation.
    pub fn turnover(&self, before: &Self, stocks: usize, quantiles: usize) -> [Option<f64>; 3] {
        let mut places = vec![None; stocks];
        before.stocks.iter().enumerate().for_each(|(place, &stock)| places[stock] = Some(place));
        let [top, bottom] = [quantiles - 1, 0].map(|quantile| {
            let (members, earlier) = (&self.stocks[self.members(quantile)], before.members(quantile));
            let is_new = |&&stock: &&usize| !places[stock].is_some_and(|place| earlier.contains(&place));
            ratio(members.iter().filter(is_new).count() as f64, members.len() as f64).filter(|_| !earlier.is_empty())
        });
        let pair = |(&stock, &rank): (&usize, &f64)| Some((rank, before.ranks[places[stock]?]));
        let (now, then): (Vec<_>, Vec<_>) = self.stocks.iter().zip(&self.ranks).filter_map(pair).unzip();
        [top, bottom, correlation(&now, &then)]
    }
}
