//! Whether a market is fit to predict from, and what its user should hear beside the predictions.

use std::collections::BTreeMap;
use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::prediction::Targets;
use super::stored::Run;
use crate::market::features::longest_window;
use crate::market::{Absence, Cutoff, Market, Standardise, examples};
use crate::schedule::PostVectors;
use crate::train::preset::FEWEST_STOCKS;
use crate::train::usual::{count_posts, present_stocks};
use crate::{Error, Result};

/// A window with less than this share of the usual posts is worth a warning.
const FEW_POSTS: f64 = 0.25;

/// What to do when the posts ended before the window, a feature is out of date, or most stocks lack the last bar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stale {
    /// Give an error.
    Refuse,
    /// Predict, with a warning.
    Allow,
}

/// What the last target day is predicted from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Basis {
    /// The last day of its window.
    pub last_bar: Date,
    /// The posts in the predicted stocks' windows.
    pub posts: usize,
    /// How many there were in as many training windows, if the run reads posts.
    pub usual_posts: Option<f64>,
    /// The stocks without a prediction.
    pub left_out: Vec<(String, Absence)>,
    /// What may make the predictions other than the user expects, a sentence each.
    pub warnings: Vec<String>,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "last bar: {}", self.last_bar)?;
        if let Some(usual) = self.usual_posts {
            write!(f, "\nposts in the window: {}, against {usual:.0} in training", self.posts)?;
        }
        let mut reasons = BTreeMap::<Absence, Vec<&str>>::new();
        for (ticker, why) in &self.left_out {
            reasons.entry(*why).or_default().push(ticker);
        }
        reasons.iter().try_for_each(|(why, tickers)| write!(f, "\nleft out {}: {why}", tickers.join(", ")))
    }
}

impl Basis {
    /// `days` are the first and the last target on which a stock is present.
    pub(super) fn new(run: &Run, market: &Market, targets: Targets, days: [usize; 2], stale: Stale) -> Result<Self> {
        let [first, last] = days;
        let (windows, posts) = count_posts(market, last..last + 1);
        let absent = |(stock, ticker): (usize, &String)| Some((ticker.clone(), market.absence(last, stock)?));
        let mut basis = Self {
            last_bar: market.dates()[last - 1],
            posts,
            usual_posts: (run.models.vectors != PostVectors::None)
                .then_some(run.models.newest().posts_per_window * windows as f64),
            left_out: market.tickers().iter().enumerate().filter_map(absent).collect(),
            warnings: Vec::new(),
        };

        let mut faults = feature_faults(run, market, last)?;
        if let Some(usual) = basis.usual_posts {
            match dead_feed(market, last, targets) {
                // StockNet's own tweets end long before its prices, and its user cannot change that, so this is only a
                // warning.
                Some(fault) if market.is_stocknet() => basis.warnings.push(fault),
                Some(fault) => faults.push(fault),
                None => basis.warnings.extend(thin_feed(market, last, posts, usual)),
            }
        }
        if targets == Targets::Tomorrow {
            faults.extend(partly_updated(market).or_else(|| stale_prices(run, market, &basis.left_out, windows)));
            basis.warnings.extend(timing(market)?);
        }
        let recent = market.split_gaps().iter().filter(|gap| {
            let days = market.stock(&gap.ticker).map(|stock| market.input_days(last, stock)).unwrap_or_default();
            days.iter().any(|&day| market.dates()[day] == gap.date)
        });
        basis.warnings.extend(recent.map(|gap| {
            format!(
                "the window takes the gap of {gap} split: if it was a real move, pass `real_moves={}:{}`",
                gap.ticker, gap.date
            )
        }));
        let from = run.models.newest().dates.test_from;
        if market.dates().get(first).is_some_and(|&date| date < from) {
            basis.warnings.push(format!(
                "the run was trained or validated on the days before {from}, so the predictions for them are in-sample"
            ));
        }
        if stale == Stale::Refuse && !faults.is_empty() {
            let cause = format!("{}. Bring the data up to date, or pass `allow_stale`", faults.join("; "));
            return Err(Error::file(market.folder(), cause));
        }
        basis.warnings.extend(faults);
        Ok(basis)
    }
}

/// The features that would be other than in training: out of date, without their data, or with too few stocks or
/// days to be made from.
fn feature_faults(run: &Run, market: &Market, last: usize) -> Result<Vec<String>> {
    let (names, fit, date) = (&run.config.model.features, run.models.newest(), market.dates()[last - 1]);
    let stale = |(name, ages): (String, Vec<Option<usize>>)| {
        let usual = fit.feature_ages.get(&name).copied().unwrap_or(0);
        let age = ages[0]
            .map_or("has no value".into(), |age| format!("is {age} trading days old, against {usual} in training"));
        ages[0].is_none_or(|age| age > 2 * usual).then(|| format!("{name} {age}"))
    };
    let mut stale: Vec<_> = market.feature_ages(names, &[last - 1])?.into_iter().filter_map(stale).collect();
    // A feature may well have started after the first training days.
    stale.retain(|_| date >= fit.dates.valid_from);
    let (bare, mut faults) = (market.features_without_bars(names, last), Vec::new());
    if !stale.is_empty() {
        faults.push(format!("{} features are out of date on {date}{}", stale.len(), examples(&stale)));
    }
    if !bare.is_empty() {
        faults.push(format!("the bars of {date} have no opens or no volumes for the run's features{}", examples(bare)));
    }
    let stocks = present_stocks(market, last);
    if !names.is_empty()
        && run.config.model.standardise == Standardise::Stocks
        && stocks < FEWEST_STOCKS.min(fit.stocks / 2)
    {
        faults.push(format!(
            "the run's features compare each stock with the others, and {stocks} are here where training had {}",
            fit.stocks
        ));
    }
    let needed = longest_window(names, run.config.model.standardise).min(fit.history);
    if market.dates()[0] > fit.dates.train_from && last < needed {
        faults.push(format!("the run's features look back {needed} trading days, and the prices hold only {last}"));
    }
    Ok(faults)
}

/// Finds whether most stocks lack the last bar, in which case the few that have it would be predicted without their
/// neighbours. Stocks that had left the market before both the window and the end of the run's own data do not count.
fn stale_prices(run: &Run, market: &Market, left_out: &[(String, Absence)], predicted: usize) -> Option<String> {
    let dates = market.dates();
    let known = dates.partition_point(|&date| date < run.models.newest().dates.test_until);
    let since = dates[known.min(dates.len() - market.rules().lookback).saturating_sub(1)];
    let lags = |(_, why): &&(String, Absence)| matches!(why, Absence::PricesEnd(date) if *date >= since);
    let behind: Vec<_> = left_out.iter().filter(lags).map(|(ticker, _)| ticker).collect();
    (behind.len() > predicted).then(|| too_few(predicted, dates[dates.len() - 1], &behind))
}

/// A day that most stocks lack is no trading day, so it would be predicted although it is over.
fn partly_updated(market: &Market) -> Option<String> {
    let stocks = (0..market.tickers().len()).filter(|&stock| market.is_predicted(market.dates().len(), stock));
    let is_ahead = |&stock: &usize| {
        market.last_bar(stock) >= market.target_date(market.dates().len(), stock).unwrap_or(market.tomorrow())
    };
    let (ahead, behind): (Vec<_>, Vec<_>) = stocks.partition(is_ahead);
    let last = ahead.iter().map(|&stock| market.last_bar(stock)).max()?;
    Some(too_few(ahead.len(), last, &Vec::from_iter(behind.into_iter().map(|stock| &market.tickers()[stock]))))
}

fn too_few(updated: usize, last: Date, behind: &[&String]) -> String {
    format!(
        "only {updated} stocks have a bar on {last}: the prices of {} end earlier{}",
        behind.len(),
        examples(behind)
    )
}

/// The last day that has a post, unless posts go on beyond the prices.
fn feed_end(market: &Market) -> Option<usize> {
    market.posts().days().filter(|_| !market.has_later_posts()).map(|days| days.end - 1)
}

/// Posts after the last close do not help tomorrow's window. For past days they show that the feed only had a gap.
fn dead_feed(market: &Market, target: usize, targets: Targets) -> Option<String> {
    let end =
        if targets == Targets::Tomorrow { market.posts().days().map(|days| days.end - 1) } else { feed_end(market) };
    let later = if market.has_later_posts() { ", but for some after the last close" } else { "" };
    let cause = match end {
        Some(end) if end < target - market.rules().lookback => {
            format!("the posts end on {}{later}", market.dates()[end])
        }
        None if market.posts().is_empty() => format!("the market has no posts{later}"),
        _ => return None,
    };
    let last = market.dates()[target - 1];
    Some(format!("no stock has a post in the window up to {last}, and the run was trained with posts: {cause}"))
}

fn thin_feed(market: &Market, target: usize, posts: usize, usual: f64) -> Option<String> {
    match feed_end(market) {
        Some(end) if end + 1 < target => {
            Some(format!("the posts end on {}, before the window does: has the feed stopped?", market.dates()[end]))
        }
        _ if (posts as f64) < FEW_POSTS * usual => {
            Some(format!("the window has {posts} posts where training had {usual:.0}: does the feed have a gap?"))
        }
        _ => None,
    }
}

/// Says so if the day after the last bar is over, or its window is still collecting posts.
fn timing(market: &Market) -> Result<Option<String>> {
    let (last, next) = (market.dates()[market.dates().len() - 1], market.tomorrow());
    Ok(if market.tomorrow_has_closed() {
        Some(format!("the prices end on {last}, and {next} has closed: these predictions are for a day that is over"))
    } else if market.rules().cutoff == Cutoff::Open && !market.last_cutoff_has_passed()? {
        Some(format!("the run reads posts until just before the open of {next}, which is still to come"))
    } else {
        None
    })
}
