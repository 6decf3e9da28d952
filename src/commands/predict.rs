//! `predict`.

use clap::Args;
use serde::Serialize;

use super::frontend::Frontend;
use super::options::{AdapterOptions, DayOptions};
use super::progress::reporter;
use super::trading::StrategyOptions;
use crate::analysis::Trade;
use crate::evaluate::Strategy;
use crate::market::{Holdings, Market, Table};
use crate::run::{Forecast, Prediction, Stale};
use crate::{Error, Result, Run, Targets};

#[derive(Args)]
pub struct PredictOptions {
    #[command(flatten)]
    days: DayOptions,
    /// Predict even if the posts ended before the window, a feature is out of date, or most stocks lack the last bar
    #[arg(long)]
    allow_stale: bool,
    /// Add the share of the capital that the backtest would hold in each stock
    #[arg(long, help_heading = "Portfolio")]
    weights: bool,
    #[command(flatten)]
    pub adapter: AdapterOptions,
    #[command(flatten)]
    strategy: StrategyOptions,
}

/// The rows that `predict` gives.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Predicted {
    Predictions(Vec<Prediction>),
    Trades(Vec<Trade>),
}

impl Predicted {
    pub fn table(&self) -> Table<'_> {
        match self {
            Self::Predictions(predictions) => Prediction::table(predictions),
            Self::Trades(trades) => Trade::table(trades),
        }
    }
}

impl PredictOptions {
    /// The targets whose posts are needed, or `None` for all: picks that are held for days need the earlier days too.
    pub fn needed(&self, run: &Run) -> Result<Option<Targets>> {
        let is_held = self.strategy.resolve()?.hold.or(run.config.rules.horizon.filter(|&days| days > 1)).is_some();
        Ok((!is_held).then_some(self.days.resolve()?.unwrap_or(Targets::Tomorrow)))
    }

    /// With `holdings`, it gives the trades that lead from those to tomorrow's weights.
    pub fn run(
        &self,
        run: &Run,
        market: &Market,
        holdings: Option<Holdings>,
        front: &dyn Frontend,
    ) -> Result<Predicted> {
        let (strategy, targets) = (self.strategy.resolve()?, self.days.resolve()?.unwrap_or(Targets::Tomorrow));
        if holdings.is_some() && targets != Targets::Tomorrow {
            return Err(Error::Setting("`holdings` gives tomorrow's trades: leave out `start` and `end`".into()));
        }
        front.warn_about(market);
        let (gpu, stale) = (self.adapter.open(front)?, if self.allow_stale { Stale::Allow } else { Stale::Refuse });
        let Forecast { mut predictions, basis } =
            run.forecast_with_progress(&gpu, market, targets, stale, reporter(&run.config.training, front))?;
        front.note(&format!("predictions: {}\n{basis}", predictions.len()));
        basis.warnings.iter().for_each(|warning| front.warn(warning));
        if let Some(holdings) = holdings {
            return run.trades(&gpu, market, &predictions, strategy, &holdings).map(Predicted::Trades);
        }
        if self.weights || strategy != Strategy::default() {
            run.weigh(&gpu, market, &mut predictions, strategy)?;
        }
        Ok(Predicted::Predictions(predictions))
    }
}
