//! Reading a layer's attention weights out for the host: `attention_weights.wgsl`.

use super::relations::with_bias;
use super::{AttentionWeights, Tape};
use crate::gpu::{KernelLaunch, Pool, Tensor};

/// What a layer's forward kernel keeps of its softmax.
#[derive(Clone, Copy)]
pub(super) enum Stored {
    Weights,
    Scores,
    /// With the bias of each head and kind of relation, if there is one.
    EdgeScores(Option<Tensor>),
}

/// One of the things that a softmax weighs.
#[derive(Clone, Copy)]
pub(super) struct AttentionIndex {
    /// Which softmax.
    pub list: u32,
    /// Where the shader finds it.
    pub rows: [u32; 2],
    /// An edge's bits for the kinds of relation.
    pub kinds: u32,
}

impl AttentionIndex {
    pub fn new(list: u32, rows: [u32; 2]) -> Self {
        Self { list, rows, kinds: 0 }
    }
}

/// Does nothing unless the tape explains.
pub(super) fn record_attention_readout(
    tape: &mut Tape,
    layer: &'static str,
    stored: Stored,
    source: Tensor,
    indices: impl FnOnce() -> Vec<AttentionIndex>,
) {
    if tape.explained.is_empty() {
        return;
    }
    let indices = indices();
    let tensor = tape.memory.allocate(Pool::Results, indices.len(), 1);
    let (stored, bias) = match stored {
        Stored::Weights => (0usize, None),
        Stored::Scores => (1, None),
        Stored::EdgeScores(bias) => (2, bias),
    };
    let launch =
        KernelLaunch::new(tape.config.kernel("attention_weights").with("STORED", stored), layer, indices.len())
            .read("source", source)
            .write("output", tensor)
            .set("count", indices.len())
            .set("heads", source.width)
            .set(
                "indices",
                tape.table(indices.iter().flat_map(|&AttentionIndex { rows: [a, b], kinds, .. }| [a, b, kinds, 0])),
            );
    tape.push(with_bias(launch, bias, source.width));
    tape.attention.push(AttentionWeights { layer, tensor, lists: indices.iter().map(|item| item.list).collect() });
}
