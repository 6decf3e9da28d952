//! Fills `assets/report.html`. The engine escapes every value but the charts.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::json;

use super::figures::drawn;
use super::style::Drawn;
use super::{Report, charts};
use crate::evaluate::Group;
use crate::market::synthetic::is_generated;
use crate::{Error, Result};

const TEMPLATE: &str = include_str!("../../assets/report.html");

/// A table of stocks has at most this many rows, which keeps the page small.
pub(super) const MOST_STOCKS: usize = 3000;

impl Report<'_> {
    /// The page. It has no script, and fetches nothing.
    pub fn html(&self) -> Result<String> {
        drawn(self.render())
    }

    fn render(&self) -> Drawn<String> {
        let Self { market, evaluation, .. } = self;
        let (mut notes, ranking) = (evaluation.notes.clone(), &evaluation.ranking);
        let backtest = match &self.backtest {
            Ok(backtest) => json!({
                "figures": backtest.net,
                "extent": backtest.extent(),
                "exposures": backtest.exposures(),
                "grid": backtest.grid(),
                "notes": Vec::from_iter(backtest.notes.iter().filter(|note| !notes.contains(note))),
                "suspects": backtest.suspect_grid(),
                "charts": charts::equity(backtest)?,
            }),
            Err(error) => json!({ "error": cause(error) }),
        };
        if is_generated(market.folder()) {
            let note = "This market is made up, with signals planted in it. These figures say nothing of real stocks.";
            notes.insert(0, note.into());
        }
        let folder = std::fs::canonicalize(market.folder()).unwrap_or_else(|_| market.folder().to_owned());
        let stocks = &evaluation.by_stock[..evaluation.by_stock.len().min(MOST_STOCKS)];
        let context = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "name": self.name,
            "market": folder.file_name().unwrap_or_default().to_string_lossy(),
            "stocks": market.tickers().len(),
            "warnings": self.warnings,
            "notes": notes,
            "verdict": evaluation.verdict,
            "extent": evaluation.extent(),
            "block_days": evaluation.block_days,
            "test": evaluation.test,
            "spread": ranking.quantile_spread,
            "residual": ranking.attribution.map(|parts| parts.residual),
            "scores": evaluation.grids(|_| true),
            "differences": evaluation.differences(),
            "groups": [
                Group::grid("month", &evaluation.by_month),
                Group::grid("sector", &evaluation.by_sector),
                Group::grid("stock", stocks),
            ],
            "daily_ic": (!ranking.daily_ic.is_empty()).then(|| charts::daily_ic(&ranking.daily_ic)).transpose()?,
            "quantiles": (charts::quantiles(&ranking.quantile_returns)?, ranking.quantile_grid()),
            "decay": (charts::decay(&ranking.decay)?, ranking.decay_grid()),
            "turnover": ranking.turnover_grid(),
            "attribution": ranking.attribution_grid(),
            "calibration": (charts::calibration(&evaluation.calibration)?, evaluation.calibration_grid()),
            "backtest": backtest,
            "model": self.model.as_ref().map(|model| model.context(market)).transpose()?,
        });

        let mut engine = Environment::new();
        engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        engine.add_filter("fixed", |value: Option<f64>, digits: usize| {
            value.map_or("-".into(), |value| format!("{value:.digits$}"))
        });
        // The ending of the name turns escaping on.
        let html = engine.render_named_str("report.html", TEMPLATE, Serde(context))?;
        Ok(html.replace(|c: char| c.is_control() && c != '\n', " "))
    }
}

/// The page is for sending on, so it names no path.
pub(super) fn cause(error: &Error) -> String {
    if let Error::File { cause, .. } = error { cause.clone() } else { error.to_string() }
}
