//! Intervals and strategies on markets whose stocks move together, and cannot be predicted.

use std::fmt::Write;

use mansf::evaluate::{Backtest, Baseline, Entry, Estimate, Evaluation, Measure, Picks, Strategy, Trading};
use mansf::market::{IndexedPrediction, IndexedScore, Market};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::folder::{Folder, weekdays};

const MARKETS: u64 = 1_600;
const STOCKS: usize = 12;
/// As many test days as StockNet has.
const TEST: std::ops::Range<usize> = 30..94;

/// Half of a return's variance is the market's. The predictions follow the last days' returns and a lasting mood, so
/// they move together too. With `foresight` they also know some of the day's return.
fn simulate(seed: u64, foresight: f64) -> (Market, Vec<IndexedScore>) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut noise = || random.sample::<f64, _>(StandardNormal);
    let (mut prices, mut predictions) = ("date,ticker,open,high,low,close\n".to_owned(), Vec::new());
    let (mut closes, mut trends, mut mood) = ([100.0; STOCKS], [0.0; STOCKS], 0.0);
    for (target, date) in weekdays("2024-01-08").take(TEST.end + 1).enumerate() {
        let (night, day) = (noise(), noise());
        mood = 0.8 * mood + 0.01 * noise();
        for stock in 0..STOCKS {
            let open = closes[stock] * (1.0 + 0.005 * (night + noise()));
            let close = open * (1.0 + 0.01 * (day + noise()));
            let change = close / std::mem::replace(&mut closes[stock], close) - 1.0;
            writeln!(prices, "{date},S{stock:02},{open},{},{},{close}", open.max(close), open.min(close)).unwrap();
            let p_up = (0.5 + trends[stock] + mood + foresight * change) as f32;
            predictions.extend(TEST.contains(&target).then_some(IndexedScore::from(IndexedPrediction {
                target,
                stock,
                p_up,
                score: p_up,
                horizon: 1,
            })));
            trends[stock] = 0.5 * trends[stock] + change;
        }
    }
    (Folder::new().file("prices.csv", prices).read(), predictions)
}

fn evaluate((market, predictions): (Market, Vec<IndexedScore>)) -> Evaluation {
    crate::tape::evaluate(&market, &predictions, Default::default())
}

/// With 1,600 intervals, the share has a standard error of 0.6 points. On 64 days, the MCC over all moves has a small
/// bias, and its interval covers 93.5% of 2,1_600 such markets.
fn assert_covers(name: &str, truth: f64, intervals: impl Iterator<Item = Option<[f64; 2]>>) {
    let covering: Vec<_> = intervals.map(Option::unwrap).map(|[low, high]| (low..=high).contains(&truth)).collect();
    let share = covering.iter().filter(|&&covers| covers).count() as f64 / covering.len() as f64;
    println!("{name}: {share}");
    assert!((0.92..=0.98).contains(&share), "the interval of {name} covers the truth in {share} of the markets");
}

#[test]
fn intervals_cover_chance_95_times_in_100() {
    let all: Vec<_> = (0..MARKETS).into_par_iter().map(|seed| evaluate(simulate(seed, 0.0))).collect();
    use Measure::{Accuracy, AllMcc, Auc, DailyMcc, Ic, Icir, Mcc, RankIc};
    for (truth, measures) in [(0.0, &[Mcc, AllMcc, DailyMcc, Ic, RankIc, Icir][..]), (0.5, &[Accuracy, Auc])] {
        for &measure in measures {
            assert_covers(&format!("{measure:?}"), truth, all.iter().map(|one| one.test[measure].interval));
        }
    }
    let lead = |one: &Evaluation| one.baselines[&Baseline::Reversal].difference[AllMcc].interval;
    assert_covers("the lead over reversal", 0.0, all.iter().map(lead));
    let praised = all.iter().filter(|one| one.verdict.contains("is better than chance")).count();
    assert!(praised as u64 <= MARKETS / 20, "{praised} markets");
}

#[test]
fn no_strategy_profits_on_average() {
    let markets: Vec<_> = (0..MARKETS).into_par_iter().map(|seed| simulate(seed, 0.0)).collect();
    let cases = [
        (Picks::Paper, false, Entry::Open),
        (Picks::Paper, true, Entry::Close),
        (Picks::TopK, false, Entry::Close),
        (Picks::TopK, true, Entry::Open),
    ];
    let mut intervals = Vec::new();
    for (picks, long_only, entry) in cases {
        let trading = Trading {
            strategy: Strategy { picks: Some(picks), long_only, ..Strategy::default() },
            entry,
            ..Trading::default()
        };
        let all: Vec<_> = markets
            .par_iter()
            .map(|(market, predictions)| Backtest::new(market, predictions, trading).unwrap())
            .collect();
        let days = || all.iter().flat_map(|one| &one.daily_returns);
        let error = days().map(|day| day.gross.powi(2)).sum::<f64>().sqrt();
        let (gross, net) = (days().map(|day| day.gross).sum::<f64>(), days().map(|day| day.net).sum::<f64>());
        assert!(gross.abs() < 3.0 * error && net < 0.0, "{trading:?}: {gross} +- {error}, and {net} after costs");
        intervals.extend(all.iter().map(|one| one.gross.sharpe_interval));
    }
    assert_covers("the Sharpe ratio", 0.0, intervals.into_iter());
}

#[test]
fn a_model_that_knows_something_is_told_from_chance_and_from_the_baselines() {
    let evaluation = evaluate(simulate(0, 2.0));
    assert!(evaluation.verdict.contains("is better than chance, and is better than the best baseline"), "{evaluation}");

    let (market, predictions) = simulate(0, 2.0);
    let few = evaluate((market, predictions[..9 * STOCKS].to_vec()));
    std::assert_matches!(few.test[Measure::Mcc], Estimate { value: Some(_), interval: None });
    assert!(few.verdict.contains("It takes 10 days"), "{few}");
}
