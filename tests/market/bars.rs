//! Glitches, halts, splits and missing bars.

use mansf::market::{Absence, Fault, Market, Rules};

use crate::folder::{Folder, HEADER, date, weekdays, zigzag};

/// The stock `A` with these rows of open, high, low, close, adjusted close and volume, beside a sound `B`.
fn folder(rows: &[&str]) -> Folder {
    let dated = weekdays("2024-03-04").zip(rows).map(|(date, row)| format!("{date},{row}\n"));
    Folder::new().file("prices/A.csv", HEADER.to_owned() + &String::from_iter(dated)).stock(
        "B",
        "2024-03-04",
        &zigzag(rows.len()),
    )
}

fn closes(market: &Market) -> Vec<Option<f64>> {
    (0..market.dates().len()).map(|day| market.quote(day, 0).map(|quote| quote.close)).collect()
}

const SOUND: &str = "10,11,9,10,10,500";

#[test]
fn a_glitch_costs_its_bar_and_a_bad_open_only_the_open() {
    for (row, fault) in [
        ("10,11,0,10,10,500", Fault::Price),
        ("10,11,9,10,-0.2,500", Fault::Price),
        ("10,inf,9,10,10,500", Fault::Price),
        ("10,11,9,100,100,500", Fault::Close),
        ("0,11,9,10,10,500", Fault::Open),
        ("1,11,9,10,10,500", Fault::Open),
    ] {
        let market = folder(&[SOUND, row, SOUND]).read();
        let quote = market.quote(1, 0).map(|quote| (quote.open, quote.close));
        assert_eq!(quote, (fault == Fault::Open).then_some((None, 10.0)), "{row}");
        let summary = market.summary();
        let listed = Vec::from_iter(summary.dropped.glitches.iter().map(|one| (one.line, one.date, one.fault)));
        assert_eq!(listed, [(3, date("2024-03-05"), fault)]);
        assert!(summary.to_string().contains("A.csv:3: A on 2024-03-05") && market.warnings()[0].ends_with(": 1 (A)"));
    }
    assert_eq!(closes(&folder(&[SOUND, "10,11,9,11.2,11.2,500"]).read()), [Some(10.0), Some(11.2)]);
}

#[test]
fn a_file_that_is_mostly_glitches_is_refused() {
    let swapped = "10,11,9,500,500,10";
    let message = folder(&[SOUND, swapped, swapped, swapped, swapped, swapped]).error();
    assert!(message.starts_with("./prices/A.csv:3: the close is far") && message.contains("5 of its 6"), "{message}");
    assert_eq!(folder(&["0,11,9,10,10,500"; 9]).read().summary().dropped.bad_opens, 9);
}

#[test]
fn a_day_saved_twice_keeps_the_later_row() {
    let rows = "2024-03-04,10,11,9,10,10,5\n2024-03-05,10,10.5,9.5,10.2,10.2,2\n2024-03-05,10,11,9,10.8,10.8,5\n";
    let market = Folder::new().file("prices/A.csv", HEADER.to_owned() + rows).read();
    assert_eq!((closes(&market), market.summary().dropped.duplicate_bars), (vec![Some(10.0), Some(10.8)], 1));
}

#[test]
fn a_range_that_comes_adjusted_is_not_adjusted_again() {
    let [own, plain] = ["8,8.25,7.75,16,8,5", "16,16.5,15.5,16,8,5"].map(|row| folder(&[row; 3]).read());
    assert_eq!((own.features(2, 0), own.quote(2, 0).unwrap().open), (plain.features(2, 0), Some(8.0)));
    assert_eq!(own.features(2, 0), Some([0.0, 0.03125, -0.03125]));
}

#[test]
fn a_repeated_close_at_no_volume_is_no_bar_where_there_are_volumes() {
    let (halt, moved) = ("10,10,10,10,10,0", "10,11,9,10.5,10.5,0");
    let halted = folder(&[SOUND, halt, halt, moved]);
    assert_eq!(closes(&halted.read()), [Some(10.0), None, None, Some(10.5)]);
    assert_eq!(halted.read().summary().dropped.halted_bars, 2);
    assert_eq!(closes(&halted.read_by(&Rules::default().paper()))[1], Some(10.0));
    let without_volumes = folder(&[halt; 3]).read();
    assert_eq!(
        (closes(&without_volumes), without_volumes.quote(2, 0).unwrap().dollar_volume),
        (vec![Some(10.0); 3], None)
    );
}

#[test]
fn a_listed_split_is_applied_unless_the_prices_reflect_it() {
    for (before, split, applied) in [("12", "1.3333333333", 1), ("12", "4:3", 1), ("9", "1.3333333333", 0)] {
        let rows = format!("2024-03-04,{before},{before},{before},0\n2024-03-05,9.09,9.09,9.09,{split}\n");
        let market = Folder::new().file("prices/A.csv", format!("Date,High,Low,Close,Stock Splits\n{rows}")).read();
        assert!((market.day_return(1, 0).unwrap() - 0.01).abs() < 1e-9, "{before}, {split}");
        assert_eq!(market.summary().applied_splits, applied);
    }
}

#[test]
fn a_quiet_gap_near_a_split_ratio_is_no_return() {
    let halved = folder(&[SOUND, SOUND, "5.1,5.25,5,5.25,5.25,1100", "5,5.5,5,5.5,5.5,1000"]);
    let market = halved.read();
    assert_eq!(closes(&market), [10.0, 10.0, 10.5, 11.0].map(Some));
    assert_eq!((market.day_return(2, 0), market.features(2, 0)), (None, Some([0.05, 0.05, 0.0])));
    assert!(market.warnings()[0].ends_with("1 (A:2024-03-06 as 2-for-1)"), "{:?}", market.warnings());

    let overruled = Rules { real_moves: vec!["a:2024-03-06".parse().unwrap()], ..Rules::default() };
    for rules in [overruled, Rules::default().paper()] {
        assert_eq!(halved.read_by(&rules).day_return(2, 0), Some(-0.475));
    }
    for (row, gaps) in [
        ("5,5,5,5,5,3000", 0),
        ("5.3,5.3,5.3,5.3,5.3,1000", 0),
        ("5,5,5,5,5,", 0),
        ("15,15,15,15,15,300", 0),
        ("100,100,100,100,100,50", 1),
        ("6.7,6.7,6.7,6.7,6.7,750", 1),
    ] {
        assert_eq!(folder(&[SOUND, SOUND, row]).read().split_gaps().len(), gaps, "{row}");
    }
}

#[test]
fn days_in_pounds_among_pence_are_scaled_back_and_listed() {
    let pounds = ["0.1,0.11,0.09,0.1,0.1,500"; 25];
    let market = folder(&[&[SOUND], &pounds[..], &[SOUND]].concat()).read();
    assert!(closes(&market).iter().all(|close| (close.unwrap() - 10.0).abs() < 1e-9));
    assert_eq!(Vec::from_iter(market.split_gaps().iter().map(|gap| gap.ratio)), [0.01, 100.0]);
}

#[test]
fn a_window_steps_over_a_few_missing_bars_and_takes_their_posts_along() {
    let with_gap = |missing: usize| {
        let mut closes = zigzag(20);
        closes[7..7 + missing].fill(f64::NAN);
        let folder = Folder::new().stock("A", "2024-03-04", &closes).stock("B", "2024-03-04", &zigzag(20));
        folder.posts(&[("2024-03-13T15:00:00Z", "while it had no bar")]).read()
    };
    let present = |market: &Market| Vec::from_iter((0..=20).filter(|&target| market.present(target, 0)));
    let market = with_gap(3);
    assert_eq!(present(&market), [6, 7, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20]);
    assert_eq!((market.input_days(12, 0), market.first_input_day(12)), (vec![4, 5, 6, 10, 11], 4));
    assert_eq!(crate::folder::texts(&market, 10, 0), ["while it had no bar"]);
    // A move over several days is an input, and no day's outcome.
    assert_eq!((market.features(10, 0), market.day_return(10, 0)), (Some([0.0; 3]), None));
    assert_eq!(market.absence(9, 0), Some(Absence::MissingBar));
    assert_eq!(present(&with_gap(4)), [6, 7, 17, 18, 19, 20]);
}

#[test]
fn a_stock_may_leave_an_index_and_rejoin_it() {
    let rows = "ticker,sector,start,end\nA,Gas,2024-03-18,\nA,Oil,,2024-03-13\n";
    let market = folder(&[SOUND; 12]).file("companies.csv", rows).read();
    assert_eq!(Vec::from_iter((0..=12).filter(|&target| market.present(target, 0))), [6, 7, 10, 11, 12]);
    assert_eq!(market.sector(0), Some("oil"));
    assert!(market.warnings()[0].contains("does not list") && market.warnings()[0].ends_with("1 (B)"));
}
