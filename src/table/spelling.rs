//! Dates and numbers as a table spells them. What one cell leaves open is settled by the whole file.

use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::rows::trimmed;
pub use super::value::is_null;
use super::{Column, Row, Rows, Source, TableReader, Value, Wanted};
use crate::{Error, Result};

const YEARS: std::ops::RangeInclusive<i16> = 1800..=2999;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The conventions of one file.
#[derive(Clone, Copy)]
pub struct Spelling {
    day_first: bool,
    decimal_mark: char,
}

impl Spelling {
    /// Reads as far as the first cells that have only one reading, or to the end.
    pub fn of(table: TableReader, dates: &[Column], numbers: &[Column]) -> Result<Self> {
        let mut table = table.in_small_chunks();
        let mut detector = SpellingDetector::new(&table, dates, numbers);
        while !detector.is_decided()
            && let Some(row) = table.next_row()?
        {
            detector.observe_row(&row);
        }
        detector.finish()
    }

    /// Like [`of`](Self::of), from the first `rows` that `table` has given. Returns `None` if they leave it open.
    pub fn from_first_rows(table: &TableReader, rows: &Rows, numbers: &[Column]) -> Option<Self> {
        let mut detector = SpellingDetector::new(table, &[], numbers);
        rows.iter().find(|row| {
            detector.observe_row(row);
            detector.is_decided()
        })?;
        detector.finish().ok()
    }

    /// Parses all of `column`'s cells in `rows` that need no trimming and no locale.
    pub fn parse_column(self, rows: &Rows, column: Column) -> NumberColumn {
        NumberColumn { spelling: self, column, plain_numbers: rows.to_numbers(column, self.decimal_mark == '.') }
    }

    pub fn date(&self, row: &Row, column: Column) -> Result<Option<Date>> {
        let value = row.value(column);
        if let Some(date) = typed_date(&value) {
            return Ok(Some(date));
        }
        let cell = &*trimmed(value);
        match parse_date(cell, self.day_first) {
            Some(date) => Ok(Some(date)),
            None if is_null(cell) => Ok(None),
            None if parse_date(cell, !self.day_first).is_some() => {
                Err(row.error(format!("{cell:?} has day and month in the other order from earlier dates")))
            }
            None => Err(row
                .error(format!("{} {cell:?} is not a date with a four-digit year, such as 2024-01-31", column.label))),
        }
    }

    pub fn number(&self, row: &Row, column: Column) -> Result<Option<f64>> {
        self.number_in(row.value(column)).map_err(|cause| row.error(format!("{} {cause}", column.label)))
    }

    /// True is 1 and false 0. The error says what is wrong with the cell.
    pub fn number_or_flag(&self, value: Value) -> std::result::Result<Option<f64>, String> {
        self.number_in(value.clone()).or_else(|cause| {
            trimmed(value).to_lowercase().parse::<bool>().map(|flag| Some(flag.into())).map_err(|_| cause)
        })
    }

    fn number_in(&self, value: Value) -> std::result::Result<Option<f64>, String> {
        if let Some(number) = value.to_number() {
            return Ok(Some(number).filter(|number| !number.is_nan()));
        }
        let (cell, mark) = (&*trimmed(value), self.decimal_mark);
        if is_null(cell) {
            return Ok(None);
        }
        parse_number(cell, mark)
            .map(Some)
            .ok_or_else(|| format!("{cell:?} is not a number with {mark:?} for its decimal mark"))
    }

    /// A number that may be short for a large one, such as `49.39M`, or a ratio such as `2:1`. `None` if it is neither.
    fn amount(&self, row: &Row, column: Column) -> Option<f64> {
        let number = |text: &str| parse_number(text.trim(), self.decimal_mark);
        let spelt = |cell: &str| {
            let short = |(letter, unit): (char, f64)| Some(number(cell.to_uppercase().strip_suffix(letter)?)? * unit);
            let ratio = || cell.split_once([':', '/']).and_then(|(new, old)| Some(number(new)? / number(old)?));
            number(cell).or_else(|| [('K', 1e3), ('M', 1e6), ('B', 1e9)].into_iter().find_map(short)).or_else(ratio)
        };
        match row.value(column) {
            Value::Absent | Value::Null => None,
            value => value.to_number().or_else(|| spelt(&trimmed(value))).filter(|number| number.is_finite()),
        }
    }
}

/// Collects what a table's rows show of its [`Spelling`].
struct SpellingDetector<'a> {
    dates: &'a [Column],
    numbers: &'a [Column],
    may_group_by_points: bool,
    day_first: Option<bool>,
    decimal_mark: Option<char>,
    /// The errors for the first cells that have two readings.
    ambiguous_date: Option<Error>,
    ambiguous_number: Option<Error>,
}

impl<'a> SpellingDetector<'a> {
    fn new(table: &TableReader, dates: &'a [Column], numbers: &'a [Column]) -> Self {
        let has_numbers = !numbers.is_empty() || table.has_others();
        Self {
            dates,
            numbers,
            may_group_by_points: table.may_group_by_points(),
            day_first: dates.is_empty().then_some(true),
            decimal_mark: (!has_numbers).then_some('.'),
            ambiguous_date: None,
            ambiguous_number: None,
        }
    }

    fn is_decided(&self) -> bool {
        self.day_first.is_some() && self.decimal_mark.is_some()
    }

    fn observe_row(&mut self, row: &Row) {
        for &column in self.dates {
            if typed_date(&row.value(column)).is_some() {
                self.day_first = self.day_first.or((self.dates.len() == 1).then_some(true));
                continue;
            }
            let cell = &*row.get(column);
            match (parse_date(cell, true), parse_date(cell, false)) {
                (Some(_), None) => self.day_first = self.day_first.or(Some(true)),
                (None, Some(_)) => self.day_first = self.day_first.or(Some(false)),
                (Some(a), Some(b)) if a != b && self.ambiguous_date.is_none() => {
                    let message = "and no date in the file shows which; write dates as YYYY-MM-DD";
                    self.ambiguous_date = Some(row.error(format!("{cell:?} is {a} or {b}, {message}")));
                }
                _ => {}
            }
        }
        for value in self.numbers.iter().map(|&column| row.value(column)).chain(row.others()) {
            if let Value::Float(_) = value {
                self.decimal_mark = self.decimal_mark.or(Some('.'));
            }
            let cell = &*trimmed(value);
            match (parse_number(cell, '.'), parse_number(cell, ',')) {
                (Some(_), None) => self.decimal_mark = self.decimal_mark.or(Some('.')),
                (None, Some(_)) => self.decimal_mark = self.decimal_mark.or(Some(',')),
                (Some(_), Some(_)) if !self.may_group_by_points && cell.contains('.') => {
                    self.decimal_mark = self.decimal_mark.or(Some('.'))
                }
                (Some(a), Some(b)) if a.is_finite() && a != b && self.ambiguous_number.is_none() => {
                    let message = "and no number in the file shows which; separate by commas and use a decimal point";
                    self.ambiguous_number = Some(row.error(format!("{cell:?} is {a} or {b}, {message}")));
                }
                _ => {}
            }
        }
    }

    fn finish(self) -> Result<Spelling> {
        let Self { day_first, decimal_mark, ambiguous_date, ambiguous_number, .. } = self;
        match ambiguous_date.filter(|_| day_first.is_none()).or(ambiguous_number.filter(|_| decimal_mark.is_none())) {
            Some(ambiguity) => Err(ambiguity),
            None => Ok(Spelling { day_first: day_first.unwrap_or(true), decimal_mark: decimal_mark.unwrap_or('.') }),
        }
    }
}

/// One numeric column of a run of rows. Its plain cells are parsed in one pass, and the others when they are read.
pub struct NumberColumn {
    spelling: Spelling,
    column: Column,
    /// NaN for the other cells; `None` if no row has the column.
    plain_numbers: Option<Vec<f64>>,
}

impl NumberColumn {
    /// As [`Spelling::number`].
    #[inline]
    pub fn get_number(&self, row: &Row) -> Result<Option<f64>> {
        match self.plain_numbers.as_ref().map(|numbers| numbers[row.index]) {
            Some(number) if !number.is_finite() => self.spelling.number(row, self.column),
            number => Ok(number),
        }
    }

    /// As [`Spelling::amount`].
    #[inline]
    pub fn get_amount(&self, row: &Row) -> Option<f64> {
        let number = self.plain_numbers.as_ref()?[row.index];
        if number.is_finite() { Some(number) } else { self.spelling.amount(row, self.column) }
    }

    /// As [`Row::has`].
    #[inline]
    pub fn has_cell(&self, row: &Row) -> bool {
        self.plain_numbers.as_ref().is_some_and(|numbers| numbers[row.index].is_finite() || row.has(self.column))
    }
}

/// Reads a table's dates. Finding the order of day and month takes a pass over the table, so that waits for a date that
/// needs it.
pub struct Dates<'a> {
    source: &'a Source,
    wanted: Wanted,
    columns: &'static [Column],
    spelling: Mutex<Option<Spelling>>,
}

impl<'a> Dates<'a> {
    pub fn new(source: &'a Source, wanted: Wanted, columns: &'static [Column]) -> Self {
        Self { source, wanted, columns, spelling: Mutex::default() }
    }

    pub fn get(&self, row: &Row, column: Column) -> Result<Option<Date>> {
        if let Some(date) = typed_date(&row.value(column)) {
            return Ok(Some(date));
        }
        let cell = row.get(column);
        if let date @ Some(_) = plain_date(&cell) {
            return Ok(date);
        } else if is_null(&cell) {
            return Ok(None);
        }
        let mut known = self.spelling.lock().unwrap_or_else(PoisonError::into_inner);
        let spelling = known.map_or_else(|| Spelling::of(self.source.open(self.wanted)?, self.columns, &[]), Ok)?;
        *known = Some(spelling);
        drop(known);
        spelling.date(row, column)
    }
}

/// The date of a cell that was never text, in its column's zone.
#[inline]
pub fn typed_date(value: &Value) -> Option<Date> {
    let date = match *value {
        Value::Date(date) => date,
        Value::Local(local) => local.date(),
        Value::Instant(instant, offset) => offset.unwrap_or(Offset::UTC).to_datetime(instant).date(),
        _ => return None,
    };
    YEARS.contains(&date.year()).then_some(date)
}

/// The date, if the order of day and month does not matter to it. That spares most files a pass of [`Spelling::of`].
#[inline]
pub fn plain_date(cell: &str) -> Option<Date> {
    if let Some(date) = parse_iso_date(cell) {
        return Some(date);
    }
    let starts_with_year = cell.as_bytes().first_chunk::<4>().is_some_and(|year| year.iter().all(u8::is_ascii_digit));
    parse_date(cell, true).filter(|&date| starts_with_year || parse_date(cell, false) == Some(date))
}

/// A cell's date and its time with any offset. Either may be empty.
pub fn split_time(cell: &str) -> (&str, &str) {
    let Some(colon) = cell.find(':') else { return (cell, "") };
    let (date, time) = cell.split_at(cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    (date.strip_suffix([' ', 'T', 't']).unwrap_or(date), time)
}

/// Seconds, or their thousandths down to nanoseconds, told apart by size: each range runs from 1973 to 2096.
pub fn since_epoch(value: &Value) -> Option<Timestamp> {
    let number = if let Value::Text(_) = value { trimmed(value.clone()).parse().ok() } else { value.to_number() }?;
    let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (1e8..4e9).contains(&(number / unit)))?;
    Timestamp::from_microsecond((number * (1e6 / per_second)).ceil() as i64).ok()
}

/// The instant of a date and time in ISO 8601 with an offset, or with `UTC` or `GMT`, and that offset.
pub fn with_offset(text: &str) -> Option<(Timestamp, Offset)> {
    let parse = |text: &str| {
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset()?;
        Some((offset.to_timestamp(pieces.date().to_datetime(pieces.time()?)).ok()?, offset))
    };
    match text.strip_suffix("UTC").or(text.strip_suffix("GMT")) {
        _ if text.len() <= "2024-01-31".len() => None,
        Some(local) => parse(&format!("{}Z", local.trim_end())),
        None => parse(text).or_else(|| {
            let spaced = text.find(" +").or_else(|| text.find(" -"))?;
            parse(&[&text[..spaced], &text[spaced + 1..]].concat())
        }),
    }
}

/// The instant of a cell that is in UTC, and so does not show the local date.
pub fn in_utc(value: &Value) -> Option<Timestamp> {
    let is_utc = |text: &str| ["Z", "+00", "+0000", "+00:00", "UTC", "GMT"].iter().any(|utc| text.ends_with(utc));
    match *value {
        Value::Instant(instant, offset) => offset.is_none().then_some(instant),
        Value::Text(text) if is_utc(text.trim_end()) => with_offset(text.trim()).map(|(instant, _)| instant),
        // A number has a minus only in front, or in its exponent.
        Value::Text(text) if matches!(text.as_bytes(), [_, _, _, b'0'..=b'9', b'-', ..]) => None,
        _ => since_epoch(value),
    }
}

/// The date as written, whatever time or offset follows it.
pub fn parse_date(cell: &str, day_first: bool) -> Option<Date> {
    if let Some(date) = parse_iso_date(cell) {
        return Some(date);
    }
    let text = split_time(cell).0;
    let mut parts = text.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty());
    let [a, b, c] = match [parts.next()?, parts.next().unwrap_or_default(), parts.next().unwrap_or_default()] {
        [digits, "", ""] if digits.len() == 8 && digits.is_ascii() => [&digits[..4], &digits[4..6], &digits[6..]],
        three => parts.next().is_none().then_some(three)?,
    };
    let named = |part: &str| {
        let is_month = |month: &&str| {
            part.len() >= 3 && month.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part))
        };
        MONTHS.iter().position(is_month).map(|index| index as i8 + 1)
    };
    let (year, month, day) = match (named(a), named(b)) {
        _ if a.len() == 4 && a.starts_with(['1', '2']) => (a, b, c),
        (Some(_), _) => (c, a, b),
        (_, Some(_)) => (c, b, a),
        // Nobody puts the month first between points.
        _ if day_first || text.contains('.') => (c, b, a),
        _ => (c, a, b),
    };
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (4, year) if YEARS.contains(&year) => year,
        // A spreadsheet's 31-Jan-24. In digits alone, the year could be at either end.
        (2, year) if named(month).is_some() => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    Date::new(year, named(month).or_else(|| month.parse().ok())?, day.parse().ok()?).ok()
}

/// The fast path of [`parse_date`]: `YYYY-MM-DD`, alone or followed by a space or `T`, and `HH:`.
#[inline]
fn parse_iso_date(cell: &str) -> Option<Date> {
    let (&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], time) = cell.as_bytes().split_first_chunk()? else {
        return None;
    };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|digit| digit.wrapping_sub(b'0'));
    let is_iso = digits.iter().all(|&digit| digit < 10)
        && matches!(time, [] | [b' ' | b'T', b'0'..=b'9', b'0'..=b'9', b':', ..]);
    let get_pair = |index: usize| 10 * i16::from(digits[index]) + i16::from(digits[index + 1]);
    let year = is_iso.then(|| 100 * get_pair(0) + get_pair(2)).filter(|year| YEARS.contains(year))?;
    Date::new(year, get_pair(4) as i8, get_pair(6) as i8).ok()
}

fn parse_number(cell: &str, decimal_mark: char) -> Option<f64> {
    if decimal_mark == '.'
        && let Ok(number) = cell.parse()
    {
        return Some(number);
    }
    let in_brackets = cell.strip_circumfix('(', ')');
    if let Some(size) = in_brackets
        .or(cell.strip_prefix(['-', '−']))
        .filter(|size| !size.contains(['(', '−']) && !size.starts_with('-'))
    {
        return parse_number(size, decimal_mark).map(|size| -size);
    }
    let text = cell.trim_matches(|c: char| "$€£¥₹".contains(c) || c.is_whitespace());
    let (whole, fraction) = text.split_once(decimal_mark).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let (first, rest) = groups.split_first()?;
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    let well_grouped = rest.is_empty() || (leads && rest.iter().all(|group| group.len() == 3));
    if !well_grouped {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{}{point}{fraction}", groups.concat()).parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn iso_dates_equal_those_of_the_general_parser(
            cell in "[0-3][0-9]{3}-[01][0-9]-[0-3][0-9]([ T][0-9]{2}:00-04:00)?"
        ) {
            prop_assert_eq!(parse_iso_date(&cell), parse_date(&cell.replacen('-', "/", 2), true));
        }
    }
}
