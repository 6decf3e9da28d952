//! The models, as the papers describe them, and what they read.

mod attention;
mod batch;
mod bert;
mod man_sf;
mod needs;
mod settings;
mod stocknet;
mod variant;

pub use attention::Attention;
pub(crate) use attention::AttentionByLayer;
pub(crate) use batch::{Batch, Load, Readings, Resident};
pub(crate) use bert::{Activations, Bert, BertShape, Family};
pub(crate) use needs::{Needs, PostForm, Sampler};
pub use settings::{Model, StockNetSettings};
pub(crate) use stocknet::WORD_VECTORS;
use variant::{Fusion, GraphLayers};
pub use variant::{Published, Variant};

use crate::gpu::{Memory, Tensor};
use crate::layers::{Parameters, Tape};

/// A model that can be trained.
pub(crate) trait Network: Sync {
    /// Records the batch, and returns where its results will be.
    fn record(&self, tape: &mut Tape, market: &Resident, batch: &Batch) -> Tensor;

    /// An upper bound on the rows of those results.
    fn count_result_rows(&self, _market: &Resident, batch: &Batch, _is_training: bool) -> usize {
        batch.labels.len()
    }
}

/// Declares the model's parameters.
pub(crate) fn network(parameters: &mut Parameters, memory: &mut Memory, model: &Model, load: Load) -> Box<dyn Network> {
    if model.name.is_stocknet() {
        Box::new(stocknet::StockNet::new(parameters, memory, model, load))
    } else {
        Box::new(man_sf::ManSf::new(parameters, memory, model, load))
    }
}
