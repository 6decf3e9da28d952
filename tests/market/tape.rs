//! Markets of bars that a test writes one by one, and predictions for them.

use std::fmt::Write;

use jiff::civil::Date;
use mansf::evaluate::{Backtest, Costs, Evaluation, Fitted, Scoring, Strategy, Trading};
use mansf::market::{IndexedPrediction, IndexedScore, Market, Rules};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::folder::{Folder, weekdays};

#[derive(Clone, Copy, Debug)]
pub struct Bar {
    pub open: Option<f64>,
    pub close: f64,
    pub volume: f64,
    /// Whether the high and the low reach beyond the open and the close.
    pub has_range: bool,
}

pub fn bar(open: f64, close: f64) -> Option<Bar> {
    Some(Bar { open: Some(open), close, volume: 1e6, has_range: true })
}

/// A day that opens and closes at one price.
pub fn flat(price: f64) -> Option<Bar> {
    bar(price, price)
}

/// A day with no trade at any other price.
pub fn locked(price: f64) -> Option<Bar> {
    flat(price).map(|bar| Bar { has_range: false, ..bar })
}

/// Bars by stock and then day. The stocks are `S000`, `S001` and so on, in three sectors by turns.
#[derive(Clone, Debug)]
pub struct Tape(pub Vec<Vec<Option<Bar>>>);

impl Tape {
    pub fn new(stocks: usize, days: usize, mut bar: impl FnMut(usize, usize) -> Option<Bar>) -> Self {
        Self((0..stocks).map(|stock| (0..days).map(|day| bar(stock, day)).collect()).collect())
    }

    /// Random walks with a common part, to which the later stocks are more exposed.
    pub fn random(seed: u64, stocks: usize, days: usize) -> Self {
        let mut noise = Noise::new(seed);
        let (common, mut close): (Vec<f64>, _) = ((0..days).map(|_| noise.normal()).collect(), 0.0);
        Self::new(stocks, days, |stock, day| {
            let open = if day == 0 { 50.0 } else { close * (0.004 * noise.normal()).exp() };
            let beta = 0.5 + stock as f64 / stocks as f64;
            close = open * (0.01 * (beta * common[day] + noise.normal())).exp();
            bar(open, close)
        })
    }

    pub fn folder(&self, dates: impl Iterator<Item = Date>) -> Folder {
        let dates: Vec<String> = dates.take(self.0[0].len()).map(|date| date.to_string()).collect();
        let (mut prices, mut companies) =
            ("date,ticker,open,high,low,close,volume\n".to_owned(), "ticker,sector\n".to_owned());
        for (stock, bars) in self.0.iter().enumerate() {
            writeln!(companies, "S{stock:03},sector {}", stock % 3).unwrap();
            for (date, bar) in dates.iter().zip(bars) {
                let Some(Bar { open, close, volume, has_range }) = *bar else { continue };
                let (first, reach) = (open.unwrap_or(close), if has_range { 1.001 } else { 1.0 });
                let (high, low) = (first.max(close) * reach, first.min(close) / reach);
                let open = open.map_or(String::new(), |open| open.to_string());
                writeln!(prices, "{date},S{stock:03},{open},{high},{low},{close},{volume}").unwrap();
            }
        }
        Folder::new().file("prices.csv", prices).file("companies.csv", companies)
    }

    /// On the weekdays from Monday 7 January 2019.
    pub fn read_by(&self, rules: &Rules) -> Market {
        Market::read_prices(self.folder(weekdays("2019-01-07")).0.path(), rules).unwrap()
    }

    pub fn read(&self) -> Market {
        self.read_by(&Rules::default())
    }
}

pub struct Noise(ChaCha8Rng);

impl Noise {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }
}

/// Probabilities of up, from day and stock.
pub fn calls(
    days: impl IntoIterator<Item = usize>,
    stocks: usize,
    mut p_up: impl FnMut(usize, usize) -> f64,
) -> Vec<IndexedScore> {
    let all = days.into_iter().flat_map(|target| (0..stocks).map(move |stock| (target, stock)));
    let predict = |(target, stock)| {
        let p_up = p_up(target, stock) as f32;
        IndexedPrediction { target, stock, p_up, score: p_up, horizon: 1 }.into()
    };
    all.map(predict).collect()
}

/// Raw scores with no target date, from day and stock.
pub fn raw_scores(
    days: impl IntoIterator<Item = usize>,
    stocks: usize,
    mut score: impl FnMut(usize, usize) -> f64,
) -> Vec<IndexedScore> {
    let raw = |one: IndexedScore| IndexedScore { score: score(one.target, one.stock), p_up: None, until: None, ..one };
    calls(days, stocks, |_, _| 0.5).into_iter().map(raw).collect()
}

/// Scores predictions, with the baselines fitted on the days before them.
pub fn evaluate(market: &Market, scores: &[IndexedScore], scoring: Scoring) -> Evaluation {
    let from = scores[0].target;
    Evaluation::new(market, scores, &[Fitted { train: 0..from, from }], None, scoring).unwrap()
}

/// From the open, at no cost.
pub fn free(strategy: Strategy) -> Trading {
    Trading { strategy, costs: Costs { cost_bps: 0.0, ..Costs::default() }, ..Trading::default() }
}

/// Each stock's share of the capital on one day.
pub fn book(backtest: &Backtest, day: usize, stocks: usize) -> Vec<f64> {
    let mut weights = vec![0.0; stocks];
    backtest.positions.iter().filter(|one| one.day == day).for_each(|one| weights[one.stock] = one.weight);
    weights
}

pub fn gross(backtest: &Backtest) -> impl Iterator<Item = f64> {
    backtest.daily_returns.iter().map(|day| day.gross)
}

#[track_caller]
pub fn assert_near(found: impl IntoIterator<Item = f64>, expected: &[f64]) {
    let found = Vec::from_iter(found);
    let near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(near, "{found:?} is not {expected:?}");
}
