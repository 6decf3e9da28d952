//! Scores, backtests and reports, of a run or of a table of predictions.

use std::path::PathBuf;

use mansf::Result;
use mansf::commands::{EvaluateOptions, Frontend, RecordOptions, ReportOptions, TradingOptions};
use mansf::market;
use mansf::report::{figures, save_page};
use mansf::train::{Config, RecordSource, TrackRecord};
use pyo3::prelude::*;

use crate::market::{Market, Source};
use crate::options::{OnRecord, Options, parse};
use crate::run::{Run, arrow};
use crate::task::{Task, Worker, json, start};

#[derive(FromPyObject)]
#[expect(clippy::large_enum_variant, reason = "there are at most two in a call")]
pub enum Predictions {
    Run(Run),
    Table(Source),
}

impl Predictions {
    /// Without a config, a table goes by the market's own rules.
    fn source(self, market: &market::Market, options: &RecordOptions) -> Result<RecordSource> {
        let (config, days) = (options.config.as_deref().map(Config::read).transpose()?, options.days.resolve()?);
        let mut source = match self {
            Self::Run(run) => RecordSource::of_run(run.0, config.as_ref(), days)?,
            Self::Table(table) => {
                let own = || Config { rules: market.rules().clone(), ..Config::default() };
                RecordSource::of_table(table.0, config.unwrap_or_else(own), days)
            }
        };
        source.change_rules(|rules| options.reading.clone().apply(rules));
        Ok(source)
    }
}

/// Starts work on the predictions, and on the market by their rules.
fn start_on<O: clap::Args, T>(
    predictions: Predictions,
    market: &Market,
    options: Options,
    work: impl FnOnce(&RecordSource, &market::Market, O, &Worker) -> Result<T> + Send + 'static,
) -> PyResult<Task>
where
    T: for<'py> IntoPyObject<'py> + Send + 'static,
{
    let market = market.market.clone();
    start(move |worker| {
        let OnRecord { own, record } = parse(options)?;
        let source = predictions.source(&market, &record)?;
        work(&source, &source.adapt_market(&market, &worker.interrupt())?, own, worker)
    })
}

fn track_record(source: &RecordSource, market: &market::Market, worker: &Worker) -> Result<TrackRecord> {
    source.track_record(market).inspect(|record| record.warnings.iter().for_each(|warning| worker.warn(warning)))
}

/// As JSON and as text, and the charts as JSON.
#[pyfunction]
pub fn evaluate(
    predictions: Predictions,
    market: &Market,
    against: Option<Predictions>,
    options: Options,
) -> PyResult<Task> {
    start_on(predictions, market, options, |source, market, options: EvaluateOptions, worker| {
        let against = against.map(|other| match other {
            Predictions::Run(run) => run.0.track_record(market),
            Predictions::Table(table) => TrackRecord::of_table(market, table.0, None),
        });
        let mut evaluated =
            options.run(&track_record(source, market, worker)?, market, against.transpose()?.as_ref(), true)?;
        if let Some(run) = source.run() {
            options.add_importance(&mut evaluated, run, || Ok(market.clone()), worker);
        }
        Ok((json(&evaluated)?, evaluated.to_string(), json(&figures::of_evaluation(&evaluated.evaluation)?)?))
    })
}

/// The same, then the daily returns and the positions.
#[pyfunction]
pub fn backtest(predictions: Predictions, market: &Market, options: Options) -> PyResult<Task> {
    start_on(predictions, market, options, |source, market, options: TradingOptions, worker| {
        let backtest = track_record(source, market, worker)?.backtest(market, options.resolve()?)?;
        let (returns, positions) = (arrow(backtest.table())?, arrow(backtest.position_table(market))?);
        Ok((json(&backtest)?, backtest.to_string(), json(&figures::of_backtest(&backtest)?)?, returns, positions))
    })
}

/// The page, and the verdict on it.
#[pyfunction]
pub fn report(predictions: Predictions, market: &Market, options: Options) -> PyResult<Task> {
    start_on(predictions, market, options, |source, market, options: ReportOptions, worker| {
        let page = options.run(source, market, worker)?;
        Ok((page.html()?, page.evaluation.verdict))
    })
}

#[pyfunction]
pub fn save_report(html: String, path: PathBuf) -> PyResult<Task> {
    start(move |_| save_page(&html, &path, &[]))
}
