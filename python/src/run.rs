//! Training, and what a run makes of a market.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use mansf::commands::{
    AdapterOptions, CompareOptions, Frontend, PredictOptions, ReadingOptions, TrainOptions, WalkForwardOptions,
    reporter,
};
use mansf::market::{self, Table};
use mansf::report::{figures, heat_map};
use mansf::schedule::tensors::Values;
use mansf::train::Prediction;
use mansf::{Error, Result, Targets};
use pyo3::prelude::*;
use serde_json::json;

use crate::market::{Market, Source};
use crate::options::{DaysAndAdapter, OnMarket, Options, parse};
use crate::task::{Task, Worker, json, start};

/// A run that is wholly in memory.
#[pyclass(frozen, from_py_object, module = "mansf._core")]
#[derive(Clone)]
pub struct Run(pub mansf::Run);

/// A tensor's NumPy type, shape and bytes.
type Tensor = (&'static str, Vec<usize>, Vec<u8>);

pub fn arrow(table: Table) -> Result<PyArrowType<RecordBatch>> {
    table.batch().map(PyArrowType)
}

/// With its settings and scores, as JSON.
fn described(run: mansf::Run) -> Result<(Run, String)> {
    let run = run.in_memory()?;
    let about = json!({
        "config": run.config,
        "metrics": run.metrics,
        "folds": run.folds(),
        "text": run.metrics.to_string(),
        "charts": figures::of_run(&run)?,
    });
    Ok((Run(run), about.to_string()))
}

/// Starts work on the market as the run reads it.
fn start_on<O: clap::Args, T>(
    Run(mut run): Run,
    market: &Market,
    options: Options,
    work: impl FnOnce(&mansf::Run, &market::Market, O, &Worker) -> Result<T> + Send + 'static,
) -> PyResult<Task>
where
    T: for<'py> IntoPyObject<'py> + Send + 'static,
{
    let market = market.market.clone();
    start(move |worker| {
        let OnMarket { own, reading } = parse(options)?;
        reading.apply(&mut run.config.rules);
        work(&run, &run.adapt_market(&market, &worker.interrupt())?, own, worker)
    })
}

#[pyfunction]
pub fn train(market: &Market, options: Options, walks_forward: bool) -> PyResult<Task> {
    let market = market.market.clone();
    start(move |worker| match walks_forward {
        true => described(parse::<WalkForwardOptions>(options)?.run(Some(&market), worker)?.0),
        false => described(parse::<TrainOptions>(options)?.run(Some(&market), worker)?.0),
    })
}

/// The table as JSON and as text. A job that fails is a warning, unless all do.
#[pyfunction]
pub fn compare(market: &Market, options: Options, has_callback: bool) -> PyResult<Task> {
    let market = market.market.clone();
    start(move |worker| {
        let (table, mut outcomes) = parse::<CompareOptions>(options)?.run(Some(&market), has_callback, worker)?;
        if outcomes.iter().all(Result::is_err) {
            outcomes.pop().transpose()?;
        }
        outcomes
            .into_iter()
            .filter_map(Result::err)
            .for_each(|error| worker.warn(&format!("a job has failed: {error}")));
        Ok((json(&table)?, table.to_string()))
    })
}

#[pyfunction]
pub fn open_run(folder: PathBuf) -> PyResult<Task> {
    start(move |_| described(mansf::Run::open(&folder)?))
}

#[pyfunction]
pub fn save_run(run: Run, folder: PathBuf, overwrite: bool) -> PyResult<Task> {
    start(move |_| run.0.save(&folder, overwrite))
}

#[pyfunction]
pub fn test_predictions(run: Run) -> PyResult<Task> {
    start(move |_| arrow(Prediction::table(&run.0.test_predictions()?)))
}

/// The market in `folder`, or else in the one that the run was trained on.
#[pyfunction]
pub fn read_market_of(mut run: Run, folder: Option<PathBuf>, options: Options) -> PyResult<Task> {
    start(move |_| {
        parse::<ReadingOptions>(options)?.apply(&mut run.0.config.rules);
        run.0.read_market(folder.as_deref()).map(Market::from)
    })
}

#[pyfunction]
pub fn predict(run: Run, market: &Market, holdings: Option<Source>, options: Options) -> PyResult<Task> {
    start_on(run, market, options, |run, market, options: PredictOptions, worker| {
        let holdings = holdings.map(|table| market.holdings_from(table.0)).transpose()?;
        arrow(options.run(run, market, holdings, worker)?.table())
    })
}

/// As JSON, as text and as a PNG.
#[pyfunction]
pub fn explain(run: Run, market: &Market, ticker: String, date: Option<String>, options: Options) -> PyResult<Task> {
    start_on(run, market, options, move |run, market, adapter: AdapterOptions, worker| {
        let date =
            date.map(|date| date.parse()).transpose().map_err(|error| Error::Setting(format!("`date`: {error}")))?;
        let explanation = mansf::commands::explain(run, market, &ticker, date, &adapter, worker)?;
        Ok((json(&explanation)?, explanation.to_string(), heat_map(&explanation)?))
    })
}

/// The vectors, the attention to neighbours, and the attention to posts.
#[pyfunction]
pub fn embeddings(run: Run, market: &Market, options: Options) -> PyResult<Task> {
    start_on(run, market, options, |run, market, DaysAndAdapter { days, adapter }, worker| {
        let gpu = adapter.open(worker)?;
        let all = run.explainer(&gpu, market, reporter(&run.config.training, worker))?.embeddings(days.resolve()?)?;
        Ok((arrow(all.table())?, arrow(all.neighbour_table())?, arrow(all.post_table())?))
    })
}

/// The windows, their tensors, and the weights of the seed at this place.
#[pyfunction]
pub fn torch_batch(run: Run, market: &Market, seed: usize, options: Options) -> PyResult<Task> {
    start_on(run, market, options, move |run, market, DaysAndAdapter { days, adapter }, worker| {
        let (gpu, targets) = (adapter.open(worker)?, days.resolve()?.unwrap_or(Targets::Tomorrow));
        let mut batch = run.torch_batch(&gpu, market, targets, reporter(&run.config.training, worker))?;
        let inputs = batch.tensors.iter().map(|tensor| {
            let kind = if matches!(tensor.values, Values::Floats(_)) { "float32" } else { "int32" };
            (tensor.name, (kind, tensor.shape(), tensor.bytes().to_vec()))
        });
        let weights = batch.weights.swap_remove(seed).into_iter().map(|(name, array)| {
            (name, ("float32", array.shape, array.values.into_iter().flat_map(f32::to_ne_bytes).collect()))
        });
        Ok((arrow(batch.windows)?, BTreeMap::<_, Tensor>::from_iter(inputs), BTreeMap::<_, Tensor>::from_iter(weights)))
    })
}
