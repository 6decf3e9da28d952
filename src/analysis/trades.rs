//! From a run's predictions to weights, and from holdings to trades.

use jiff::civil::Date;
use serde::Serialize;

use crate::evaluate::{Position, Strategy};
use crate::market::{Cells, Holdings, IndexedScore, Market, Table};
use crate::run::{Prediction, Run, Stale, Targets};
use crate::{Gpu, Result};

/// What to do with one stock at the next open, in shares of the capital.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Trade {
    /// The last day that the prediction is made from.
    pub as_of: Date,
    /// The day predicted, if it is known.
    pub target_date: Option<Date>,
    /// The stock.
    pub ticker: String,
    /// The probability of up; `None` for a stock that is held and has no prediction.
    pub p_up: Option<f32>,
    /// What to hold, negative for a short.
    pub weight: f64,
    /// What is held at the last close.
    pub held: f64,
    /// What to buy, negative for a sale.
    pub trade: f64,
    /// The score; `None` without a prediction.
    pub score: Option<f32>,
}

impl Trade {
    /// A column for each field. A missing probability or score is NaN.
    pub fn table(trades: &[Self]) -> Table<'_> {
        let numbers = |of: fn(&Self) -> f64| Cells::Doubles(trades.iter().map(of).collect());
        Table::new(vec![
            ("as_of", Cells::Dates(trades.iter().map(|one| Some(one.as_of)).collect())),
            ("target_date", Cells::Dates(trades.iter().map(|one| one.target_date).collect())),
            ("ticker", Cells::Text(trades.iter().map(|one| one.ticker.as_str()).collect())),
            ("p_up", Cells::Floats(trades.iter().map(|one| one.p_up.unwrap_or(f32::NAN)).collect())),
            ("weight", numbers(|one| one.weight)),
            ("held", numbers(|one| one.held)),
            ("trade", numbers(|one| one.trade)),
            ("score", Cells::Floats(trades.iter().map(|one| one.score.unwrap_or(f32::NAN)).collect())),
        ])
    }
}

pub(super) fn weigh(
    run: &Run,
    gpu: &Gpu,
    market: &Market,
    predictions: &mut [Prediction],
    strategy: Strategy,
) -> Result<()> {
    let positions = positions(run, gpu, market, predictions, strategy, None)?;
    for one in predictions {
        one.weight = one.indexed(market).map(|at| weight_of(&positions, at.target, at.stock));
    }
    Ok(())
}

pub(super) fn trades(
    run: &Run,
    gpu: &Gpu,
    market: &Market,
    predictions: &[Prediction],
    strategy: Strategy,
    holdings: &Holdings,
) -> Result<Vec<Trade>> {
    let (tomorrow, held) = (market.dates().len(), holdings.at_last_close(market));
    let positions = positions(run, gpu, market, predictions, strategy, Some(&held))?;
    let mut predicted = vec![None; held.len()];
    for one in predictions {
        if let Some(at) = one.indexed(market).filter(|at| at.target == tomorrow) {
            predicted[at.stock] = Some(one);
        }
    }
    let Some(any) = predicted.iter().flatten().next() else { return Ok(Vec::new()) };
    let trade = |(stock, ticker): (usize, &String)| {
        let (weight, held, p_up) =
            (weight_of(&positions, tomorrow, stock), held[stock], predicted[stock].map(|one| one.p_up));
        let Prediction { as_of, target_date, .. } = *predicted[stock].unwrap_or(any);
        let trade = Trade {
            as_of,
            target_date,
            ticker: ticker.clone(),
            p_up,
            weight,
            held,
            trade: weight - held,
            score: predicted[stock].map(|one| one.score),
        };
        (p_up.is_some() || weight != 0.0 || held != 0.0).then_some(trade)
    };
    Ok(market.tickers().iter().enumerate().filter_map(trade).collect())
}

fn positions(
    run: &Run,
    gpu: &Gpu,
    market: &Market,
    predictions: &[Prediction],
    strategy: Strategy,
    held: Option<&[f64]>,
) -> Result<Vec<Position>> {
    strategy.check()?;
    let first = predictions.iter().find_map(|one| one.indexed(market)).map_or(0, |first| first.target);
    let days = first.saturating_sub(strategy.hold.or(run.config.rules.horizon).unwrap_or(1) - 1)..first;
    let mut earlier = Vec::new();
    if days.clone().any(|day| (0..market.tickers().len()).any(|stock| market.is_predicted(day, stock))) {
        let targets = Targets::Between(market.dates()[days.start], market.dates()[days.end - 1]);
        earlier = run.forecast(gpu, market, targets, Stale::Allow)?.predictions;
    }
    let indexed = earlier.iter().chain(predictions).filter_map(|one| one.indexed(market));
    let mut scores: Vec<IndexedScore> = indexed.map(IndexedScore::from).collect();
    scores.sort_by_key(|one| (one.target, one.stock));
    strategy.positions(market, &scores, held)
}

fn weight_of(positions: &[Position], day: usize, stock: usize) -> f64 {
    positions.binary_search_by_key(&(day, stock), |one| (one.day, one.stock)).map_or(0.0, |at| positions[at].weight)
}
