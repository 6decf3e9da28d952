//! From a text's tokens to one vector.

use serde::Deserialize;

use super::{Ragged, Tape};
use crate::gpu::{KernelLaunch, Tensor};

/// The modes of `pooling.wgsl`, in its order, under the names that sentence-transformers gives them.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Pooling {
    #[serde(rename = "cls")]
    First,
    #[serde(rename = "max")]
    Max,
    #[serde(rename = "mean")]
    Mean,
    #[serde(rename = "mean_sqrt_len_tokens")]
    Root,
    #[serde(rename = "weightedmean")]
    Weighted,
    #[serde(rename = "lasttoken")]
    Last,
}

/// Writes a row for each text, with the modes side by side. No text may be without tokens.
pub(crate) fn pool(tape: &mut Tape, modes: &[Pooling], texts: &Ragged, tokens: Tensor, output: Tensor) {
    let (offsets, width) = (tape.table(texts.offsets.iter().copied()), tokens.width);
    for (offset, &mode) in modes.iter().enumerate() {
        let launch = KernelLaunch::new(tape.config.kernel("pooling"), "texts", texts.len() * width)
            .read("tokens", tokens)
            .write("output", output.columns(offset * width..(offset + 1) * width))
            .set("count", texts.len())
            .set("width", width)
            .set("mode", mode as u32)
            .set("offsets", offsets)
            .costs(4 * tokens.rows * width, texts.lengths().max().unwrap_or(0));
        tape.push(launch);
    }
}
