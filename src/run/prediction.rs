//! Predictions, and their table.

use std::ops::Range;
use std::path::Path;

use jiff::civil::Date;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::market::{Cells, IndexedPrediction, Market, Table};
use crate::schedule::{Window, blocks, prediction_days};
use crate::table::output::unguarded;
use crate::{Error, Result};

/// One stock's score, and its chance of going up, from one day on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The last day that it is made from.
    pub as_of: Date,
    /// The day predicted. It is `None` for the one after the last bar if the exchange's calendar cannot tell it.
    pub target_date: Option<Date>,
    /// The stock.
    pub ticker: String,
    /// The probability of up.
    pub p_up: f32,
    /// What the day's stocks are ranked by; higher is better. A model that was trained on labels repeats `p_up`.
    #[serde(default)]
    pub score: f32,
    /// The trading days that it looks ahead from its target, if they are more than one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub horizon: Option<usize>,
    /// Whether the model was fitted on that day or a later one, so that the prediction is no test of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_sample: bool,
    /// The share of the capital to hold, if [`Run::weigh`](crate::Run::weigh) has been called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
}

impl Prediction {
    /// `unseen` is the first date that the model was not fitted on.
    pub(super) fn new(
        market: &Market,
        IndexedPrediction { target, stock, p_up, score, horizon }: IndexedPrediction,
        unseen: Date,
    ) -> Self {
        let target_date = market.target_date(target, stock);
        let in_sample = market.date_or_tomorrow(target) < unseen;
        Self {
            as_of: market.dates()[target - 1],
            target_date,
            ticker: market.tickers()[stock].clone(),
            p_up,
            score,
            horizon: (horizon > 1).then_some(horizon),
            in_sample,
            weight: None,
        }
    }

    /// Reads a run's own file of predictions. Those of formats 1 and 2 have no score.
    pub(super) fn read_all(path: &Path) -> Result<Vec<Self>> {
        let read = || {
            let mut file = csv::Reader::from_path(path)?;
            let has_score = file.headers()?.iter().any(|heading| heading == "score");
            let mended = |one: Self| Self {
                ticker: unguarded(&one.ticker).into(),
                score: if has_score { one.score } else { one.p_up },
                ..one
            };
            file.deserialize().map(|row| row.map(mended)).collect::<csv::Result<_>>()
        };
        read().map_err(|error| Error::file(path, error))
    }

    /// The same by day and stock, if the market has the stock.
    pub fn indexed(&self, market: &Market) -> Option<IndexedPrediction> {
        let target = market.dates().partition_point(|&date| date <= self.as_of);
        Some(IndexedPrediction {
            target,
            stock: market.stock(&self.ticker)?,
            p_up: self.p_up,
            score: self.score,
            horizon: self.horizon.unwrap_or(1),
        })
    }

    /// `as_of`, `target_date`, `ticker` and `p_up`; then `weight` and `in_sample`, if any prediction has them; then `score`, and
    /// any `horizon`.
    pub fn table(predictions: &[Self]) -> Table<'_> {
        let all = || predictions.par_iter().with_min_len(1 << 12);
        let to_flags = |one: &Self| [one.weight.is_some(), one.in_sample, one.horizon.is_some()];
        let [has_weights, has_in_sample, has_horizons] =
            all().map(to_flags).reduce(Default::default, |a, b| std::array::from_fn(|flag| a[flag] | b[flag]));
        let mut columns = vec![
            ("as_of", Cells::Dates(all().map(|one| Some(one.as_of)).collect())),
            ("target_date", Cells::Dates(all().map(|one| one.target_date).collect())),
            ("ticker", Cells::Text(all().map(|one| one.ticker.as_str()).collect())),
            ("p_up", Cells::Floats(all().map(|one| one.p_up).collect())),
        ];
        if has_weights {
            columns.push(("weight", Cells::Doubles(all().map(|one| one.weight.unwrap_or(0.0)).collect())));
        }
        if has_in_sample {
            columns.push(("in_sample", Cells::Flags(all().map(|one| one.in_sample).collect())));
        }
        columns.push(("score", Cells::Floats(all().map(|one| one.score).collect())));
        if has_horizons {
            columns.push(("horizon", Cells::Floats(all().map(|one| one.horizon.unwrap_or(1) as f32).collect())));
        }
        Table::new(columns)
    }
}

/// The days to predict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Targets {
    /// The trading day after the last bar.
    Tomorrow,
    /// The trading days from one date to another, both included.
    Between(Date, Date),
}

impl Targets {
    /// As targets of `market`.
    pub fn days(self, market: &Market) -> Range<usize> {
        let dates = market.dates();
        match self {
            Self::Tomorrow => dates.len()..dates.len() + 1,
            Self::Between(from, to) => {
                dates.partition_point(|&date| date < from)..dates.partition_point(|&date| date <= to)
            }
        }
    }
}

/// The steps in which a trained run predicts these targets.
pub(crate) fn prediction_steps(market: &Market, targets: Range<usize>) -> Vec<Vec<Window>> {
    let stocks = market.tickers().len();
    blocks(targets, prediction_days(stocks), stocks, |at| market.is_predicted(at.target, at.stock))
}
