//! What a backtest does when a stock cannot be traded, and when predictions are not daily.

use jiff::ToSpan;
use mansf::evaluate::{Backtest, LeftOut, Picks, Strategy, Trading};
use mansf::market::{IndexedScore, Labels, Market, Rules};

use crate::folder::{Folder, HEADER, date, weekdays};
use crate::tape::{Bar, Noise, Tape, assert_near, bar, book, calls, flat, free, gross, locked, raw_scores};

fn trade(market: &Market, scores: &[IndexedScore], strategy: Strategy) -> Backtest {
    Backtest::new(market, scores, free(strategy)).unwrap()
}

fn buy_all(tape: &Tape, days: impl IntoIterator<Item = usize>) -> Backtest {
    trade(&tape.read(), &calls(days, tape.0.len(), |_, _| 0.9), Strategy::default())
}

#[track_caller]
fn assert_notes(backtest: &Backtest, words: &str) {
    assert!(backtest.notes.iter().any(|note| note.contains(words)), "{:?}", backtest.notes);
}

#[test]
fn where_opens_stop_orders_are_filled_at_the_close_and_returns_booked_on_their_day() {
    let price = |day: usize| 100.0 * 1.01f64.powi(day as i32);
    let tape = Tape::new(2, 30, |_, day| flat(price(day)).map(|bar| Bar { open: bar.open.filter(|_| day < 4), ..bar }));
    let backtest = buy_all(&tape, 1..8);
    // Day 3 ends at its own close, since day 4 has no open. From then on a day runs from close to close.
    assert_near(gross(&backtest), &[0.01, 0.01, 0.0, 0.01, 0.01, 0.01, 0.01]);
    assert_notes(&backtest, "because the bar has no open: 8");
}

#[test]
fn an_order_without_an_open_misses_its_days_move() {
    let tape = Tape::new(1, 4, |_, day| bar(0.0, [10., 11., 12., 12.][day]).map(|bar| Bar { open: None, ..bar }));
    assert_near(gross(&buy_all(&tape, 1..3)), &[0.0, 1.0 / 11.0]);
}

#[test]
fn a_halted_position_keeps_its_capital_and_takes_the_gap() {
    let tape = Tape::new(4, 8, |stock, day| match (stock, day) {
        (0, 2..5) => None,
        (0, 5..) => flat(80.0),
        _ => flat(100.0),
    });
    let backtest = buy_all(&tape, 1..7);
    assert_near(book(&backtest, 3, 4), &[0.25; 4]);
    assert_near(gross(&backtest), &[0.0, 0.0, 0.0, -0.05, 0.0, 0.0]);
    assert_eq!(backtest.left_out, LeftOut { no_price: 3, ..LeftOut::default() });
    assert_notes(&backtest, "kept its capital: 3");

    let cut_short = buy_all(&tape, 1..4);
    assert_near(gross(&cut_short), &[0.0; 3]);
    assert_notes(&cut_short, "without a price on the last day, valued at their last close: 1");
}

#[test]
fn a_halted_long_is_charged_to_the_longs_of_a_balanced_book() {
    let tape = Tape::new(6, 4, |stock, day| flat(100.0).filter(|_| (stock, day) != (0, 2)));
    let backtest = trade(
        &tape.read(),
        &raw_scores(1..3, 6, |_, stock| -(stock as f64)),
        Strategy { k: Some(2), ..Strategy::default() },
    );
    assert_near(book(&backtest, 2, 6), &[0.25, 0.125, 0.125, 0.0, -0.25, -0.25]);
}

#[test]
fn a_stock_that_stays_away_is_paid_out_and_its_return_is_still_booked() {
    let tape = Tape::new(4, 90, |stock, day| match (stock, day) {
        (0, 2..80) => None,
        (0, 80..) => flat(80.0),
        _ => flat(100.0),
    });
    let backtest = buy_all(&tape, 1..85);
    assert_near(book(&backtest, 60, 4), &[0.25; 4]);
    assert_near(book(&backtest, 70, 4), &[0.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0]);
    assert_near([gross(&backtest).sum()], &[-0.05]);
    assert_notes(&backtest, "days without a price: 1");
}

#[test]
fn nobody_buys_at_the_upper_limit_or_sells_at_the_lower() {
    let tape = |moves: [f64; 2]| {
        Tape::new(2, 6, |stock, day| match (stock, day) {
            (0, 2 | 3) => locked(moves[day - 2]),
            (0, 4..) => flat(moves[1]),
            _ => flat(100.0),
        })
    };
    let (up, down) = (tape([110.0, 121.0]).read(), tape([90.0, 81.0]).read());
    let late_buyer = trade(&up, &calls(2..4, 2, |_, _| 0.9), Strategy::default());
    assert_near(book(&late_buyer, 2, 2), &[0.0, 1.0]);
    assert_near(gross(&late_buyer), &[0.0, 0.0]);
    assert_eq!(late_buyer.left_out.locked, 2);

    // The stock is bought on day 1, and is to be sold from day 2 on.
    let long_only = Strategy { long_only: true, ..Strategy::default() };
    let seller = calls(1..5, 2, |day, stock| if (day == 1) == (stock == 0) { 0.9 } else { 0.1 });
    assert_near(gross(&trade(&down, &seller, long_only)), &[-0.1, -0.1, 0.0, 0.0]);
    assert_near(book(&trade(&down, &seller, long_only), 4, 2), &[0.0, 1.0]);
    assert_near(gross(&trade(&up, &seller, long_only)), &[0.1, 0.0, 0.0, 0.0]);
}

#[test]
fn a_file_with_one_price_a_day_has_no_locks() {
    let backtest = buy_all(&Tape::new(1, 4, |_, day| locked([100.0, 110.0, 121.0, 121.0][day])), 1..3);
    assert_near(gross(&backtest), &[0.1, 0.0]);
}

#[test]
fn monthly_predictions_are_held_until_the_next() {
    let tape = Tape::random(0, 3, 70);
    let backtest = buy_all(&tape, [1, 22, 43]);
    let open = |stock: usize, day: usize| tape.0[stock][day].unwrap().open.unwrap();
    let month = |from: usize| (0..3).map(|stock| open(stock, from + 21) / open(stock, from)).sum::<f64>() / 3.0;
    let growth = month(1) * month(22) * month(43);
    assert_near([gross(&backtest).map(|change| 1.0 + change).product()], &[growth]);
    assert_near([backtest.market.annual_return], &[growth.powi(4) - 1.0]);
    assert_eq!(backtest.daily_returns.iter().filter(|day| day.turnover > 0.0).count(), 3);

    let one_day =
        trade(&tape.read(), &calls([1, 22, 43], 3, |_, _| 0.9), Strategy { hold: Some(1), ..Strategy::default() });
    assert_eq!(gross(&one_day).filter(|&change| change != 0.0).count(), 3);
    assert_notes(&one_day, "nothing was held: 40");
    assert_near(one_day.daily_returns.iter().map(|day| day.market), &Vec::from_iter(gross(&backtest).take(43)));
}

#[test]
fn a_later_target_is_held_in_overlapping_parts() {
    let market = Tape::new(5, 12, |_, _| flat(100.0)).read();
    let daily = raw_scores(1..6, 5, |day, stock| f64::from(stock + 1 == day));
    let dated = Vec::from_iter(daily.iter().map(|&one| IndexedScore { until: Some(one.target + 2), ..one }));
    let top = Strategy { k: Some(1), long_only: true, ..Strategy::default() };
    for backtest in [trade(&market, &dated, top), trade(&market, &daily, Strategy { hold: Some(3), ..top })] {
        assert_near(book(&backtest, 2, 5), &[0.5, 0.5, 0.0, 0.0, 0.0]);
        assert_near(book(&backtest, 4, 5), &[0.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.0]);
        assert_eq!((backtest.days_held, backtest.daily_returns.len()), (3, 7));
    }
}

#[test]
fn a_year_has_as_many_bars_as_the_calendar_gives() {
    let (tape, first) = (Tape::random(0, 2, 40), date("2019-01-07"));
    let scores = calls(1..39, 2, |_, _| 0.9);
    let trade = |dates: Vec<_>| trade(&tape.folder(dates.into_iter()).read(), &scores, Strategy::default());
    let daily = trade(weekdays("2019-01-07").take(40).collect());
    for (step, bars) in [(1.day(), 365.0), (1.week(), 52.0), (1.month(), 12.0)] {
        let other = trade(first.series(step).take(40).collect());
        assert_eq!((daily.periods_per_year, other.periods_per_year), (252.0, bars));
        assert_near(other.net.sharpe, &[daily.net.sharpe.unwrap() * (bars / 252.0f64).sqrt()]);
    }
}

#[test]
fn a_stock_among_coins_is_traded_on_its_own_days() {
    let file = |dates: Vec<_>| {
        let row =
            |(date, price): (_, usize)| format!("{date},{price},{},{},{price},{price},9000\n", price + 1, price - 1);
        HEADER.to_owned() + &dates.into_iter().zip(100..).map(row).collect::<String>()
    };
    // The stock is predicted for Monday on each evening of the weekend, and the last of those stands.
    let log = "as_of,target_date,ticker,p_up\n2019-01-10,2019-01-11,A,0.9\n2019-01-11,2019-01-14,A,0.9\n\
               2019-01-12,2019-01-14,A,0.1\n";
    let folder = Folder::new()
        .file("prices/A.csv", file(weekdays("2019-01-07").take(10).collect()))
        .file("prices/XCA-USD.csv", file(date("2019-01-07").series(1.day()).take(12).collect()))
        .file("log.csv", log);
    let market = folder.read();
    let scores = market.read_predictions(&folder.0.path().join("log.csv")).unwrap().predictions;
    let backtest = trade(&market, &scores, Strategy::default());
    assert_eq!((market.dates().len(), backtest.days_held, backtest.periods_per_year), (12, 1, 252.0));
    assert_near(gross(&backtest), &[1.0 / 104.0, -1.0 / 105.0]);
}

#[test]
fn the_floor_is_on_recent_dollar_volume_and_not_on_the_price() {
    // A penny stock that is much traded, a dear one that is not, one with a quiet day, and one without volumes.
    let tape = Tape::new(4, 4, |stock, day| {
        let (price, volume) =
            [(0.02, 1e6), (500.0, 10.0), (50.0, if day == 1 { 0.0 } else { 1e6 }), (50.0, 0.0)][stock];
        flat(price * [1.0, 1.01][day % 2]).map(|bar| Bar { volume, ..bar })
    });
    let backtest = buy_all(&tape, [2]);
    assert_near(book(&backtest, 2, 4), &[1.0 / 3.0, 0.0, 1.0 / 3.0, 1.0 / 3.0]);
    assert_notes(&backtest, "Of 4 predictions, 1 could not be traded: 1 with a mean dollar volume under 10000.");
}

#[test]
fn a_book_that_never_traded_is_refused() {
    let market = Tape::random(0, 3, 10).read();
    let strategy = Strategy { min_dollar_volume: Some(1e12), ..Strategy::default() };
    let refusal = Backtest::new(&market, &calls(1..9, 3, |_, _| 0.9), free(strategy)).unwrap_err().to_string();
    assert!(refusal.contains("never holds") && refusal.contains("24 with a mean dollar volume"), "{refusal}");
    assert!(strategy.positions(&market, &calls([10], 3, |_, _| 0.9), None).is_err());
}

#[test]
fn logged_weights_are_the_book_unless_an_option_chooses_another() {
    let (market, weights) = (Tape::random(0, 3, 4).read(), [0.0, -0.7, 0.9]);
    let logged = |one: &IndexedScore| IndexedScore { weight: Some(weights[one.stock]), ..*one };
    let scores = Vec::from_iter(calls(1..3, 3, |_, stock| 0.9 - 0.1 * stock as f64).iter().map(logged));
    assert_near(book(&trade(&market, &scores, Strategy::default()), 2, 3), &weights);
    let chosen = trade(&market, &scores, Strategy { k: Some(1), ..Strategy::default() });
    assert_near(book(&chosen, 2, 3), &[0.5, 0.0, -0.5]);
    assert_notes(&chosen, "own weights are not used");
}

#[test]
fn relative_labels_and_raw_scores_are_traded_long_and_short_alike() {
    let (tape, mut noise) = (Tape::random(0, 20, 10), Noise::new(1));
    let scores = calls(1..9, 20, |_, _| 0.45 + 0.01 * noise.normal());
    let relative = tape.read_by(&Rules { labels: Labels::Relative, ..Rules::default() });
    let raw = raw_scores(1..9, 20, |_, _| 1e6 * noise.normal());
    for (market, scores, exposure) in
        [(&tape.read(), &scores, -1.0), (&relative, &scores, 0.0), (&tape.read(), &raw, 0.0)]
    {
        assert_near([Backtest::new(market, scores, Trading::default()).unwrap().net_exposure], &[exposure]);
    }
    let paper = free(Strategy { picks: Some(Picks::Paper), ..Strategy::default() });
    assert!(Backtest::new(&relative, &raw, paper).unwrap_err().to_string().contains("needs p_up"));
}
