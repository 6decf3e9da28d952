//! Trading days and their cut-offs.

use jiff::civil::time;
use mansf::market::{Cutoff, Rules};

use crate::folder::{Folder, date, texts_on, zigzag};

const GAP: f64 = f64::NAN;

fn year(posts: &[(&str, &str)]) -> Folder {
    Folder::new().stock("A", "2024-01-02", &zigzag(260)).posts(posts)
}

#[test]
fn a_trading_day_needs_half_of_the_stocks_that_were_trading() {
    let market = Folder::new()
        .stock("A", "2024-01-08", &[1.0, 1.0, 1.0, 1.25, 1.0, 1.0])
        .stock("B", "2024-01-08", &[1.0, 1.0, GAP, 1.0])
        .stock("C", "2024-01-08", &[1.0, 1.0, GAP, 1.0])
        .stock("D", "2024-01-08", &[1.0, GAP, GAP, 1.0])
        .read();
    // One of three trades on the 10th and one of four on the 12th. After that only A was trading.
    assert_eq!(market.dates(), ["2024-01-08", "2024-01-09", "2024-01-11", "2024-01-15"].map(date));
    assert_eq!((market.day_return(2, 0), market.day_return(2, 3)), (Some(0.25), None));
    let dropped = market.summary().dropped;
    assert_eq!((dropped.blank_bars, dropped.bars_off_calendar), (4, 2));
}

#[test]
fn the_close_is_inclusive_and_weekends_go_to_monday() {
    let market = year(&[
        ("2024-01-05T21:00:00Z", "at"),
        ("2024-01-05T21:00:00.001Z", "after"),
        ("2024-01-07T12:00:00Z", "sunday"),
    ])
    .read();
    assert_eq!(texts_on(&market, "2024-01-05"), ["at"]);
    assert_eq!(texts_on(&market, "2024-01-08"), ["after", "sunday"]);
}

#[test]
fn the_close_follows_daylight_saving() {
    let market = year(&[("2024-03-08T20:30:00Z", "winter"), ("2024-03-11T20:30:00Z", "summer")]).read();
    assert_eq!(texts_on(&market, "2024-03-08"), ["winter"]);
    assert_eq!(texts_on(&market, "2024-03-12"), ["summer"]);
}

#[test]
fn each_exchange_has_its_own_half_days() {
    let folder = year(&[
        ("2024-07-03T13:00:00-04:00", "at one"),
        ("2024-07-03T13:01:00-04:00", "july"),
        ("2024-11-22T13:01:00-05:00", "fourth friday"),
        ("2024-11-29T13:01:00-05:00", "november"),
        ("2024-12-24T13:01:00-05:00", "december"),
    ]);
    let market = folder.read();
    for (day, text) in [
        ("2024-07-03", "at one"),
        ("2024-07-04", "july"),
        ("2024-11-22", "fourth friday"),
        ("2024-12-02", "november"),
        ("2024-12-25", "december"),
    ] {
        assert_eq!(texts_on(&market, day), [text]);
    }
    let toronto = folder.read_by(&Rules { timezone: Some("America/Toronto".into()), ..Rules::default() });
    assert_eq!(texts_on(&toronto, "2024-07-03"), ["at one", "july"]);
}

#[test]
fn another_exchange_has_its_own_close() {
    let rules = Rules { timezone: Some("Asia/Tokyo".into()), close_time: Some(time(15, 0, 0, 0)), ..Rules::default() };
    let market = year(&[("2024-01-10T06:00:00Z", "at"), ("2024-01-10T06:00:01Z", "after")]).read_by(&rules);
    assert_eq!([texts_on(&market, "2024-01-10"), texts_on(&market, "2024-01-11")], [["at"], ["after"]]);
}

#[test]
fn the_open_cutoff_moves_every_boundary() {
    let market = Folder::new()
        .stock("A", "2024-01-04", &zigzag(3))
        .posts(&[
            ("2024-01-04T09:25:00-05:00", "early"),
            ("2024-01-08T09:25:00-05:00", "friday"),
            ("2024-01-08T09:25:01-05:00", "monday"),
            ("2024-01-09T09:25:00-05:00", "last"),
            ("2024-01-09T09:26:00-05:00", "late"),
        ])
        .read_by(&Rules { cutoff: Cutoff::Open, ..Rules::default() });
    assert_eq!(texts_on(&market, "2024-01-05"), ["friday"]);
    assert_eq!(texts_on(&market, "2024-01-08"), ["monday", "last"]);
    assert_eq!(market.posts().len(), 3);
}

#[test]
fn posts_outside_the_prices_are_dropped_and_counted() {
    let market = Folder::new()
        .stock("A", "2024-01-08", &zigzag(2))
        .posts(&[
            ("2019-01-01T00:00:01Z", "old"),
            ("2024-01-05T21:00:00Z", "friday"),
            ("2024-01-06T00:00:00Z", "weekend"),
            ("2024-01-09T21:00:01Z", "late"),
        ])
        .read();
    assert_eq!(texts_on(&market, "2024-01-08"), ["weekend"]);
    let dropped = market.summary().dropped;
    assert_eq!((dropped.posts_before_first_day, dropped.posts_after_last_day), (2, 1));
}

#[test]
fn a_bare_date_ends_the_day_and_a_bare_time_takes_the_posts_zone() {
    assert_eq!(texts_on(&year(&[("2024-01-10", "dated")]).read(), "2024-01-11"), ["dated"]);
    let folder = year(&[("2024-01-10 20:00:00", "local")]);
    for (zone, day) in [("UTC", "2024-01-10"), ("America/Chicago", "2024-01-11")] {
        let market = folder.read_by(&Rules { posts_timezone: Some(zone.into()), ..Rules::default() });
        assert_eq!(texts_on(&market, day), ["local"]);
    }
}
