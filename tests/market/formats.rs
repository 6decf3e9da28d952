//! One market, saved in many ways.

use crate::folder::{Folder, date};

const CLEAN: &str = "Date,High,Low,Close\n2024-01-12,1010,990,1000\n2024-01-15,1100,950,1012.5\n";

fn assert_same(name: &str, content: impl AsRef<[u8]>) {
    let shown = String::from_utf8_lossy(content.as_ref()).into_owned();
    let market = Folder::new().file(name, content).read();
    assert_eq!(market.tickers(), ["A"], "{shown}");
    assert_eq!(market.dates(), ["2024-01-12", "2024-01-15"].map(date), "{shown}");
    assert_eq!(market.features(1, 0), Some([0.0125, 0.1, -0.05]), "{shown}");
}

#[test]
fn layouts() {
    for content in [
        CLEAN.to_owned(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | ").to_uppercase(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n,,,\n\n"),
        format!("Prices,,,,\n{}", CLEAN.replace('\n', ",\n")),
        CLEAN.trim_end().to_owned(),
        CLEAN.repeat(2),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        format!("Daily \"prices, in dollars\n\n{CLEAN}2024-01-16,null,null,null\n"),
    ] {
        assert_same("prices/a.CSV", content);
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_same("prices/A.csv", utf16);
}

#[test]
fn date_spellings() {
    for (first, second) in [
        ("01/12/2024", "1/15/2024"),
        ("12/01/2024", "15/01/2024"),
        ("12.01.2024", "15.01.2024"),
        ("20240112", "2024/1/15"),
        ("12-Jan-24", "\"January 15, 2024\""),
        ("2024-01-12 00:00:00+09:00", "2024-01-15T23:00:00-05:00"),
    ] {
        assert_same("prices/A.csv", CLEAN.replace("2024-01-12", first).replace("2024-01-15", second));
    }
}

#[test]
fn vendors() {
    for content in [
        "Date, Close/Last, Volume, High, Low\n01/15/2024, $1012.50, 9, $1100, $950\n01/12/2024, $1000, 9, $1010, $990\n",
        "\"Date\",\"Price\",\"High\",\"Low\",\"Vol.\"\n\"01/15/2024\",\"1,012.50\",\"1,100\",950,1M\n01/12/2024,\"1,000\",\"1,010\",990,1M",
        "timestamp,high,low,close,adjusted_close\n2024-01-15,1100,950,1012.5,1012.5\n2024-01-12,2020,1980,2000,1000\n",
        "Date;High;Low;Close\n12/01/2024;1.010;990;1.000\n15/01/2024;1.100;950;1.012,5\n",
    ] {
        assert_same("prices/A.csv", content);
    }
    assert_same("prices.csv", "date,high,low,close,Name\n2024-01-12,1010,990,1000,$a\n2024-01-15,1100,950,1012.5,A\n");
}

#[test]
fn a_long_table_keeps_odd_tickers() {
    let rows = ["NA", "0700", "BRK.B", "T"].map(|ticker| format!("{ticker},2024-01-12,1,1,1\n")).concat();
    let market =
        Folder::new().file("prices.csv", format!("Symbol,Date,High,Low,Close\n{rows}X,2024-01-12,,,\n")).read();
    assert_eq!(market.tickers(), ["0700", "BRK.B", "NA", "T"]);
    assert_eq!(market.stock("$brk-b"), Some(1));
    let warnings = market.warnings();
    assert!(warnings[0].starts_with("price files without an adjusted close"));
    assert_eq!(warnings[1], "stocks left out because they have no bar: 1 (X)");
}
