//! What is usual on a model's training days. `predict` compares today's data with it.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::market::Market;

/// The mean number of posts in a present stock's window.
pub(super) fn posts_per_window(market: &Market, targets: Range<usize>) -> f64 {
    if market.posts().is_empty() {
        return 0.0;
    }
    let (windows, posts) = count_posts(market, targets);
    posts as f64 / windows.max(1) as f64
}

/// For each of the user's own features, the age in days that its values kept within on 95% of these targets.
pub(super) fn usual_ages(
    market: &Market,
    features: &[String],
    targets: Range<usize>,
) -> Result<BTreeMap<String, usize>> {
    let usual = |(name, ages): (String, Vec<Option<usize>>)| {
        let mut ages = Vec::from_iter(ages.into_iter().flatten());
        ages.sort_unstable();
        (name, ages.get(ages.len() * 95 / 100).copied().unwrap_or(0))
    };
    let days = Vec::from_iter(targets.map(|target| target - 1));
    Ok(market.feature_ages(features, &days)?.into_iter().map(usual).collect())
}

pub(crate) fn present_stocks(market: &Market, target: usize) -> usize {
    (0..market.tickers().len()).filter(|&stock| market.present(target, stock)).count()
}

/// The present windows, and their posts.
pub(crate) fn count_posts(market: &Market, targets: Range<usize>) -> (usize, usize) {
    let count_day = |target_day: usize| {
        let stocks = (0..market.tickers().len()).filter(|&stock| market.is_predicted(target_day, stock));
        let count_window = |stock| {
            market.input_day_iter(target_day, stock).map(|day| market.posts().rows(day, stock).len()).sum::<usize>()
        };
        (stocks.clone().count(), stocks.map(count_window).sum())
    };
    targets.into_par_iter().map(count_day).reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
}
