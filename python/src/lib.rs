//! `mansf._core`: the library's commands for the Python package.
//!
//! Each function starts its work on a thread and returns a `Task`, which Python polls. So the GIL is free while the
//! work goes on, Ctrl-C arrives between two polls, and no Python code is ever called from here.

mod market;
mod options;
mod run;
mod scoring;
mod task;

#[pyo3::pymodule]
mod _core {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::market::{Market, Source, generate, inspect, read_folder, read_tables};
    #[pymodule_export]
    use crate::options::{describe_options, reword};
    #[pymodule_export]
    use crate::run::{
        Run, compare, embeddings, explain, open_run, predict, read_market_of, save_run, test_predictions, torch_batch,
        train,
    };
    #[pymodule_export]
    use crate::scoring::{backtest, evaluate, report, save_report};
    #[pymodule_export]
    use crate::task::{Task, adapters};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `mansf` command, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| mansf::cli::run(arguments))
    }
}
