//! What a portfolio holds, from a table.

use super::Market;
use super::input::columns::{AS_OF, HOLDINGS, TICKER, WEIGHT};
use super::predictions::{check_leverage, number};
use crate::table::Source;
use crate::table::output::unguarded;
use crate::table::spelling::Spelling;
use crate::{Error, Result};

/// What a portfolio holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Holdings {
    /// Each stock's share of the capital, negative for a short.
    pub weights: Vec<f64>,
    /// The day at whose open it had these weights. Tomorrow stands for the last close.
    pub since: usize,
}

impl Market {
    /// Nothing but cash.
    pub fn no_holdings(&self) -> Holdings {
        Holdings { weights: vec![0.0; self.tickers().len()], since: self.dates().len() }
    }

    /// Reads a table of `ticker` and `weight`. If it has `as_of`, as a log of predictions does, only the latest rows
    /// count, and they were bought at the next open.
    pub fn holdings_from(&self, source: Source) -> Result<Holdings> {
        let source = self.with_read_options(source)?;
        let spelling = Spelling::of(source.open(HOLDINGS)?, &[AS_OF], &[WEIGHT])?;
        let (mut table, mut latest, mut rows) = (source.open(HOLDINGS)?, None, Vec::new());
        while let Some(row) = table.next_row()? {
            let (as_of, weight) = (spelling.date(&row, AS_OF)?, number(&row, &spelling, WEIGHT)?.unwrap_or(0.0));
            if as_of > latest {
                latest = as_of;
                rows.clear();
            }
            if as_of == latest && weight != 0.0 {
                rows.push((row.filled(TICKER)?.into_owned(), weight, row.line()));
            }
        }
        let Holdings { mut weights, since } = self.no_holdings();
        for (ticker, weight, line) in rows {
            let refuse = |cause| Error::line(source.name(), line, format!("{ticker:?} {cause}"));
            let stock = self.stock(unguarded(&ticker)).ok_or_else(|| refuse("is held, and has no prices here"))?;
            if ![0.0, weight].contains(&std::mem::replace(&mut weights[stock], weight)) {
                return Err(refuse("is listed twice, with different weights"));
            }
        }
        check_leverage(weights.iter().copied()).map_err(|cause| Error::file(source.name(), cause))?;
        Ok(Holdings { weights, since: latest.map_or(since, |as_of| self.day_after(as_of)) })
    }
}
