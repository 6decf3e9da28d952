//! Which stocks can be predicted on a day, and how the data stands to the time at which it was read.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::Market;
use super::calendar::Session;
use crate::Result;

/// Why a stock has no prediction for a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    /// Its last bar, on this date, comes before the window's last day.
    PricesEnd(Date),
    /// Its first bar, on this date, is too late for a whole window.
    TooNew(Date),
    /// The last day's bar is missing, or too many in a row before it.
    MissingBar,
    /// The day is outside its start and end.
    NotMember,
    /// Its exchange does not trade on the day.
    ExchangeClosed,
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::PricesEnd(date) => write!(f, "prices end on {date} (delisted, or not updated)"),
            Self::TooNew(date) => write!(f, "prices start on {date}, too late for a whole window"),
            Self::MissingBar => write!(f, "the last day has no bar, or too many are missing in the window"),
            Self::NotMember => write!(f, "outside the start and end in the table of companies"),
            Self::ExchangeClosed => write!(f, "the exchange is closed on that day"),
        }
    }
}

/// The state of one stock's window before one target day.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WindowFlags(u8);

impl WindowFlags {
    const PRESENT: u8 = 1;
    const PREDICTED: u8 = 2;
    /// The window's days are exactly the `lookback` days before the target day.
    const CONTIGUOUS: u8 = 4;

    fn contains(self, flag: u8) -> bool {
        self.0 & flag != 0
    }
}

impl Market {
    #[inline]
    fn get_window_flags(&self, target_day: usize, stock: usize) -> WindowFlags {
        let compute_day =
            || (0..self.tickers().len()).map(|stock| self.compute_window_flags(target_day, stock)).collect();
        self.cache.windows.get_or_compute(target_day, compute_day).map(|flags| flags[stock]).unwrap_or_default()
    }

    fn compute_window_flags(&self, target_day: usize, stock: usize) -> WindowFlags {
        let is_present = self.prices.has_window(target_day, stock, self.calendar.sessions(stock))
            && self.is_member(target_day, stock);
        let flags = [
            (WindowFlags::PRESENT, is_present),
            (WindowFlags::PREDICTED, is_present && self.is_open(target_day, stock)),
            (WindowFlags::CONTIGUOUS, self.prices.has_contiguous_window(target_day, stock)),
        ];
        WindowFlags(flags.into_iter().map(|(flag, is_set)| flag * u8::from(is_set)).sum())
    }

    /// Whether the stock is *present*: it is in the universe on the target day, and has a whole window before it. It
    /// then takes part in the graph, even on a day when its own exchange is closed.
    #[inline]
    pub fn present(&self, target: usize, stock: usize) -> bool {
        self.get_window_flags(target, stock).contains(WindowFlags::PRESENT)
    }

    /// Whether the stock's exchange trades on the day. Tomorrow stands for each exchange's own next day, unless the
    /// market has that day already.
    pub fn is_open(&self, day: usize, stock: usize) -> bool {
        match self.calendar.sessions(stock).get(day) {
            Some(Session::Regular) => true,
            Some(_) => self.quote(day, stock).is_some(),
            None => self.calendar.next_date(stock).is_none_or(|next| self.dates().last() < Some(&next)),
        }
    }

    /// Whether the stock is [present](Self::present), and its exchange [open](Self::is_open).
    #[inline]
    pub fn is_predicted(&self, target: usize, stock: usize) -> bool {
        self.get_window_flags(target, stock).contains(WindowFlags::PREDICTED)
    }

    /// The days of a present stock's window, oldest first: those of its last bars before the target.
    pub fn input_days(&self, target: usize, stock: usize) -> Vec<usize> {
        self.input_day_iter(target, stock).collect()
    }

    /// Like [`input_days`](Self::input_days), without a heap allocation.
    #[inline]
    pub fn input_day_iter(&self, target_day: usize, stock: usize) -> impl DoubleEndedIterator<Item = usize> + Clone {
        let is_contiguous = self.get_window_flags(target_day, stock).contains(WindowFlags::CONTIGUOUS);
        let first_day = if is_contiguous {
            target_day - self.rules.lookback
        } else {
            self.prices.window_back(target_day, stock).last().unwrap_or(target_day)
        };
        (first_day..target_day).filter(move |&day| is_contiguous || self.prices.get(day, stock).is_some())
    }

    /// No window of this target or a later one starts before this day.
    pub fn first_input_day(&self, target: usize) -> usize {
        self.prices.first_input_day(target)
    }

    /// The date of a target. For tomorrow it is the next trading day of the stock's exchange, if that can be told.
    pub fn target_date(&self, target: usize, stock: usize) -> Option<Date> {
        self.dates().get(target).copied().or(self.calendar.next_date(stock))
    }

    /// Why the stock is not [predicted](Self::is_predicted), if it is not.
    pub fn absence(&self, target: usize, stock: usize) -> Option<Absence> {
        let listing = self.prices.listing(stock);
        let before = |days: usize| target.checked_sub(days).map(|day| self.calendar.date_or_tomorrow(day));
        if self.is_predicted(target, stock) {
            None
        } else if target < self.dates().len() && !self.is_open(target, stock) {
            Some(Absence::ExchangeClosed)
        } else if !self.is_member(target, stock) {
            Some(Absence::NotMember)
        } else if before(1).is_some_and(|date| listing.last < date) {
            Some(Absence::PricesEnd(listing.last))
        } else if before(self.rules.history().saturating_add(1)).is_none_or(|date| date < listing.first) {
            Some(Absence::TooNew(listing.first))
        } else {
            Some(Absence::MissingBar)
        }
    }

    /// The first trading day after the last, on any of its exchanges. Where none is known, it is the next weekday.
    pub fn tomorrow(&self) -> Date {
        self.date_or_tomorrow(self.dates().len())
    }

    pub(crate) fn date_or_tomorrow(&self, target: usize) -> Date {
        self.calendar.date_or_tomorrow(target)
    }

    pub(crate) fn tomorrow_has_closed(&self) -> bool {
        self.calendar.venues.iter().all(|venue| venue.clock.has_closed(self.tomorrow(), self.now))
    }

    /// The date of the stock's last bar, which may be after the last trading day if few other stocks have one then.
    pub(crate) fn last_bar(&self, stock: usize) -> Date {
        self.prices.listing(stock).last
    }

    pub(crate) fn last_cutoff_has_passed(&self) -> Result<bool> {
        Ok(self.calendar.cutoffs(self.rules.cutoff)?.iter().flatten().all(|&cutoff| cutoff <= self.now))
    }

    /// Whether posts about its stocks go on after the last day's cut-off.
    pub(crate) fn has_later_posts(&self) -> bool {
        self.dropped.posts_after_last_day > 0
    }

    pub(super) fn is_member(&self, target: usize, stock: usize) -> bool {
        self.companies[stock].covers(self.calendar.date_or_tomorrow(target))
    }
}
