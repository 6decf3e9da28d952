//! From a stock's rows to its bars, without glitches, repeats and halts. No rule here looks at a later row.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

/// An open or close is a glitch if it lies this many times above the day's high, or below its low.
const FAR_OUTSIDE: f64 = 1.1;
/// Rounding may put a price this far outside.
const JUST_OUTSIDE: f64 = 1.001;
/// A row whose range holds both closes counts as adjusted only once the rows that fit only the adjusted close lead by
/// this many.
const ADJUSTED_ROWS: i32 = 3;

/// Where a bar was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub table: u32,
    pub line: u64,
}

/// A row of prices as it was written. The open, volume and split are NaN where it has none.
#[derive(Clone, Copy, Debug)]
pub(super) struct PriceRow {
    pub date: Date,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    pub adjusted: f64,
    pub volume: f64,
    /// New shares for each old one.
    pub split: f64,
    pub place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bar {
    pub date: Date,
    /// Close, high and low, all adjusted.
    pub prices: [f64; 3],
    /// Adjusted.
    pub open: Option<f64>,
    /// Unknown until the stock has shown a volume above zero.
    pub dollar_volume: Option<f64>,
    /// The split that the table lists since the bar before, or 1.
    pub split: f64,
    /// Whether the gap before it was taken for a split that the table does not list.
    pub follows_gap: bool,
    pub place: Place,
}

/// What is wrong with a row of prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The high, low or close is zero, negative or infinite. The bar is missing.
    Price,
    /// The close is far outside the day's range. The bar is missing.
    Close,
    /// The open is zero, negative or far outside the day's range. Only the open is missing.
    Open,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Price => "a price is not a positive number",
            Self::Close => "the close is far outside the day's range",
            Self::Open => "the open is not positive, or far outside the day's range",
        })
    }
}

#[derive(Default)]
pub(super) struct Cleaned {
    pub bars: Vec<Bar>,
    pub faults: Vec<(Date, Place, Fault)>,
    pub repeats: usize,
    pub halts: usize,
    /// The first two bars of one date that cannot both be right.
    pub conflict: Option<[Bar; 2]>,
}

/// `rows` are in order of date, and those of one date as they were read.
pub(super) fn clean(rows: &[PriceRow], drop_halts: bool) -> Cleaned {
    let mut cleaned = Cleaned { bars: Vec::with_capacity(rows.len()), ..Cleaned::default() };
    let (mut adjusted_rows, mut has_volumes, mut split) = (0, false, 1.0);
    let mut before: Option<&PriceRow> = None;
    for (index, row) in rows.iter().enumerate() {
        if row.split.is_normal() && row.split > 0.0 && (index == 0 || rows[index - 1].date != row.date) {
            split *= row.split;
        }
        let (prices, open) = match row.adjusted_prices(&mut adjusted_rows) {
            Ok(prices) => prices,
            Err(fault) => {
                cleaned.faults.push((row.date, row.place, fault));
                continue;
            }
        };
        let is_untraded = row.volume == 0.0 || (row.volume.is_nan() && row.high == row.low);
        let repeats_close = |before: &PriceRow| before.close == row.close || before.adjusted == row.adjusted;
        if drop_halts && has_volumes && is_untraded && before.is_some_and(repeats_close) {
            cleaned.halts += 1;
            continue;
        }
        if open.is_none() && !row.open.is_nan() {
            cleaned.faults.push((row.date, row.place, Fault::Open));
        }
        has_volumes |= row.volume > 0.0;
        let dollar_volume = (has_volumes && row.volume >= 0.0).then_some(row.volume * row.close);
        let split = std::mem::replace(&mut split, 1.0);
        cleaned.add(Bar { date: row.date, prices, open, dollar_volume, split, follows_gap: false, place: row.place });
        before = Some(row);
    }
    cleaned
}

impl Cleaned {
    fn add(&mut self, bar: Bar) {
        let Some(earlier) = self.bars.last_mut().filter(|earlier| earlier.date == bar.date) else {
            return self.bars.push(bar);
        };
        self.repeats += 1;
        if earlier.prices == bar.prices {
            return;
        }
        if earlier.open.zip(bar.open).is_some_and(|(a, b)| (a / b - 1.0).abs() < 1e-9) {
            // The day was saved once while it ran and again after its close.
            *earlier = Bar { split: earlier.split, ..bar };
        } else {
            self.conflict.get_or_insert([*earlier, bar]);
        }
    }
}

impl PriceRow {
    /// Its close, high and low, and its open if that is sound.
    ///
    /// Some vendors adjust all prices but the close. `adjusted_rows` counts the rows so far whose range holds only the
    /// adjusted close, minus those whose range holds only the plain one.
    fn adjusted_prices(&self, adjusted_rows: &mut i32) -> Result<([f64; 3], Option<f64>), Fault> {
        let Self { open, high, low, close, adjusted, .. } = *self;
        let is_price = |price: &f64| price.is_normal() && *price > 0.0;
        if ![high, low, close, adjusted].iter().all(is_price) {
            return Err(Fault::Price);
        }
        let within = |price: f64, slack: f64| (low / slack..=high * slack).contains(&price);
        let vote = i32::from(within(adjusted, JUST_OUTSIDE)) - i32::from(within(close, JUST_OUTSIDE));
        *adjusted_rows += vote;
        let is_adjusted = if vote == 0 { *adjusted_rows >= ADJUSTED_ROWS } else { vote > 0 && *adjusted_rows > 0 };
        let own_close = if is_adjusted { adjusted } else { close };
        let factor = adjusted / own_close;
        let prices = [adjusted, high * factor, low * factor];
        if !within(own_close, FAR_OUTSIDE) {
            Err(Fault::Close)
        } else if !prices.iter().all(is_price) {
            Err(Fault::Price)
        } else {
            Ok((prices, Some(open * factor).filter(|adjusted| is_price(adjusted) && within(open, FAR_OUTSIDE))))
        }
    }
}
