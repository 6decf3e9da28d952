//! Cached tables and the readers' fast paths give what the general code does.

use mansf::Interrupt;
use mansf::market::{Labels, Market, Rules, Standardise};

use crate::folder::{Folder, HEADER, bars};

fn generate_closes(day_count: usize, seed: usize) -> Vec<f64> {
    (0..day_count).map(|day| 50.0 + ((day * day + seed) * 37 % 101) as f64 / 50.0).collect()
}

/// Five stocks that list on different days. Each misses two bars.
fn create_market_directory() -> Folder {
    let first_dates = ["2024-01-01", "2024-01-01", "2024-01-01", "2024-01-10", "2024-01-25"];
    first_dates.into_iter().enumerate().fold(Folder::new(), |directory, (stock, first_date)| {
        let text = bars(first_date, &generate_closes(60, stock));
        let lines = text.split_inclusive('\n').enumerate().filter(|(line, _)| line % 25 != 10 + stock);
        directory.file(&format!("prices/S{stock}.csv"), String::from_iter(lines.map(|(_, text)| text)))
    })
}

fn describe_samples(market: &Market) -> Vec<String> {
    let describe_cell = |(day, stock)| {
        let window = (market.present(day, stock), market.is_predicted(day, stock), market.input_days(day, stock));
        let outcome = (market.label(day, stock), market.outcome(day, stock), market.forward_return(day, stock));
        format!("{day} {stock} {window:?} {outcome:?}")
    };
    let cells = (0..=market.dates().len()).flat_map(|day| (0..market.tickers().len()).map(move |stock| (day, stock)));
    cells.map(describe_cell).chain([format!("{:?}", market.price_scale(10..40))]).collect()
}

#[test]
fn other_rules_do_not_reuse_cached_samples() {
    let directory = create_market_directory();
    let market = directory.read();
    let default_samples = describe_samples(&market);
    for rules in [
        Rules { lookback: 2, min_history: Some(5), ..Rules::default() },
        Rules { min_history: Some(9), ..Rules::default() },
        Rules { horizon: Some(3), ..Rules::default() },
        Rules { labels: Labels::Relative, ..Rules::default() },
        Rules { up: 0.02, ..Rules::default() },
        Rules { down: -0.02, ..Rules::default() },
    ] {
        let actual = describe_samples(&market.with_rules(&rules, &Interrupt::default()).unwrap());
        assert_eq!(actual, describe_samples(&directory.read_by(&rules)), "{rules:?}");
        assert_ne!(actual, default_samples, "{rules:?}");
    }
}

#[test]
fn a_window_has_the_last_days_with_features() {
    let market = create_market_directory().read();
    for (target_day, stock) in (0..=market.dates().len()).flat_map(|day| (0..5).map(move |stock| (day, stock))) {
        if market.present(target_day, stock) {
            let expected = (0..target_day).rev().filter(|&day| market.features(day, stock).is_some()).take(5);
            assert!(market.input_day_iter(target_day, stock).rev().eq(expected), "day {target_day}, stock {stock}");
        }
    }
}

#[test]
fn features_do_not_depend_on_the_requested_days() {
    let market = create_market_directory().read();
    let names = market.feature_names(&["all".into()], 6..60).unwrap();
    let [all, part] = [6..60, 30..41].map(|days| market.make_features(&names, Standardise::Stocks, days).unwrap());
    (29..40).for_each(|day| assert_eq!(part.get_day(day), all.get_day(day)));
}

#[test]
fn quoted_and_unquoted_lines_give_the_same_bars_and_line_numbers() {
    // The file spans several read buffers.
    let plain = bars("2000-01-03", &generate_closes(4000, 0));
    let quote_line = |line: &str| format!("\"{}\"\n", line.replace(',', "\",\""));
    let mix_line = |(index, line): (usize, &str)| match index % 7 {
        1 => quote_line(line),
        3 => format!("{line}\r\n\n{HEADER}"),
        _ => format!("{line}\r\n"),
    };
    let (quoted, mixed) = (plain.lines().map(quote_line).collect(), plain.lines().enumerate().map(mix_line).collect());
    let read_quotes = |text: &str| {
        let market = Folder::new().file("prices/A.csv", text).read();
        Vec::from_iter((0..market.dates().len()).map(|day| (market.dates()[day], market.quote(day, 0))))
    };
    let expected = read_quotes(&plain);
    assert_eq!(expected.len(), 4000);
    for text in [plain, quoted, mixed] {
        assert_eq!(read_quotes(&text), expected);
        let message = Folder::new().file("prices/A.csv", format!("{text}2020-01-02,1,x,1,1,1,1\n")).error();
        assert!(message.starts_with(&format!("./prices/A.csv:{}: high", text.lines().count() + 1)), "{message}");
    }
}
