//! A backtest in words and tables.

use std::fmt;

use super::{number, paragraphs, percent, range};
use crate::Grid;
use crate::evaluate::{AnnualCosts, Backtest, Entry, Performance, Picks, Suspect};

/// How many suspect returns the text lists.
const LISTED: usize = 10;

impl Backtest {
    /// What was traded and how, in a sentence.
    pub fn extent(&self) -> String {
        let (strategy, days) = (self.trading.strategy, &self.daily_returns);
        let picks = match (strategy.picks, strategy.k) {
            (Some(Picks::Paper) | None, _) => "The paper's strategy".into(),
            (Some(Picks::TopK), Some(k)) => format!("Top {k}"),
            (Some(Picks::TopK), None) => "Top tenth".into(),
            (Some(Picks::Score), _) => "Weights in proportion to the score".into(),
            (Some(Picks::Weights), _) => "The file's own weights".into(),
        };
        let sides = if strategy.long_only { "long only" } else { "long and short" };
        let entry = match self.trading.entry {
            Entry::Open => "open to open",
            Entry::Close => "close to close (not executable: that close is an input)",
        };
        let clauses = [
            Some(picks),
            (strategy.picks != Some(Picks::Weights)).then(|| sides.into()),
            strategy.buffer.map(|buffer| format!("with a buffer of {buffer}")),
            strategy.neutral.sector.then(|| "sector neutral".into()),
            strategy.neutral.beta.then(|| "beta neutral".into()),
            strategy.max_weight.map(|cap| format!("at most {}% a stock", (1e6 * cap).round() / 1e4)),
            (self.days_held > 1).then(|| format!("held for {} days", self.days_held)),
            Some(entry.into()),
        ];
        let clauses = Vec::from_iter(clauses.into_iter().flatten()).join(", ");
        let (first, last, year) = (days[0].date, days[days.len() - 1].date, self.periods_per_year);
        format!("{clauses}, on {} days: {first} to {last}. A year has {year} bars.", days.len())
    }

    /// The strategy beside the market.
    pub fn grid(&self) -> Grid {
        let net = match self.annual_costs {
            AnnualCosts { impact: 0.0, borrowing: 0.0, .. } => {
                format!("after costs of {} bp", self.trading.costs.cost_bps)
            }
            _ => "after all costs".into(),
        };
        let series = [
            (net, Some(self.net)),
            ("  without the suspect returns".into(), self.without_suspects),
            ("before costs".into(), Some(self.gross)),
            ("  from the close (not executable)".into(), self.close_to_close),
            ("equal-weight market".into(), Some(self.market)),
        ];
        let row = |(name, performance): (String, Option<Performance>)| {
            let Performance { annual_return, volatility, sharpe, sharpe_interval, max_drawdown } = performance?;
            let (sharpe, interval) = (number(sharpe, 2), range(sharpe_interval, 2));
            Some(vec![name, percent(annual_return), percent(volatility), sharpe, interval, percent(max_drawdown)])
        };
        let header = ["", "annual return", "volatility", "Sharpe", "95% interval", "drawdown"];
        Grid::new(header, series.into_iter().filter_map(row))
    }

    /// Turnover, break-even cost, exposure and beta in a sentence, and the costs in another if there are several.
    pub fn exposures(&self) -> String {
        let [turnover, net, gross] = [self.turnover, self.net_exposure, self.gross_exposure].map(percent);
        let (cost, beta) = (number(self.break_even_bps, 1), number(self.beta, 2));
        let mut text = format!(
            "Turnover {turnover} a day; break-even cost {cost} bp; exposure {net} net, {gross} gross; beta {beta}."
        );
        let AnnualCosts { trading, impact, borrowing } = self.annual_costs;
        if impact + borrowing > 0.0 {
            let [trading, impact, borrowing] = [trading, impact, borrowing].map(percent);
            text += &format!("\nCosts a year: trading {trading}; market impact {impact}; borrowing {borrowing}.");
        }
        text
    }

    /// The suspect returns that moved the capital most, and a heading that counts them all.
    pub fn suspect_grid(&self) -> Grid {
        let mut suspects: Vec<_> = self.suspects.iter().collect();
        suspects.sort_by(|a, b| (b.change * b.weight).abs().total_cmp(&(a.change * a.weight).abs()));
        let row = |one: &Suspect| {
            vec![one.ticker.clone(), one.date.to_string(), percent(one.change), format!("{:.2}%", 100.0 * one.weight)]
        };
        let heading = format!("suspect returns held, {} of {}", suspects.len().min(LISTED), suspects.len());
        Grid::new([&heading, "date", "return", "weight"], suspects.into_iter().take(LISTED).map(row))
    }
}

impl fmt::Display for Backtest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suspects = if self.suspects.is_empty() { String::new() } else { self.suspect_grid().to_string() };
        let parts = [self.extent(), self.grid().to_string(), self.exposures(), suspects, self.notes.join("\n")];
        f.write_str(&paragraphs(parts))
    }
}
