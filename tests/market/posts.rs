//! Which posts are kept, in what order and for which stock.

use mansf::market::Rules;

use crate::folder::{Folder, texts, zigzag};

fn folder() -> Folder {
    Folder::new().stock("A", "2024-01-01", &zigzag(3)).stock("BRK-B", "2024-01-01", &zigzag(3))
}

#[test]
fn ordered_by_time_then_id_with_repeats_once_and_the_latest_kept() {
    let line = |(id, hour)| {
        format!("{{\"ticker\":\"A\",\"id\":{id},\"created_at\":\"2024-01-02T{hour}:00Z\",\"text\":{id}}}\n")
    };
    let lines = [
        ("9007199254740993", 12),
        ("9007199254740992", 12),
        ("10", 12),
        ("9", 12),
        ("\"10\"", 12),
        ("1", 13),
        ("7", 11),
    ];
    let folder = folder().file("posts.jsonl", lines.map(line).concat());
    let market = folder.read_by(&Rules { max_posts: 5, ..Rules::default() });
    assert_eq!(texts(&market, 1, 0), ["9", "10", "9007199254740992", "9007199254740993", "1"]);
    let dropped = market.summary().dropped;
    assert_eq!((dropped.duplicate_posts, dropped.posts_over_cap), (1, 1));
}

#[test]
fn only_top_level_keys_count_and_half_an_emoji_is_no_error() {
    let tweet = r#"{"user":{"created_at":"Mon Jan 01 00:00:00 +0000 2007","id":5},"text":"cut","full_text":"whole \ud83d",
        "created_at":"Tue Jan 02 15:00:00 +0000 2024","retweeted_status":{"text":"other"}}"#;
    let market = folder().file("posts/A.jsonl", tweet.replace('\n', "")).read();
    std::assert_matches!(&texts(&market, 1, 0)[..], [text] if text.starts_with("whole \u{fffd}"));
}

#[test]
fn the_stock_is_the_ticker_else_the_file_else_the_cashtags() {
    let line = |id: u8, rest: &str| format!("{{\"id\":{id},\"created_at\":\"2024-01-02T15:00:00Z\",{rest}}}\n");
    let market = folder()
        .file("posts/a/jan.jsonl", line(1, r#""text":"1 $BRK.B""#) + &line(2, r#""text":"2","ticker":"brk.b""#))
        .file("posts/2024.jsonl", line(3, r#""text":"3 $a, $BRK.B. $A $5""#) + &line(4, r#""text":"4","ticker":"X""#))
        .read();
    assert_eq!(texts(&market, 1, 0), ["1 $BRK.B", "3 $a, $BRK.B. $A $5"]);
    assert_eq!(texts(&market, 1, 1), ["2", "3 $a, $BRK.B. $A $5"]);
    assert_eq!(market.warnings(), ["posts dropped because they name no ticker that has prices: 1 (X)"]);
}

#[test]
fn one_instant_in_every_spelling() {
    let spellings = [
        r#""2024-01-02T21:00:00.000Z""#,
        r#""2024-01-02 16:00:00-05:00""#,
        r#""2024-01-03T02:30:00+0530""#,
        r#""2024-01-02 21:00:00 UTC""#,
        r#""Tue Jan 02 21:00:00 +0000 2024""#,
        r#""Tue, 02 Jan 2024 21:00:00 GMT""#,
        "1704229200",
        "1704229200000",
    ];
    let line = |time| format!("{{\"Ticker\":\"A\",\"Created At\":{time},\"Text\":\"\"}}\r\n\r\n");
    let market = folder().file("posts.jsonl", format!("\u{feff}{}", spellings.map(line).concat())).read();
    assert_eq!(market.posts().rows(1, 0), 0..spellings.len());
}

#[test]
fn embeddings_follow_their_rows() {
    let lines = r#"{"ticker":"A","created_at":"2024-01-03T15:00:00Z","embedding":[1,2,3]}
        {"ticker":"BRK.B","created_at":"2024-01-02T15:00:00Z","embedding":[4,5,-6e-1],"text":"both"}"#;
    let market = folder().file("posts.jsonl", lines).read();
    let posts = market.posts();
    assert_eq!((posts.embedding_width(), posts.rows(1, 1), posts.rows(2, 0)), (Some(3), 0..1, 1..2));
    for (row, expected, text) in [(0, [4.0, 5.0, -0.6], "both"), (1, [1.0, 2.0, 3.0], "")] {
        let mut vector = [0.0; 3];
        posts.embedding(row, &mut vector).unwrap();
        assert_eq!((vector, posts.text(row).unwrap().as_str()), (expected, text));
    }
    assert_ne!(posts.content(0), posts.content(1));
}

#[test]
fn a_file_of_several_blocks_loses_no_line() {
    let line =
        format!("{{\"ticker\":\"A\",\"created_at\":\"2024-01-02T15:00:00Z\",\"text\":\"{}\"}}\n", "é".repeat(4001));
    let folder = folder().file("posts.jsonl", line.repeat(1200));
    assert_eq!(folder.read().summary().dropped.posts_over_cap, 1170);
    assert!(folder.file("posts.jsonl", line.repeat(1200) + "{").error().starts_with("./posts.jsonl:1201: "));
}

#[test]
fn an_empty_posts_file_is_a_warning_and_none_is_not() {
    assert!(folder().read().warnings().is_empty());
    assert!(folder().file("posts.jsonl", "").read().warnings()[0].starts_with("no post is used"));
}
