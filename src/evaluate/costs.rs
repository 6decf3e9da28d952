//! What trading and holding cost.

use serde::Serialize;

use super::characteristics::Profile;
use crate::{Error, Result};

pub(super) const BASIS_POINT: f64 = 1e-4;

/// The costs that a backtest pays.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Costs {
    /// The cost of each amount bought or sold, in basis points of it.
    pub cost_bps: f64,
    /// The yearly fee for borrowing the stocks that are sold short, in basis points of their value.
    pub borrow_bps: f64,
    /// The capital, in the prices' currency. If it is set, a trade also moves the price against itself.
    pub capital: Option<f64>,
    /// That move is this number, times the stock's daily volatility, times the square root of the trade's share of a
    /// day's dollar volume.
    pub impact: f64,
}

impl Default for Costs {
    fn default() -> Self {
        Self { cost_bps: 5.0, borrow_bps: 0.0, capital: None, impact: 1.0 }
    }
}

/// The shares of the capital that went to each cost in a year, on average.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct AnnualCosts {
    /// The cost of each amount bought or sold.
    pub trading: f64,
    /// The market impact.
    pub impact: f64,
    /// The borrowing fee.
    pub borrowing: f64,
}

impl Costs {
    pub(super) fn check(&self) -> Result<()> {
        Error::within("cost_bps", self.cost_bps, 0.0..=10_000.0)?;
        Error::within("borrow_bps", self.borrow_bps, 0.0..=100_000.0)?;
        self.capital.map_or(Ok(()), |capital| Error::within("capital", capital, 1.0..=1e15))?;
        Error::within("impact", self.impact, 0.0..=100.0)
    }

    /// The market impact of trading this share of the capital, as a share of the capital; `None` if the stock's volume
    /// is needed and not known. It is never more than the trade itself.
    pub(super) fn impact_of(&self, traded: f64, stock: impl FnOnce() -> Profile) -> Option<f64> {
        let Some(capital) = self.capital else { return Some(0.0) };
        let stock = stock();
        let participation = traded * capital / f64::from(stock.dollar_volume?).max(1.0);
        Some(traded * (self.impact * f64::from(stock.volatility) * participation.sqrt()).min(1.0))
    }
}
