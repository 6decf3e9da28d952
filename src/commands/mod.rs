//! The options and the steps of each command that the command line and the Python package share.
//!
//! An option's id is its name in Python and in a [`Mention`](crate::Mention).

// The comments on options are their help, and the rest is no public interface.
#![allow(missing_docs)]

/// Copies each option that was given over the setting of the same name.
macro_rules! overrule {
    ($settings:expr, $options:expr, $($name:ident),+) => {
        $(if let Some(value) = $options.$name {
            $settings.$name = value.into();
        })+
    };
}

mod compare;
mod defaults;
mod evaluate;
mod explain;
mod frontend;
mod generate;
mod options;
mod predict;
mod progress;
mod reading;
mod report;
mod trading;
mod train;

pub use compare::CompareOptions;
pub use evaluate::{EvaluateOptions, Evaluated, RecordOptions};
pub use explain::explain;
pub use frontend::{EpochReport, Frontend};
pub use generate::GenerateOptions;
pub use options::{AdapterOptions, DataOptions, DayOptions, ModelOptions};
pub use predict::{PredictOptions, Predicted};
pub use progress::reporter;
pub use reading::{FileOptions, ReadingOptions};
pub use report::ReportOptions;
pub use trading::TradingOptions;
pub use train::{TrainOptions, WalkForwardOptions, train};
