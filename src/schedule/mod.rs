//! The host scheduler: makes a market resident, records each step once, and replays steps.
//!
//! [`Run`](crate::Run) is built on this. Use it directly for a training loop of your own.

mod batching;
mod neighbours;
mod observations;
mod planner;
mod residence;
mod scheduler;
mod setup;
mod store;
#[doc(hidden)]
pub mod tensors;
mod token_ids;
mod work;

pub use observations::{Observations, Observed, PostVectors, Window};
pub(crate) use scheduler::ModelSettings;
pub use scheduler::{Output, Scheduler};
pub(crate) use setup::{Permutations, SchedulerOptions, get_slice_counts};
pub(crate) use store::{PostRows, Rows, Store};
pub use token_ids::{TokenIds, vocabulary};
pub(crate) use work::compute_load;
pub use work::{Work, blocks, prediction_days, random_batches};

pub use crate::layers::{Loss, Optimiser};
pub use crate::models::Attention;
