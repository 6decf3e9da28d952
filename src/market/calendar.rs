//! Which dates are trading days, for each exchange and for the market, and when each stops collecting posts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::civil::Date;
use jiff::{Span, Timestamp, ToSpan};
use rayon::prelude::*;

use super::cleaning::Bar;
use super::clock::Clock;
use super::exchange::{Exchange, is_weekend};
use super::rules::{Cutoff, Rules};
use crate::{Error, Result};

/// The trading days: at least one.
#[derive(Debug)]
pub(super) struct Calendar {
    dates: Vec<Date>,
    /// The likeliest trading days on either side of the data.
    eve: Date,
    tomorrow: Date,
    pub venues: Vec<Venue>,
    /// Each stock's place in `venues`.
    venue_of: Vec<usize>,
    /// Each stock's trading day after its last bar, where that can be told.
    next_dates: Vec<Option<Date>>,
}

/// The stocks that share an exchange.
#[derive(Debug)]
pub(super) struct Venue {
    pub clock: Clock,
    /// For each of the market's days.
    sessions: Vec<Session>,
}

/// What one of the market's days is to a venue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Session {
    Closed,
    /// It trades, although its exchange is not meant to. So a stock without a bar misses none.
    Unscheduled,
    Regular,
}

/// A set of stock indices, as ascending disjoint ranges.
type StockRanges = Vec<Range<usize>>;

/// A venue while its days are being found.
struct Group<'a> {
    clock: Clock,
    exchange: Option<&'static Exchange>,
    histories: Vec<&'a [Bar]>,
}

impl Calendar {
    /// Takes each stock's bars in date order. No stock is without one. `is_strict` asks for the papers' one calendar.
    pub fn new(tickers: &[String], histories: &[Vec<Bar>], rules: &Rules, is_strict: bool) -> Result<Self> {
        let (mut groups, mut keys, mut venue_of, mut exchanges) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (ticker, bars) in tickers.iter().zip(histories) {
            let (clock, own) = (Clock::of_ticker(ticker, rules.hours())?, Exchange::of_ticker(ticker).0);
            let exchange = own.or(clock.exchange);
            // Without suffixes, codes of digits beside tickers of letters are most likely from two countries.
            let is_code = own.is_none() && ticker.starts_with(|c: char| c.is_ascii_digit());
            let key = if is_strict { (clock.code(), false) } else { (exchange.map(Exchange::code), is_code) };
            let venue = keys.iter().position(|known| *known == key).unwrap_or_else(|| {
                keys.push(key);
                groups.push(Group { clock, exchange, histories: Vec::new() });
                groups.len() - 1
            });
            groups[venue].histories.push(bars);
            venue_of.push(venue);
            exchanges.push(exchange);
        }
        let own_dates: Vec<_> = groups.iter().map(Group::trading_days).collect();
        let dates = Vec::from_iter(BTreeSet::from_iter(own_dates.iter().flatten().copied()));
        let venue = |(group, own): (Group, Vec<Date>)| {
            let session = |date: &Date| match own.binary_search(date) {
                _ if is_strict => Session::Regular,
                Ok(_) if group.is_scheduled(*date) => Session::Regular,
                Ok(_) => Session::Unscheduled,
                Err(_) => Session::Closed,
            };
            Venue { sessions: dates.iter().map(session).collect(), clock: group.clock }
        };
        let venues = groups.into_iter().zip(own_dates).map(venue).collect();

        let trades_on = |day: Date| !is_weekend(day) || dates.iter().any(|date| date.weekday() == day.weekday());
        let beyond = |edge: Date, step: Span| edge.series(step).skip(1).find(|&date| trades_on(date)).unwrap_or(edge);
        let (first, last) = (dates[0], dates[dates.len() - 1]);
        // A stock may have a bar after the last trading day, if few others have.
        let next = |(bars, exchange): (&Vec<Bar>, _)| {
            next_date(&bars[..bars.partition_point(|bar| bar.date <= last)], exchange)
        };
        let next_dates: Vec<_> = histories.iter().zip(exchanges).map(next).collect();
        let soonest = next_dates.iter().flatten().copied().filter(|&next| next > last).min();
        let (eve, tomorrow) = (beyond(first, (-1).day()), soonest.unwrap_or_else(|| beyond(last, 1.day())));
        Ok(Self { dates, eve, tomorrow, venues, venue_of, next_dates })
    }

    pub fn dates(&self) -> &[Date] {
        &self.dates
    }

    pub fn date_or_tomorrow(&self, day: usize) -> Date {
        self.dates.get(day).copied().unwrap_or(self.tomorrow)
    }

    pub fn venue_of(&self, stock: usize) -> usize {
        self.venue_of[stock]
    }

    /// What each day is to the stock's exchange.
    pub fn sessions(&self, stock: usize) -> &[Session] {
        &self.venues[self.venue_of[stock]].sessions
    }

    pub fn next_date(&self, stock: usize) -> Option<Date> {
        self.next_dates[stock]
    }

    /// For each venue, one more instant than there are days: day `d` takes the posts after instant `d`, up to instant
    /// `d + 1`.
    pub fn cutoffs(&self, cutoff: Cutoff) -> Result<Vec<Vec<Timestamp>>> {
        let codes = BTreeSet::from_iter(self.venues.iter().filter_map(|venue| venue.clock.code()));
        // Posts that one exchange reads just before its open would reach, through the graph, the stocks of another
        // exchange whose target day is over by then.
        if cutoff == Cutoff::Open && codes.len() > 1 {
            return Err(Error::Setting(format!(
                "the open cut-off needs one clock, and these tickers are of {}: name the one that opens first with `exchange`",
                Vec::from_iter(codes).join(", ")
            )));
        }
        let dates = || self.dates.iter().copied();
        let of_venue = |Venue { clock, .. }: &Venue| match cutoff {
            Cutoff::Close => [self.eve].into_iter().chain(dates()).map(|date| clock.close(date)).collect(),
            Cutoff::Open => dates().chain([self.tomorrow]).map(|date| clock.just_before_open(date)).collect(),
        };
        self.venues.iter().map(of_venue).collect()
    }
}

impl Group<'_> {
    fn is_scheduled(&self, date: Date) -> bool {
        self.exchange.map_or(!is_weekend(date), |exchange| exchange.is_scheduled(date))
    }

    /// A date is a trading day when at least half of the stocks that were trading have a bar on it. Those are the ones
    /// with a bar on it or on the day before, not counting stray bars on weekends and holidays. No later bar counts.
    fn trading_days(&self) -> Vec<Date> {
        let (mut dates, mut before) = (Vec::new(), StockRanges::new());
        for (date, stocks) in self.group_stocks_by_date() {
            let count_shared = |earlier: &Range<usize>| {
                let overlapping = stocks[stocks.partition_point(|range| range.end <= earlier.start)..]
                    .iter()
                    .take_while(|range| range.start < earlier.end);
                overlapping.map(|range| range.end.min(earlier.end) - range.start.max(earlier.start)).sum::<usize>()
            };
            let absent: usize = before.iter().map(|earlier| earlier.len() - count_shared(earlier)).sum();
            let is_trading_day = stocks.iter().map(Range::len).sum::<usize>() >= absent;
            dates.extend(is_trading_day.then_some(date));
            if is_trading_day || self.is_scheduled(date) {
                before = stocks;
            }
        }
        dates
    }

    /// Each date that has a bar, in order, with the indices of the histories that have one on it.
    fn group_stocks_by_date(&self) -> Vec<(Date, StockRanges)> {
        let bar_dates: Vec<Vec<Date>> =
            self.histories.par_iter().map(|bars| bars.iter().map(|bar| bar.date).collect()).collect();
        let (mut groups, mut group_indices) = (Vec::<(Date, StockRanges)>::new(), BTreeMap::new());
        for (stock, dates) in (0..).zip(bar_dates) {
            let mut index = 0;
            for date in dates {
                // Most stocks have the same consecutive dates, so the next group usually saves the map lookup.
                if groups.get(index).is_none_or(|group| group.0 != date) {
                    index = *group_indices.entry(date).or_insert_with(|| {
                        groups.push((date, Vec::new()));
                        groups.len() - 1
                    });
                }
                match groups[index].1.last_mut() {
                    Some(range) if range.end == stock => range.end += 1,
                    _ => groups[index].1.push(stock..stock + 1),
                }
                index += 1;
            }
        }
        groups.sort_unstable_by_key(|group| group.0);
        groups
    }
}

/// The exchange's next day after the last bar. The bars overrule it where they come on weekends, or weeks apart.
fn next_date(bars: &[Bar], exchange: Option<&Exchange>) -> Option<Date> {
    let recent = &bars[bars.len().saturating_sub(7)..];
    let (first, last) = (recent.first()?.date, recent.last()?.date);
    let days_apart = |[a, b]: &[Bar; 2]| b.date.duration_since(a.date).as_hours() / 24;
    if recent.len() > 3 && recent.array_windows().all(|pair| days_apart(pair) > 4) {
        None
    } else if recent.len() == 7 && first + 6.days() == last {
        last.tomorrow().ok()
    } else {
        exchange?.day_after(last)
    }
}
