//! Predictions from a table, laid on the market's calendar.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::civil::Date;
use rayon::prelude::*;

use super::input::columns::{
    AS_OF, DATE, HORIZON, IN_SAMPLE, INSTRUMENT, P_UP, PREDICTIONS, SCORE, TARGET_DATE, TICKER, WEIGHT,
};
use super::{Market, examples};
use crate::table::output::unguarded;
use crate::table::spelling::{Dates, Spelling, is_null};
use crate::table::{Column, Row, Rows, Source};
use crate::{Error, Result, limits};

/// Weights that add up to more than this many times the capital are percentages, or amounts.
const MOST_LEVERAGE: f64 = 10.0;
/// The squares of larger scores would overflow.
const LARGEST_SCORE: f64 = 1e100;

/// A prediction of one of our models, by day and stock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexedPrediction {
    /// The day predicted.
    pub target: usize,
    /// The stock.
    pub stock: usize,
    /// The probability of up.
    pub p_up: f32,
    /// What the day's stocks are ranked by.
    pub score: f32,
    /// The trading days that it looks ahead.
    pub horizon: usize,
}

/// A prediction of any model, by day and stock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IndexedScore {
    /// The first day that it is for. It was made before that day's open.
    pub target: usize,
    /// The last day that it is for, if it says so. It may lie beyond the last bar.
    pub until: Option<usize>,
    /// The stock.
    pub stock: usize,
    /// What the day's stocks are ranked by, on any scale. Higher is better.
    pub score: f64,
    /// The probability of up, if the model gives one.
    pub p_up: Option<f32>,
    /// The share of the capital that was to be held, if that was logged.
    pub weight: Option<f64>,
}

impl From<IndexedPrediction> for IndexedScore {
    fn from(IndexedPrediction { target, stock, p_up, score, horizon }: IndexedPrediction) -> Self {
        Self { target, until: Some(target + horizon - 1), stock, score: score.into(), p_up: Some(p_up), weight: None }
    }
}

/// A file of predictions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PredictionFile {
    /// By target, then stock, each once.
    pub predictions: Vec<IndexedScore>,
    /// The last target that the file marks as one that its model was fitted on.
    pub last_in_sample: Option<usize>,
    /// The rows that have no place in the market.
    pub unplaced: Unplaced,
}

/// Predictions that cannot be scored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unplaced {
    /// For a day after the last bar.
    pub pending: usize,
    /// For any other date that is not a trading day, or is the first.
    pub off_calendar: usize,
    /// With an empty score.
    pub empty: usize,
    /// For a ticker that has no prices.
    pub unknown: usize,
    /// Those tickers.
    pub unknown_tickers: BTreeSet<String>,
}

impl Unplaced {
    fn add(&mut self, other: Self) {
        self.pending += other.pending;
        self.off_calendar += other.off_calendar;
        self.empty += other.empty;
        self.unknown += other.unknown;
        self.unknown_tickers.extend(other.unknown_tickers);
    }

    /// A sentence for each kind that there is.
    pub fn warnings(&self) -> Vec<String> {
        let kinds = [
            (self.pending, "their day's prices are not in yet", String::new()),
            (self.off_calendar, "their date is no trading day of the market", String::new()),
            (self.empty, "their score is empty", String::new()),
            (self.unknown, "their ticker has no prices", examples(&self.unknown_tickers)),
        ];
        let warning = |(count, cause, named)| format!("predictions left out because {cause}: {count}{named}");
        kinds.into_iter().filter(|kind| kind.0 > 0).map(warning).collect()
    }
}

/// A row that has a place in the market.
struct Placed {
    prediction: IndexedScore,
    as_of: Option<Date>,
    is_in_sample: bool,
    line: u64,
}

impl Placed {
    fn key(&self) -> (usize, usize) {
        (self.prediction.target, self.prediction.stock)
    }
}

impl Market {
    /// Reads a table of `ticker`, `score` or `p_up`, `target_date` or `as_of`, and optionally `weight` and `horizon`; or qlib's
    /// `datetime`, `instrument` and `score`. A row is for the trading days after its `as_of`, up to its `target_date`.
    pub fn predictions_from(&self, source: Source) -> Result<PredictionFile> {
        let source = self.with_read_options(source)?;
        let numbers = Spelling::of(source.open(PREDICTIONS)?, &[], &[SCORE, P_UP, WEIGHT])?;
        let dates = Dates::new(&source, PREDICTIONS, &[AS_OF, TARGET_DATE, DATE]);
        let (mut table, mut rows, mut unplaced) = (source.open(PREDICTIONS)?, Vec::new(), Unplaced::default());
        loop {
            let chunks = table.next_chunks()?;
            if chunks.is_empty() {
                break;
            }
            let parts: Vec<_> =
                chunks.into_par_iter().map(|chunk| self.place(&chunk.parse()?, &dates, &numbers)).collect();
            for part in parts {
                let (placed, others) = part?;
                rows.extend(placed);
                unplaced.add(others);
            }
        }
        // Over a weekend, a stock may be predicted for Monday on each evening. The last of them stands.
        rows.par_sort_unstable_by_key(|row| (row.key(), Reverse(row.as_of), row.line));
        rows.dedup_by(|row, kept| {
            row.key() == kept.key() && (row.as_of != kept.as_of || row.prediction == kept.prediction)
        });
        if let Some([first, second]) = rows.array_windows().find(|[a, b]| a.key() == b.key()) {
            let (ticker, date) = (&self.tickers()[first.prediction.stock], self.dates()[first.prediction.target]);
            let cause = format!(
                "{ticker:?} has another prediction for {date} on line {}; keep the one that was traded",
                first.line
            );
            return Err(Error::line(source.name(), second.line, cause));
        }
        for day in rows.chunk_by(|a, b| a.prediction.target == b.prediction.target) {
            check_leverage(day.iter().filter_map(|row| row.prediction.weight))
                .map_err(|cause| Error::line(source.name(), day[0].line, cause))?;
        }
        let last_in_sample = rows.iter().rfind(|row| row.is_in_sample).map(|row| row.prediction.target);
        Ok(PredictionFile {
            predictions: rows.into_iter().map(|row| row.prediction).collect(),
            last_in_sample,
            unplaced,
        })
    }

    fn place(&self, rows: &Rows, dates: &Dates, numbers: &Spelling) -> Result<(Vec<Placed>, Unplaced)> {
        let (mut placed, mut unplaced) = (Vec::with_capacity(rows.len()), Unplaced::default());
        for row in rows.iter() {
            let (ticker, (as_of, target_date)) = (row.filled(TICKER)?, dates_of(&row, dates)?);
            let Some((score, p_up, weight)) = values(&row, numbers)? else {
                unplaced.empty += 1;
                continue;
            };
            // Our own files put a quote before a ticker that looks like a formula.
            let Some(stock) = self.stock(unguarded(&ticker)) else {
                unplaced.unknown += 1;
                unplaced.unknown_tickers.insert(ticker.into_owned());
                continue;
            };
            match self.days_of(stock, as_of, target_date) {
                Some((target, until)) if until.unwrap_or(target) == self.dates().len() => unplaced.pending += 1,
                None | Some((0, _)) => unplaced.off_calendar += 1,
                Some((target, until)) => placed.push(Placed {
                    prediction: IndexedScore {
                        until: horizon(&row)?.map(|days| target + days - 1).or(until),
                        target,
                        stock,
                        score,
                        p_up,
                        weight,
                    },
                    as_of,
                    is_in_sample: ["true", "1"].iter().any(|yes| row.get(IN_SAMPLE).eq_ignore_ascii_case(yes)),
                    line: row.line(),
                }),
            }
        }
        Ok((placed, unplaced))
    }

    pub(super) fn day_after(&self, date: Date) -> usize {
        self.dates().partition_point(|&day| day <= date)
    }

    /// The first and the last day that a row is for. Any day after the last bar is tomorrow.
    fn days_of(&self, stock: usize, as_of: Option<Date>, target: Option<Date>) -> Option<(usize, Option<usize>)> {
        let tomorrow = self.dates().len();
        let is_open = |&day: &usize| day == tomorrow || self.is_open(day, stock);
        // A target that is no trading day ends the prediction on the day before.
        let until = match target {
            Some(target) if target > self.dates()[tomorrow - 1] => Some(tomorrow),
            Some(target) => Some(self.day_after(target).checked_sub(1)?),
            None => None,
        };
        let first = match as_of {
            Some(as_of) => (self.day_after(as_of)..=until.unwrap_or(tomorrow)).find(is_open)?,
            None => until.filter(|&day| day == tomorrow || Some(self.dates()[day]) == target).filter(is_open)?,
        };
        Some((first, until))
    }
}

/// The day of predicting and the day predicted, of which a row has at least one.
fn dates_of(row: &Row, dates: &Dates) -> Result<(Option<Date>, Option<Date>)> {
    let as_of = if row.has(INSTRUMENT) && !row.has(AS_OF) && !row.has(TARGET_DATE) { DATE } else { AS_OF };
    match (dates.get(row, as_of)?, dates.get(row, TARGET_DATE)?) {
        (Some(as_of), Some(target)) if as_of >= target => {
            Err(row.error(format!("a prediction as of {as_of} has seen its target, {target}")))
        }
        (None, None) if !row.get(DATE).is_empty() => Err(row
            .error("a column called date could be the day predicted or the day of predicting: rename it to target_date or as_of")),
        (None, None) => Err(row.error("there is no target_date and no as_of")),
        dates => Ok(dates),
    }
}

/// The trading days that a row looks ahead, if it says so.
fn horizon(row: &Row) -> Result<Option<usize>> {
    let cell = row.get(HORIZON);
    let days =
        cell.parse::<f64>().ok().filter(|days| days.fract() == 0.0 && (1.0..=limits::DAYS as f64).contains(days));
    if days.is_none() && !is_null(&cell) {
        return Err(row.error(format!("horizon is {cell:?}, and must be a number of trading days")));
    }
    Ok(days.map(|days| days as usize))
}

/// A row's score, probability and weight.
type Values = (f64, Option<f32>, Option<f64>);

/// `None` if the row predicts nothing. Without a column of scores, the probability is the score, or else the weight.
fn values(row: &Row, spelling: &Spelling) -> Result<Option<Values>> {
    let (p_up, weight) = (spelling.number(row, P_UP)?, number(row, spelling, WEIGHT)?);
    if p_up.is_some_and(|p_up| !(0.0..=1.0).contains(&p_up)) {
        let advice = "call a column of raw scores \"score\"";
        return Err(row.error(format!("p_up is {:?}, and must be from 0 to 1; {advice}", row.get(P_UP))));
    }
    let p_up = p_up.map(|p_up| p_up as f32);
    let score = match [SCORE, P_UP, WEIGHT].map(|column| row.has(column)) {
        // A score that repeats the probability is rounded like it.
        [true, ..] => number(row, spelling, SCORE)?
            .map(|score| p_up.filter(|&p_up| p_up == score as f32).map_or(score, f64::from)),
        [_, true, _] => p_up.map(f64::from),
        [_, _, true] => weight,
        _ => return Err(row.error(row.no_column(SCORE))),
    };
    // Adding zero makes a negative zero tie with a plain one.
    Ok(score.map(|score| (score + 0.0, p_up, weight)))
}

pub(super) fn number(row: &Row, spelling: &Spelling, column: Column) -> Result<Option<f64>> {
    match spelling.number(row, column)? {
        Some(number) if !(-LARGEST_SCORE..=LARGEST_SCORE).contains(&number) => {
            Err(row.error(format!("{} is {:?}, which is too large to compute with", column.label, row.get(column))))
        }
        number => Ok(number),
    }
}

pub(super) fn check_leverage(weights: impl Iterator<Item = f64>) -> std::result::Result<(), String> {
    let gross: f64 = weights.map(f64::abs).sum();
    if gross <= MOST_LEVERAGE {
        return Ok(());
    }
    Err(format!("one day's weights add up to {gross:.0} times the capital: write shares of it, such as 0.05 for 5%"))
}
