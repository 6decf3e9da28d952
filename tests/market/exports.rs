//! Prices and posts as vendors and platforms export them.

use std::fs::File;

use jiff::Timestamp;
use mansf::market::{Market, Rules};

use crate::folder::{Folder, date, texts, texts_on, zigzag};

fn folder() -> Folder {
    Folder::new().stock("A", "2024-01-11", &zigzag(4)).stock("B", "2024-01-11", &zigzag(4))
}

fn in_utc() -> Rules {
    Rules { posts_timezone: Some("UTC".into()), ..Rules::default() }
}

#[test]
fn one_post_from_every_platform() {
    let x =
        r#"{"id":"1","created_at":"2024-01-12T15:00:00.000Z","text":"up [{\"","entities":{"cashtags":[{"tag":"a"}]}}"#;
    let twit = r#"{"id":1,"body":"up [{\"","created_at":"2024-01-12T15:00:00Z","symbols":[{"id":7,"symbol":"A"}]}"#;
    let tweet = r#"{"created_at":"Fri Jan 12 15:00:00 +0000 2024","text":"u…","data":[],
        "extended_tweet":{"full_text":"up [{\""},"entities":{"symbols":[{"text":"A"}]}}"#;
    for (name, content) in [
        ("posts.jsonl", x.to_owned()),
        ("posts.jsonl", format!("{{\"data\":[{x}],\"meta\":{{}}}}\n{{\"meta\":{{\"result_count\":0}}}}")),
        ("posts.jsonl", format!("{{\"data\":{x}}}")),
        ("posts.json", format!("[\n{{\"data\" : [\n{x}\n]}}, {{\"data\":[]}}]")),
        ("posts/1.json", format!("{{\"symbol\":{{\"id\":7}},\n\"messages\":[{twit}],\"cursor\":{{}}}}")),
        ("posts.json", tweet.to_owned()),
        ("posts.csv", "ticker,date,text,note\rA,2024-01-12T15:00:00Z,up [{\",\"two\nlines\"\r".into()),
        ("posts.csv", "Date,Tweet,Stock Name,Company Name\r\n2024-01-12 15:00:00+00:00,\"up [{\"\"\",A,B\r\n".into()),
        ("posts.csv", "date\ttime\tticker\tname\ttitle\tlink\n2024-01-12\t15:00:00\tA\tB\tup [{\"\tx\n".into()),
        ("posts.csv", "date\ttime\tticker\ttitle\n2024-01-12\t2024-01-12 15:00:00\tA\tup [{\"\n".into()),
        ("posts.csv", "ticker;date;text\n['A'];12/01/2024 3:00 PM;up [{\"\nB;15/01/2024 15:00;\n".into()),
    ] {
        let market = folder().file(name, &content).read_by(&in_utc());
        assert_eq!(texts(&market, 1, 0), ["up [{\""], "{content}");
        assert!(texts(&market, 1, 1).is_empty(), "{content}");
    }
}

#[test]
fn an_exact_midnight_is_a_date_whatever_its_zone_and_the_other_rows() {
    for midnight in [
        "2024-01-12 00:00:00",
        "1/12/2024 0:00",
        "2024-01-12T00:00:00.000Z",
        "2024-01-12 00:00:00 UTC",
        "2024-01-12 00:00:00-05:00",
        "2024-01-12T00:00:00+09:00",
        "2024-01-12T05:00:00Z",
        "2024-01-11 19:00:00-05:00",
        "\"Fri, 12 Jan 2024 00:00:00 GMT\"",
        "1705017600000",
    ] {
        let content = format!("ticker,date,text\nA,{midnight},news\nB,1/15/2024 10:00 -0500,timed\n");
        assert_eq!(texts_on(&folder().file("posts.csv", content).read(), "2024-01-15"), ["news"], "{midnight}");
    }
    for instant in ["2024-01-12T00:00:01Z", "2024-01-12 02:00:00+00", "Fri Jan 12 00:00:00 +0000 2024"] {
        assert_eq!(texts_on(&folder().posts(&[(instant, "news")]).read(), "2024-01-12"), ["news"], "{instant}");
    }
}

#[test]
fn unix_time_beside_a_zone_for_the_posts_is_ambiguous() {
    let rules = Rules { posts_timezone: Some("America/New_York".into()), ..Rules::default() };
    let post =
        |key: &str| folder().file("posts.json", format!(r#"[{{"ticker":"A","{key}":1705080600000,"text":"news"}}]"#));
    let message = Market::read(post("date").0.path(), &rules).unwrap_err().to_string();
    assert!(message.contains("posts.json:1: ") && message.contains("date_format=\"iso\""), "{message}");
    for market in [post("date").read(), post("date").read_by(&in_utc()), post("created_utc").read_by(&rules)] {
        assert_eq!(texts_on(&market, "2024-01-12"), ["news"]);
    }
}

#[test]
fn ids_that_are_not_numbers_order_posts_and_tell_repeats() {
    let ids = ["b", "a", "0123456789abcdef-1", "0123456789abcdef-2", "0123456789abcdef-1", "12e45678", "a"];
    let rows = ids.map(|id| format!("A,2024-01-12T15:00:00Z,{id},{id}\n")).concat();
    let texts = texts(&folder().file("posts.csv", format!("ticker,date,id,text\n{rows}")).read(), 1, 0);
    assert_eq!(texts.len(), 5);
    assert_eq!(texts[..3], ["a", "b", "12e45678"]);
}

#[test]
fn damage_that_would_lose_posts_is_an_error() {
    let post = r#"{"ticker":"A","date":"2024-01-12","text":""}"#;
    for (name, content, expected) in [
        ("posts.csv", "ticker,date,text\nA,2024-01-12,\"open\nA,2024-01-12,lost\n".into(), "2: a quote opens"),
        ("posts.csv", "ticker\tdate\ttext\nA\t2024-01-12\t\"a\nA\t2024-01-12\tb\"\n".into(), "2: a quote opens"),
        ("posts.json", format!("[{post},\n{post}"), "2: the file ends inside"),
        ("posts.json", format!("[{post},\n{{\n\"date\":?}}]"), "3: expected one JSON object"),
        (
            "posts.json",
            r#"{"date":{"0":"2024-01-12"}}"#.into(),
            "1: created_at must be a string or a number; with pandas",
        ),
    ] {
        let message = folder().file(name, content).error();
        assert!(message.starts_with(&format!("./{name}:{expected}")), "{message}");
    }
}

#[test]
fn the_name_column_is_a_ticker_only_where_it_must_be() {
    for (file, rows, expected) in [
        ("all.csv", "2024-01-12,1,1,1,A\n2024-01-12,2,2,2,B", &["A", "B"][..]),
        ("A_data.csv", "2024-01-12,1,1,1,A", &["A"]),
        ("A.csv", "2024-01-11,1,1,1,Old name\n2024-01-12,1,1,1,New name", &["A"]),
    ] {
        let folder = Folder::new().file(&format!("prices/{file}"), format!("date,high,low,close,Name\n{rows}"));
        assert_eq!(folder.read().tickers(), expected);
    }
}

#[test]
fn a_bar_stamped_in_utc_has_its_exchanges_date() {
    let stamped =
        |stamp| Folder::new().file("prices/A.json", format!(r#"[{{"date":"{stamp}","high":1,"low":1,"close":1}}]"#));
    for stamp in ["2024-01-12T00:00:00.000Z", "2024-01-12T05:00:00Z", "2024-01-12T21:00:00Z"] {
        assert_eq!(stamped(stamp).read().dates(), [date("2024-01-12")]);
    }
    let tokyo = stamped("2024-01-11T15:00:00Z");
    assert!(tokyo.error().contains("`timezone`"));
    assert_eq!(
        tokyo.read_by(&Rules { timezone: Some("Asia/Tokyo".into()), ..Rules::default() }).dates(),
        [date("2024-01-12")]
    );
}

#[test]
fn a_bar_counts_once_its_day_has_closed() {
    let folder = Folder::new().stock("A", "2024-01-11", &zigzag(2));
    let days = |now: &str| {
        let market = Market::read_at(folder.0.path(), &Rules::default(), now.parse().unwrap()).unwrap();
        (market.dates().len(), market.summary().dropped.unfinished_bars)
    };
    assert_eq!([days("2024-01-12T20:59:59Z"), days("2024-01-12T21:00:00Z")], [(1, 1), (2, 0)]);
    let noon: Timestamp = "2024-01-12T17:00:00Z".parse().unwrap();
    File::options()
        .write(true)
        .open(folder.0.path().join("prices/A.csv"))
        .unwrap()
        .set_modified(noon.try_into().unwrap())
        .unwrap();
    assert_eq!(days("2024-01-13T00:00:00Z"), (1, 1));
}

#[test]
fn coverage_and_jumps() {
    let folder =
        folder().stock("B", "2024-01-11", &zigzag(5)).stock("C", "2024-01-11", &[100.0, 45.0, 45.0, f64::NAN, 40.0]);
    let folder = folder.posts(&[("2024-01-11", "a"); 2]);
    let summary = folder.read().summary();
    let counts =
        summary.coverage.iter().map(|stock| (stock.bars, stock.missing_bars, stock.posts, stock.days_with_posts));
    assert_eq!(Vec::from_iter(counts), [(4, 0, 2, 1), (5, 0, 0, 0), (4, 1, 0, 0)]);
    assert_eq!(summary.jumps.len(), 1);
    assert!(summary.to_string().contains("-55%  C on 2024-01-12"), "{summary}");
}
