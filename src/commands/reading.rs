//! Options that say how files are read. Every command that reads a market has them.

use clap::Args;
use jiff::civil::Time;

use crate::market::{Filter, Rules, StockDay};

const HEADING: &str = "Reading the files";

/// Enough to find the stocks that have prices.
#[derive(Args, Clone)]
pub struct FileOptions {
    /// Read a column from this heading, such as close=Last, or posts.ticker=code for one table; repeat it for more
    #[arg(long = "column", value_name = "NAME=HEADING", value_parser = pair, help_heading = HEADING)]
    columns: Vec<(String, String)>,
    /// Read only such rows of the tables that have this column, such as SERIES=EQ,BE or lang!=fr; repeat it for more
    #[arg(id = "where", long = "where", value_name = "HEADING=VALUES", help_heading = HEADING)]
    filters: Vec<Filter>,
    /// The encoding of CSV files, such as gbk, or prices=gbk for one table [default: UTF-8]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    encoding: Option<String>,
    /// The exchange's time zone, which also picks the main exchange there
    #[arg(long, value_name = "ZONE", help_heading = HEADING)]
    timezone: Option<String>,
}

#[derive(Args, Clone)]
pub struct ReadingOptions {
    #[command(flatten)]
    files: FileOptions,
    /// The exchange whose hours and holidays count, such as XLON, XTKS or 24/7 [default: by the time zone, else by each
    /// ticker's suffix, else XNYS]
    #[arg(long, value_name = "CODE", help_heading = HEADING)]
    exchange: Option<String>,
    /// The opening time [default: the exchange's]
    #[arg(long, value_name = "TIME", help_heading = HEADING)]
    open_time: Option<Time>,
    /// The closing time [default: the exchange's]
    #[arg(long, value_name = "TIME", help_heading = HEADING)]
    close_time: Option<Time>,
    /// The time zone of posts whose times have none
    #[arg(long, value_name = "ZONE", help_heading = HEADING)]
    posts_timezone: Option<String>,
    /// Count this price gap as a real return, although it looks like a stock split; repeat it for more
    #[arg(long = "real-move", value_name = "TICKER:DATE", help_heading = HEADING)]
    real_moves: Vec<StockDay>,
}

impl FileOptions {
    pub fn apply(self, rules: &mut Rules) {
        if self.timezone.is_some() && self.timezone != rules.timezone {
            forget_exchange(rules);
        }
        overrule!(rules, self, encoding, timezone);
        rules.columns.extend(self.columns);
        add(&mut rules.filters, self.filters);
    }
}

impl ReadingOptions {
    pub fn apply(self, rules: &mut Rules) {
        if self.exchange.is_some() && self.exchange != rules.exchange {
            forget_exchange(rules);
        }
        self.files.apply(rules);
        overrule!(rules, self, exchange, open_time, close_time, posts_timezone);
        add(&mut rules.real_moves, self.real_moves);
    }
}

/// A config file's hours do not carry over to another exchange.
fn forget_exchange(rules: &mut Rules) {
    (rules.exchange, rules.timezone, rules.open_time, rules.close_time) = (None, None, None, None);
}

/// Repeating a command to resume it must not repeat its lists.
fn add<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, heading) = text.split_once('=').ok_or("write a column and its heading, such as close=Last")?;
    Ok((name.trim().into(), heading.into()))
}
