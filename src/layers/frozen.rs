//! Pretrained weights, laid out for the kernels.

use crate::Result;
use crate::gpu::{Engine, Memory, Pool, Tensor, padded_stride, vec4_count};

/// A trained model's tensors.
pub(crate) trait Checkpoint {
    /// The values of the tensor with this name in PyTorch, which must have this shape.
    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>>;

    /// A module's weight, which has this shape, and its bias.
    fn weight_and_bias(&self, module: &str, shape: &[usize]) -> Result<[Vec<f32>; 2]> {
        Ok([self.tensor(&format!("{module}.weight"), shape)?, self.tensor(&format!("{module}.bias"), &shape[..1])?])
    }
}

/// Weights that are allocated in a memory plan, and wait for its buffers.
pub(crate) struct Frozen<'a> {
    pub checkpoint: &'a dyn Checkpoint,
    pub memory: Memory,
    uploads: Vec<(Tensor, Vec<f32>)>,
}

impl<'a> Frozen<'a> {
    pub fn new(checkpoint: &'a dyn Checkpoint, memory: Memory) -> Self {
        Self { checkpoint, memory, uploads: Vec::new() }
    }

    /// Allocates a matrix whose entries `value` gives by row and column.
    pub(super) fn matrix(&mut self, rows: usize, columns: usize, value: impl Fn(usize, usize) -> f32) -> Tensor {
        let whole = self.memory.allocate(Pool::Parameters, rows, padded_stride(vec4_count(columns)));
        let mut values = vec![0.0; rows * 4 * whole.width];
        for (row, floats) in values.chunks_mut(4 * whole.width).enumerate() {
            floats[..columns].iter_mut().enumerate().for_each(|(column, float)| *float = value(row, column));
        }
        self.uploads.push((whole, values));
        whole.columns(0..vec4_count(columns))
    }

    pub fn upload(self, engine: &Engine) -> Result<()> {
        self.uploads.into_iter().try_for_each(|(tensor, values)| {
            engine.write(tensor, 0, &values);
            engine.flush()
        })
    }
}
