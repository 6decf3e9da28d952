//! The outcome of a target day: the returns that a model is trained and validated on, and the labels that are made of
//! them.

use std::ops::Range;

use rayon::prelude::*;

use super::{Labels, Market, Quote};
use crate::numbers::median;

/// A day at a single price is locked if it moved this far. The narrowest common limit is 5%, before rounding.
const LIMIT_MOVE: f64 = 0.045;
/// If none of this many earlier bars has a range, the file gives one price a day, and shows no locks.
const RANGE_BARS: usize = 60;

impl Market {
    /// The return from the target's open to the open [`Rules::horizon`](super::Rules::horizon) days on, or one day on.
    /// It reads nothing after that day: a stock without a bar then is valued at its last close. There is none if the
    /// stock cannot be traded on the target, or the prices end too soon.
    #[inline]
    pub fn forward_return(&self, target: usize, stock: usize) -> Option<f64> {
        self.get_forward_returns(target).get(stock).copied().filter(|value| !value.is_nan())
    }

    /// Indexed by stock, with NaN for none. It is empty if `target_day` is out of range.
    #[inline]
    fn get_forward_returns(&self, target_day: usize) -> &[f64] {
        let compute = |stock| self.compute_forward_return(target_day, stock).unwrap_or(f64::NAN);
        let compute_day = || (0..self.tickers().len()).map(compute).collect();
        self.cache.forward_returns.get_or_compute(target_day, compute_day).map_or(&[], |returns| returns)
    }

    /// Computes every day's forward returns in parallel, for callers that will read most of them.
    pub(crate) fn precompute_forward_returns(&self) {
        (0..self.dates().len()).into_par_iter().for_each(|day| _ = self.get_forward_returns(day));
    }

    fn compute_forward_return(&self, target: usize, stock: usize) -> Option<f64> {
        let end = Some(target + self.rules.horizon.unwrap_or(1)).filter(|&end| end < self.dates().len())?;
        let first = self.quote(target, stock).filter(|_| self.price_limit(target, stock) == 0.0)?;
        let held = target + usize::from(first.open.is_none())..end;
        let last_close = || held.rev().find_map(|day| self.quote(day, stock)).map(|bar| bar.close);
        Some(self.quote(end, stock).map(Quote::entry).or_else(last_close)? / first.entry() - 1.0)
    }

    /// The return that a label is made from: the day's, or with a horizon the [forward one](Self::forward_return). With
    /// [`Labels::Relative`] the median over the stocks is subtracted.
    pub fn outcome(&self, day: usize, stock: usize) -> Option<f64> {
        let outcome = self.raw_outcome(day, stock)?;
        if self.rules.labels != Labels::Relative {
            return Some(outcome);
        }
        let compute = || median((0..self.tickers().len()).filter_map(|stock| self.raw_outcome(day, stock)).collect());
        Some(outcome - self.cache.median_outcomes.get_or_compute(day, compute)?)
    }

    fn raw_outcome(&self, day: usize, stock: usize) -> Option<f64> {
        if self.rules.horizon.is_some() { self.forward_return(day, stock) } else { self.day_return(day, stock) }
    }

    /// `true` for up. `None` if the stock is absent, has no bar on the target, or moved within the band.
    #[inline]
    pub fn label(&self, target: usize, stock: usize) -> Option<bool> {
        *self.get_labels(target).get(stock)?
    }

    /// Each stock's [`label`](Self::label). It is empty if `target_day` is out of range.
    #[inline]
    pub(crate) fn get_labels(&self, target_day: usize) -> &[Option<bool>] {
        let compute =
            |stock| self.rules.label(self.outcome(target_day, stock)?).filter(|_| self.present(target_day, stock));
        let compute_day = || (0..self.tickers().len()).map(compute).collect();
        self.cache.labels.get_or_compute(target_day, compute_day).map_or(&[], |labels| labels)
    }

    /// Computes every day's labels, and the windows that they depend on, in parallel.
    pub(crate) fn precompute_labels(&self) {
        (0..self.dates().len()).into_par_iter().for_each(|day| _ = self.get_labels(day));
    }

    /// Those of the targets whose labels read no later day than the last of them.
    pub fn labelled_within(&self, targets: Range<usize>) -> Range<usize> {
        targets.start..targets.end.saturating_sub(self.rules.horizon.unwrap_or(0)).max(targets.start)
    }

    /// The same for their forward returns.
    pub fn returns_within(&self, targets: Range<usize>) -> Range<usize> {
        targets.start..targets.end.saturating_sub(self.rules.horizon.unwrap_or(1)).max(targets.start)
    }

    /// 1 if the day's bar is locked at the upper price limit, -1 at the lower, else 0.
    #[inline]
    pub(crate) fn price_limit(&self, day: usize, stock: usize) -> f64 {
        let Some(quote) = self.quote(day, stock).filter(|quote| quote.single_price) else { return 0.0 };
        let mut earlier = (0..day).rev().filter_map(|day| self.quote(day, stock)).take(RANGE_BARS).peekable();
        let change = earlier.peek().map_or(0.0, |before| quote.close / before.close - 1.0);
        if change.abs() >= LIMIT_MOVE && earlier.any(|bar| !bar.single_price) { change.signum() } else { 0.0 }
    }
}
