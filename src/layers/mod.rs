//! The layers. Each records its forward and backward jobs on a [`Tape`], for the shaders of the same name.

mod adam;
mod bilinear;
mod classifier;
mod dense;
mod embedding;
mod encoder;
mod frozen;
mod gat;
mod layer_norm;
mod linear;
mod parameters;
mod pooling;
mod ragged;
mod self_attention;
mod tape;

pub(crate) use adam::adam;
pub(crate) use bilinear::Bilinear;
pub(crate) use classifier::Classifier;
pub(crate) use dense::Dense;
pub(crate) use embedding::Embedding;
pub(crate) use encoder::{Encoder, Pages};
pub(crate) use frozen::{Checkpoint, Frozen};
pub(crate) use gat::{Gat, Neighbours, Nodes};
pub(crate) use layer_norm::LayerNorm;
pub(crate) use linear::Finish;
pub(crate) use parameters::Parameters;
pub use parameters::{Array, Weights};
pub(crate) use pooling::{Pooling, pool};
pub(crate) use ragged::Ragged;
pub(crate) use self_attention::SelfAttention;
pub(crate) use tape::{Dropout, Tape, Value};
