//! Trading three stocks, worked out by hand.

use mansf::evaluate::{Backtest, Entry, Picks, Strategy, Trading};
use mansf::market::{Cutoff, IndexedScore, Market, Rules};

use crate::folder::{Folder, HEADER, date};
use crate::tape::{assert_near, book, calls, free, gross};

/// A starts at half its price when adjusted. C has no bar on Wednesday.
fn three_stocks() -> Folder {
    let file = |bars: [Option<(f64, f64)>; 4], adjusted: f64| {
        let row = |(day, bar): (u8, Option<(f64, f64)>)| {
            let (open, close) = bar?;
            let (high, low) = (open.max(close), open.min(close));
            Some(format!("2024-01-{day:02},{open},{high},{low},{close},{},9000\n", close * adjusted))
        };
        HEADER.to_owned() + &(8..).zip(bars).filter_map(row).collect::<String>()
    };
    Folder::new()
        .file("prices/A.csv", file([(90., 100.), (100., 105.), (110., 126.), (121., 121.)].map(Some), 0.5))
        .file("prices/B.csv", file([(50., 50.), (50., 45.), (40., 45.), (44., 55.)].map(Some), 1.0))
        .file("prices/C.csv", file([Some((20., 20.)), Some((20., 20.)), None, Some((15., 16.))], 1.0))
}

/// From Tuesday on.
fn predictions(days: &[[f32; 3]]) -> Vec<IndexedScore> {
    calls(1..=days.len(), 3, |day, stock| days[day - 1][stock].into())
}

const PREDICTIONS: [[f32; 3]; 2] = [[0.9, 0.2, 0.6], [0.3, 0.7, 0.6]];

fn trade(market: &Market, days: &[[f32; 3]], trading: Trading) -> Backtest {
    Backtest::new(market, &predictions(days), trading).unwrap()
}

#[test]
fn the_papers_strategy_from_open_to_open() {
    let backtest = trade(&three_stocks().read(), &PREDICTIONS, Trading::default());
    // Tuesday: a third each in A (+10%), against B (-20%) and in C (no bar yet). They drift to 11, -8 and 10 of 33.
    // Wednesday: C cannot be traded, and books -25% on its 10. That leaves -11.5 for A and 11.5 for B, which gain 10%.
    let (before, turnover) = ([0.1, -2.5 / 33.0], [1.0, 42.0 / 33.0]);
    let after = [before[0] - 0.0005 * turnover[0], before[1] - 0.0005 * turnover[1]];
    let days = &backtest.daily_returns;
    assert_eq!([days[0].date, days[1].date], ["2024-01-09", "2024-01-10"].map(date));
    assert_near(gross(&backtest), &before);
    assert_near(days.iter().map(|day| day.turnover), &turnover);
    assert_near(days.iter().map(|day| day.net), &after);
    // The market loses a thirtieth on Tuesday, so C drifts to 10 of 29, and leaves 19 for the others.
    let market = [-0.1 / 3.0, (1.9 - 2.5) / 29.0];
    assert_near(days.iter().map(|day| day.market), &market);

    assert_near([backtest.turnover, backtest.net_exposure], &[37.5 / 33.0, 21.0 / 66.0]);
    assert_near(backtest.break_even_bps, &[1e4 * 0.8 / 75.0]);
    assert_near(backtest.beta, &[(after[1] - after[0]) / (market[1] - market[0])]);
    let growth = (1.0 + after[0]) * (1.0 + after[1]);
    assert_near([backtest.net.annual_return, backtest.net.max_drawdown], &[growth.powi(126) - 1.0, after[1]]);
    assert_near([backtest.net.volatility], &[(after[0] - after[1]) * 126f64.sqrt()]);
}

#[test]
fn from_the_close_and_top_k() {
    let market = three_stocks().read();
    // Tuesday: A +5%, B -10%, C flat. Wednesday: A +20%, B flat, and C has no price.
    let close = Trading { entry: Entry::Close, ..Trading::default() };
    assert_near(gross(&trade(&market, &PREDICTIONS, close)), &[0.05, -0.2 / 3.0]);

    let top = |long_only| Trading {
        strategy: Strategy { picks: Some(Picks::TopK), long_only, ..Strategy::default() },
        ..Trading::default()
    };
    assert_near(gross(&trade(&market, &PREDICTIONS, top(false))), &[0.15, 0.0]);
    assert_near(gross(&trade(&market, &PREDICTIONS, top(true))), &[0.1, 0.1]);
    assert_eq!(book(&trade(&market, &[[0.5; 3]], top(false)), 1, 3), [0.5, 0.0, -0.5], "ties go by ticker");
}

#[test]
fn the_markets_last_day_ends_at_its_close() {
    let backtest = trade(&three_stocks().read(), &[PREDICTIONS[0], PREDICTIONS[1], [0.9; 3]], Trading::default());
    assert_near(gross(&backtest).skip(2), &[(0.0 + 0.25 + 1.0 / 15.0) / 3.0]);
}

#[test]
fn a_suspect_return_is_booked_and_listed_with_the_result_without_it() {
    let folder = Folder::new().stock("A", "2024-01-08", &[10., 10., 18., 18.]).stock("B", "2024-01-08", &[10.; 4]);
    let market = folder.stock("C", "2024-01-08", &[10.; 4]).read();
    let backtest = trade(&market, &[[0.9; 3]], free(Strategy { min_dollar_volume: Some(0.0), ..Strategy::default() }));
    assert_near(gross(&backtest), &[0.8 / 3.0]);
    let [suspect] = &backtest.suspects[..] else { panic!("{:?}", backtest.suspects) };
    assert_eq!((&*suspect.ticker, suspect.date, suspect.change), ("A", date("2024-01-09"), 0.8));
    assert_near(backtest.without_suspects.map(|without| without.annual_return), &[0.0]);
}

#[test]
fn a_model_that_reads_the_night_is_not_traded_from_the_close() {
    let late = three_stocks().read_by(&Rules { cutoff: Cutoff::Open, ..Rules::default() });
    let refusal =
        Backtest::new(&late, &predictions(&PREDICTIONS), Trading { entry: Entry::Close, ..Trading::default() });
    assert!(refusal.unwrap_err().to_string().contains("cannot be traded from the close"));
    assert_eq!(trade(&late, &PREDICTIONS, Trading::default()).close_to_close, None);
}
