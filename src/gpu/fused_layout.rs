//! How `fused_rows.wgsl` distributes rows and hidden units over a workgroup, for each kernel target.

use super::{Kernel, KernelConfig, KernelLaunch};

/// A GPU's workgroup has at most this many invocations, so that the staged gradients fit 16 KiB of workgroup memory.
const MAX_GPU_INVOCATIONS: usize = 64;
/// With a wider state, a GPU's tile would have too few rows to be worth a pass over the gradients.
const MAX_GPU_WIDTH: usize = 16;
/// A lane of a software adapter holds three times this many blocks of weights at most. Their loop is unrolled.
const MAX_CPU_BLOCKS: usize = 16;

/// The sizes of the fused kernel for one model. Widths are in vec4s.
#[derive(Clone, Copy)]
pub(crate) struct FusedLayout {
    input_width: usize,
    width: usize,
    /// The rows that a workgroup takes at a time.
    pub tile_rows: usize,
    /// The fewest rows that are worth a workgroup, and so a copy of the gradients.
    training_slice_size: usize,
    pub prediction_slice_size: usize,
}

impl FusedLayout {
    /// `None` if the model is too wide for the fused kernel on this target.
    pub fn new(config: &KernelConfig, input_width: usize, width: usize) -> Option<Self> {
        let (fits, tile_rows, training_slice_size, prediction_slice_size) = if config.is_cpu {
            let blocks = input_width * width.div_ceil(config.lanes);
            (config.lanes >= 4 && blocks <= MAX_CPU_BLOCKS, config.lanes, 256, 1024)
        } else {
            let tile_rows = 4 * (MAX_GPU_INVOCATIONS / width).min(16);
            (width <= MAX_GPU_WIDTH, tile_rows, tile_rows, tile_rows)
        };
        fits.then_some(Self { input_width, width, tile_rows, training_slice_size, prediction_slice_size })
    }

    /// A launch with a workgroup for each of `slices`.
    pub fn build_launch(&self, config: &KernelConfig, slices: usize, is_training: bool) -> KernelLaunch {
        let kernel = if config.is_cpu {
            config.with_lanes(Kernel::new("fused_rows", config.lanes), &[])
        } else {
            let invocations = self.tile_rows / 4 * self.width;
            let kernel = Kernel::new("fused_rows", invocations).with("ROW_BLOCKS", self.tile_rows / 4);
            kernel.with("SHARED_MEMORY_SIZE", if is_training { 12 * invocations } else { invocations })
        };
        let (invocations, kernel) = (slices * kernel.workgroup, kernel.with("TRAINING", is_training));
        KernelLaunch::new(kernel.with("INPUT_WIDTH", self.input_width).with("WIDTH", self.width), "all", invocations)
    }

    /// The number of workgroups for training steps of up to `max_rows` rows.
    pub fn count_training_slices(&self, max_rows: usize) -> usize {
        max_rows.next_multiple_of(self.tile_rows) / self.training_slice_size
    }

    /// An upper bound on the loop iterations of one invocation.
    pub fn count_loops(&self, slice_size: usize) -> usize {
        slice_size / self.tile_rows * (3 * self.input_width + 2 * self.width + self.tile_rows)
    }
}
