//! Data folders written by hand.

use std::fs;

use jiff::ToSpan;
use jiff::civil::{Date, Weekday};
use mansf::market::{Market, Rules};
use tempfile::TempDir;

pub const HEADER: &str = "Date,Open,High,Low,Close,Adj Close,Volume\n";

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// A stock with these closes on the weekdays from `first`.
    pub fn stock(self, ticker: &str, first: &str, closes: &[f64]) -> Self {
        self.file(&format!("prices/{ticker}.csv"), bars(first, closes))
    }

    /// Posts about the stock `A`, as time and text.
    pub fn posts(self, posts: &[(&str, &str)]) -> Self {
        let line = |(time, text): &(&str, &str)| {
            format!("{{\"ticker\":\"A\",\"created_at\":\"{time}\",\"text\":\"{text}\"}}\n")
        };
        self.file("posts.jsonl", posts.iter().map(line).collect::<String>())
    }

    pub fn read(&self) -> Market {
        self.read_by(&Rules::default())
    }

    pub fn read_by(&self, rules: &Rules) -> Market {
        Market::read(self.0.path(), rules).unwrap()
    }

    /// The message, with paths relative to the folder.
    pub fn error(&self) -> String {
        let message = Market::read(self.0.path(), &Rules::default()).unwrap_err().to_string();
        message.replace(self.0.path().to_str().unwrap(), ".").replace('\\', "/")
    }
}

pub fn date(text: &str) -> Date {
    text.parse().unwrap()
}

pub fn weekdays(first: &str) -> impl Iterator<Item = Date> + use<> {
    date(first).series(1.day()).filter(|date| !matches!(date.weekday(), Weekday::Saturday | Weekday::Sunday))
}

/// A price file in which a close of NaN is a row of nulls.
pub fn bars(first: &str, closes: &[f64]) -> String {
    let row = |(date, close): (Date, &f64)| format!("{date},{close},{close},{close},{close},{close},1\n");
    HEADER.to_owned() + &weekdays(first).zip(closes).map(row).collect::<String>().replace("NaN", "null")
}

/// Closes that move enough for a label every day.
pub fn zigzag(days: usize) -> Vec<f64> {
    (0..days).map(|day| [100.0, 102.0][day % 2]).collect()
}

pub fn texts(market: &Market, day: usize, stock: usize) -> Vec<String> {
    market.posts().rows(day, stock).map(|row| market.posts().text(row).unwrap()).collect()
}

/// The first stock's posts on a date.
pub fn texts_on(market: &Market, day: &str) -> Vec<String> {
    texts(market, market.dates().binary_search(&date(day)).unwrap(), 0)
}
