//! Layer normalisation with a pretrained gain and bias.

use super::{Frozen, Tape};
use crate::Result;
use crate::gpu::{KernelConfig, KernelLaunch, Tensor};

/// Invocations that share a row on a GPU: enough to load whole cache lines, and few enough to add up in turn.
const SPLIT_COUNT: usize = 16;

pub(crate) struct LayerNorm {
    affine: Tensor,
    epsilon: f32,
}

impl LayerNorm {
    /// `width` is a multiple of four.
    pub fn new(frozen: &mut Frozen, module: &str, width: usize, epsilon: f32) -> Result<Self> {
        let rows = frozen.checkpoint.weight_and_bias(&format!("{module}.LayerNorm"), &[width])?;
        Ok(Self { affine: frozen.matrix(2, width, |row, column| rows[row][column]), epsilon })
    }

    /// Normalises each row in place.
    pub fn apply(&self, tape: &mut Tape, rows: Tensor) {
        tape.push(self.launch(&tape.config, "layer_norm", rows, rows.rows));
    }

    /// A launch for a shader that imports `norm`, which writes `count` rows of `output`.
    pub(super) fn launch(
        &self,
        config: &KernelConfig,
        shader: &'static str,
        output: Tensor,
        count: usize,
    ) -> KernelLaunch {
        let split_count = config.split_count(SPLIT_COUNT, 1);
        let kernel = config.reduction_kernel(shader, split_count).with("SPLIT_COUNT", split_count);
        KernelLaunch::new(kernel, "tokens", count * split_count)
            .read("affine", self.affine)
            .write("output", output)
            .set("count", count)
            .set("width", output.width)
            .float("epsilon", self.epsilon)
            .costs(12 * count * output.width, 2 * output.width.div_ceil(split_count) + split_count)
    }
}
