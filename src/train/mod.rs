//! Training: its settings, folds, epochs and early stopping.
//!
//! The code here fits models and writes no file. What is made of them, from [`Run`] to [`TrackRecord`], lives in `run` and
//! `analysis`, and is public under this module's name.

pub(crate) mod calibration;
pub(crate) mod config;
mod event;
pub(crate) mod fit;
pub(crate) mod fitted;
mod fold;
pub(crate) mod inputs;
pub(crate) mod job;
mod metrics;
pub(crate) mod outcomes;
pub(crate) mod plan;
pub(crate) mod preset;
pub(crate) mod progress;
mod settings;
mod steps;
mod trainer;
mod training;
pub(crate) mod usual;

pub use config::Config;
pub use event::Event;
pub use metrics::{Epoch, Metrics, RankIcs, SeedMetrics};
pub use preset::Preset;
pub use settings::{Prepared, Settings};
pub use training::{StopOn, Training};

pub use crate::analysis::{FeatureImportance, Importance, RecordSource, TrackRecord, Trade};
pub use crate::run::{
    AttendedDay, AttendedPost, AttendedStock, Basis, Destination, Embeddings, Existing, Explainer, Explanation, FORMAT,
    Forecast, Prediction, Run, Stale, Targets, read_weights,
};
