//! The features that are made from bars and posts. Each uses nothing after its own day's close.
//!
//! None reads the level of a price: adjusted prices are low before a split, which would give the split away.

use rayon::prelude::*;

use super::series::Series;
use crate::market::Market;
use crate::numbers::{mean, median, ranks};

/// How many earlier days of posts a day's number is compared with.
pub(crate) const USUAL_POST_DAYS: usize = 20;
/// The group of the features that are the same for all stocks.
pub(super) const MARKET: &str = "market";
const QUARTER: usize = 63;
const YEAR: usize = 250;
/// Keeps a stock that never moves from dividing by zero.
const LEAST_VOLATILITY: f64 = 1e-4;

/// What a feature cannot be made without, besides closes, highs and lows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Prices,
    Opens,
    Volumes,
    Posts,
}

pub(super) struct BuiltIn {
    pub group: &'static str,
    pub name: &'static str,
    pub source: Source,
    /// How many bars it looks back.
    pub bars: usize,
    pub make: fn(&Bars) -> Series,
}

const fn feature(
    group: &'static str,
    name: &'static str,
    source: Source,
    bars: usize,
    make: fn(&Bars) -> Series,
) -> BuiltIn {
    BuiltIn { group, name, source, bars, make }
}

/// Runs store these names, so a feature whose formula changes needs a new one. docs/features.md describes them.
pub(super) const BUILT_IN: &[BuiltIn] = {
    use Source::{Opens, Posts, Prices, Volumes};
    &[
        feature("returns", "close_return", Prices, 1, |bars| bars.change.clone()),
        feature("returns", "high_return", Prices, 1, |bars| bars.high.clone()),
        feature("returns", "low_return", Prices, 1, |bars| bars.low.clone()),
        feature("returns", "close_in_range", Prices, 1, |bars| bars.change.minus(&bars.low).over(&bars.range)),
        feature("returns", "scaled_return", Prices, 20, |bars| bars.change.over(&bars.std_20d)),
        feature("open", "overnight_return", Opens, 1, |bars| bars.log_open.minus(&bars.log_close.lagged(1))),
        feature("open", "intraday_return", Opens, 1, |bars| bars.intraday()),
        feature("volume", "volume_shock", Volumes, 20, |bars| bars.log_volume.minus(&bars.log_volume.mean(20))),
        feature("volume", "volume_trend", Volumes, 60, |bars| bars.log_volume.mean(5).minus(&bars.log_volume.mean(60))),
        feature("volatility", "volatility_20d", Prices, 20, |bars| bars.std_20d.map(f64::ln)),
        feature("volatility", "range_20d", Prices, 20, |bars| bars.range_20d.map(|range| (range + 1e-4).ln())),
        feature("volatility", "range_shock", Prices, 20, |bars| {
            bars.range.with(&bars.range_20d, |today, usual| ((today + 1e-3) / (usual + 1e-3)).ln())
        }),
        feature("volatility", "beta_120d", Prices, 120, |bars| {
            bars.change.times(&bars.market).mean(120).over(&bars.market.times(&bars.market).mean(120))
        }),
        feature("liquidity", "dollar_volume_20d", Volumes, 20, |bars| bars.dollar_volume.mean(20).map(f64::ln_1p)),
        feature("momentum", "momentum_5d", Prices, 5, |bars| bars.change.mean(5)),
        feature("momentum", "momentum_20d", Prices, 20, |bars| bars.log_close.minus(&bars.log_close.lagged(20))),
        feature("momentum", "momentum_60d", Prices, 60, |bars| bars.log_close.minus(&bars.log_close.lagged(60))),
        feature("momentum", "momentum_250d", Prices, YEAR, |bars| bars.change.lagged(20).mean(YEAR - 20)),
        feature("momentum", "off_mean_5d", Prices, 5, |bars| bars.log_close.minus(&bars.log_close.mean(5))),
        feature("momentum", "off_high_250d", Prices, YEAR, |bars| bars.log_close.minus(&bars.log_close.max(YEAR))),
        feature("momentum", "mean_rank_250d", Prices, YEAR, |bars| bars.rank.mean(YEAR)),
        feature(MARKET, "market_return_1d", Prices, 1, |bars| bars.market.clone()),
        feature(MARKET, "market_return_5d", Prices, 5, |bars| bars.market.mean(5)),
        feature("response", "response_to_return", Prices, YEAR, |bars| bars.response(&bars.surprise)),
        feature("response", "response_to_intraday", Opens, YEAR, |bars| bars.response(&bars.intraday_surprise())),
        feature("response", "response_to_week", Prices, YEAR, |bars| bars.response(&bars.surprise.mean(5))),
        feature("response", "response_to_market", Prices, YEAR, |bars| bars.response(&bars.market)),
        feature("season", "rank_quarters_ago", Prices, 4 * QUARTER, |bars| bars.season()),
        feature("posts", "post_shock", Posts, USUAL_POST_DAYS, |bars| bars.post_shock()),
    ]
};

/// What a day's stocks did together.
pub(super) struct Crowd {
    /// The stocks of the universe that have a bar.
    pub universe: Vec<u32>,
    /// The mean return of the universe.
    change: f64,
    /// The median of its log returns from the open to the close.
    intraday: f64,
    /// Each stock's rank by its return from its last open to this day's, from -0.5 to 0.5.
    ranks: Vec<f32>,
}

impl Crowd {
    /// For each day before `end`.
    pub fn by_day(market: &Market, end: usize) -> Vec<Self> {
        let of_day = |day: usize| {
            let stock_count = market.tickers().len();
            let (mut universe, mut traded) = (Vec::with_capacity(stock_count), Vec::with_capacity(stock_count));
            let [mut changes, mut growths, mut intraday_growths] =
                std::array::from_fn(|_| Vec::with_capacity(stock_count));
            for stock in (0..stock_count).filter(|&stock| market.is_member(day, stock)) {
                let Some(bar) = market.quote(day, stock) else { continue };
                universe.push(stock as u32);
                if let Some(open) = bar.open {
                    intraday_growths.push(bar.close / open);
                }
                if let Some([change, ..]) = market.features(day, stock) {
                    changes.push(f64::from(change));
                }
                if let Some(before) = market.prices.bar_before(day, stock).and_then(|day| market.quote(day, stock)) {
                    traded.push(stock);
                    growths.push(bar.entry() / before.entry());
                }
            }
            let mut all = vec![f32::NAN; stock_count];
            for (&stock, rank) in traded.iter().zip(ranks(&growths)) {
                all[stock] = ((rank + 0.5) / traded.len() as f64 - 0.5) as f32;
            }
            Self { universe, change: mean(changes), intraday: median(intraday_growths).ln(), ranks: all }
        };
        (0..end).into_par_iter().map(of_day).collect()
    }
}

/// Transposes the ranks of `crowds`, so that each stock's are contiguous and in order of day.
pub(super) fn transpose_ranks(crowds: &[Crowd], stock_count: usize) -> Vec<f32> {
    // A task reads one cache line of each day's ranks.
    const TASK_STOCK_COUNT: usize = 16;
    let mut ranks = vec![0.0; stock_count * crowds.len()];
    ranks.par_chunks_mut(TASK_STOCK_COUNT * crowds.len().max(1)).enumerate().for_each(|(task, ranks)| {
        for (day, crowd) in crowds.iter().enumerate() {
            let cells = ranks[day..].iter_mut().step_by(crowds.len());
            cells.zip(&crowd.ranks[task * TASK_STOCK_COUNT..]).for_each(|(cell, &rank)| *cell = rank);
        }
    });
    ranks
}

/// One stock's history, with a value for each of its bars.
pub(super) struct Bars<'a> {
    source: (&'a Market, usize),
    pub days: Vec<usize>,
    /// The close, high and low as clipped returns on the close before.
    change: Series,
    high: Series,
    low: Series,
    log_close: Series,
    log_open: Series,
    log_volume: Series,
    dollar_volume: Series,
    /// The parts of a [`Crowd`].
    market: Series,
    market_intraday: Series,
    rank: Series,
    /// The return beyond the market's, in standard deviations.
    surprise: Series,
    std_20d: Series,
    std_60d: Series,
    /// The high minus the low, and its mean.
    range: Series,
    range_20d: Series,
}

impl<'a> Bars<'a> {
    /// Those on the days of `crowds`. `ranks` has the stock's rank on each of those days.
    pub fn new(market: &'a Market, stock: usize, crowds: &[Crowd], ranks: &[f32]) -> Self {
        // One pass gathers all that lies scattered in memory, so that its cache misses overlap.
        let (mut days, mut bars) = (Vec::with_capacity(crowds.len()), Vec::with_capacity(crowds.len()));
        for (day, &rank) in ranks.iter().enumerate() {
            let Some(quote) = market.quote(day, stock) else { continue };
            days.push(day);
            bars.push((quote, market.features(day, stock).unwrap_or([f32::NAN; 3]), rank));
        }
        let [change, high, low] = [0, 1, 2].map(|price| Series::from_iter(bars.iter().map(|bar| bar.1[price].into())));
        let quotes = || bars.iter().map(|bar| &bar.0);
        let dollar_volume = Series::from_iter(quotes().map(|quote| quote.dollar_volume.unwrap_or(f64::NAN)));
        let close = Series::from_iter(quotes().map(|quote| quote.close));
        let index = Series::from_iter(days.iter().map(|&day| crowds[day].change));
        let [std_20d, std_60d] = [20, 60].map(|bars| change.std(bars).map(|std| std + LEAST_VOLATILITY));
        let range = high.minus(&low);
        Self {
            source: (market, stock),
            log_close: close.map(f64::ln),
            log_open: quotes().map(|quote| quote.open.map_or(f64::NAN, f64::ln)).collect(),
            // Single precision keeps a constant volume constant.
            log_volume: dollar_volume.over(&close).map(|volume| (volume.ln() as f32).into()),
            dollar_volume,
            rank: bars.iter().map(|bar| bar.2.into()).collect(),
            surprise: change.minus(&index).with(&std_60d, in_deviations),
            std_20d,
            std_60d,
            range_20d: range.mean(20),
            range,
            market_intraday: days.iter().map(|&day| crowds[day].intraday).collect(),
            market: index,
            change,
            high,
            low,
            days,
        }
    }

    /// Writes `series` to `column`, whose index 0 is `first_day`. Days without a bar get NaN.
    pub fn write_by_day(&self, series: &Series, first_day: usize, column: &mut [f32]) {
        column.fill(f32::NAN);
        let first_bar = self.days.partition_point(|&day| day < first_day);
        let (days, values) = (&self.days[first_bar..], &series.0[first_bar..]);
        match days {
            // Without a gap, the copy is vectorised.
            [first, .., last] if last - first == days.len() - 1 => {
                column[first - first_day..].iter_mut().zip(values).for_each(|(cell, &value)| *cell = value as f32);
            }
            _ => days.iter().zip(values).for_each(|(day, &value)| column[day - first_day] = value as f32),
        }
    }

    fn intraday(&self) -> Series {
        self.log_close.minus(&self.log_open)
    }

    fn intraday_surprise(&self) -> Series {
        self.intraday().minus(&self.market_intraday).with(&self.std_60d, in_deviations)
    }

    /// Today's `cause`, times how this stock's rank has followed it over the last year. The return that follows a close
    /// starts at the next open, and is known at the open after that, hence the lag of two bars.
    fn response(&self, cause: &Series) -> Series {
        self.rank.times(&cause.lagged(2)).mean(YEAR).times(cause)
    }

    /// The sum of the ranks that the coming return had one to four quarters ago.
    fn season(&self) -> Series {
        // An empty sum of floats is a negative zero.
        let mut sums = vec![-0.0; self.days.len()];
        for quarter_count in 1..=4 {
            for (sum, rank) in sums.iter_mut().skip(quarter_count * QUARTER - 2).zip(&self.rank.0) {
                *sum += if rank.is_finite() { *rank } else { -0.0 };
            }
        }
        Series(sums)
    }

    /// The logarithm of the day's number of posts, minus its mean over the days before.
    fn post_shock(&self) -> Series {
        let (market, stock) = self.source;
        let days = 0..self.days.last().map_or(0, |last| last + 1);
        let counts: Vec<f64> = days.map(|day| (market.posts().written(day, stock) as f64).ln_1p()).collect();
        // Each mean is summed anew, so that it is the same when older posts have not been read.
        let shock = |&day: &usize| counts[day] - mean(counts[day.saturating_sub(USUAL_POST_DAYS)..day].iter().copied());
        self.days.iter().map(shock).collect()
    }
}

/// Clipped, so that one day of news does not decide a year's mean.
fn in_deviations(change: f64, std: f64) -> f64 {
    (change / std).clamp(-3.0, 3.0)
}
