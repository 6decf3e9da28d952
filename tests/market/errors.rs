//! Bad input names its file, line and cause.

use std::path::Path;

use mansf::market::{Graph, Market, Rules};

use crate::folder::{Folder, date, zigzag};

fn with_prices() -> Folder {
    Folder::new().stock("A", "2024-01-01", &zigzag(3))
}

#[track_caller]
fn assert_says(message: &str, place: &str, cause: &str) {
    assert!(message.starts_with(&format!("{place}: ")) && message.contains(cause), "{message}");
}

#[test]
fn folders() {
    let missing = Market::read(Path::new("no-such-market"), &Rules::default()).unwrap_err();
    assert_eq!(missing.to_string(), "no-such-market: no such folder");
    assert_says(&Folder::new().error(), ".", "no prices here");
    assert_says(&Folder::new().stock("A", "2024-01-01", &[]).error(), ".", "hold no bar");
    for name in ["posts.xlsx", "posts.jsonl.xz", "posts/A.html", "relations.zip", "prices/B.xls"] {
        assert_says(&with_prices().file(name, "").error(), &format!("./{name}"), "is not read; save it as");
    }
    for (name, cause) in [("posts.parquet", "Parquet"), ("prices.csv.gz", "header")] {
        assert_says(&with_prices().file(name, "date,high,low,close\n").error(), &format!("./{name}"), cause);
    }
    let copied = with_prices().file("posts.jsonl", "").file("posts.jsonl.gz", "");
    assert_says(&copied.error(), "./posts.jsonl.gz", "keep one");
    let twice = with_prices().file("relations.csv", "").file("relations.tsv", "");
    assert_says(&twice.error(), "./relations.tsv", "keep one");
}

#[test]
fn price_rows() {
    for (row, cause) in [
        ("2024-01-16,2,1", "the header has 4 cells and this row has 3"),
        ("2024-01-16,2,1,1,5", "this row has 5"),
        ("2024-01-16,2,1,one", "close \"one\" is not a number"),
        ("2024-01-16,2,1,\"1,5\"", "decimal mark"),
        ("2024-02-30,2,1,1", "is not a date"),
        ("16/01/24,2,1,1", "four-digit year"),
        ("01/16/2024,2,1,1", "the other order"),
        (",2,1,1", "the date is empty"),
        ("2024-01-15,2,1,1.6", "conflicts with ./prices/A.csv:3; each split or dividend re-adjusts"),
    ] {
        for newline in ["\n", "\r\n"] {
            let content = format!("Title\nDate,High,Low,Close\n15/01/2024,2,1,1.5\n\n{row}").replace('\n', newline);
            assert_says(&Folder::new().file("prices/A.csv", content).error(), "./prices/A.csv:5", cause);
        }
    }
}

#[test]
fn price_files() {
    for (content, place, cause) in [
        (&b""[..], "", "the file is empty"),
        (b"Date;Close\n", ":1", "no column for high, low"),
        (b"Date,High,Low,Close,close\n", ":1", "two close columns"),
        (b"Date,High,Low,Close\n01/02/2024,1,1,1\n01/03/2024,1,1,1\n", ":2", "is 2024-02-01 or 2024-01-02"),
        (b"Date;High;Low;Close\n2024-01-02;1,234;1,234;1,234\n", ":2", "is 1234 or 1.234"),
        (b"Date,High,Low,Close\n2024-01-02,\xa31,1,1\n", ":2", "not UTF-8"),
    ] {
        assert_says(&Folder::new().file("prices/A.csv", content).error(), &format!("./prices/A.csv{place}"), cause);
    }
    let long = Folder::new().file("prices.csv", "Date,High,Low,Close\n2024-01-02,1,1,1\n");
    assert_says(&long.error(), "./prices.csv:2", "no column for ticker");
}

#[test]
fn post_lines() {
    let first = r#"{"ticker":"A","created_at":"2024-01-02","embedding":[1,2]}"#;
    for (line, cause) in [
        (r#"{"text":"cut"#, "one JSON object"),
        (r#"{"text":""}"#, r#"no column for created_at; the columns found are "text""#),
        (r#"{"created_at":"2024-01-02"}"#, "neither text nor embedding"),
        (r#"{"created_at":"2024-01-02","text":{}}"#, "text must be a string"),
        (r#"{"created_at":"2024-01-02 10:00","text":""}"#, "`posts_timezone`"),
        (r#"{"created_at":"01/02/2024","text":""}"#, "is 2024-02-01 or 2024-01-02"),
        (r#"{"created_at":"soon","text":""}"#, "is not a time"),
        (r#"{"created_at":"2024-01-02","text":"","id":4.18e17}"#, "may have been rounded"),
        (r#"{"created_at":"2024-01-02","text":""}"#, "no embedding, but ./posts.jsonl:1 has an embedding 2 wide"),
        (r#"{"created_at":"2024-01-02","embedding":[1,2,3]}"#, "an embedding 3 wide"),
        (r#"{"created_at":"2024-01-02","embedding":[1,NaN]}"#, "not finite"),
        (r#"{"created_at":"2024-01-02","embedding":[1,1e39]}"#, "finite"),
        (r#"{"created_at":"2024-01-02","embedding":[]}"#, "one or more"),
    ] {
        assert_says(
            &with_prices().file("posts.jsonl", format!("{first}\n\n{line}\n")).error(),
            "./posts.jsonl:3",
            cause,
        );
    }
    assert_says(&with_prices().file("posts.jsonl", b"\n\xff").error(), "./posts.jsonl:2", "not UTF-8");
}

#[test]
fn relations_and_companies() {
    for (name, content, line, cause) in [
        ("relations.csv", "A,B\n", 1, "no column for source, target"),
        ("relations.csv", "source,target\nA,\n", 2, "the target is empty"),
        ("companies.csv", "ticker,start,end\nA,2024-02-01,2024-01-01\n", 2, "is before start"),
        ("companies.csv", "ticker,name,sector\nA,\"Two\nlines\",Oil\nA,,Gas\n", 4, "on line 2 too"),
    ] {
        assert_says(&with_prices().file(name, content).error(), &format!("./{name}:{line}"), cause);
    }
    let rules = Rules { graph: Some(Graph::Sector), ..Rules::default() };
    assert!(Market::read(with_prices().0.path(), &rules).unwrap_err().to_string().contains("sector column"));
}

#[test]
fn splits() {
    let late = Rules { test_from: Some(date("2030-01-01")), ..Rules::default() };
    for (closes, rules, cause) in [
        (zigzag(8), Rules::default(), "too few days: 8 trading days"),
        (zigzag(9), Rules::default(), "too few days: the validation split"),
        (zigzag(50), late, "too few days: the test split"),
        (vec![1.0; 50], Rules::default(), "has no labelled sample"),
    ] {
        let folder = Folder::new().stock("A", "2024-01-01", &closes);
        let market = folder.read_by(&rules);
        assert_says(&market.splits().unwrap_err().to_string(), folder.0.path().to_str().unwrap(), cause);
        assert!(market.summary().to_string().contains(cause));
    }
}

#[test]
fn settings() {
    let (base, day) = (Rules::default, Some(date("2024-01-01")));
    for (rules, cause) in [
        (Rules { lookback: 0, ..base() }, "lookback"),
        (Rules { max_posts: 0, ..base() }, "max_posts"),
        (Rules { clip: f64::NAN, ..base() }, "clip"),
        (Rules { down: 0.1, ..base() }, "down"),
        (Rules { timezone: Some("New York".into()), ..base() }, "timezone"),
        (Rules { posts_timezone: Some("Mars".into()), ..base() }, "posts_timezone"),
        (Rules { train_from: day, test_from: day, ..base() }, "train_from"),
    ] {
        assert_eq!(rules.check().unwrap_err().setting(), Some(cause));
    }
    let crossed = Rules { train_from: day, test_from: day, ..base() }.check().unwrap_err().to_string();
    assert!(crossed.starts_with("`train_from` (2024-01-01) must come before `test_from`"), "{crossed}");
}
