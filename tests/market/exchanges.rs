//! Exchanges' hours and holidays, and markets with more than one.

use std::fmt::Write;

use jiff::ToSpan;
use jiff::civil::{Weekday, time};
use mansf::market::{Absence, Cutoff, Market, Rules};

use crate::folder::{Folder, date, texts, zigzag};

fn named(exchange: Option<&str>, timezone: Option<&str>) -> Rules {
    Rules { exchange: exchange.map(Into::into), timezone: timezone.map(Into::into), ..Rules::default() }
}

fn with_post(ticker: &str, created_at: &str) -> Folder {
    Folder::new()
        .stock(ticker, "2024-12-16", &zigzag(10))
        .file("posts.csv", format!("ticker,date,text\n{ticker},{created_at},a\n"))
}

fn day_of(folder: &Folder, rules: &Rules) -> String {
    let market = folder.read_by(rules);
    market.dates()[(0..10).find(|&day| !texts(&market, day, 0).is_empty()).unwrap()].to_string()
}

#[test]
fn the_exchange_is_the_named_one_else_the_zones_else_the_suffixes() {
    // London closes at 16:30, and on Christmas Eve at 12:30.
    for (ticker, rules, reason) in [
        ("A.T", named(Some("xlon"), None), "as named"),
        ("A.T", named(None, Some("Europe/London")), "by the time zone"),
        ("A.L", Rules::default(), "by the tickers"),
    ] {
        for (time, day) in
            [("17T16:30:00Z", "17"), ("17T16:30:01Z", "18"), ("24T12:30:00Z", "24"), ("24T12:31:00Z", "25")]
        {
            assert_eq!(day_of(&with_post(ticker, &format!("2024-12-{time}")), &rules), format!("2024-12-{day}"));
        }
        assert_eq!(with_post(ticker, "2024-12-17").read_by(&rules).exchanges(), format!("XLON (London), {reason}"));
    }
    assert_eq!(day_of(&with_post("A", "2024-12-17T15:01:00+08:00"), &named(None, Some("Asia/Shanghai"))), "2024-12-18");
    assert_eq!(day_of(&with_post("A", "2024-12-24T13:01:00-05:00"), &named(None, Some("US/Eastern"))), "2024-12-25");
}

#[test]
fn the_open_cutoff_is_just_before_each_exchanges_own_open() {
    let rules = Rules { cutoff: Cutoff::Open, ..Rules::default() };
    assert_eq!(day_of(&with_post("A.DE", "2024-12-18T08:55:00+01:00"), &rules), "2024-12-17");
    assert_eq!(day_of(&with_post("A.DE", "2024-12-18T08:56:00+01:00"), &rules), "2024-12-18");
}

#[test]
fn where_the_hours_cannot_be_told_it_asks() {
    let refusal = |folder: &Folder, rules: Rules| Market::read(folder.0.path(), &rules).unwrap_err().to_string();
    let (plain, lagos) = (with_post("A", "2024-12-17"), named(None, Some("Africa/Lagos")));
    assert!(refusal(&plain, lagos.clone()).contains("`close_time`"));
    assert!(refusal(&plain, named(None, Some("UTC"))).contains("`exchange`"));
    let closing = Rules { close_time: Some(time(14, 30, 0, 0)), ..lagos.clone() };
    assert_eq!(plain.read_by(&closing).target_date(10, 0), None);
    assert!(refusal(&plain, Rules { cutoff: Cutoff::Open, ..closing }).contains("`open_time`"));
    assert!(with_post("A.LG", "2024-12-17").error().contains("end in .LG"));
    let mixed = with_post("A.T", "2024-12-17").stock("B", "2024-12-16", &zigzag(10));
    assert!(refusal(&mixed, Rules { cutoff: Cutoff::Open, ..Rules::default() }).contains("XNYS, XTKS"));
    assert!(refusal(&plain, named(Some("XXXX"), None)).contains("XLON"));
    // Without posts the hours do not matter.
    assert_eq!(Folder::new().stock("A.LG", "2024-12-16", &zigzag(3)).read_by(&lagos).dates().len(), 3);
}

#[test]
fn tomorrow_skips_each_exchanges_holidays() {
    let folder =
        ["A", "B.L", "C.T"].iter().fold(Folder::new(), |folder, ticker| folder.stock(ticker, "2024-12-16", &zigzag(7)));
    let market = folder.read();
    let expected = ["2024-12-26", "2024-12-27", "2024-12-25"].map(|day| Some(date(day)));
    assert_eq!(
        ([0, 1, 2].map(|stock| market.target_date(7, stock)), market.tomorrow()),
        (expected, date("2024-12-25"))
    );
    let weeks = (0..8).map(|week| format!("{},1,1,1\n", date("2024-01-01") + week.weeks()));
    let weekly = Folder::new().file("prices/A.csv", "date,high,low,close\n".to_owned() + &String::from_iter(weeks));
    assert_eq!(weekly.read().target_date(8, 0), None);
}

#[test]
fn each_stock_is_predicted_for_its_own_trading_days_from_its_own_bars() {
    for coins in [&["X-USD"][..], &["X-USD", "Y-USD", "Z-USD"], &["X", "Y", "Z"]] {
        let mut prices = "ticker,date,high,low,close\n".to_owned();
        for (day, close) in date("2024-03-04").series(1.day()).zip(zigzag(21)) {
            let stocks =
                if matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday) { &[][..] } else { &["A", "B"] };
            stocks
                .iter()
                .chain(coins)
                .for_each(|ticker| writeln!(prices, "{ticker},{day},{close},{close},{close}").unwrap());
        }
        let folder = Folder::new().file("prices.csv", prices).posts(&[("2024-03-16T15:00:00Z", "saturday")]);
        let market = folder.read();
        let predicted = |stock| Vec::from_iter((0..=21).filter(|&target| market.is_predicted(target, stock)));
        assert_eq!((predicted(0), predicted(2)), (vec![8, 9, 10, 11, 14, 15, 16, 17, 18, 21], Vec::from_iter(6..=21)));
        assert_eq!(
            (market.input_days(15, 0), texts(&market, 14, 0)),
            (vec![8, 9, 10, 11, 14], vec!["saturday".into()])
        );
        assert!(market.label(14, 0).is_some() && market.absence(12, 0) == Some(Absence::ExchangeClosed));
        assert_eq!(market.coverage()[0].missing_bars, 0);
    }
}
