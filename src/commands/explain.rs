//! `explain`.

use jiff::civil::Date;

use super::frontend::Frontend;
use super::options::AdapterOptions;
use super::progress::reporter;
use crate::market::Market;
use crate::run::Explanation;
use crate::{Result, Run};

/// Without a date, it explains tomorrow's prediction.
pub fn explain(
    run: &Run,
    market: &Market,
    ticker: &str,
    date: Option<Date>,
    adapter: &AdapterOptions,
    front: &dyn Frontend,
) -> Result<Explanation> {
    let gpu = adapter.open(front)?;
    let explanation = run.explainer(&gpu, market, reporter(&run.config.training, front))?.explain(ticker, date)?;
    if explanation.prediction.in_sample {
        front.warn("the run was trained or validated on this day, so this prediction is in-sample");
    }
    Ok(explanation)
}
