//! A run of rows as columns, and one row's cells.

use std::borrow::Cow;
use std::sync::Arc;

use super::decimal::parse_decimal;
use super::header::{Places, no_column};
use super::request::Request;
use super::value::{Value, Values};
use super::{Column, Source};
use crate::limits::{ROW_BYTES, ROW_MIB, too_long};
use crate::{Error, Result};

pub struct Rows<'a> {
    source: &'a Source,
    request: Arc<Request>,
    lines: Vec<u64>,
    /// By slot.
    columns: Vec<Option<Box<dyn Values>>>,
    /// The rows that pass the filters.
    kept: Vec<u32>,
}

/// One row's cells, found by column.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows<'a>,
    /// Among the rows before filtering.
    pub(super) index: usize,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        source: &'a Source,
        request: Arc<Request>,
        lines: Vec<u64>,
        columns: Vec<Option<Box<dyn Values>>>,
    ) -> Self {
        let mut kept: Vec<u32> = (0..lines.len() as u32).collect();
        for (slot, filter) in &request.filters {
            let Some(column) = &columns[*slot] else { continue };
            kept.retain(|&row| match column.get(row as usize) {
                Value::Absent => true,
                value => filter.keeps(&trimmed(value)),
            });
        }
        Self { source, request, lines, columns, kept }
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.len()).map(|row| self.row(row))
    }

    pub fn len(&self) -> usize {
        self.kept.len()
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        Row { rows: self, index: self.kept[row] as usize }
    }

    /// Whether any row may have `column`.
    pub fn has(&self, column: Column) -> bool {
        self.request.find_slot(column).is_some_and(|slot| self.columns[slot].is_some())
    }

    /// [`Values::to_numbers`] of `column`, by [`Row::index`]. Returns `None` if no row has the column.
    pub(super) fn to_numbers(&self, column: Column, parses_text: bool) -> Option<Vec<f64>> {
        Some(self.columns[self.request.find_slot(column)?].as_ref()?.to_numbers(self.lines.len(), parses_text))
    }

    /// How many rows the user's filters left out.
    pub fn filtered(&self) -> usize {
        self.lines.len() - self.kept.len()
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn value(&self, column: Column) -> Value<'a> {
        self.rows.request.find_slot(column).map_or(Value::Absent, |slot| self.in_slot(slot))
    }

    #[inline]
    pub(super) fn in_slot(&self, slot: usize) -> Value<'a> {
        self.rows.columns[slot].as_ref().map_or(Value::Absent, |column| column.get(self.index))
    }

    /// The cells of the columns that were asked for by their headings.
    pub fn others(self) -> impl Iterator<Item = Value<'a>> {
        self.rows.request.others.clone().map(move |slot| self.in_slot(slot))
    }

    /// Whether the row has the column, even if the cell is empty.
    #[inline]
    pub fn has(&self, column: Column) -> bool {
        !matches!(self.value(column), Value::Absent)
    }

    /// The cell as written; empty if there is none.
    #[inline]
    pub fn raw(&self, column: Column) -> Cow<'a, str> {
        self.value(column).text()
    }

    /// The trimmed cell.
    #[inline]
    pub fn get(&self, column: Column) -> Cow<'a, str> {
        trimmed(self.value(column))
    }

    pub fn filled(&self, column: Column) -> Result<Cow<'a, str>> {
        Some(self.get(column))
            .filter(|cell| !cell.is_empty())
            .ok_or_else(|| self.error(format!("the {} is empty", column.label)))
    }

    /// In Parquet and in memory, the number of the row.
    #[inline]
    pub fn line(&self) -> u64 {
        self.rows.lines[self.index]
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        Error::line(self.rows.source.name(), self.line(), cause)
    }

    /// Says that the row lacks a column, and which ones its table has.
    pub fn no_column(&self, column: Column) -> String {
        no_column(&[column.label], &self.rows.source.headings(self.rows.request.wanted).unwrap_or_default())
    }
}

#[inline]
pub(super) fn trimmed(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Absent => "".into(),
        Value::Text(text)
            if [text.bytes().next(), text.bytes().last()].iter().flatten().all(u8::is_ascii_alphanumeric) =>
        {
            text.into()
        }
        // Quotes survive the parser where a space follows the separator.
        Value::Text(text) => text.trim().trim_matches('"').into(),
        other => other.text(),
    }
}

/// A text file's rows, on their way to columns.
pub(super) struct TextRows<'a> {
    pub source: &'a Source,
    pub request: Arc<Request>,
    lines: Vec<u64>,
    /// The text of all cells.
    text: String,
    /// By slot and row, as far as the last row that has the slot.
    spans: Vec<Vec<Span>>,
    bytes: usize,
    /// The bytes before the last line.
    line_start: usize,
}

/// The start and end offsets of a cell's text.
type Span = [u32; 2];
/// The cell of a JSON object without that key. It is not a valid range.
const ABSENT: Span = [1, 0];

struct TextColumn {
    text: Arc<String>,
    spans: Vec<Span>,
}

impl Values for TextColumn {
    fn get(&self, row: usize) -> Value<'_> {
        let text = self.spans.get(row).and_then(|&[start, end]| self.text.as_str().get(start as usize..end as usize));
        text.map_or(Value::Absent, Value::Text)
    }

    fn to_numbers(&self, row_count: usize, parses_text: bool) -> Vec<f64> {
        let mut numbers = vec![f64::NAN; row_count];
        for (number, &[start, end]) in numbers.iter_mut().zip(&self.spans).take_while(|_| parses_text) {
            *number = parse_decimal(&self.text, start as usize..end as usize).unwrap_or(f64::NAN);
        }
        numbers
    }
}

impl<'a> TextRows<'a> {
    pub fn new(source: &'a Source, request: &Arc<Request>) -> Self {
        let (text, spans) = (String::new(), vec![Vec::new(); request.slots.len()]);
        Self { source, request: request.clone(), lines: Vec::new(), text, spans, bytes: 0, line_start: 0 }
    }

    /// Reserves `byte_count` bytes for the cells' text, so that it is not copied as it grows.
    pub fn reserve_text(&mut self, byte_count: usize) {
        self.text.reserve(byte_count);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds a row. `cell` gives what lies at a place, for a column.
    pub fn push<'c>(
        &mut self,
        line: u64,
        places: &Places,
        cell: impl Fn(usize, &Column) -> std::result::Result<Cow<'c, str>, String>,
    ) -> Result<()> {
        let fail = |cause| Error::line(self.source.name(), line, cause);
        // Groups side by side each get a copy of the cells that they share.
        if self.lines.last() != Some(&line) {
            self.line_start = self.bytes;
        } else if places.group.is_some() && self.bytes - self.line_start > ROW_BYTES {
            return Err(fail(too_long("row, written out for each stock,", ROW_MIB)));
        }
        for (slot, place) in places.cells.iter().enumerate() {
            let text = match (&places.group, place) {
                (Some(group), _) if Some(slot) == self.request.group_slot() => group.into(),
                (_, Some(place)) => cell(*place, &self.request.slots[slot].column).map_err(fail)?,
                (_, None) => continue,
            };
            let start = self.text.len();
            self.text.push_str(&text);
            self.spans[slot].resize(self.lines.len(), ABSENT);
            self.spans[slot].push([start as u32, self.text.len() as u32]);
            self.bytes += text.len() + size_of::<Span>();
        }
        self.lines.push(line);
        self.bytes += size_of::<u64>();
        Ok(())
    }

    /// Adds a row whose cells end at `cell_ends` in `text`, and have a separator of one byte between them.
    /// `cell_indices` is by slot, and must be the same for all rows.
    #[inline]
    pub fn push_line(&mut self, line: u64, text: &str, cell_ends: &[usize], cell_indices: &[Option<usize>]) {
        let offset = self.text.len();
        self.text.push_str(text);
        for (spans, &index) in self.spans.iter_mut().zip(cell_indices) {
            let Some(index) = index else { continue };
            let (start, mut end) = (index.checked_sub(1).map_or(0, |before| cell_ends[before] + 1), cell_ends[index]);
            while text.as_bytes()[start..end].ends_with(b"\r") {
                end -= 1;
            }
            spans.push([(offset + start) as u32, (offset + end) as u32]);
            self.bytes += size_of::<Span>();
        }
        self.lines.push(line);
        self.bytes += text.len() + size_of::<u64>();
    }

    pub fn finish(self) -> Rows<'a> {
        let text = Arc::new(self.text);
        let to_column = |spans: Vec<Span>| {
            (!spans.is_empty()).then(|| Box::new(TextColumn { text: text.clone(), spans }) as Box<dyn Values>)
        };
        Rows::new(self.source, self.request, self.lines, self.spans.into_iter().map(to_column).collect())
    }
}
