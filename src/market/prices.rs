//! Bars as returns and features on the calendar's grid.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::Date;
use rayon::prelude::*;

use super::calendar::{Calendar, Session};
use super::cleaning::Bar;
use super::tiled::TiledTable;
use super::{Dropped, Rules};

/// A stock's window starts anew once its exchange has been closed on more than this many of the market's days in a row.
const MOST_CLOSED_DAYS: usize = 14;

/// What standardises the price features: `(feature - mean) / std`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    /// Of close, high and low.
    pub mean: [f32; 3],
    /// The population standard deviation, or 1 for a feature that does not vary.
    pub std: [f32; 3],
}

/// A stock's move from one bar to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    simple_return: f64,
    /// False if the move spans a missing bar, or a gap that was taken for a split.
    is_day_return: bool,
    pub features: [f32; 3],
    /// How many changes, up to this one, could be in one window. [`limits::DAYS`](crate::limits::DAYS) bounds it.
    in_a_row: u16,
    /// The number of consecutive days, up to this one, that have a change. It saturates.
    consecutive_day_count: u8,
}

impl Change {
    pub fn day_return(self) -> Option<f64> {
        self.is_day_return.then_some(self.simple_return)
    }
}

/// What a trader needs of a bar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quote {
    /// The adjusted open, if the file has one.
    pub open: Option<f64>,
    /// The adjusted close.
    pub close: f64,
    /// Whether the high equals the low, as on a day that is locked at a price limit.
    pub single_price: bool,
    /// The close as written times the volume, if the volume is known.
    pub dollar_volume: Option<f64>,
}

impl Quote {
    /// Where an order for the open is filled: there, or for want of an open at the close.
    pub(crate) fn entry(self) -> f64 {
        self.open.unwrap_or(self.close)
    }
}

/// A [`Quote`] in 32 bytes instead of 48.
#[derive(Clone, Copy, Debug)]
struct PackedQuote {
    open: f64,
    close: f64,
    dollar_volume: f64,
    has_open: bool,
    has_dollar_volume: bool,
    single_price: bool,
}

impl PackedQuote {
    fn new(&Bar { prices: [close, high, low], open, dollar_volume, .. }: &Bar) -> Self {
        Self {
            open: open.unwrap_or_default(),
            close,
            dollar_volume: dollar_volume.unwrap_or_default(),
            has_open: open.is_some(),
            has_dollar_volume: dollar_volume.is_some(),
            single_price: high == low,
        }
    }

    fn unpack(self) -> Quote {
        let Self { open, close, dollar_volume, has_open, has_dollar_volume, single_price } = self;
        let (open, dollar_volume) = (has_open.then_some(open), has_dollar_volume.then_some(dollar_volume));
        Quote { open, close, single_price, dollar_volume }
    }
}

/// The extent of a stock's bars.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listing {
    pub first: Date,
    pub last: Date,
    /// Those on trading days.
    pub bars: usize,
    /// Its exchange's trading days between them that have none.
    pub missing: usize,
    /// The stock's place when all are ordered by their first bar, which no later listing changes.
    pub rank: usize,
}

/// A stock's trading days from its first bar to its last.
struct History {
    listing: Listing,
    first_day: usize,
    changes: Vec<Option<Change>>,
    quotes: Vec<Option<PackedQuote>>,
}

impl History {
    fn new(bars: &[Bar], dates: &[Date], sessions: &[Session], rules: &Rules, missing_bars: usize) -> Self {
        let mut listing =
            Listing { first: bars[0].date, last: bars[bars.len() - 1].date, bars: 0, missing: 0, rank: 0 };
        let days =
            dates.partition_point(|&date| date < listing.first)..dates.partition_point(|&date| date <= listing.last);
        let (first_day, dates, sessions) = (days.start, &dates[days.clone()], &sessions[days]);
        let (mut changes, mut quotes) = (vec![None; dates.len()], vec![None; dates.len()]);
        // The last bar's day and close, the changes in a row up to it, and whether a split has come since.
        let (mut before, mut in_a_row, mut follows_gap) = (None::<(usize, f64)>, 0, false);
        for bar in bars {
            follows_gap |= bar.follows_gap;
            let next_day = before.map_or(0, |(last_day, _)| last_day + 1);
            let day =
                if dates.get(next_day) == Some(&bar.date) { Ok(next_day) } else { dates.binary_search(&bar.date) };
            let Some(day) = day.ok().filter(|&day| sessions[day] != Session::Closed) else { continue };
            let close = bar.prices[0];
            quotes[day] = Some(PackedQuote::new(bar));
            listing.bars += 1;
            let is_split = std::mem::take(&mut follows_gap);
            let Some((last_day, last_close)) = before.replace((day, close)) else { continue };
            let between = &sessions[last_day + 1..day];
            let missing = between.iter().filter(|&&session| session == Session::Regular).count();
            listing.missing += missing;
            let is_near = missing <= missing_bars && between.len() - missing <= MOST_CLOSED_DAYS;
            in_a_row = if is_near { in_a_row + 1 } else { 0 };
            let returns = bar.prices.map(|price| price / last_close - 1.0);
            let previous_day_count = changes[day - 1].map_or(0, |change: Change| change.consecutive_day_count);
            changes[day] = is_near.then(|| Change {
                simple_return: returns[0],
                is_day_return: missing == 0 && !is_split,
                consecutive_day_count: previous_day_count.saturating_add(1),
                features: returns.map(|value| value.clamp(-rules.clip, rules.clip) as f32),
                in_a_row,
            });
        }
        Self { listing, first_day, changes, quotes }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Prices {
    days: usize,
    lookback: usize,
    /// How many consecutive moves from bar to bar a stock needs before it can be predicted.
    history: usize,
    /// The most days from one bar of a window to the next.
    longest_step: usize,
    listings: Arc<[Listing]>,
    changes: Arc<TiledTable<Change>>,
    quotes: Arc<TiledTable<PackedQuote>>,
}

impl Prices {
    pub fn new(
        bars: Vec<Vec<Bar>>,
        calendar: &Calendar,
        rules: &Rules,
        missing_bars: usize,
        dropped: &mut Dropped,
    ) -> Self {
        let read: usize = bars.iter().map(Vec::len).sum();
        let history = |(stock, bars): (usize, Vec<Bar>)| {
            History::new(&bars, calendar.dates(), calendar.sessions(stock), rules, missing_bars)
        };
        let mut stocks: Vec<_> = bars.into_par_iter().enumerate().map(history).collect();
        dropped.bars_off_calendar += read - stocks.iter().map(|stock| stock.listing.bars).sum::<usize>();
        let mut listings: Vec<_> = stocks.iter_mut().map(|stock| &mut stock.listing).collect();
        listings.sort_by_key(|listing| listing.first);
        listings.into_iter().enumerate().for_each(|(rank, listing)| listing.rank = rank);
        let longest_step = 1 + if missing_bars == 0 { 0 } else { missing_bars + MOST_CLOSED_DAYS };
        let split_history =
            |History { listing, first_day, changes, quotes }| (listing, (first_day, changes), (first_day, quotes));
        let (listings, changes, quotes): (Vec<_>, Vec<_>, Vec<_>) = stocks.into_iter().map(split_history).collect();
        let days = calendar.dates().len();
        Self {
            days,
            lookback: rules.lookback,
            history: rules.history(),
            longest_step,
            listings: listings.into(),
            changes: TiledTable::new(changes, days).into(),
            quotes: TiledTable::new(quotes, days).into(),
        }
    }

    pub fn set_window(&mut self, rules: &Rules) {
        (self.lookback, self.history) = (rules.lookback, rules.history());
    }

    pub fn listing(&self, stock: usize) -> Listing {
        self.listings[stock]
    }

    #[inline]
    pub fn get(&self, day: usize, stock: usize) -> Option<Change> {
        self.changes.get(day, stock).copied()
    }

    #[inline]
    pub fn quote(&self, day: usize, stock: usize) -> Option<Quote> {
        self.quotes.get(day, stock).copied().map(PackedQuote::unpack)
    }

    /// Whether the stock has a bar on its exchange's last trading day before the target, and that bar ends a window.
    #[inline]
    pub fn has_window(&self, target: usize, stock: usize, sessions: &[Session]) -> bool {
        let mut days = (0..target).rev().take(1 + MOST_CLOSED_DAYS);
        let last = days
            .find(|&day| sessions.get(day).is_none_or(|&s| s == Session::Regular) || self.quote(day, stock).is_some());
        last.and_then(|day| self.get(day, stock)).is_some_and(|change| change.in_a_row as usize >= self.history)
    }

    /// True only if each of the `lookback` days before `target_day` has a change. It is false for a `lookback` over 255.
    pub fn has_contiguous_window(&self, target_day: usize, stock: usize) -> bool {
        let last_change = target_day.checked_sub(1).and_then(|day| self.get(day, stock));
        last_change.is_some_and(|change| usize::from(change.consecutive_day_count) >= self.lookback)
    }

    /// The days of the stock's last bars before the target, the latest first, as far as they could be one window.
    pub fn window_back(&self, target: usize, stock: usize) -> impl Iterator<Item = usize> {
        let before =
            move |&later: &usize| (0..later).rev().take(self.longest_step).find(|&day| self.get(day, stock).is_some());
        std::iter::successors(before(&target), before).take(self.lookback)
    }

    /// The day of the bar that this day's change is measured from.
    #[inline]
    pub fn bar_before(&self, day: usize, stock: usize) -> Option<usize> {
        self.get(day, stock).and_then(|_| (0..day).rev().find(|&day| self.quote(day, stock).is_some()))
    }

    /// No window of this target or a later one starts before this day.
    pub fn first_input_day(&self, target: usize) -> usize {
        let firsts = (0..self.listings.len()).filter_map(|stock| self.window_back(target, stock).last());
        firsts.fold(target.saturating_sub(self.lookback), usize::min)
    }

    /// The day that reads a stock's posts of `day`: its next bar's, if its window steps over this one.
    pub fn day_for_posts(&self, day: usize, stock: usize) -> usize {
        let next = (day..self.days).take(self.longest_step).find(|&day| self.quote(day, stock).is_some());
        next.filter(|&next| self.get(next, stock).is_some()).unwrap_or(day)
    }

    pub fn scale(&self, days: Range<usize>) -> Scale {
        let gather_day = |day: usize| {
            let mut features = Vec::with_capacity(self.listings.len());
            features.extend((0..self.listings.len()).filter_map(|stock| Some(self.get(day, stock)?.features)));
            features.shrink_to_fit();
            features
        };
        let by_day: Vec<_> = (days.start..days.end.min(self.days)).into_par_iter().map(gather_day).collect();
        let count = by_day.iter().map(Vec::len).sum::<usize>().max(1) as f64;
        let mean = sum_terms(&by_day, |_, value| value).map(|sum| sum / count);
        let std = sum_terms(&by_day, |feature, value| (value - mean[feature]).powi(2)).map(|sum| (sum / count).sqrt());
        // Below this, the spread is rounding, which standardising would blow up into a signal.
        Scale { mean: mean.map(|mean| mean as f32), std: std.map(|std| if std > 1e-8 { std as f32 } else { 1.0 }) }
    }
}

/// Sums `term(feature, value)` for each feature, in order of day and then stock.
fn sum_terms(by_day: &[Vec<[f32; 3]>], term: impl Fn(usize, f64) -> f64) -> [f64; 3] {
    let add_row =
        |sums: [f64; 3], row: &[f32; 3]| array::from_fn(|feature| sums[feature] + term(feature, row[feature].into()));
    by_day.iter().flatten().fold([-0.0; 3], add_row)
}
