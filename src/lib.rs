//! Next-day stock movement from prices, social-media posts and company relations, by MAN-SF and StockNet in WGSL.
//!
//! ```
//! use mansf::market::{Market, Rules, synthetic};
//! use mansf::{Gpu, Model, Run, Targets, Training};
//! # let scratch = tempfile::tempdir()?;
//! # let (data, out) = (scratch.path().join("data"), scratch.path().join("run"));
//! # synthetic::generate(&data, &synthetic::Recipe { stocks: 8, days: 60, ..Default::default() })?;
//!
//! let gpu = Gpu::open()?;
//! let market = Market::read(&data, &Rules::default())?;
//! let training = Training { epochs: 2, ..Training::default() };
//! let run = Run::train(&gpu, &market, &Model::default(), &training, |_event| {})?;
//! run.save(&out, false)?;
//! println!("test MCC {:.3}", run.metrics.test.mcc);
//! for prediction in run.predict(&gpu, &market, Targets::Tomorrow)? {
//!     println!("{} {:.3}", prediction.ticker, prediction.p_up);
//! }
//! # assert_eq!(Run::open(&out)?.metrics, run.metrics);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Run::train_in`] keeps a checkpoint on the way, and [`Run::track_record`] leads to scores and backtests. For a
//! training loop of your own, [`schedule::Scheduler`] takes any sets of windows as steps. Modules that are hidden from
//! these pages serve the command, the Python package and the tests, and may change in any release.

#![warn(missing_docs)]

#[macro_use]
mod named;

mod analysis;
#[doc(hidden)]
pub mod bench;
mod cache_folder;
pub mod check;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod commands;
pub mod compare;
mod error;
pub mod evaluate;
pub mod gpu;
mod grid;
mod hash_map;
mod http;
mod interrupt;
mod layers;
mod limits;
pub mod market;
mod mention;
mod models;
mod numbers;
mod panics;
pub mod report;
mod run;
pub mod schedule;
pub mod sentence;
mod sources;
mod table;
#[doc(hidden)]
pub mod text;
pub mod train;

pub use error::{Error, Result};
pub use gpu::Gpu;
pub use grid::Grid;
pub use interrupt::Interrupt;
pub use layers::{Array, Weights};
pub use mention::Mention;
pub use models::{Model, Published, StockNetSettings, Variant};
pub use run::{Run, Targets};
pub use train::Training;
