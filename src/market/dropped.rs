//! What was read and not used.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use jiff::civil::Date;
use serde::Serialize;

use super::Fault;

/// How many tickers or files a warning names.
const NAMED: usize = 8;
/// How many glitches are kept to be listed.
const LISTED_GLITCHES: usize = 10_000;

/// A row of prices that cannot be right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Glitch {
    /// The stock.
    pub ticker: String,
    /// The day.
    pub date: Date,
    /// The file, or the table's name.
    #[serde(rename = "file")]
    pub table: PathBuf,
    /// The line, or the number of the row.
    pub line: u64,
    /// What is wrong with it.
    pub fault: Fault,
}

impl fmt::Display for Glitch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {} on {}: {}", self.table.display(), self.line, self.ticker, self.date, self.fault)
    }
}

/// What was read and not used, by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Dropped {
    /// Price rows with no price.
    pub blank_bars: usize,
    /// Price rows that lack some of high, low, close and adjusted close.
    pub incomplete_bars: usize,
    /// Bars with a price that is not positive, or a close far outside the day's range.
    pub bad_bars: usize,
    /// Opens that are not positive, or far outside the day's range. The rest of the bar is kept.
    pub bad_opens: usize,
    /// The first 10,000 of both kinds.
    pub glitches: Vec<Glitch>,
    /// Rows that repeat the close before at no volume.
    pub halted_bars: usize,
    /// Bars whose close had not passed when they were read or saved.
    pub unfinished_bars: usize,
    /// Bars that repeat another.
    pub duplicate_bars: usize,
    /// Bars on a date when fewer than half of their exchange's stocks traded.
    pub bars_off_calendar: usize,
    /// Stocks whose prices hold no bar.
    pub stocks_without_bars: Vec<String>,
    /// Posts about no stock that has prices.
    pub posts_of_unknown_tickers: usize,
    /// The tickers that those posts name.
    pub unknown_tickers: BTreeSet<String>,
    /// Posts from before the first trading day began to collect them.
    pub posts_before_first_day: usize,
    /// Posts after the last trading day's cut-off.
    pub posts_after_last_day: usize,
    /// Posts that repeat an id within a stock's day.
    pub duplicate_posts: usize,
    /// The earliest posts of a stock's day that has too many.
    pub posts_over_cap: usize,
    /// Relations with a ticker that has no prices.
    pub relations_of_unknown_tickers: usize,
    /// The tickers without prices that those relations name.
    pub unknown_related_tickers: BTreeSet<String>,
    /// Relations of a stock with itself.
    pub self_relations: usize,
    /// Relations that start after the last trading day, or end before the first.
    pub relations_on_other_days: usize,
    /// Companies that have no prices.
    pub companies_of_unknown_tickers: usize,
    /// Their tickers.
    pub unknown_companies: BTreeSet<String>,
    /// The stocks that the table of companies does not list. They are kept, without a sector.
    pub stocks_not_in_companies: Vec<String>,
    /// Rows that the user's filters left out.
    pub filtered_rows: usize,
    /// The files and folders that were passed over.
    pub files: Vec<PathBuf>,
}

impl Dropped {
    pub(super) fn note(&mut self, fault: Fault, glitch: impl FnOnce() -> Glitch) {
        *if fault == Fault::Open { &mut self.bad_opens } else { &mut self.bad_bars } += 1;
        self.glitches.extend((self.glitches.len() < LISTED_GLITCHES).then(glitch));
    }

    /// Each count that is not zero, with what it counts and the tickers at fault.
    pub(super) fn reasons(&self) -> Vec<(usize, String)> {
        let routine = [
            (self.blank_bars, "blank bars"),
            (self.duplicate_bars, "repeated bars"),
            (self.halted_bars, "halts and holidays, written as a repeated close at no volume"),
            (self.filtered_rows, "rows left out by `where`"),
            (self.bars_off_calendar, "bars on dates when most stocks did not trade"),
            (self.posts_before_first_day, "posts before the first trading day"),
            (self.duplicate_posts, "repeated posts"),
            (self.posts_over_cap, "posts over the daily cap"),
            (self.self_relations, "relations of a stock with itself"),
            (self.relations_on_other_days, "relations whose dates hold no trading day of the market"),
        ];
        let routine = routine.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| (count, what.to_owned()));
        routine.chain(self.surprises().map(|(count, what, examples)| (count, format!("{what}{examples}")))).collect()
    }

    /// The reasons that are worth a warning.
    pub(super) fn surprises(&self) -> impl Iterator<Item = (usize, &'static str, String)> {
        let stocks = |of_opens: bool| {
            let glitches = self.glitches.iter().filter(|glitch| (glitch.fault == Fault::Open) == of_opens);
            examples(BTreeSet::from_iter(glitches.map(|glitch| &glitch.ticker)))
        };
        [
            (
                self.bad_bars,
                "bars dropped for a price of zero or less, or a close far outside the day's range",
                stocks(false),
            ),
            (self.bad_opens, "opens dropped for being zero or less, or far outside the day's range", stocks(true)),
            (self.incomplete_bars, "bars dropped because a price is missing", String::new()),
            (self.unfinished_bars, "bars dropped because they are from before their day's close", String::new()),
            (
                self.stocks_without_bars.len(),
                "stocks left out because they have no bar",
                examples(&self.stocks_without_bars),
            ),
            (
                self.posts_of_unknown_tickers,
                "posts dropped because they name no ticker that has prices",
                examples(&self.unknown_tickers),
            ),
            (self.posts_after_last_day, "posts dropped for coming after the last bar's cut-off", String::new()),
            (
                self.relations_of_unknown_tickers,
                "relations dropped because a ticker has no prices",
                examples(&self.unknown_related_tickers),
            ),
            (
                self.companies_of_unknown_tickers,
                "companies ignored because they have no prices",
                examples(&self.unknown_companies),
            ),
        ]
        .into_iter()
        .filter(|(count, ..)| *count > 0)
    }
}

/// The first few tickers in brackets, after a space.
pub(crate) fn examples(tickers: impl IntoIterator<Item: fmt::Display>) -> String {
    let mut tickers = tickers.into_iter();
    let named: Vec<_> = tickers.by_ref().take(NAMED).map(|name| name.to_string().escape_debug().to_string()).collect();
    let more = if tickers.next().is_some() { ", ..." } else { "" };
    if named.is_empty() { String::new() } else { format!(" ({}{more})", named.join(", ")) }
}
