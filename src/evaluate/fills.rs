//! The prices at which a position can be taken and left. Scores and backtests both go by them.

use serde::Serialize;

use crate::market::{Cutoff, Market};
use crate::{Error, Result};

/// When the positions for day t are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    /// At the open of t, until that of t + 1. A bar without an open is traded at its close.
    #[default]
    Open,
    /// At the close of t - 1, until that of t. It is the paper's, and not executable: that close is an input.
    Close,
}
named!(Entry, "entry", Open = "open", Close = "close");

/// The predictions that nobody could have traded, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LeftOut {
    /// The stock has no bar, as in a halt, or the prices end too soon.
    pub no_price: usize,
    /// It is locked at a price limit.
    pub locked: usize,
    /// Its recent dollar volume is under the floor.
    pub low_volume: usize,
}

impl LeftOut {
    /// For all causes.
    pub fn total(&self) -> usize {
        self.no_price + self.locked + self.low_volume
    }
}

/// Where an order for one day is filled.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub price: f64,
    /// The bar has no open, so the order waits for the close.
    pub late: bool,
    /// 1 at the upper price limit, -1 at the lower, else 0.
    lock: f64,
}

impl Fill {
    pub fn is_locked(&self) -> bool {
        self.lock != 0.0
    }

    /// Nobody sells at the upper limit, and nobody buys at the lower. `bought` is negative for a sale.
    pub fn blocks(&self, bought: f64) -> bool {
        self.lock * bought > 0.0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Fills<'a> {
    pub market: &'a Market,
    pub entry: Entry,
}

impl<'a> Fills<'a> {
    pub fn new(market: &'a Market, entry: Entry) -> Result<Self> {
        if entry == Entry::Close && market.rules().cutoff == Cutoff::Open {
            let cause = "the model reads posts until the next open, so it cannot be traded from the close";
            return Err(Error::Setting(format!("{cause}: use `entry=open`")));
        }
        Ok(Self { market, entry })
    }

    /// Tomorrow, a stock is expected to trade at its last close, if it traded on its exchange's last day.
    pub fn on(&self, day: usize, stock: usize) -> Option<Fill> {
        let market = self.market;
        let is_tomorrow = day == market.dates().len();
        if self.entry == Entry::Open && !is_tomorrow {
            let quote = market.quote(day, stock)?;
            return Some(Fill {
                price: quote.entry(),
                late: quote.open.is_none(),
                lock: market.price_limit(day, stock),
            });
        }
        let eve = (0..day).rev().find(|&eve| market.is_open(eve, stock)).filter(|_| market.is_open(day, stock))?;
        let quote = market.quote(eve, stock)?;
        let lock = if is_tomorrow { 0.0 } else { market.price_limit(eve, stock) };
        Some(Fill { price: quote.close, late: false, lock })
    }

    /// What a position that is held through the day `last` fetches, and the day of that bar: the next price that there
    /// is, however long a halt lasts, or else the stock's last close.
    pub fn exit(&self, last: usize, stock: usize) -> Option<(usize, f64)> {
        let (market, days) = (self.market, self.market.dates().len());
        let close = |day| Some((day, market.quote(day, stock)?.close));
        let open = |day| market.quote(day, stock).map(|quote| (day, quote.entry()));
        match self.entry {
            _ if last >= days => return None,
            Entry::Open => (last + 1..days).find_map(open),
            Entry::Close => (last..days).find_map(close),
        }
        .or_else(|| (0..=last).rev().find_map(close))
    }

    /// The fill of a position that is taken for the day `first`, and its return if it is held through the day `last`.
    pub fn round_trip(&self, first: usize, last: usize, stock: usize) -> Option<(Fill, f64)> {
        let (fill, (day, price)) = (self.on(first, stock)?, self.exit(last, stock)?);
        // A position that is taken at a stock's last close has no return.
        (day >= first + usize::from(fill.late)).then(|| (fill, price / fill.price - 1.0))
    }
}
