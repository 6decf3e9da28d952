//! Tables and markets.

use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use mansf::commands::{DataOptions, GenerateOptions};
use mansf::market::{self, Tables, synthetic};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::options::{Options, parse};
use crate::task::{Task, Worker, json, start};

/// A table in memory, or a file.
#[pyclass(frozen, from_py_object, module = "mansf._core")]
#[derive(Clone)]
pub struct Source(pub market::Source);

#[pymethods]
impl Source {
    /// Takes the batches of an Arrow C stream, without copying them. `label` is the ticker of a table without one.
    #[staticmethod]
    fn stream(name: &str, table: PyArrowType<arrow_pyarrow::Table>, label: Option<String>) -> PyResult<Self> {
        let (mut batches, schema) = table.0.into_inner();
        // A table without rows has no batch to tell its columns.
        batches.push(RecordBatch::new_empty(schema));
        let source =
            market::Source::batches(name, batches).map_err(|error| PyValueError::new_err(error.to_string()))?;
        Ok(Self(source.labelled(label)))
    }

    #[staticmethod]
    fn file(path: PathBuf, label: Option<String>) -> Self {
        Self(market::Source::file(path).labelled(label))
    }
}

/// A market that stays resident.
#[pyclass(frozen, module = "mansf._core")]
pub struct Market {
    pub market: market::Market,
    process: u32,
}

impl From<market::Market> for Market {
    fn from(market: market::Market) -> Self {
        Self { market, process: std::process::id() }
    }
}

impl Drop for Market {
    /// A forked child must not free buffers through its parent's driver, whose threads it lacks.
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.market.clone());
        }
    }
}

#[pymethods]
impl Market {
    fn tickers(&self) -> Vec<String> {
        self.market.tickers().to_vec()
    }

    fn dates(&self) -> Vec<String> {
        self.market.dates().iter().map(ToString::to_string).collect()
    }

    /// Its numbers of posts and of linked pairs.
    fn counts(&self) -> (usize, usize) {
        (self.market.posts().len(), self.market.edges().len())
    }

    fn release(&self) -> PyResult<Task> {
        let market = self.market.clone();
        start(move |_| {
            market.release();
            Ok(())
        })
    }
}

fn read(tables: Tables, options: Options, worker: &Worker) -> mansf::Result<Market> {
    parse::<DataOptions>(options)?.read(tables, worker).map(Market::from)
}

#[pyfunction]
pub fn read_folder(folder: PathBuf, options: Options) -> PyResult<Task> {
    start(move |worker| read(Tables::find(&folder)?, options, worker))
}

#[pyfunction]
pub fn read_tables(
    name: PathBuf,
    prices: Vec<Source>,
    posts: Vec<Source>,
    features: Option<Source>,
    relations: Option<Source>,
    companies: Option<Source>,
    options: Options,
) -> PyResult<Task> {
    let [prices, posts] = [prices, posts].map(|tables| tables.into_iter().map(|table| table.0).collect());
    let [features, relations, companies] = [features, relations, companies].map(|table| table.map(|table| table.0));
    let tables = Tables { name, prices, posts, features, relations, companies, ..Tables::default() };
    start(|worker| read(tables, options, worker))
}

/// What `mansf inspect` prints, as JSON and as text.
#[pyfunction]
pub fn inspect(market: &Market, options: Options) -> PyResult<Task> {
    let market = market.market.clone();
    start(move |worker| {
        let summary = parse::<DataOptions>(options)?.prepare(Some(&market), None, |_| {}, worker)?.market.summary();
        Ok((json(&summary)?, summary.to_string()))
    })
}

#[pyfunction]
pub fn generate(folder: PathBuf, options: Options) -> PyResult<Task> {
    start(move |_| json(&synthetic::generate(&folder, &parse::<GenerateOptions>(options)?.recipe())?))
}
