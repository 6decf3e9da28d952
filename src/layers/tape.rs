//! Where layers record their launches.

use super::{Dropout, Variable, pointwise_launch};
use crate::gpu::{KernelConfig, KernelLaunch, Memory, Output, Pool, Recording, Tensor, padded_stride, vec4_count};

type Backward = Box<dyn FnOnce(&mut Tape)>;

/// Attention weights that stay in the adapter's memory. Those of one list come in order.
pub(crate) struct AttentionWeights {
    pub layer: &'static str,
    pub tensor: Tensor,
    /// The list of each row.
    pub lists: Vec<u32>,
}

/// The forward pass in the order recorded, then each layer's backward pass, last layer first.
///
/// A variable may have any number of readers, and each may read any part of it. The tape keeps track of which parts of the
/// gradients have been written: the first writer stores, later ones add, and what nobody writes first is cleared.
pub(crate) struct Tape<'a> {
    pub memory: &'a mut Memory,
    pub config: KernelConfig,
    pub training: bool,
    /// The rows whose attention is to be read out, if any.
    pub explained: Vec<u32>,
    pub attention: Vec<AttentionWeights>,
    /// With those, the vectors that the classifier reads, and the offsets of their floats in a row.
    pub vectors: Option<(Tensor, Vec<usize>)>,
    tables: Vec<u32>,
    /// What is set to zero before any launch runs.
    cleared: Vec<Tensor>,
    launches: Vec<KernelLaunch>,
    backward: Vec<Backward>,
    /// The parts of gradients that hold a sum so far.
    initialized: Vec<Tensor>,
}

impl<'a> Tape<'a> {
    pub fn new(memory: &'a mut Memory, config: KernelConfig, training: bool) -> Self {
        memory.release_scratch();
        Self {
            memory,
            config,
            training,
            explained: Vec::new(),
            attention: Vec::new(),
            vectors: None,
            tables: Vec::new(),
            cleared: Vec::new(),
            launches: Vec::new(),
            backward: Vec::new(),
            initialized: Vec::new(),
        }
    }

    /// Adds an index table, and returns where it starts. Shaders may read it four words at a time.
    pub fn table(&mut self, words: impl IntoIterator<Item = u32>) -> u32 {
        let first = self.tables.len() as u32;
        self.tables.extend(words);
        self.tables.resize(self.tables.len().next_multiple_of(4), 0);
        first
    }

    pub fn scratch(&mut self, rows: usize, width: usize) -> Tensor {
        self.allocate(Pool::Scratch, rows, width)
    }

    pub fn allocate(&mut self, pool: Pool, rows: usize, width: usize) -> Tensor {
        self.memory.allocate(pool, rows, padded_stride(width)).columns(0..width)
    }

    /// Allocates rows of `width` vec4s.
    pub fn variable(&mut self, rows: usize, width: usize) -> Variable {
        let both = self.scratch(rows, if self.training { 2 * width } else { width });
        Variable::new(both.columns(0..width), both.columns(width..both.width))
    }

    /// Allocates vectors of these many floats in each row, so that neighbours can be [`joined`](super::joined).
    pub fn allocate_adjacent<const N: usize>(&mut self, rows: usize, floats: [usize; N]) -> [Variable; N] {
        let (all, mut end) = (self.variable(rows, floats.into_iter().map(vec4_count).sum()), 0);
        floats.map(vec4_count).map(|width| {
            end += width;
            all.columns(end - width..end)
        })
    }

    /// Sets a tensor to zero, before any launch of the recording.
    pub fn clear(&mut self, tensor: Tensor) {
        self.cleared.push(tensor);
    }

    /// Dropout at each model's rate in training, and none in prediction.
    pub fn dropout(&self, layer: u32, keys: u32) -> Dropout {
        Dropout { is_enabled: self.training, layer, keys }
    }

    pub fn push(&mut self, launch: KernelLaunch) {
        self.launches.push(launch);
    }

    /// In training, `record` is called to push the layer's backward launches, after those of all later layers.
    pub fn backward(&mut self, record: impl FnOnce(&mut Tape) + 'static) {
        if self.training {
            self.backward.push(Box::new(record));
        }
    }

    /// The gradient that the variable's readers have given it, to be read.
    pub fn get_grad(&mut self, variable: Variable) -> Tensor {
        self.scatter_grad(variable).tensor
    }

    /// Where the next launch gives a gradient to every vec4 of the variable.
    pub fn accumulate_grad(&mut self, variable: Variable) -> Output {
        let first = variable.gradient_output(false);
        if self.initialized.iter().any(|initialized| initialized.overlaps(&first.tensor)) {
            return self.scatter_grad(variable);
        }
        self.initialized.push(first.tensor);
        first
    }

    /// Where the next launch gives a gradient to some of the variable's rows.
    pub fn scatter_grad(&mut self, variable: Variable) -> Output {
        let output = variable.gradient_output(true);
        let outside =
            |pieces: Vec<Tensor>, initialized| pieces.iter().flat_map(|piece| piece.without(initialized)).collect();
        let uninitialized = self.initialized.iter().fold(vec![output.tensor], outside);
        self.initialized.extend(&uninitialized);
        self.cleared.extend(uninitialized);
        output
    }

    pub fn finish(mut self) -> Recording {
        while let Some(record) = self.backward.pop() {
            record(&mut self);
        }
        let launches = self
            .cleared
            .iter()
            .map(|&tensor| pointwise_launch::clear(&self.config, tensor))
            .chain(self.launches)
            .collect();
        Recording::new(launches, self.tables, self.memory)
    }
}
