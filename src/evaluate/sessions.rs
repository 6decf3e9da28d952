//! The days that count when predictions are scored and traded.

use jiff::civil::Date;

use crate::market::{IndexedScore, Market};
use crate::numbers::median;

/// The days on which the exchange of a predicted stock is open. A market with two calendars can have other days too.
pub(super) struct Sessions {
    days: Vec<usize>,
}

/// The predictions of each day that has any.
pub(super) fn by_day(scores: &[IndexedScore]) -> impl Iterator<Item = &[IndexedScore]> {
    scores.chunk_by(|a, b| a.target == b.target)
}

impl Sessions {
    pub fn new(market: &Market, scores: &[IndexedScore]) -> Self {
        let mut predicted = vec![false; market.tickers().len()];
        scores.iter().for_each(|one| predicted[one.stock] = true);
        let is_open = |&day: &usize| (0..predicted.len()).any(|stock| predicted[stock] && market.is_open(day, stock));
        let mut days: Vec<usize> = (0..market.dates().len()).filter(is_open).collect();
        days.extend(by_day(scores).map(|day| day[0].target).chain([market.dates().len()]));
        days.sort_unstable();
        days.dedup();
        Self { days }
    }

    fn index(&self, day: usize) -> usize {
        self.days.partition_point(|&session| session < day)
    }

    /// The last of `count` sessions that start with `first`. Any session after the last bar is tomorrow.
    pub fn last_of(&self, first: usize, count: usize) -> usize {
        self.days[(self.index(first) + count - 1).min(self.days.len() - 1)]
    }

    /// The sessions from `first` to `last`, both included.
    pub fn between(&self, first: usize, last: usize) -> &[usize] {
        &self.days[self.index(first)..self.index(last + 1)]
    }

    /// The usual number of sessions from one day's predictions to the next.
    pub fn spacing(&self, scores: &[IndexedScore]) -> usize {
        let places: Vec<usize> = by_day(scores).map(|day| self.index(day[0].target)).collect();
        (median(places.array_windows().map(|[a, b]| (b - a) as f64).collect()) as usize).max(1)
    }

    /// The usual number of sessions that the predictions look ahead: to their target, or else to the next predictions.
    pub fn horizon(&self, scores: &[IndexedScore]) -> usize {
        // Each day after tomorrow counts as a session.
        let tomorrow = self.days[self.days.len() - 1];
        let length =
            |first: usize, last: usize| (self.between(first, last).len() + last.saturating_sub(tomorrow)) as f64;
        let stated = by_day(scores).filter_map(|day| Some(length(day[0].target, day[0].until?)));
        match median(stated.collect()) as usize {
            0 => self.spacing(scores),
            sessions => sessions,
        }
    }

    /// The bars in a year: by convention 252 where the exchange shuts at weekends, 365 where it never does, 52 for
    /// weekly bars and 12 for monthly ones.
    pub fn per_year(&self, market: &Market) -> f64 {
        let dates: Vec<Date> = self.days.iter().filter_map(|&day| market.dates().get(day).copied()).collect();
        let gap = median(dates.array_windows().map(|[a, b]| b.duration_since(*a).as_hours() as f64 / 24.0).collect());
        if gap >= 5.0 {
            return (365.25 / gap).round().max(1.0);
        }
        let mut weekdays = [0; 7];
        dates.iter().for_each(|date| weekdays[date.weekday().to_monday_zero_offset() as usize] += 1);
        // A rare session on a Saturday does not make a week of six days.
        match weekdays.iter().filter(|&&count| 14 * count >= dates.len()).count() {
            7 => 365.0,
            6 => 302.0,
            _ => 252.0,
        }
    }
}
