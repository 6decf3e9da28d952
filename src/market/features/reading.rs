//! Reading the user's table of features.

use std::path::Path;

use jiff::civil::Time;
use jiff::tz::Offset;
use rayon::prelude::*;

use super::table::{FeatureSummary, FeatureTable, Stamp, StockRows};
use crate::market::input::columns::{DATE, FEATURES, TICKER};
use crate::market::input::post_time::time_of_day;
use crate::market::{Market, tickers};
use crate::table::spelling::{Dates, Spelling, since_epoch, split_time, with_offset};
use crate::table::{Heading, Row, Rows, Source, Value};
use crate::{Error, Result, limits};

/// What one thread makes of a run of rows.
#[derive(Default)]
struct Chunk {
    rows: Vec<(usize, Stamp)>,
    values: Vec<f32>,
    /// For each column, whether it has a number, and its first cell that is none.
    columns: Vec<(bool, Option<Error>)>,
    summary: FeatureSummary,
}

impl FeatureTable {
    pub(super) fn read(market: &Market, source: &Source) -> Result<Self> {
        let mut headings = source.other_headings(FEATURES)?;
        // These are what pandas calls the numbers of its rows.
        headings
            .retain(|heading| !["unnamed0", "index", "indexlevel0"].iter().any(|name| Heading::new(heading).is(name)));
        // The order of the columns must not change a run.
        headings.sort_by_cached_key(|heading| heading.to_lowercase());
        limits::check_count("columns of features", headings.len(), limits::FEATURES)
            .map_err(|cause| Error::file(source.name(), cause))?;
        let open = || source.open_with_others(FEATURES, &headings);
        let (numbers, dates) = (Spelling::of(open()?, &[], &[])?, Dates::new(source, FEATURES, &[DATE]));
        let (mut table, width) = (open()?, headings.len());
        let (mut stocks, mut summary) = (vec![StockRows::default(); market.tickers().len()], FeatureSummary::default());
        let mut columns: Vec<(bool, Option<Error>)> = headings.iter().map(|_| (false, None)).collect();
        while let Some(chunks) = Some(table.next_chunks()?).filter(|chunks| !chunks.is_empty()) {
            let read = |rows: Rows| Chunk::read(market, &rows, &headings, &dates, &numbers);
            for chunk in chunks.into_par_iter().map(|chunk| read(chunk.parse()?)).collect::<Vec<_>>() {
                let chunk = chunk?;
                for (row, &(stock, stamp)) in chunk.rows.iter().enumerate() {
                    stocks[stock].stamps.push(stamp);
                    stocks[stock].values.extend(&chunk.values[row * width..][..width]);
                }
                for (all, (has_number, fault)) in columns.iter_mut().zip(chunk.columns) {
                    *all = (all.0 || has_number, all.1.take().or(fault));
                }
                summary.add(chunk.summary);
            }
        }
        // A column of text alone, such as a name, is no feature. Text among numbers is a fault.
        for (heading, (has_number, fault)) in headings.iter().zip(columns) {
            fault.filter(|_| has_number).map_or(Ok(()), Err)?;
            if has_number { &mut summary.columns } else { &mut summary.unused_columns }.push(heading.clone());
        }
        let ordered: Vec<_> = stocks.par_iter_mut().map(|rows| rows.put_in_order(source.name(), &headings)).collect();
        ordered.into_iter().collect::<Result<()>>()?;
        let first_day = |column: usize| {
            let first = |rows: &StockRows| rows.column(column, width).find(|(_, value)| !value.is_nan());
            stocks.iter().filter_map(first).map(|(day, _)| day).min()
        };
        let first_days = (0..width).into_par_iter().map(first_day).collect();
        Ok(Self { name: source.name().to_owned(), headings, first_days, stocks, summary })
    }
}

impl FeatureSummary {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.rows_after_last_day += other.rows_after_last_day;
        self.rows_of_unknown_tickers += other.rows_of_unknown_tickers;
        self.unknown_tickers.extend(other.unknown_tickers);
        self.infinite_values += other.infinite_values;
    }
}

impl StockRows {
    /// Rows of one time may fill each other's gaps, but may not disagree.
    fn put_in_order(&mut self, table: &Path, headings: &[String]) -> Result<()> {
        let width = headings.len();
        let mut order = Vec::from_iter(0..self.stamps.len());
        order.sort_by_key(|&row| self.stamps[row]);
        for same in
            order.chunk_by(|&a, &b| self.stamps[a].written == self.stamps[b].written).filter(|same| same.len() > 1)
        {
            for (column, heading) in headings.iter().enumerate() {
                let cell = |&row: &usize| (self.stamps[row].line, self.values[row * width + column]);
                let mut filled = same.iter().map(cell).filter(|(_, value)| !value.is_nan());
                if let Some((first, value)) = filled.next()
                    && let Some((line, _)) = filled.find(|other| other.1 != value)
                {
                    return Err(Error::line(
                        table,
                        line,
                        format!("line {first} has another {heading:?} for this ticker and date"),
                    ));
                }
            }
        }
        self.values = Vec::from_iter(order.iter().map(|&row| &self.values[row * width..][..width])).concat();
        self.stamps.sort_unstable();
        Ok(())
    }
}

impl Chunk {
    fn read(market: &Market, rows: &Rows, headings: &[String], dates: &Dates, numbers: &Spelling) -> Result<Self> {
        let mut chunk = Self { columns: headings.iter().map(|_| (false, None)).collect(), ..Self::default() };
        for row in rows.iter() {
            let ticker = row.filled(TICKER)?;
            let Some(stock) = market.stock(&ticker) else {
                chunk.summary.rows_of_unknown_tickers += 1;
                chunk.summary.unknown_tickers.insert(tickers::name(&ticker));
                continue;
            };
            let stamp = stamp(market, stock, &row, dates)?;
            if stamp.day == market.dates().len() {
                chunk.summary.rows_after_last_day += 1;
                continue;
            }
            chunk.rows.push((stock, stamp));
            for ((cell, heading), (has_number, fault)) in row.others().zip(headings).zip(&mut chunk.columns) {
                let number = numbers.number_or_flag(cell).unwrap_or_else(|cause| {
                    fault.get_or_insert_with(|| row.error(format!("{heading} {cause}")));
                    None
                });
                let value = number.map_or(f32::NAN, |number| number as f32);
                *has_number |= number.is_some();
                chunk.summary.infinite_values += usize::from(value.is_infinite());
                chunk.values.push(if value.is_finite() { value } else { f32::NAN });
            }
        }
        chunk.summary.rows = chunk.rows.len();
        Ok(chunk)
    }
}

/// A date, or its exact midnight, stands for that day's close. A time after the close counts from the next day, and one
/// without a zone is on the exchange's clock.
fn stamp(market: &Market, stock: usize, row: &Row, dates: &Dates) -> Result<Stamp> {
    let clock = &market.calendar.venues[market.calendar.venue_of(stock)].clock;
    let on_clock = |(instant, offset): (_, Offset)| {
        let written = offset.to_datetime(instant);
        if written.time() == Time::MIN { written } else { clock.zone.to_datetime(instant) }
    };
    let written = match row.value(DATE) {
        Value::Instant(instant, offset) => on_clock((instant, offset.unwrap_or(Offset::UTC))),
        Value::Local(local) => local,
        Value::Date(date) => date.into(),
        value => {
            let text = row.filled(DATE)?;
            match with_offset(&text).or_else(|| Some((since_epoch(&value)?, Offset::UTC))) {
                Some(instant) => on_clock(instant),
                None => {
                    let time =
                        Some(split_time(&text).1).filter(|time| !time.is_empty()).map_or(Some(Time::MIN), time_of_day);
                    let unreadable = || row.error(format!("date {text:?} is not a date such as 2024-01-31"));
                    dates.get(row, DATE)?.zip(time).map(|(date, time)| date.to_datetime(time)).ok_or_else(unreadable)?
                }
            }
        }
    };
    let (date, time) = (written.date(), written.time());
    let is_in_time = time == Time::MIN || clock.close(date).is_ok_and(|close| written <= clock.zone.to_datetime(close));
    let day = market.dates().partition_point(|&day| day < date || (day == date && !is_in_time));
    Ok(Stamp { day, written: (date, time), line: row.line() })
}
