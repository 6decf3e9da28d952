//! Tables that people will open.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use arrow_schema::ArrowError;
use jiff::civil::{Date, date};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use rayon::prelude::*;

use super::csv_writer::{write_display, write_f32, write_record, write_text};
use super::file::has_extension;
use super::whole::OutputFile;
use crate::{Error, Result};

/// The rows of a Parquet row group, which is all that is held in memory a second time.
const GROUP_ROWS: usize = 1 << 16;
/// The number of CSV cells that one parallel task formats, and the number of tasks whose text is in memory at once.
const CSV_TASK_CELLS: usize = 1 << 14;
const CSV_BATCH_TASKS: usize = 128;

/// Named columns of equal length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table<'a>(pub Vec<(Cow<'static, str>, Cells<'a>)>);

/// One column.
#[derive(Clone, Debug, PartialEq)]
pub enum Cells<'a> {
    /// In Parquet, timestamps at midnight without a zone, which pandas takes for `datetime64`.
    Dates(Vec<Option<Date>>),
    /// In CSV, text that a spreadsheet would take for a formula gets a `'` in front.
    Text(Vec<&'a str>),
    /// 32-bit numbers.
    Floats(Vec<f32>),
    /// The same, without a copy.
    BorrowedFloats(&'a [f32]),
    /// 64-bit numbers.
    Doubles(Vec<f64>),
    /// True or false.
    Flags(Vec<bool>),
}

impl Cells<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Dates(dates) => dates.len(),
            Self::Text(texts) => texts.len(),
            Self::Floats(numbers) => numbers.len(),
            Self::BorrowedFloats(numbers) => numbers.len(),
            Self::Doubles(numbers) => numbers.len(),
            Self::Flags(flags) => flags.len(),
        }
    }

    /// Appends the cell of `row` as CSV. `last_date` caches the column's previous date and its text.
    fn write_cell(&self, output: &mut Vec<u8>, row: usize, last_date: &mut (Option<Date>, String)) {
        match self {
            Self::Dates(dates) => {
                if last_date.0 != dates[row] {
                    *last_date = (dates[row], dates[row].map(|date| date.to_string()).unwrap_or_default());
                }
                output.extend_from_slice(last_date.1.as_bytes());
            }
            Self::Text(texts) => write_text(output, inert(texts[row])),
            Self::Floats(numbers) => write_f32(output, numbers[row]),
            Self::BorrowedFloats(numbers) => write_f32(output, numbers[row]),
            Self::Doubles(numbers) => write_display(output, numbers[row]),
            Self::Flags(flags) => write_display(output, flags[row]),
        }
    }

    fn array(&self, rows: Range<usize>) -> ArrayRef {
        let since_1970 = |day: &Option<Date>| day.map(|day| day.duration_since(date(1970, 1, 1)).as_micros() as i64);
        match self {
            Self::Dates(dates) => Arc::new(TimestampMicrosecondArray::from_iter(dates[rows].iter().map(since_1970))),
            Self::Text(texts) => Arc::new(StringArray::from_iter_values(&texts[rows])),
            Self::Floats(numbers) => Arc::new(Float32Array::from(numbers[rows].to_vec())),
            Self::BorrowedFloats(numbers) => Arc::new(Float32Array::from(numbers[rows].to_vec())),
            Self::Doubles(numbers) => Arc::new(Float64Array::from(numbers[rows].to_vec())),
            Self::Flags(flags) => Arc::new(BooleanArray::from(flags[rows].to_vec())),
        }
    }
}

impl<'a> Table<'a> {
    /// A table of these columns.
    pub fn new(columns: Vec<(&'static str, Cells<'a>)>) -> Self {
        Self(columns.into_iter().map(|(name, cells)| (name.into(), cells)).collect())
    }

    /// Adds a column.
    pub fn with(mut self, name: impl Into<Cow<'static, str>>, cells: Cells<'a>) -> Self {
        self.0.push((name.into(), cells));
        self
    }

    /// As CSV, with a header.
    pub fn csv(&self) -> io::Result<Vec<u8>> {
        self.write_csv(Vec::new())
    }

    /// Writes a new file: Parquet if its name says so, else CSV.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_to(&OutputFile::new(path, false, &[])?)
    }

    /// The same, to a file that may replace an older one.
    pub fn save_to(&self, file: &OutputFile) -> Result<()> {
        if has_extension(file.path(), &["parquet", "pq"]) {
            file.write_with(|file| Ok(self.write_parquet(file)?))
        } else {
            file.write_with(|file| self.write_csv(file).map(drop))
        }
    }

    /// As Arrow columns, of the types that its Parquet file has.
    pub fn batch(&self) -> Result<RecordBatch> {
        self.batch_of(0..self.rows()).map_err(|error| Error::Setting(error.to_string()))
    }

    fn rows(&self) -> usize {
        self.0.iter().map(|(_, cells)| cells.len()).min().unwrap_or(0)
    }

    fn batch_of(&self, rows: Range<usize>) -> std::result::Result<RecordBatch, ArrowError> {
        let columns =
            self.0.iter().map(|(name, cells)| (name, cells.array(rows.clone()), matches!(cells, Cells::Dates(_))));
        RecordBatch::try_from_iter_with_nullable(columns)
    }

    fn write_csv<W: io::Write>(&self, mut out: W) -> io::Result<W> {
        let mut header = Vec::new();
        write_record(&mut header, self.0.iter().map(|column| &column.0), write_text);
        out.write_all(&header)?;
        let task_row_count = (CSV_TASK_CELLS / self.0.len().max(1)).max(1);
        let format_rows = |&first_row: &usize| {
            let (mut output, mut last_dates) = (Vec::new(), vec![Default::default(); self.0.len()]);
            for row in (first_row..self.rows()).take(task_row_count) {
                write_record(&mut output, self.0.iter().zip(&mut last_dates), |output, ((_, cells), last_date)| {
                    cells.write_cell(output, row, last_date);
                });
            }
            output
        };
        for first_rows in Vec::from_iter((0..self.rows()).step_by(task_row_count)).chunks(CSV_BATCH_TASKS) {
            let parts: Vec<Vec<u8>> = first_rows.par_iter().map(format_rows).collect();
            parts.iter().try_for_each(|part| out.write_all(part))?;
        }
        Ok(out)
    }

    fn write_parquet(&self, out: &mut File) -> parquet::errors::Result<()> {
        // Numbers hardly repeat, so a dictionary of them would only cost time.
        let repeating = self.0.iter().filter(|(_, cells)| matches!(cells, Cells::Dates(_) | Cells::Text(_)));
        let plain = WriterProperties::builder().set_dictionary_enabled(false);
        let properties =
            repeating.fold(plain, |all, (name, _)| all.set_column_dictionary_enabled((&**name).into(), true));
        let mut file = ArrowWriter::try_new(out, self.batch_of(0..0)?.schema(), Some(properties.build()))?;
        for first in (0..self.rows()).step_by(GROUP_ROWS) {
            file.write(&self.batch_of(first..self.rows().min(first + GROUP_ROWS))?)?;
            file.flush()?;
        }
        file.close().map(drop)
    }
}

/// Text that a spreadsheet would take for a formula gets a `'` in front.
pub(crate) fn inert(cell: &str) -> Cow<'_, str> {
    if cell.starts_with(['=', '+', '-', '@']) { format!("'{cell}").into() } else { cell.into() }
}

/// Takes the `'` off again.
pub(crate) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| inert(text) != *text).unwrap_or(cell)
}

pub(crate) fn csv_bytes<'a, Row: IntoIterator<Item: AsRef<str>>>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Row>,
) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    write_record(&mut output, header, write_text);
    rows.for_each(|row| write_record(&mut output, row, write_text));
    Ok(output)
}
