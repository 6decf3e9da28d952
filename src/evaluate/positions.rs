//! The positions to take next, by the backtest's own ledger.

use super::backtest::never_traded;
use super::characteristics::Characteristics;
use super::fills::Fills;
use super::ledger::{Ledger, Terms};
use super::sessions::Sessions;
use super::{Costs, Entry, Position, Strategy};
use crate::Result;
use crate::market::{Holdings, IndexedScore, Market};

impl Strategy {
    /// The positions that a backtest of `scores` holds from the open of each of their days, which may include tomorrow.
    /// `held`, a share of the capital for each stock, replaces what it holds before the last of those days.
    pub fn positions(self, market: &Market, scores: &[IndexedScore], held: Option<&[f64]>) -> Result<Vec<Position>> {
        let (Some(first), Some(last)) = (scores.first(), scores.last()) else { return Ok(Vec::new()) };
        let (sessions, characteristics) = (&Sessions::new(market, scores), &Characteristics::new(market, first.target));
        let (fills, strategy) = (Fills::new(market, Entry::Open)?, self.resolved(market, scores)?);
        let terms = Terms { fills, sessions, characteristics, strategy, costs: Costs::default(), with_suspects: true };
        let mut ledger = Ledger::new(terms).keeping_positions();
        let (earlier, latest) = scores.split_at(scores.partition_point(|one| one.target < last.target));
        let days = sessions.between(first.target, last.target);
        ledger.trade(&days[..days.len() - 1], earlier);
        if let Some(held) = held {
            ledger.take_over(held, last.target);
        }
        ledger.trade(&[last.target], latest);
        if ledger.journal.left_out.total() == scores.len() {
            return Err(never_traded(scores.len(), ledger.journal.left_out, &strategy));
        }
        Ok(ledger.journal.positions.unwrap_or_default())
    }
}

impl Holdings {
    /// Each stock's share of the capital at the last close, after the prices have moved.
    pub fn at_last_close(&self, market: &Market) -> Vec<f64> {
        let (fills, last) = (Fills { market, entry: Entry::Open }, market.dates().len() - 1);
        let change = |stock| fills.round_trip(self.since, last, stock).map_or(0.0, |(_, change)| change);
        let gains: Vec<f64> = self.weights.iter().enumerate().map(|(stock, weight)| weight * change(stock)).collect();
        let capital = 1.0 + gains.iter().sum::<f64>();
        let drifted = self.weights.iter().zip(gains).map(|(weight, gain)| (weight + gain) / capital);
        drifted.map(|weight| if capital > 0.0 { weight } else { 0.0 }).collect()
    }
}
