//! What was known of each stock on the evening before each day.

use rayon::prelude::*;

use crate::market::Market;
use crate::numbers::mean;

/// Windows, in the stock's own bars.
const MONTH: usize = 21;
const YEAR: usize = 252;
/// With fewer returns than a month's, a stock is taken to move with the market, and by this much a day.
const USUAL_VOLATILITY: f32 = 0.02;
/// Returns are clipped to this for beta and volatility, so that one jump does not decide them for a year.
const CLIP: f64 = 0.25;

/// One stock before one day.
#[derive(Clone, Copy)]
pub(super) struct Profile {
    /// The last month's daily mean, where volumes are known.
    pub dollar_volume: Option<f32>,
    /// The standard deviation of the last year's daily returns.
    pub volatility: f32,
    /// Of those returns, on the mean return of all stocks.
    pub beta: f32,
    /// The last year's return, without its last month.
    pub momentum: f32,
    pub last_month: f32,
    pub last_day: f32,
}

impl Profile {
    const UNKNOWN: Self = Self {
        dollar_volume: None,
        volatility: USUAL_VOLATILITY,
        beta: 1.0,
        momentum: 0.0,
        last_month: 0.0,
        last_day: 0.0,
    };

    /// A volume that is not known passes.
    pub fn is_below(&self, min_dollar_volume: f64) -> bool {
        self.dollar_volume.is_some_and(|volume| f64::from(volume) < min_dollar_volume)
    }
}

/// For each stock, a first day, and a profile for each day from then until the day after its last bar.
pub(super) struct Characteristics(Vec<(usize, Vec<Profile>)>);

impl Characteristics {
    /// For the days from `from` on.
    pub fn new(market: &Market, from: usize) -> Self {
        let stocks = 0..market.tickers().len();
        let market_return = |day| mean(stocks.clone().filter_map(|stock| clipped_return(market, day, stock)));
        let market_returns: Vec<f64> = (0..market.dates().len()).into_par_iter().map(market_return).collect();
        Self(stocks.clone().into_par_iter().map(|stock| profiles(market, &market_returns, stock, from)).collect())
    }

    pub fn of(&self, day: usize, stock: usize) -> Profile {
        let (first, profiles) = &self.0[stock];
        let known = day.checked_sub(*first).and_then(|index| profiles.get(index).or(profiles.last()));
        known.copied().unwrap_or(Profile::UNKNOWN)
    }
}

#[inline]
fn clipped_return(market: &Market, day: usize, stock: usize) -> Option<f64> {
    market.day_return(day, stock).map(|change| change.clamp(-CLIP, CLIP))
}

fn profiles(market: &Market, market_returns: &[f64], stock: usize, from: usize) -> (usize, Vec<Profile>) {
    let (mut closes, mut sums) =
        (Vec::with_capacity(market_returns.len()), Vec::with_capacity(market_returns.len() + 1));
    sums.push([0.0; 8]);
    let (mut first, mut profiles) = (from, Vec::new());
    // Of the bars before `from`, only the last one's profile is read.
    let first_profile_day = (0..from).rfind(|&day| market.quote(day, stock).is_some()).unwrap_or(from);
    for (day, &x) in market_returns.iter().enumerate() {
        let Some(quote) = market.quote(day, stock) else { continue };
        let [volumes, volume] = quote.dollar_volume.map_or([0.0; 2], |volume| [1.0, volume]);
        let [n, x, y] = clipped_return(market, day, stock).map_or([0.0; 3], |y| [1.0, x, y]);
        let (terms, before) = ([volumes, volume, n, x, y, x * x, x * y, y * y], sums[closes.len()]);
        sums.push(std::array::from_fn(|column| before[column] + terms[column]));
        closes.push(quote.close);

        if day < first_profile_day {
            continue;
        } else if profiles.is_empty() {
            first = day + 1;
        }
        // The days without a bar keep the last profile.
        profiles.resize(day + 1 - first, profiles.last().copied().unwrap_or(Profile::UNKNOWN));
        profiles.push(profile(&closes, &sums));
    }
    (first, profiles)
}

/// From the closes so far, and the running sums before and after each.
fn profile(closes: &[f64], sums: &[[f64; 8]]) -> Profile {
    let over = |bars: usize| -> [f64; 8] {
        let (now, then) = (sums[closes.len()], sums[closes.len().saturating_sub(bars)]);
        std::array::from_fn(|column| now[column] - then[column])
    };
    let ([volumes, volume, ..], [_, _, n, x, y, xx, xy, yy]) = (over(MONTH), over(YEAR));
    let close = |back: usize| closes[(closes.len() - 1).saturating_sub(back)];
    let change = |from: usize, to: usize| (close(to) / close(from) - 1.0) as f32;
    let (market_variance, is_known) = (xx - x * x / n, n >= MONTH as f64);
    Profile {
        dollar_volume: (volumes > 0.0).then(|| (volume / volumes) as f32),
        volatility: if is_known { ((yy - y * y / n) / (n - 1.0)).max(0.0).sqrt() as f32 } else { USUAL_VOLATILITY },
        beta: if is_known && market_variance > 1e-12 { ((xy - x * y / n) / market_variance) as f32 } else { 1.0 },
        momentum: change(YEAR, MONTH),
        last_month: change(MONTH, 0),
        last_day: change(1, 0),
    }
}
