//! What each stock has, and the moves that are worth a look.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use super::Market;

/// A close this many times the one before, or smaller by the same factor, is suspect. A 3-for-2 split is just beyond
/// it.
const JUMP: f64 = 1.4;

pub(crate) fn is_suspect(change: f64) -> bool {
    !(1.0 / JUMP..=JUMP).contains(&(1.0 + change))
}

/// One stock in figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Coverage {
    /// The stock.
    pub ticker: String,
    /// The date of its first bar.
    pub first_bar: Date,
    /// The date of its last bar.
    pub last_bar: Date,
    /// Its bars on trading days.
    pub bars: usize,
    /// The trading days between its first and last bar that have none.
    pub missing_bars: usize,
    /// Its posts that were kept.
    pub posts: usize,
    /// The trading days with a post.
    pub days_with_posts: usize,
    /// The stocks that it is linked to.
    pub neighbours: usize,
}

/// A move so large that it may be an unadjusted split or a bad bar. It may as well be real, so it is kept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Jump {
    /// The stock.
    pub ticker: String,
    /// The day.
    pub date: Date,
    /// The change in the adjusted close.
    #[serde(rename = "return")]
    pub day_return: f64,
}

impl Market {
    /// Each stock's bars, posts and neighbours, in the order of [`tickers`](Self::tickers).
    pub fn coverage(&self) -> Vec<Coverage> {
        let mut neighbours = vec![0; self.tickers().len()];
        self.edges.iter().flat_map(|&(a, b)| [a, b]).for_each(|stock| neighbours[stock as usize] += 1);
        let describe = |(stock, neighbours): (usize, usize)| {
            let listing = self.prices.listing(stock);
            let posts = (0..self.dates().len()).map(|day| self.posts.rows(day, stock).len());
            Coverage {
                ticker: self.tickers()[stock].clone(),
                first_bar: listing.first,
                last_bar: listing.last,
                bars: listing.bars,
                missing_bars: listing.missing,
                posts: posts.clone().sum(),
                days_with_posts: posts.filter(|&posts| posts > 0).count(),
                neighbours,
            }
        };
        neighbours.into_iter().enumerate().map(describe).collect()
    }

    /// The suspect jumps, the largest first.
    pub fn jumps(&self) -> Vec<Jump> {
        let size = |day_return: f64| day_return.ln_1p().abs();
        let mut jumps = Vec::new();
        for (day, &date) in self.dates().iter().enumerate() {
            for (stock, ticker) in self.tickers().iter().enumerate() {
                let suspect = self.day_return(day, stock).filter(|&day_return| is_suspect(day_return));
                jumps.extend(suspect.map(|day_return| Jump { ticker: ticker.clone(), date, day_return }));
            }
        }
        jumps.sort_by(|a, b| size(b.day_return).total_cmp(&size(a.day_return)));
        jumps
    }
}

impl Coverage {
    pub(super) const HEADER: &str =
        "ticker     first bar   last bar       bars  missing     posts  post days  neighbours";
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { ticker, first_bar, last_bar, bars, missing_bars, posts, days_with_posts, neighbours } = self;
        write!(f, "{ticker:<10} {first_bar}  {last_bar} {bars:>8} {missing_bars:>8} {posts:>9} ")?;
        write!(f, "{days_with_posts:>10} {neighbours:>11}")
    }
}

impl fmt::Display for Jump {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:>+8.0}%  {} on {}", 100.0 * self.day_return, self.ticker, self.date)
    }
}
