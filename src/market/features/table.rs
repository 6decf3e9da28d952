//! The user's own features: numeric columns by date and ticker.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::civil::{Date, Time};
use rayon::prelude::*;
use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use crate::Result;
use crate::market::{Market, examples};

/// The user's table of features, laid on the market's calendar.
#[derive(Debug)]
pub struct FeatureTable {
    pub(super) name: PathBuf,
    pub(super) headings: Vec<String>,
    /// For each column, the first day on which any stock has a value; `None` for a column without a number.
    pub(super) first_days: Vec<Option<usize>>,
    pub(super) stocks: Vec<StockRows>,
    pub(super) summary: FeatureSummary,
}

/// What was read from a table of features, and what was left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct FeatureSummary {
    /// The numeric columns.
    pub columns: Vec<String>,
    /// The rows that are used.
    pub rows: usize,
    /// The columns without a number.
    pub unused_columns: Vec<String>,
    /// Rows that are dated after the last bar's close.
    pub rows_after_last_day: usize,
    /// Rows of a ticker that has no prices.
    pub rows_of_unknown_tickers: usize,
    /// Those tickers.
    pub unknown_tickers: BTreeSet<String>,
    /// Infinite values, which count as missing.
    pub infinite_values: usize,
}

/// One stock's rows, in order of time.
#[derive(Clone, Debug, Default)]
pub(super) struct StockRows {
    pub(super) stamps: Vec<Stamp>,
    /// By row and column. NaN stands for an empty cell.
    pub(super) values: Vec<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stamp {
    /// The first trading day at whose close the row was known.
    pub(super) day: usize,
    /// As on the exchange's clock.
    pub(super) written: (Date, Time),
    pub(super) line: u64,
}

impl Market {
    /// Whether the user has given a table of features.
    pub fn has_feature_table(&self) -> bool {
        self.tables.features.is_some()
    }

    /// The user's table of features, if the market has one. It is read when it is first asked for.
    pub fn feature_table(&self) -> Result<Option<&FeatureTable>> {
        if let (Some(source), None) = (&self.tables.features, self.feature_table.get()) {
            _ = self.feature_table.set(FeatureTable::read(self, &self.with_read_options(source.clone())?)?);
        }
        Ok(self.feature_table.get())
    }
}

impl FeatureTable {
    /// Its file, or the name that it was given.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// What was read, and what was left out.
    pub fn summary(&self) -> &FeatureSummary {
        &self.summary
    }

    pub(super) fn columns(&self) -> &[String] {
        &self.headings
    }

    /// The numeric column with this heading, in any letter case.
    pub(super) fn column(&self, heading: &str) -> Option<usize> {
        let place = self.headings.iter().position(|own| own.eq_ignore_ascii_case(heading));
        place.filter(|&place| self.summary.columns.contains(&self.headings[place]))
    }

    /// The columns that have a value before this day, but for those that are named as a label.
    pub(super) fn usable_before(&self, day: usize) -> impl Iterator<Item = usize> {
        let has_value = move |&column: &usize| self.first_days[column].is_some_and(|first| first < day);
        (0..self.headings.len()).filter(has_value).filter(|&column| !is_label(&self.headings[column]))
    }

    /// Whether on each day before this one, the stocks that have a new value all have the same, and some day has several.
    pub(super) fn is_shared_before(&self, end: usize, column: usize) -> bool {
        let (mut first, mut is_repeated) = (vec![None; end], false);
        let cells = self.stocks.iter().flat_map(|rows| rows.column(column, self.headings.len()));
        let agree = cells.filter(|&(day, value)| day < end && !value.is_nan()).all(|(day, value)| {
            is_repeated |= first[day].is_some();
            *first[day].get_or_insert(value) == value
        });
        agree && is_repeated
    }

    /// For each of these rising days, the stock's latest value by then, and the day that it is from.
    pub(super) fn latest(
        &self,
        stock: usize,
        column: usize,
        days: &[usize],
    ) -> impl Iterator<Item = Option<(usize, f32)>> {
        let (mut rows, mut latest) = (self.stocks[stock].column(column, self.headings.len()).peekable(), None);
        days.iter().map(move |&day| {
            while let Some(row) = rows.next_if(|row| row.0 <= day) {
                latest = if row.1.is_nan() { latest } else { Some(row) };
            }
            latest
        })
    }

    /// The same values alone, NaN before the first.
    pub(super) fn carried(&self, stock: usize, column: usize, days: &[usize]) -> impl Iterator<Item = f64> {
        self.latest(stock, column, days).map(|latest| latest.map_or(f64::NAN, |(_, value)| value.into()))
    }

    pub(super) fn hash(&self, columns: &[usize], end: usize, hash: &mut Xxh3) {
        let of_stock = |rows: &StockRows| {
            let (mut hash, mut cells) = (Xxh3::new(), Vec::new());
            for (stamp, values) in
                rows.stamps.iter().zip(rows.values.chunks(self.headings.len())).filter(|row| row.0.day < end)
            {
                cells.splice(.., columns.iter().map(|&column| values[column]).chain([stamp.day as f32]));
                hash.update(bytemuck::cast_slice(&cells));
            }
            hash.digest()
        };
        hash.update(bytemuck::cast_slice(&self.stocks.par_iter().map(of_stock).collect::<Vec<u64>>()));
    }
}

/// qlib's exports hold the return to be predicted as `LABEL0`.
fn is_label(heading: &str) -> bool {
    ["label", "target"].contains(&heading.to_lowercase().trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'))
}

impl FeatureSummary {
    /// What was left out, a sentence for each kind.
    pub fn warnings(&self) -> Vec<String> {
        let labels: Vec<_> = self.columns.iter().filter(|heading| is_label(heading)).collect();
        let kinds = [
            (
                self.unused_columns.len(),
                "columns of features left out because they hold no number",
                examples(&self.unused_columns),
            ),
            (
                labels.len(),
                "columns of features that look like labels, and are read only if they are named",
                examples(labels),
            ),
            (
                self.rows_of_unknown_tickers,
                "rows of features dropped because their ticker has no prices",
                examples(&self.unknown_tickers),
            ),
            (self.rows_after_last_day, "rows of features dropped for coming after the last bar's close", String::new()),
            (self.infinite_values, "infinite values of features, taken as missing", String::new()),
        ];
        kinds
            .into_iter()
            .filter(|kind| kind.0 > 0)
            .map(|(count, what, named)| format!("{what}: {count}{named}"))
            .collect()
    }
}

impl StockRows {
    /// Each row's day, and its value in one column.
    pub(super) fn column(&self, column: usize, width: usize) -> impl Iterator<Item = (usize, f32)> {
        self.stamps.iter().enumerate().map(move |(row, stamp)| (stamp.day, self.values[row * width + column]))
    }
}
