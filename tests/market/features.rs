//! Built-in features, the user's table of them, and forward returns.

use std::fmt::Write;

use mansf::market::{Features, Market, Rules, Standardise};
use mansf::schedule::{Observations, Observed, PostVectors, Window};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::folder::{Folder, HEADER, weekdays, zigzag};

const FIRST: &str = "2024-01-08";

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn make(market: &Market, wanted: &[&str]) -> Features {
    let targets = 1..market.dates().len() + 1;
    let names = market.feature_names(&names(wanted), targets.clone()).unwrap();
    market.make_features(&names, Standardise::Stocks, targets).unwrap()
}

/// A, B and C on the ten weekdays from Monday the 8th.
fn with_features(table: &str) -> Folder {
    let stocks = ["A", "B", "C"].iter().fold(Folder::new(), |folder, ticker| folder.stock(ticker, FIRST, &zigzag(10)));
    stocks.file("features.csv", table)
}

/// A's first feature on each day, as `+`, `-` or `.`. B and C have -1 and 1 throughout.
fn signs_of_a(rows: &str) -> String {
    let features =
        make(&with_features(&format!("date,ticker,x\n2023-12-29,B,-1\n2023-12-29,C,1\n{rows}")).read(), &["x"]);
    let sign = |value: f32| ['-', '.', '+'][usize::from(value >= 0.0) + usize::from(value > 0.0)];
    (0..10).map(|day| sign(features.get(day, 0)[0])).collect()
}

fn error_of(table: &str) -> String {
    with_features(table).read().feature_table().unwrap_err().to_string()
}

#[test]
fn a_value_is_carried_forward_over_gaps_and_never_backward() {
    assert_eq!(signs_of_a("2024-01-17,A,−5\n2024-01-10,A,5\n2024-01-11,A,\n2024-01-12,A,inf\n"), "..+++++---");
    assert_eq!(signs_of_a("2024-01-13,A,5\n2024-01-14,A,(5)\n2024-01-22,A,5\n"), ".....-----");
}

#[test]
fn a_time_after_the_close_counts_from_the_next_day() {
    for date in [
        "2024-01-10 15:59",
        "2024-01-10 00:00:00",
        "2024-01-10T00:00:00Z",
        "2024-01-10 00:00:00-05:00",
        "2024-01-10T21:00:00Z",
        "2024-01-10T05:00:00Z",
        "10-Jan-24",
        "20240110",
    ] {
        assert_eq!(signs_of_a(&format!("{date},A,5\n")), "..++++++++", "{date}");
    }
    for date in ["2024-01-10 16:05", "2024-01-10 4:05 PM", "2024-01-10T21:00:01Z", "2024-01-11T01:00:00Z", "1704921000"]
    {
        assert_eq!(signs_of_a(&format!("{date},A,5\n")), "...+++++++", "{date}");
    }
}

#[test]
fn a_table_as_people_save_it_gives_the_clean_ones_values() {
    let values = |table: &str| {
        let features = make(&with_features(table).read(), &["file"]);
        Vec::from_iter(
            (0..10).flat_map(|day| (0..3).flat_map(|stock| features.get(day, stock).to_vec()).collect::<Vec<_>>()),
        )
    };
    let clean = values("date,ticker,x,flag\n2024-01-15,A,1.5,1\n2024-01-15,B,2,0\n2024-01-15,C,1234.5,0\n");
    assert!(clean.len() == 60 && clean[30] > 1.0 && clean[31] < 0.0 && clean[35] == 4.0, "{clean:?}");
    for table in [
        ",My signals,,\nflag,x,ticker,date\n1,1.5,A,2024-01-15\n0,2,B,2024-01-15\n0,1234.5,C,2024-01-15\n",
        "My signals\n\nSymbol;Datum;Date;Sector;x;flag\na;;15.01.2024;tech;1,5;1\n\n$B;;15.01.2024;oil;2;0\nC;;15.01.2024;;1.234,5;0\n",
        ",date,ticker,x,flag\n0,1/15/2024,A,1.5,True\n1,1/15/2024,B,2,False\n2,1/15/2024,C,1234.5,False\n",
        "datetime,instrument,x,flag,LABEL0\n2024-01-15,A,1.5,1,3\n2024-01-15,B,2,0,1\n2024-01-15,C,1234.5,0,2\n",
        "date,ticker,x,flag\n2024-01-15,A,1.5,\n2024-01-15,A,,1\n2024-01-15,B,2,0\n2024-01-15,B,2,0\n2024-01-15,C,1234.5,0\n2024-01-15,GONE,1,1\n",
    ] {
        assert_eq!(values(table), clean, "{table}");
    }
}

#[test]
fn bad_tables_are_refused_with_their_line() {
    let wide = (0..513).fold("date,ticker".to_owned(), |header, column| format!("{header},f{column}"));
    for (table, cause) in [
        ("date,ticker,x\n2024-01-08,A,1\n2024-01-09,A,high\n", "features.csv:3: x \"high\" is not a number"),
        ("date,ticker,x\n2024-01-08,A,1\n2024-01-08,a,2\n", "features.csv:3: line 2 has another \"x\""),
        ("date,ticker,x\n2024-01-33,A,1\n", "features.csv:2: date \"2024-01-33\""),
        ("date,x\n2024-01-08,1\n", "no column for ticker"),
        ("date,ticker,x,X\n2024-01-08,A,1,2\n", "two equally named columns"),
        (&wide, "513, and the limit is 512"),
    ] {
        assert!(error_of(table).contains(cause), "{}", error_of(table));
    }
}

#[test]
fn groups_leave_out_what_the_training_days_have_no_data_for() {
    let rows = "date,ticker,early,late,vix\n2024-01-09,A,1,,20\n2024-01-09,B,2,,20\n2024-01-18,A,1,1,30\n2024-01-18,B,1,2,30\n";
    let folder = with_features(rows);
    let market = folder.read();
    let found = |wanted: &[&str]| market.feature_names(&names(wanted), 2..6);
    assert_eq!(
        found(&["file", "Early", "open"]).unwrap(),
        ["file.early", "market.vix", "overnight_return", "intraday_return"]
    );
    assert_eq!(found(&["late"]).unwrap(), ["file.late"]);
    assert!(!found(&["all"]).unwrap().contains(&"post_shock".to_owned()));
    assert!(found(&["erly"]).unwrap_err().to_string().contains("\"erly\" is not a built-in feature"));
    assert!(found(&["posts"]).unwrap_err().to_string().contains("no data for the features posts"));
    let missing = market.make_features(&names(&["file.gone"]), Standardise::Stocks, 2..6).unwrap_err();
    assert!(missing.to_string().contains("(gone)"), "{missing}");
}

/// Five stocks' opens and closes over 300 days.
fn random_bars() -> (Market, Vec<Vec<[f64; 2]>>) {
    let (mut random, mut folder, mut all) = (ChaCha8Rng::seed_from_u64(0), Folder::new(), Vec::new());
    for stock in 0..5 {
        let (mut text, mut bars, mut close) = (HEADER.to_owned(), Vec::new(), 50.0);
        for date in weekdays("2022-01-03").take(300) {
            let open: f64 = close * random.random_range(0.99..1.01);
            close = open * random.random_range(0.97..1.03);
            let volume = random.random_range(1000..5000);
            writeln!(text, "{date},{open},{},{},{close},{close},{volume}", open.max(close), open.min(close)).unwrap();
            bars.push([open, close]);
        }
        folder = folder.file(&format!("prices/S{stock}.csv"), text);
        all.push(bars);
    }
    (folder.read(), all)
}

#[test]
fn built_in_features_follow_their_formulas() {
    let ((market, bars), day) = (random_bars(), 299);
    let change = |stock: usize, day: usize| bars[stock][day][1] / bars[stock][day - 1][1] - 1.0;
    let index = |day: usize| (0..5).map(|stock| change(stock, day)).sum::<f64>() / 5.0;
    let growth = |stock: usize, day: usize| bars[stock][day][0] / bars[stock][day - 1][0];
    let rank =
        |stock: usize, day: usize| (0..5).filter(|&other| growth(other, day) < growth(stock, day)).count() as f64 - 2.0;
    let over = |bars: usize, of: &dyn Fn(usize) -> f64| (day + 1 - bars..=day).map(of).sum::<f64>();
    let formulas: [(&str, &dyn Fn(usize) -> f64); 5] = [
        ("overnight_return", &|stock| (bars[stock][day][0] / bars[stock][day - 1][1]).ln()),
        ("momentum_60d", &|stock| (bars[stock][day][1] / bars[stock][day - 60][1]).ln()),
        ("beta_120d", &|stock| over(120, &|day| change(stock, day) * index(day))),
        ("response_to_market", &|stock| over(250, &|day| rank(stock, day) * index(day - 2)) * index(day)),
        ("rank_quarters_ago", &|stock| (1..=4).map(|quarters| rank(stock, day + 2 - 63 * quarters)).sum()),
    ];
    let median = |values: &[f64]| {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted[2]
    };
    for (name, formula) in formulas {
        let (features, raw) = (make(&market, &[name]), Vec::from_iter((0..5).map(formula)));
        let spread = 1.4826 * median(&Vec::from_iter(raw.iter().map(|value| (value - median(&raw)).abs())));
        for (stock, value) in raw.iter().enumerate() {
            let expected = ((value - median(&raw)) / spread).clamp(-4.0, 4.0);
            assert!((f64::from(features.get(day, stock)[0]) - expected).abs() < 1e-4, "{name} of {stock}: {expected}");
        }
    }
    let (mean, squares) = (over(250, &index) / 250.0, over(250, &|day| index(day).powi(2)) / 250.0);
    let expected = (index(day) - mean) / (squares - mean * mean).sqrt();
    assert!((f64::from(make(&market, &["market_return_1d"]).get(day, 3)[0]) - expected).abs() < 1e-4);
}

#[test]
fn the_number_of_posts_is_counted_before_the_cap() {
    let posts = (0..50).map(|second| format!("2024-01-10T15:00:{second:02}Z")).collect::<Vec<_>>();
    let mut lines = "ticker,created_at,text\n".to_owned();
    for (ticker, count) in [("A", 50), ("B", 40), ("C", 35)] {
        posts[..count].iter().for_each(|time| writeln!(lines, "{ticker},{time},up").unwrap());
    }
    let features = make(&with_features("date,ticker\n").file("posts.csv", lines).read(), &["posts"]);
    assert!(features.get(2, 0)[0] > 0.5 && features.get(2, 2)[0] < -0.5 && features.get(3, 0)[0] < -0.5);
}

#[test]
fn a_forward_return_runs_from_open_to_open_and_reads_nothing_later() {
    let rows = ["08,10,11", "09,12,13", "10,14,15", "12,18,19", "15,20,21"];
    let bar = |row: &&str| {
        let [day, open, close] = Vec::from_iter(row.split(','))[..] else { unreachable!() };
        format!("2024-01-{day},{open},{close},{open},{close},{close},1\n")
    };
    let folder = with_features("").file("prices/A.csv", HEADER.to_owned() + &String::from_iter(rows.iter().map(bar)));
    let market = folder.read_by(&Rules { horizon: Some(2), lookback: 1, ..Rules::default() });
    let returns = Vec::from_iter((0..4).map(|target| market.forward_return(target, 0)));
    // The 11th has no bar, so a position that ends then is valued at the close before.
    assert_eq!(returns, [Some(14.0 / 10.0 - 1.0), Some(15.0 / 12.0 - 1.0), Some(18.0 / 14.0 - 1.0), None]);
    assert_eq!((market.forward_return(7, 1).is_some(), market.forward_return(8, 1)), (true, None));
    assert_eq!((market.labelled_within(2..7), folder.read().labelled_within(2..7)), (2..5, 2..7));
    assert_eq!(folder.read().returns_within(2..7), 2..6);
}

#[test]
fn no_label_or_return_of_a_split_reads_a_day_of_the_next() {
    let folder = Folder::new().stock("A", FIRST, &zigzag(104));
    let market = folder.read_by(&Rules { horizon: Some(3), lookback: 3, ..Rules::default() });
    let splits = market.splits().unwrap();
    assert_eq!([&splits.train, &splits.valid, &splits.test], [&(4..74), &(74..84), &(84..104)]);
    let data = Observed::new(&market, market.price_scale(4..74), PostVectors::None).unwrap().with_splits(splits);
    let windows = || (4..104).map(|target| Window { target, stock: 0 });
    let unlabelled = Vec::from_iter(windows().filter(|&at| data.label(at).is_none()).map(|at| at.target));
    assert_eq!(unlabelled, [71, 72, 73, 81, 82, 83, 101, 102, 103]);
    assert!(windows().all(|at| data.forward_return(at).is_some() == data.label(at).is_some()));
    assert_eq!(market.summary().samples.valid, 7);
}
