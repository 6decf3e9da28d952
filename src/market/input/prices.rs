//! A table of prices, for one stock or for many.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::civil::Date;
use rayon::prelude::*;

use super::columns::{
    ADJ_CLOSE, CLOSE, DATE, HIGH, LOW, NAME, OPEN, PRICE_DIVISOR, PRICES, SIGNED_CLOSE, SPLIT, TICKER, VOLUME,
};
use crate::market::cleaning::{Place, PriceRow};
use crate::market::clock::Clock;
use crate::market::{Rules, tickers};
use crate::table::spelling::{NumberColumn, Spelling, in_utc, plain_date, typed_date};
use crate::table::{Column, Heading, Row, Rows, Source};
use crate::{Result, limits};

const NUMBERS: [Column; 6] = [CLOSE, HIGH, LOW, ADJ_CLOSE, OPEN, PRICE_DIVISOR];
/// [`NUMBERS`], and then the amounts, whose cells may be unreadable without an error.
const NUMBER_COLUMNS: [Column; 8] = [CLOSE, HIGH, LOW, ADJ_CLOSE, OPEN, PRICE_DIVISOR, VOLUME, SPLIT];

#[derive(Default)]
pub struct PriceTable {
    /// By the ticker as written.
    pub rows: BTreeMap<String, Vec<PriceRow>>,
    /// Unknown until the first row.
    pub adjusted: Option<bool>,
    pub blank: usize,
    pub incomplete: usize,
    pub unfinished: usize,
    pub filtered: usize,
}

/// `index` is the table's place among all. Bars that close after `now` are left out.
pub fn read(source: &Source, index: u32, rules: &Rules, now: Timestamp) -> Result<PriceTable> {
    let mut table = source.open(PRICES)?;
    let mut chunks = table.next_parsed_chunks()?;
    let spelling = match chunks.first().and_then(|rows| Spelling::from_first_rows(&table, rows, &NUMBERS)) {
        Some(spelling) => spelling,
        None => Spelling::of(source.open(PRICES)?, &[], &NUMBERS)?,
    };
    let mut reader = PriceReader {
        source,
        table_index: index,
        dates: Dates { source, rules, spelling: None, clocks: HashMap::new() },
        is_signed: None,
        has_tickers: false,
        table: PriceTable::default(),
    };
    while !chunks.is_empty() {
        let parse_numbers = |rows: &Rows| NUMBER_COLUMNS.map(|column| spelling.parse_column(rows, column));
        let numbers: Vec<_> = chunks.par_iter().map(parse_numbers).collect();
        chunks.iter().zip(numbers).try_for_each(|(rows, numbers)| reader.add_rows(rows, &numbers))?;
        chunks = table.next_parsed_chunks()?;
    }
    let mut file = reader.table;
    if let Some(stem) = source.labels().last().filter(|_| !reader.has_tickers) {
        file.name_after(stem);
    }
    file.drop_unfinished(rules, now, source.saved())?;
    file.rows.values_mut().for_each(Vec::shrink_to_fit);
    Ok(file)
}

/// Adds one table's rows to a [`PriceTable`], in order.
struct PriceReader<'a> {
    source: &'a Source,
    table_index: u32,
    dates: Dates<'a>,
    /// Whether the close is CRSP's signed one. It is found once a price is negative.
    is_signed: Option<bool>,
    has_tickers: bool,
    table: PriceTable,
}

impl PriceReader<'_> {
    fn add_rows(&mut self, rows: &Rows, numbers: &[NumberColumn; NUMBER_COLUMNS.len()]) -> Result<()> {
        self.table.filtered += rows.filtered();
        let (named, has_owner_column) = (self.source.labels().last(), rows.has(TICKER) || rows.has(NAME));
        // The consecutive rows of one ticker, which join the table together.
        let (mut run_ticker, mut run) = (Cow::Borrowed(""), Vec::with_capacity(rows.len()));
        for row in rows.iter() {
            self.has_tickers |= has_owner_column && row.has(TICKER);
            let owner = if self.has_tickers { TICKER } else { NAME };
            if named.is_none() && !self.has_tickers && !row.has(NAME) {
                return Err(row.error(row.no_column(TICKER) + ", or save each stock as prices/TICKER.csv"));
            }
            let ticker = if has_owner_column { row.get(owner) } else { Cow::Borrowed("") };
            if has_owner_column && ticker != run_ticker {
                self.table.append_rows(&std::mem::replace(&mut run_ticker, ticker.clone()), &mut run);
            }
            limits::check_count("stocks", self.table.rows.len(), limits::STOCKS).map_err(|cause| row.error(cause))?;
            let clock_ticker = named.filter(|_| !self.has_tickers).map_or(&*ticker, |name| name);
            match self.parse_row(&row, clock_ticker, numbers)? {
                Some(_) if ticker.is_empty() && (self.has_tickers || named.is_none()) => _ = row.filled(owner)?,
                Some(prices) => run.push(prices),
                None if ticker.is_empty() => {}
                None => _ = self.table.rows.entry(ticker.into_owned()).or_default(),
            }
        }
        self.table.append_rows(&run_ticker, &mut run);
        Ok(())
    }

    /// Returns `None`, and counts the row, if it lacks a price. `clock_ticker` picks the clock for a timestamp in UTC.
    #[inline]
    fn parse_row(
        &mut self,
        row: &Row,
        clock_ticker: &str,
        numbers: &[NumberColumn; NUMBER_COLUMNS.len()],
    ) -> Result<Option<PriceRow>> {
        let date = self.dates.read(row, clock_ticker)?;
        let mut prices = [None; NUMBERS.len()];
        for (slot, column) in prices.iter_mut().zip(numbers) {
            *slot = column.get_number(row)?.map(|price| if price < 0.0 && self.is_signed() { -price } else { price });
        }
        let [close, high, low, adjusted, open, divisor] = prices;
        let [_, _, _, adjusted_column, _, divisor_column, volume_column, split_column] = numbers;
        let has_adjusted_close = adjusted_column.has_cell(row);
        let is_adjusted = has_adjusted_close || divisor_column.has_cell(row);
        if self.table.adjusted.replace(is_adjusted) == Some(!is_adjusted) {
            return Err(
                row.error("some rows have an adjusted close and others have none; write null where it is missing")
            );
        }
        let adjusted = match (has_adjusted_close, is_adjusted) {
            (true, _) => adjusted,
            (false, true) => close.zip(divisor).map(|(close, divisor)| close / divisor),
            (false, false) => close,
        };
        let (Some(close), Some(high), Some(low), Some(adjusted)) = (close, high, low, adjusted) else {
            *if prices[..5].iter().all(Option::is_none) {
                &mut self.table.blank
            } else {
                &mut self.table.incomplete
            } += 1;
            return Ok(None);
        };
        let date = date.ok_or_else(|| row.error("the date is empty"))?;
        let [open, volume, split] = [open, volume_column.get_amount(row), split_column.get_amount(row)]
            .map(|number| number.unwrap_or(f64::NAN));
        let place = Place { table: self.table_index, line: row.line() };
        Ok(Some(PriceRow { date, open, high, low, close, adjusted, volume, split, place }))
    }

    fn is_signed(&mut self) -> bool {
        let has_signed_close = |headings: Vec<String>| headings.iter().any(|name| Heading::new(name).is(SIGNED_CLOSE));
        *self.is_signed.get_or_insert_with(|| self.source.headings(PRICES).is_ok_and(has_signed_close))
    }
}

impl PriceTable {
    /// Moves `rows`, if there are any, to the end of those of `ticker`.
    fn append_rows(&mut self, ticker: &str, rows: &mut Vec<PriceRow>) {
        if rows.is_empty() {
            return;
        }
        match self.rows.get_mut(ticker) {
            Some(earlier_rows) => earlier_rows.extend_from_slice(rows),
            None if 2 * rows.len() > rows.capacity() => _ = self.rows.insert(ticker.to_owned(), std::mem::take(rows)),
            None => _ = self.rows.insert(ticker.to_owned(), rows.clone()),
        }
        rows.clear();
    }

    /// Puts the bars under the file's name, unless its `Name` column proves to hold tickers: two share a date, or
    /// the file is called after the only one, as in `ABC_data.csv`.
    fn name_after(&mut self, stem: &str) {
        let mut owners = HashMap::new();
        let mut dated = self.rows.iter().flat_map(|(name, rows)| rows.iter().map(move |row| (row.date, name)));
        let are_tickers = match self.rows.first_key_value() {
            Some((name, _)) if self.rows.len() == 1 => !name.is_empty() && stem.starts_with(&format!("{name}_")),
            _ => !self.rows.contains_key("") && dated.any(|(date, name)| *owners.entry(date).or_insert(name) != name),
        };
        if !are_tickers {
            let mut groups = std::mem::take(&mut self.rows).into_values();
            let mut rows = groups.next().unwrap_or_default();
            rows.extend(groups.flatten());
            self.rows.insert(stem.to_owned(), rows);
        }
    }

    /// Vendors give the running day a bar too. It stays unfinished after the close if the file was saved before.
    fn drop_unfinished(&mut self, rules: &Rules, now: Timestamp, saved: Option<Timestamp>) -> Result<()> {
        let Some(last) = self.rows.values().flatten().map(|row| row.date).max() else { return Ok(()) };
        // Bars that are days old have closed by any clock, which spares looking one up for each stock of each table.
        let is_old =
            |time: Timestamp| last.duration_until(jiff::tz::Offset::UTC.to_datetime(time).date()).as_hours() > 48;
        if is_old(now) && saved.is_none_or(is_old) {
            return Ok(());
        }
        for (ticker, rows) in &mut self.rows {
            let clock = Clock::of_ticker(&tickers::name(ticker), rules.hours())?;
            // Archives and build tools make up times, so one counts only if it lies on the day of the last bar.
            let known = saved.filter(|&saved| clock.date(saved) == last).map_or(now, |saved| saved.min(now));
            let (today, read) = (clock.date(known), rows.len());
            rows.retain(|row| row.date < today || clock.has_closed(row.date, known));
            self.unfinished += read - rows.len();
        }
        Ok(())
    }
}

/// Reads the dates of one table.
struct Dates<'a> {
    source: &'a Source,
    rules: &'a Rules,
    /// These are found once a date needs them.
    spelling: Option<Spelling>,
    clocks: HashMap<String, Clock>,
}

impl Dates<'_> {
    fn read(&mut self, row: &Row, ticker: &str) -> Result<Option<Date>> {
        let value = row.value(DATE);
        let Some(stamp) = in_utc(&value) else {
            if let Some(date) = typed_date(&value).or_else(|| plain_date(&row.get(DATE))) {
                return Ok(Some(date));
            }
            let settled = self.spelling.map_or_else(|| Spelling::of(self.source.open(PRICES)?, &[DATE], &[]), Ok)?;
            return self.spelling.insert(settled).date(row, DATE);
        };
        if !self.clocks.contains_key(ticker) {
            self.clocks.insert(ticker.to_owned(), Clock::of_ticker(&tickers::name(ticker), self.rules.hours())?);
        }
        let advice = "name the exchange's zone with `timezone`, or write dates as YYYY-MM-DD";
        let unclear = || row.error(format!("{stamp} is not midnight, the open or the close in New York; {advice}"));
        self.clocks[ticker].bar_date(stamp).map(Some).ok_or_else(unclear)
    }
}
