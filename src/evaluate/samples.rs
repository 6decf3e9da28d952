//! Predictions beside what came of them.

use rayon::prelude::*;

use super::characteristics::Characteristics;
use super::fills::Fills;
use super::sessions::{Sessions, by_day};
use super::{Entry, LeftOut};
use crate::market::{IndexedScore, Labels};
use crate::numbers::{median, rising_order};

/// A smaller return is no move, but rounding in the adjusted prices.
const UNCHANGED: f64 = 1e-6;

/// A prediction whose day is over.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub target: usize,
    pub stock: usize,
    pub score: f64,
    pub p_up: Option<f32>,
    /// The return of trading it, minus the day's median for relative labels; `None` if it could not be traded.
    pub outcome: Option<f64>,
    /// Whether that return starts at the day's close, for want of an open.
    pub is_late: bool,
    /// The papers' label: from close to close, unless the market has a horizon.
    pub label: Option<bool>,
}

impl Sample {
    pub fn by_label(&self) -> Option<(f32, bool)> {
        Some((self.p_up?, self.label?))
    }

    /// A stock that did not move went neither up nor down.
    pub fn by_sign(&self) -> Option<(f32, bool)> {
        Some((self.p_up?, self.outcome.filter(|outcome| outcome.abs() > UNCHANGED)? > 0.0))
    }
}

/// The samples of each day that has any.
pub(super) fn sample_days(samples: &[Sample]) -> impl ParallelIterator<Item = &[Sample]> {
    samples.par_chunk_by(|a, b| a.target == b.target)
}

/// How predictions are matched with returns.
pub(super) struct Returns<'a> {
    pub fills: Fills<'a>,
    pub sessions: &'a Sessions,
    pub characteristics: &'a Characteristics,
    /// The sessions that a return covers.
    pub horizon: usize,
    pub min_dollar_volume: f64,
}

impl Returns<'_> {
    /// The predictions that have a return or a label, and why the others have no return.
    pub fn samples(&self, scores: &[IndexedScore]) -> (Vec<Sample>, LeftOut) {
        let days: Vec<_> = Vec::from_iter(by_day(scores)).into_par_iter().map(|day| self.of_day(day)).collect();
        let count = |of: fn(&LeftOut) -> usize| days.iter().map(|(_, left_out)| of(left_out)).sum();
        let left_out = LeftOut {
            no_price: count(|day| day.no_price),
            locked: count(|day| day.locked),
            low_volume: count(|day| day.low_volume),
        };
        (Vec::from_iter(days.iter().map(|(samples, _)| &samples[..])).concat(), left_out)
    }

    fn of_day(&self, scores: &[IndexedScore]) -> (Vec<Sample>, LeftOut) {
        let (Fills { market, entry }, day) = (self.fills, scores[0].target);
        let last = self.sessions.last_of(day, self.horizon);
        let trip = |stock| market.quote(day, stock).and_then(|_| self.fills.round_trip(day, last, stock));
        let centre = match market.rules().labels {
            Labels::Relative => median((0..market.tickers().len()).filter_map(trip).map(|trip| trip.1).collect()),
            _ => 0.0,
        };
        let is_thin = |stock| {
            self.min_dollar_volume > 0.0 && self.characteristics.of(day, stock).is_below(self.min_dollar_volume)
        };
        let mut left_out = LeftOut::default();
        let sample = |&IndexedScore { target, stock, score, p_up, .. }: &IndexedScore| {
            let (mut outcome, mut is_late) = (None, false);
            match trip(stock) {
                None => left_out.no_price += 1,
                Some(_) if is_thin(stock) => left_out.low_volume += 1,
                Some((fill, _)) if entry == Entry::Open && fill.is_locked() => left_out.locked += 1,
                Some((fill, change)) => (outcome, is_late) = (Some(change - centre), fill.late),
            }
            let label = p_up.and_then(|_| market.rules().label(market.outcome(target, stock)?));
            (outcome.is_some() || label.is_some()).then_some(Sample {
                target,
                stock,
                score,
                p_up,
                outcome,
                is_late,
                label,
            })
        };
        let samples: Vec<Sample> = scores.iter().filter_map(sample).collect();
        // The returns are ranked again for each baseline, which is quick if they are in order.
        let order = rising_order(&Vec::from_iter(samples.iter().map(|one| one.outcome.unwrap_or(0.0))));
        (order.into_iter().map(|index| samples[index]).collect(), left_out)
    }
}
