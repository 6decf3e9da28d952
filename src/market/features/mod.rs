//! What the price encoder reads in place of the papers' three returns: built-in features, and the user's own.

mod built_in;
mod names;
mod reading;
mod series;
mod standardize;
mod table;

use std::collections::BTreeMap;
use std::ops::Range;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use self::built_in::USUAL_POST_DAYS;
use self::built_in::{Bars, Crowd, transpose_ranks};
use self::names::{Feature, standard_for};
pub(crate) use self::names::{counts_posts, longest_window};
use self::standardize::{standardize_by_history, standardize_day};
pub use self::table::{FeatureSummary, FeatureTable};
use super::Market;
use crate::{Error, Result, limits};

/// The bars that [`Standardise::History`] goes by.
const HISTORY: usize = 250;
/// The number of stocks whose features one parallel task computes.
const TASK_STOCK_COUNT: usize = 4;

/// What a feature's value is compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standardise {
    /// The same day's stocks, by their median and their median absolute deviation.
    #[default]
    Stocks,
    /// The stock's own last 250 bars, by their mean and standard deviation.
    History,
}
named!(Standardise, "standardise", Stocks = "stocks", History = "history");

/// Standardised features of every stock on some days. A missing value is 0.
#[derive(Clone, Debug)]
pub struct Features {
    days: Range<usize>,
    names: Vec<String>,
    /// What each is standardised against.
    standards: Vec<Standardise>,
    stock_count: usize,
    /// By day, stock and feature.
    values: Vec<f32>,
    /// By day, the stocks of the universe that have a bar.
    universe: Vec<Vec<u32>>,
}

impl Features {
    /// How many there are for a stock and day.
    pub fn count(&self) -> usize {
        self.standards.len()
    }

    /// One stock's values on one day.
    ///
    /// # Panics
    /// If they were not made for that day or stock.
    #[inline]
    pub fn get(&self, day: usize, stock: usize) -> &[f32] {
        &self.get_day(day)[stock * self.count()..][..self.count()]
    }

    /// All stocks' values on `day`, by stock and then feature.
    ///
    /// # Panics
    /// If they were not made for `day`.
    #[inline]
    pub fn get_day(&self, day: usize) -> &[f32] {
        assert!(self.days.contains(&day), "the features were not made for day {day}");
        let day_stride = self.stock_count * self.count();
        &self.values[(day - self.days.start) * day_stride..][..day_stride]
    }

    pub(crate) fn days(&self) -> Range<usize> {
        self.days.clone()
    }

    /// Returns `None` unless they were made for all of `days`.
    fn copy_days(&self, days: Range<usize>) -> Option<Self> {
        let first_row = days.start.checked_sub(self.days.start)?;
        Some(Self {
            universe: self.universe.get(first_row..first_row + days.len())?.to_vec(),
            values: Vec::from_iter(days.clone().map(|day| self.get_day(day))).concat(),
            days,
            names: self.names.clone(),
            standards: self.standards.clone(),
            stock_count: self.stock_count,
        })
    }

    /// Whether importance permutes the feature among the days, and not among each day's stocks.
    pub(crate) fn is_permuted_over_days(&self, feature: usize) -> bool {
        self.standards[feature] == Standardise::History
    }

    /// For each row, `(day - first_day) * stock_count + stock`, the row that it takes a feature from in a random
    /// permutation among the days, or else among each day's stocks. A stock outside the universe keeps its own row.
    pub(crate) fn draw_permutation(&self, is_over_days: bool) -> Vec<u32> {
        let (mut random, mut source_days) = (ChaCha8Rng::seed_from_u64(0), Vec::from_iter(0..self.days.len()));
        if is_over_days {
            source_days.shuffle(&mut random);
        }
        let mut source_rows = Vec::from_iter(0..(self.days.len() * self.stock_count) as u32);
        for ((rows, universe), source_day) in
            source_rows.chunks_mut(self.stock_count).zip(&self.universe).zip(source_days)
        {
            let mut source_stocks = universe.clone();
            if !is_over_days {
                source_stocks.shuffle(&mut random);
            }
            for (&stock, source_stock) in universe.iter().zip(source_stocks) {
                rows[stock as usize] = (source_day * self.stock_count) as u32 + source_stock;
            }
        }
        source_rows
    }
}

impl Market {
    /// Makes the features that [`feature_names`](Self::feature_names) has named, for the windows of these targets.
    pub fn make_features(&self, names: &[String], standardise: Standardise, targets: Range<usize>) -> Result<Features> {
        let (wanted, stocks) = (self.find_features(names)?, self.tickers().len());
        let days = self.first_input_day(targets.start)..targets.end - 1;
        Error::within("the number of features", wanted.len(), 1..=usize::MAX)?;
        limits::check_count(
            "stocks times days times features",
            stocks * days.len() * wanted.len(),
            limits::FEATURE_VALUES,
        )
        .map_err(|cause| Error::file(self.folder(), cause))?;
        if names.iter().any(|name| counts_posts(name)) {
            let history = if standardise == Standardise::History { 0 } else { days.start };
            self.check_posts_from(history.saturating_sub(USUAL_POST_DAYS))?;
        }

        let standards = Vec::from_iter(names.iter().map(|name| standard_for(name, standardise)));
        let precomputed =
            self.precomputed_features.as_deref().filter(|all| all.names == names && all.standards == standards);
        Ok(precomputed
            .and_then(|all| all.copy_days(days.clone()))
            .unwrap_or_else(|| self.compute_features(names, &wanted, standards, days)))
    }

    /// A clone whose [`make_features`](Self::make_features) copies these features for any part of `targets`. Computing
    /// them takes a pass over the whole history, however few days are requested.
    pub(crate) fn with_precomputed_features(
        &self,
        names: &[String],
        standardise: Standardise,
        targets: Range<usize>,
    ) -> Result<Self> {
        Ok(Self { precomputed_features: Some(self.make_features(names, standardise, targets)?.into()), ..self.clone() })
    }

    fn compute_features(
        &self,
        names: &[String],
        features: &[Feature],
        standards: Vec<Standardise>,
        days: Range<usize>,
    ) -> Features {
        let (stocks, count, crowds) = (self.tickers().len(), features.len(), Crowd::by_day(self, days.end));
        let ranks = transpose_ranks(&crowds, stocks);
        let mut values = vec![0.0; days.len() * stocks * count];

        // Each task owns the rows of its stocks on every day.
        let mut task_rows =
            Vec::from_iter((0..stocks.div_ceil(TASK_STOCK_COUNT)).map(|_| Vec::with_capacity(days.len())));
        for day_values in values.chunks_mut(stocks * count) {
            task_rows
                .iter_mut()
                .zip(day_values.chunks_mut(TASK_STOCK_COUNT * count))
                .for_each(|(task, rows)| task.push(rows));
        }
        // An odd number of cache lines, so that the columns fall into different cache sets.
        let column_stride = 16 * (days.len().div_ceil(16) | 1);
        task_rows.into_par_iter().enumerate().for_each_init(Vec::new, |columns, (task, rows_by_day)| {
            columns.resize(TASK_STOCK_COUNT * count * column_stride, 0.0);
            for (stock, columns) in (task * TASK_STOCK_COUNT..stocks).zip(columns.chunks_mut(count * column_stride)) {
                let bars = Bars::new(self, stock, &crowds, &ranks[stock * days.end..][..days.end]);
                for ((feature, standard), column) in
                    features.iter().zip(&standards).zip(columns.chunks_mut(column_stride))
                {
                    let series = match feature {
                        Feature::BuiltIn(feature) => (feature.make)(&bars),
                        Feature::Column(table, column) => table.carried(stock, *column, &bars.days).collect(),
                    };
                    let series =
                        if *standard == Standardise::History { standardize_by_history(&series) } else { series };
                    bars.write_by_day(&series, days.start, column);
                }
            }
            for (day_offset, rows) in rows_by_day.into_iter().enumerate() {
                rows.iter_mut()
                    .zip(columns.chunks_exact(column_stride))
                    .for_each(|(value, column)| *value = column[day_offset]);
            }
        });

        let universe = Vec::from_iter(crowds.into_iter().skip(days.start).map(|crowd| crowd.universe));
        values.par_chunks_mut(stocks * count).zip(&universe).for_each_init(Vec::new, |scratch, (values, universe)| {
            standardize_day(values, universe, &standards, scratch);
        });
        Features { days, names: names.to_vec(), standards, stock_count: stocks, values, universe }
    }

    /// For each of the user's own features among `names`, how old its values are on each of these rising days: the
    /// median over the stocks of the universe that have one, in trading days.
    pub(crate) fn feature_ages(
        &self,
        names: &[String],
        days: &[usize],
    ) -> Result<BTreeMap<String, Vec<Option<usize>>>> {
        let found = self.find_features(names)?;
        let stocks =
            if found.iter().any(|feature| matches!(feature, Feature::Column(..))) { self.tickers().len() } else { 0 };
        let present = |stock| Vec::from_iter(days.iter().map(|day| self.present(day + 1, stock)));
        let present: Vec<Vec<bool>> = (0..stocks).into_par_iter().map(present).collect();
        let of_column = |(name, feature): (&String, Feature)| {
            let Feature::Column(table, column) = feature else { return None };
            let mut by_day = vec![Vec::new(); days.len()];
            for (stock, present) in present.iter().enumerate() {
                for (place, known) in table.latest(stock, column, days).enumerate().filter(|&(place, _)| present[place])
                {
                    by_day[place].extend(known.map(|(since, _)| days[place] - since));
                }
            }
            let median = |mut ages: Vec<usize>| {
                ages.sort_unstable();
                ages.get(ages.len() / 2).copied()
            };
            Some((name.clone(), by_day.into_iter().map(median).collect()))
        };
        Ok(names.par_iter().zip(found).filter_map(of_column).collect())
    }

    /// Adds the user's own values of these features, up to the day before `end`, to a hash.
    pub(super) fn hash_own_features(
        &self,
        names: &[String],
        end: usize,
        hash: &mut xxhash_rust::xxh3::Xxh3,
    ) -> Result<()> {
        let found = self.find_features(names)?;
        let column = |feature: &Feature| if let Feature::Column(_, column) = feature { Some(*column) } else { None };
        let columns: Vec<usize> = found.iter().filter_map(column).collect();
        if let Some(table) = self.feature_table.get().filter(|_| !columns.is_empty()) {
            table.hash(&columns, end, hash);
        }
        Ok(())
    }
}
