//! The report's charts on their own, for a notebook to draw.

use super::charts::{self, Chart};
use super::style::Drawn;
use crate::evaluate::{Backtest, Evaluation};
use crate::{Error, Result, Run};

/// The loss and the validation score of each epoch.
pub fn of_run(run: &Run) -> Result<[Chart; 2]> {
    drawn(charts::learning(&run.metrics, run.config.training.stop_on))
}

/// The returns by quantile, and the decay of the rank IC.
pub fn of_evaluation(Evaluation { ranking, .. }: &Evaluation) -> Result<[Chart; 2]> {
    Ok([drawn(charts::quantiles(&ranking.quantile_returns))?, drawn(charts::decay(&ranking.decay))?])
}

/// The growth of the capital, and its drawdown.
pub fn of_backtest(backtest: &Backtest) -> Result<[Chart; 2]> {
    drawn(charts::equity(backtest))
}

pub(super) fn drawn<T>(picture: Drawn<T>) -> Result<T> {
    picture.map_err(|error| Error::Setting(format!("cannot draw the report: {error}")))
}
