//! Whether a universe shows signs of survivorship bias.

use jiff::ToSpan;

use crate::market::Market;

/// A real universe loses several stocks in a hundred each year, to mergers and failures.
const LEAST_LOST_A_YEAR: f64 = 0.01;
/// A smaller sample may well lose none by chance.
const FEWEST_STOCK_YEARS: f64 = 150.0;

/// A warning, if too few stocks' prices end before the market's last month.
pub(super) fn survivorship(market: &Market) -> Option<String> {
    let dates = market.dates();
    let last_month = dates[dates.len() - 1].saturating_sub(1.month());
    let (mut stocks, mut lasted, mut stock_years) = (0, 0, 0.0);
    for stock in 0..market.tickers().len() {
        let mut bars = (0..dates.len()).filter(|&day| market.quote(day, stock).is_some()).map(|day| dates[day]);
        let Some(first) = bars.next() else { continue };
        let last = bars.next_back().unwrap_or(first);
        stocks += 1;
        lasted += usize::from(last >= last_month);
        stock_years += last.min(last_month).duration_since(first).as_hours().max(0) as f64 / (24.0 * 365.25);
    }
    let is_suspect = stock_years >= FEWEST_STOCK_YEARS && ((stocks - lasted) as f64) < LEAST_LOST_A_YEAR * stock_years;
    is_suspect.then(|| {
        format!(
            "The data seems to have survivorship bias: its prices start on {}, and {lasted} of {stocks} stocks still \
             trade in the last month. Stocks that failed or were bought are missing, which flatters the market's \
             return and any strategy that buys losers.",
            dates[0]
        )
    })
}
