//! Columns, rows and files that the user names, or that are passed over.

use mansf::market::{Market, Rules};

use crate::folder::{Folder, bars, date, texts, zigzag};

fn rules(columns: &[(&str, &str)], filters: &[&str]) -> Rules {
    Rules {
        columns: columns.iter().map(|&(name, heading)| (name.into(), heading.into())).collect(),
        filters: filters.iter().map(|filter| filter.parse().unwrap()).collect(),
        ..Rules::default()
    }
}

fn refusal(folder: &Folder, rules: &Rules) -> String {
    Market::read(folder.0.path(), rules).unwrap_err().to_string()
}

fn two_stocks() -> Folder {
    Folder::new().stock("A", "2024-01-11", &zigzag(4)).stock("ALL", "2024-01-11", &zigzag(4))
}

#[test]
fn any_column_and_encoding_can_be_named() {
    let text = "日期,收盘,最高,最低\n2024-01-11,8,9,7\n2024-01-12,10,11,9\n";
    let named = rules(&[("date", "日期"), ("prices.close", "收盘"), ("high", "最高"), ("low", "最低")], &[]);
    let folder = Folder::new().file("prices/A.csv", text);
    assert_eq!(folder.read_by(&named).day_return(1, 0), Some(0.25));
    assert!(
        folder.error().contains(
            r#"the columns found are "日期", "收盘", "最高", "最低". Name the right one with `columns=date="#
        )
    );

    let folder = folder.file("prices/A.csv", encoding_rs::GBK.encode(text).0);
    assert!(refusal(&folder, &named).contains("`encoding`"));
    let folder = folder.file("posts.csv", "ticker,date,text\nA,2024-01-11,涨\n");
    let market = folder.read_by(&Rules { encoding: Some("prices=gbk".into()), ..named });
    assert_eq!((market.day_return(1, 0), texts(&market, 1, 0)), (Some(0.25), vec!["涨".into()]));

    let ours = Folder::new()
        .stock("茅台", "2024-01-11", &zigzag(2))
        .file("calls.csv", "ticker,as_of,p_up\n茅台,2024-01-11,0.5\n");
    let market = ours.read_by(&Rules { encoding: Some("gbk".into()), ..Rules::default() });
    assert_eq!(market.read_predictions(&ours.0.path().join("calls.csv")).unwrap().predictions.len(), 1);
}

#[test]
fn a_misspelt_name_is_refused() {
    for (rules, cause) in [
        (rules(&[("adj_close", "Ajd")], &[]), r#"no table has a column "Ajd"; the columns found here are "Date""#),
        (rules(&[], &["SEIRES=EQ"]), r#"no table has a column "SEIRES""#),
        (rules(&[("clsoe", "Close")], &[]), "adj_close, as_of"),
        (Rules { encoding: Some("gkb".into()), ..Rules::default() }, "`encoding` \"gkb\""),
    ] {
        assert!(refusal(&two_stocks(), &rules).contains(cause), "{cause}");
    }
}

#[test]
fn two_series_under_one_symbol_name_the_column_that_picks_one() {
    let rows = "A,EQ,1,1,1,11-JAN-2024\nA,N1,900,900,900,11-JAN-2024\n";
    let folder = Folder::new().file("prices.csv", format!("SYMBOL,SERIES,HIGH,LOW,CLOSE,TIMESTAMP\n{rows}"));
    assert!(folder.error().ends_with("`where=SERIES=EQ`"), "{}", folder.error());
    for (filter, close) in [("SERIES=eq,BE", 1.0), ("prices.series!=EQ", 900.0)] {
        let market = folder.read_by(&rules(&[], &[filter]));
        assert_eq!((market.quote(0, 0).unwrap().close, market.summary().dropped.filtered_rows), (close, 1));
    }
}

#[test]
fn a_column_that_is_not_used_is_not_decoded() {
    let folder = two_stocks().file("posts.csv", b"ticker,date,author,text\nA,2024-01-11,Jos\xe9,up\n");
    assert_eq!(texts(&folder.read(), 1, 0), ["up"]);
}

#[test]
fn vendors_prices() {
    for (name, content) in [
        ("prices/A.csv", ",High,Low,Close\n2024-01-11 16:00:00-05:00,8,8,8\n2024-01-12 16:00:00-05:00,10,10,10"),
        ("prices.csv", "Date,Close,High,Low\n,A,A,A\n2024-01-11,8,8,8\n2024-01-12,10,10,10"),
        ("prices.csv", "date,TICKER,BIDLO,ASKHI,PRC,CFACPR\n01/11/2024,A,16,16,16,2\n01/15/2024,A,-10,-10,-10,1"),
        ("prices/A.csv", "date,high,low,close\n2024-01-11 21:00:00+00,8,8,8\n2024-01-12T21:00:00.000000+0000,10,10,10"),
        ("prices/A (1).csv", "date,high,low,close\n2024-01-11,8,8,8\n2024-01-12,10,10,10"),
    ] {
        let market = Folder::new().file(name, content).read();
        let found = (market.tickers(), market.dates()[0], market.day_return(1, 0));
        assert_eq!(found, (&["A".to_owned()][..], date("2024-01-11"), Some(0.25)), "{content}");
    }
    let eve = Folder::new().file("prices/A.DE.csv", "date,high,low,close\n2024-01-10 23:00:00+00,8,8,8");
    assert_eq!(eve.read().dates(), [date("2024-01-11")]);
    let partitioned = Folder::new().file("prices/ticker=M%26M.NS/0.csv", bars("2024-01-11", &[1.0]));
    assert_eq!(partitioned.read().tickers(), ["M&M.NS"]);
}

#[test]
fn platforms_posts() {
    let time = r#""created_at":"2024-01-12T15:00:00Z""#;
    for (name, content, text) in [
        (
            "posts.csv",
            "title,created,body,timestamp\n$A up,1705071600.0,more,2024-01-12 07:00:01".into(),
            "$A up\nmore",
        ),
        ("posts.jsonl", r#"{"created_utc":1705071600,"title":"$A up","selftext":"[removed]"}"#.into(), "$A up"),
        ("posts.csv", "Date,Article_title,Stock_symbol\n2024-01-12 15:00:00 UTC,up,A".into(), "up"),
        (
            "posts/A.json",
            r#"{"status":"ok","articles":[{"title":"up","publishedAt":"2024-01-12T15:00:00Z"}]}"#.into(),
            "up",
        ),
        (
            "posts.jsonl",
            format!(r#"{{{time},"text":"u","note_tweet":{{"text":"up","entities":{{"cashtags":[{{"tag":"A"}}]}}}}}}"#),
            "up",
        ),
        (
            "posts.jsonl",
            format!(r#"{{{time},"text":"u","note_tweet.text":"up","note_tweet.entities.cashtags":[{{"tag":"A"}}]}}"#),
            "up",
        ),
    ] {
        let content: String = content;
        assert_eq!(texts(&two_stocks().file(name, &content).read(), 1, 0), [text], "{content}");
    }
}

#[test]
fn a_ticker_without_its_exchange_or_zeros_matches_where_only_one_stock_fits() {
    let names = ["000901", "AAA.US", "BP", "NASDAQ_BBB, 1D", "RIO.AX", "RIO.L"];
    let market = names.iter().fold(Folder::new(), |folder, name| folder.stock(name, "2024-01-11", &[1.0])).read();
    let found = ["901", "000901.SZ", "$aaa", "BBB", "BP.US", "BP.L", "AAA.L", "RIO", "LSE:RIO"]
        .map(|ticker| market.stock(ticker));
    assert_eq!(found, [Some(0), Some(0), Some(1), Some(3), Some(2), None, None, None, Some(5)]);
}

#[test]
fn a_stray_quote_is_an_error_and_a_text_of_several_lines_is_not() {
    for (header, row) in
        [("ticker,date,text", "A,DAY,TEXT"), ("text,date,ticker", "TEXT,DAY,A"), ("date,text,ticker", "DAY,TEXT,A")]
    {
        let row = |text: &str| row.replace("DAY", "2024-01-12T15:00:00Z").replace("TEXT", text) + "\n";
        for between in [0, 1, 100] {
            let content = format!("{header}\n{}{}{}", row("\"up"), row("lost").repeat(between), row("a 5\" screen"));
            let message = two_stocks().file("posts.csv", content).error();
            assert!(message.starts_with("./posts.csv:2: a quote opens"), "{message}");
        }
        let text = "Targets:\nA, 2024-01-12, 50\nbuy, hold, sell, or not\nmore";
        let market = two_stocks().file("posts.csv", format!("{header}\n{}", row(&format!("\"{text}\"")))).read();
        assert_eq!(texts(&market, 1, 0), [text]);
    }
}

#[test]
fn copies_and_other_files_are_passed_over_and_named() {
    let posts = "ticker,date,text\nA,2024-01-11,up\n";
    let others = ["notes.md", "posts.old.csv", "prices/A - Copy.csv", "prices/A.csv.bak", "tweets.jsonl"];
    let folder = two_stocks().file("posts.csv", posts).file("prices/A (1).csv", bars("2024-01-11", &zigzag(5)));
    let folder = others.iter().fold(folder, |folder, name| folder.file(name, posts));
    let market = folder.read();
    let summary = market.summary();
    assert_eq!((market.tickers().len(), summary.posts, summary.coverage[0].bars), (2, 1, 5));
    assert_eq!(summary.dropped.files, others.map(|name| folder.0.path().join(name)));
    assert!(summary.to_string().contains("notes.md") && market.warnings().concat().contains("tweets.jsonl"));
    let twice = two_stocks().file("posts/A.csv", posts).file("posts/A (1).csv", posts);
    assert!(twice.error().contains("keep one"));
}

#[test]
fn a_plain_word_is_not_taken_for_a_ticker() {
    let post = |text: &str| format!("{{\"created_at\":\"2024-01-11\",\"text\":\"{text}\"}}\n");
    let counts = |name: &str, content: String| {
        Vec::from_iter(two_stocks().file(name, content).read().coverage().iter().map(|stock| stock.posts))
    };
    assert_eq!(counts("posts/all.jsonl", post("$A up") + &post("$A down") + &post("$ALL up")), [2, 1]);
    assert_eq!(counts("posts/all.jsonl", post("$ALL up") + &post("down")), [0, 2]);
    assert_eq!(counts("posts/ALL.jsonl", post("$A up")), [0, 1]);
    assert!(two_stocks().file("posts/all.jsonl", post("up")).error().contains("may or may not mean ALL"));
}
