//! One cell, with the type that its column gave it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

/// A column, whatever Arrow array holds it.
pub trait Values: Send + Sync {
    fn get(&self, row: usize) -> Value<'_>;

    /// The first `row_count` cells as numbers. A cell gives NaN unless it is a typed number, or with `parses_text` a text
    /// that `str::parse` accepts.
    fn to_numbers(&self, row_count: usize, parses_text: bool) -> Vec<f64> {
        let to_number = |row| match self.get(row) {
            Value::Text(text) if parses_text => text.parse().ok(),
            value => value.to_number(),
        };
        (0..row_count).map(|row| to_number(row).unwrap_or(f64::NAN)).collect()
    }

    /// These rows as they lie in memory, if they are 32-bit floats without a null.
    fn floats(&self, _rows: Range<usize>) -> Option<&[f32]> {
        None
    }
}

#[derive(Clone)]
pub enum Value<'a> {
    /// The row has no such column.
    Absent,
    Null,
    Text(&'a str),
    Integer(i128),
    Float(f64),
    Flag(bool),
    Date(Date),
    Time(Time),
    /// A date and time without a zone.
    Local(DateTime),
    /// With its offset in the column's zone, unless that is UTC.
    Instant(Timestamp, Option<Offset>),
    /// Such as a UUID.
    Bytes(&'a [u8]),
    List(&'a dyn Values, Range<usize>),
}

impl<'a> Value<'a> {
    /// As a text file would have it. A list's items are joined by commas.
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Absent | Self::Null => "".into(),
            Self::Text(text) => text.into(),
            typed => typed.to_string().into(),
        }
    }

    /// The number of a cell that was never text.
    pub fn to_number(&self) -> Option<f64> {
        match *self {
            Self::Float(number) => Some(number),
            Self::Integer(number) => Some(number as f64),
            _ => None,
        }
    }

    /// The items of a list of numbers. A null among them is NaN, so that it does not just shorten the list.
    pub fn floats(&self) -> Option<Cow<'a, [f32]>> {
        let Self::List(items, rows) = self else { return None };
        let number = |row| match items.get(row) {
            Self::Float(number) => Some(number as f32),
            Self::Integer(number) => Some(number as f32),
            Self::Null => Some(f32::NAN),
            _ => None,
        };
        (*items).floats(rows.clone()).map(Cow::Borrowed).or_else(|| rows.clone().map(number).collect())
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Absent | Self::Null => Ok(()),
            Self::Text(text) => f.write_str(text),
            Self::Integer(number) => number.fmt(f),
            // This form turns to an exponent where integers stop being exact, which gives a rounded id away.
            Self::Float(number) => f.write_str(format!("{number:?}").trim_end_matches(".0")),
            Self::Flag(flag) => flag.fmt(f),
            Self::Date(date) => date.fmt(f),
            Self::Time(time) => time.fmt(f),
            Self::Local(local) => local.fmt(f),
            Self::Instant(instant, None) => instant.fmt(f),
            Self::Instant(instant, Some(offset)) => instant.display_with_offset(*offset).fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::List(items, rows) => {
                let separator = |row| if row > rows.start { "," } else { "" };
                rows.clone().try_for_each(|row| write!(f, "{}{}", separator(row), items.get(row)))
            }
        }
    }
}

/// The last are a spreadsheet's errors.
const NULLS: [&str; 14] =
    ["", "null", "nan", "nat", "na", "n/a", "none", "-", "--", "#n/a", "#div/0!", "#value!", "#ref!", "#num!"];

pub fn is_null(cell: &str) -> bool {
    !cell.starts_with(|c: char| c.is_ascii_digit()) && NULLS.iter().any(|null| cell.eq_ignore_ascii_case(null))
}
