//! Splits that the prices do not reflect. Each scales the prices after it, so that it changes no earlier bar.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::cleaning::Bar;
use crate::numbers::median;
use crate::{Error, Result};

/// The common ratios of splits. All but the first are common for reverse splits too.
const RATIOS: [f64; 17] = [1.5, 2., 3., 4., 5., 6., 7., 8., 10., 12., 15., 20., 25., 30., 40., 50., CENTS];
/// Prices that switch between pounds and pence. No real move is that large, so it needs no test of its volume.
const CENTS: f64 = 100.0;
/// How far a gap may be from a ratio.
const TOLERANCE: f64 = 0.03;
/// News that halves a stock brings at least this many times its usual dollar volume, and a split does not.
const NEWS_VOLUME: f64 = 3.0;
/// The usual dollar volume is the median of so many bars.
const USUAL_BARS: usize = 20;
/// After a longer pause, a gap is not overnight.
const MOST_HOURS: i64 = 7 * 24;

/// One stock on one date, written `TICKER:DATE`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct StockDay {
    /// The stock, in any spelling.
    pub ticker: String,
    /// The day.
    pub date: Date,
}

/// A gap between two bars that was taken for a split.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SplitGap {
    /// The stock.
    pub ticker: String,
    /// The first day after the gap.
    pub date: Date,
    /// New shares for each old one.
    pub ratio: f64,
}

/// What [`adjust`] did to one stock.
#[derive(Default)]
pub(super) struct Adjustments {
    /// The splits of the table's own column that were applied.
    pub listed: usize,
    pub gaps: Vec<(Date, f64)>,
}

/// Applies the listed splits that the prices do not reflect, and those that a gap shows on a date that `may_be_split`.
pub(super) fn adjust(bars: &mut [Bar], may_be_split: impl Fn(Date) -> bool) -> Adjustments {
    let (mut done, mut scale) = (Adjustments::default(), 1.0);
    for day in 1..bars.len() {
        let (earlier, [bar, ..]) = bars.split_at_mut(day) else { break };
        // The gap is expressed like a split's ratio, as new shares for each old one.
        let gap = earlier[day - 1].prices[0] / (scale * bar.open.unwrap_or(bar.prices[0]));
        if bar.split != 1.0 {
            if (gap / bar.split).ln().abs() < gap.ln().abs() {
                scale *= bar.split;
                done.listed += 1;
            }
        } else if let Some(ratio) =
            ratio_near(gap).filter(|&ratio| is_split(earlier, bar, ratio) && may_be_split(bar.date))
        {
            scale *= ratio;
            bar.follows_gap = true;
            done.gaps.push((bar.date, ratio));
        }
        bar.prices = bar.prices.map(|price| price * scale);
        bar.open = bar.open.map(|open| open * scale);
    }
    done
}

fn ratio_near(gap: f64) -> Option<f64> {
    if (0.6..1.4).contains(&gap) {
        return None;
    }
    let mut ratios = RATIOS.into_iter().chain(RATIOS[1..].iter().map(|ratio| ratio.recip()));
    ratios.find(|ratio| (ratio / gap - 1.0).abs() <= TOLERANCE)
}

/// Without volumes a crash cannot be told from a split, and the gap stays a return.
fn is_split(earlier: &[Bar], bar: &Bar, ratio: f64) -> bool {
    let recent = &earlier[earlier.len().saturating_sub(USUAL_BARS)..];
    let volumes: Vec<_> = recent.iter().filter_map(|bar| bar.dollar_volume).filter(|&volume| volume > 0.0).collect();
    let is_quiet =
        !volumes.is_empty() && bar.dollar_volume.is_some_and(|volume| volume < NEWS_VOLUME * median(volumes));
    let is_overnight = bar.date.duration_since(earlier[earlier.len() - 1].date).as_hours() <= MOST_HOURS;
    [CENTS, CENTS.recip()].contains(&ratio) || (is_quiet && is_overnight)
}

impl fmt::Display for SplitGap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{} as ", self.ticker, self.date)?;
        match self.ratio {
            1.5 => write!(f, "3-for-2"),
            ratio if ratio > 1.0 => write!(f, "{ratio}-for-1"),
            ratio => write!(f, "1-for-{}", ratio.recip().round()),
        }
    }
}

impl FromStr for StockDay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts =
            text.rsplit_once(':').and_then(|(ticker, date)| Some((ticker.trim().into(), date.trim().parse().ok()?)));
        let (ticker, date) = parts
            .ok_or_else(|| Error::Setting(format!("a stock's day is written like AAPL:2024-01-31, not {text:?}")))?;
        Ok(Self { ticker, date })
    }
}

impl TryFrom<String> for StockDay {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<StockDay> for String {
    fn from(StockDay { ticker, date }: StockDay) -> Self {
        format!("{ticker}:{date}")
    }
}
