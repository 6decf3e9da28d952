//! The trained matrices as the kernels hold them, and under the names and shapes that PyTorch gives them.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Pages;
use super::pages::RowGradient;
use crate::gpu::{Engine, KernelConfig, Memory, Pool, Tensor, Vec4, vec4_count};
use crate::{Error, Result};

/// The most copies of one gradient.
const MAX_SLICES: usize = 64;
/// The most rows that one copy sums, which keeps its loop short enough for lavapipe.
const MAX_SLICE_ROWS: usize = 16_384;

/// The fewest rows that are worth a copy of their own.
pub(super) fn min_slice_rows(config: &KernelConfig) -> usize {
    if config.is_cpu { 16 } else { 128 }
}

/// A tensor on the host, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its size along each axis.
    pub shape: Vec<usize>,
    /// Its values.
    pub values: Vec<f32>,
}

/// A model's tensors by name: PyTorch's `state_dict`.
pub type Weights = BTreeMap<String, Array>;

/// A matrix stored [inputs, outputs], padded with zeros to whole vec4s, its bias (if any) in one more row.
///
/// The padding gets a zero gradient, so it stays zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix {
    pub values: Tensor,
    /// `slices` copies, one below the other, that together sum to the gradient.
    pub gradient: Tensor,
    pub slices: usize,
    /// Vec4s of inputs.
    pub k_size: usize,
}

impl Matrix {
    pub fn bias_row(&self) -> Option<usize> {
        (self.values.rows > 4 * self.k_size).then_some(4 * self.k_size)
    }

    fn floats(&self) -> usize {
        4 * self.values.rows * self.values.width
    }
}

/// A matrix's size in vec4s, and whether it has a bias.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub k_size: usize,
    pub columns: usize,
    pub bias: bool,
}

/// What Adam keeps for a matrix.
#[derive(Clone, Copy)]
pub(super) struct Moments {
    pub exp_avg: Tensor,
    pub exp_avg_sq: Tensor,
    /// The moving average of its values, if one is kept.
    pub averages: Option<Tensor>,
    /// False if no kernel writes its gradient, so that only weight decay changes it.
    pub has_gradient: bool,
}

/// The sets of numbers that have the shape of a model's weights.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Weights,
    ExpAvg,
    ExpAvgSq,
    Averages,
}

impl State {
    /// A frozen matrix is its own average, and its gradient of zeros stands in for its moments.
    fn of(self, (matrix, moments): (Matrix, Option<Moments>)) -> Tensor {
        match self {
            Self::Weights => matrix.values,
            Self::ExpAvg => moments.map_or(matrix.gradient, |moments| moments.exp_avg),
            Self::ExpAvgSq => moments.map_or(matrix.gradient, |moments| moments.exp_avg_sq),
            Self::Averages => moments.and_then(|moments| moments.averages).unwrap_or(matrix.values),
        }
    }
}

struct Named {
    name: String,
    shape: Vec<usize>,
    /// It starts uniform within plus or minus this.
    bound: f32,
    /// Where each value lies among the floats of all matrices.
    offsets: Vec<usize>,
}

/// Every matrix of a model.
pub(crate) struct Parameters {
    pub config: KernelConfig,
    /// Each matrix with Adam's moments, unless it is frozen.
    matrices: Vec<(Matrix, Option<Moments>)>,
    named: Vec<Named>,
    summed_rows: usize,
    averaged: bool,
    /// Set if the first launch of each step overwrites all copies of the gradients, which then need no clearing.
    pub(super) overwritten_slices: Option<usize>,
}

impl Parameters {
    pub fn new(config: KernelConfig) -> Self {
        Self {
            config,
            matrices: Vec::new(),
            named: Vec::new(),
            summed_rows: 0,
            averaged: false,
            overwritten_slices: None,
        }
    }

    /// Says whether the matrices get storage for a moving average.
    pub fn averaged(self, averaged: bool) -> Self {
        Self { averaged, ..self }
    }

    /// Says about how many rows a step sums into the gradients of the matrices declared next.
    pub fn summing(&mut self, rows: usize) -> &mut Self {
        self.summed_rows = rows;
        self
    }

    /// Gives every matrix up to `slices` copies of its gradient, all of which each step overwrites.
    pub fn overwrite_gradients(&mut self, slices: usize) {
        self.overwritten_slices = Some(slices);
    }

    /// The number of copies of each gradient. With the widths, they decide the order of every sum over rows.
    pub fn get_slice_counts(&self) -> Vec<usize> {
        self.matrices.iter().map(|(matrix, _)| matrix.slices).collect()
    }

    /// A matrix that kernels compute from trained ones.
    pub(super) fn derived(&self, memory: &mut Memory, layout: Layout) -> Matrix {
        allocate_matrix(memory, layout, self.overwritten_slices.unwrap_or_else(|| self.choose_slice_count(layout)))
    }

    fn choose_slice_count(&self, Layout { k_size, columns, .. }: Layout) -> usize {
        let k_size = k_size.max(1);
        // The sizes here are fixed, and not those of the tuned tile, since they decide the order of the sums.
        let requested = if self.config.is_cpu {
            // Every tile reads a slice's rows again, so they should stay in the cache. The bilinear tensor's inputs
            // are made in registers, and count as no wider than the widest that are read.
            let cached = (self.summed_rows * (k_size.min(128) + columns)).div_ceil(1 << 17);
            cached.max(8usize.div_ceil(k_size.div_ceil(8) * columns.div_ceil(16)))
        } else {
            // That is a few tiles for each core of a large GPU.
            512usize.div_ceil(k_size.div_ceil(16) * columns.div_ceil(16))
        };
        requested.max(self.summed_rows / MAX_SLICE_ROWS).min(self.summed_rows / min_slice_rows(&self.config))
    }

    /// A matrix that Adam trains.
    pub(super) fn trained(&mut self, memory: &mut Memory, layout: Layout) -> Matrix {
        let matrix = self.derived(memory, layout);
        self.add_moments(memory, matrix, true)
    }

    /// A matrix that PyTorch's model has, and that no kernel reads.
    pub(super) fn unused(&mut self, memory: &mut Memory, layout: Layout) -> Matrix {
        let matrix = allocate_matrix(memory, layout, 1);
        self.add_moments(memory, matrix, false)
    }

    fn add_moments(&mut self, memory: &mut Memory, matrix: Matrix, has_gradient: bool) -> Matrix {
        let mut allocate = || memory.allocate(Pool::Optimiser, matrix.values.rows, matrix.values.width);
        let (exp_avg, exp_avg_sq, averages) = (allocate(), allocate(), self.averaged.then(allocate));
        self.matrices.push((matrix, Some(Moments { exp_avg, exp_avg_sq, averages, has_gradient })));
        matrix
    }

    /// Rows to look up, as PyTorch's `Embedding` holds them. They start uniform within plus or minus 1.
    pub fn lookup_table(&mut self, memory: &mut Memory, name: &str, shape: [usize; 2], frozen: bool) -> Pages {
        let layout = Layout { k_size: vec4_count(shape[0]), columns: vec4_count(shape[1]), bias: false };
        // No row is looked up twice in a batch, so one copy of the gradient is enough.
        self.summing(0);
        let matrix = if frozen {
            let matrix = self.derived(memory, layout);
            self.matrices.push((matrix, None));
            matrix
        } else {
            self.trained(memory, layout)
        };
        self.name(name.into(), shape, 1.0, |[row, column]| (row, column));
        let gradient = if frozen { RowGradient::None } else { RowGradient::Parameter(matrix.gradient) };
        Pages { pages: vec![matrix.values], gradient }
    }

    /// The matrices that Adam trains.
    pub(super) fn with_moments(&self) -> impl Iterator<Item = (Matrix, Moments)> {
        self.matrices.iter().filter_map(|&(matrix, moments)| Some((matrix, moments?)))
    }

    /// Names a part of the matrix declared last. `offset` takes an index to its row and column of floats.
    pub(super) fn name<const RANK: usize>(
        &mut self,
        name: String,
        shape: [usize; RANK],
        bound: f32,
        offset: impl Fn([usize; RANK]) -> (usize, usize),
    ) {
        let ((last, _), earlier) = self.matrices.split_last().expect("a matrix is declared before it is named");
        let first: usize = earlier.iter().map(|(matrix, _)| matrix.floats()).sum();
        let offset = |mut flat: usize| {
            let mut index = [0; RANK];
            for (position, size) in index.iter_mut().zip(shape).rev() {
                (*position, flat) = (flat % size, flat / size);
            }
            let (row, column) = offset(index);
            first + row * 4 * last.values.width + column
        };
        let offsets = (0..shape.iter().product()).map(offset).collect();
        self.named.push(Named { name, shape: shape.to_vec(), bound, offsets });
    }

    /// Fresh weights, distributed as PyTorch draws them.
    pub fn initial(&self, seed: u32) -> Weights {
        let mut random = ChaCha8Rng::seed_from_u64(seed.into());
        self.collect(|named, _| if named.bound > 0.0 { random.random_range(-named.bound..named.bound) } else { 0.0 })
    }

    fn collect(&self, mut value: impl FnMut(&Named, usize) -> f32) -> Weights {
        let mut array = |named: &Named| {
            let values = named.offsets.iter().map(|&offset| value(named, offset)).collect();
            (named.name.clone(), Array { shape: named.shape.clone(), values })
        };
        self.named.iter().map(&mut array).collect()
    }

    /// The floats of all matrices, from named tensors.
    fn pack(&self, weights: &Weights) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; self.matrices.iter().map(|(matrix, _)| matrix.floats()).sum()];
        for Named { name, shape, offsets, .. } in &self.named {
            let array = weights.get(name).ok_or_else(|| Error::Setting(format!("the weights have no {name}")))?;
            if array.shape != *shape || array.values.len() != offsets.len() {
                let found = &array.shape;
                return Err(Error::Setting(format!("the weights' {name} is {found:?}, and the model's {shape:?}")));
            }
            offsets.iter().zip(&array.values).for_each(|(&offset, &value)| floats[offset] = value);
        }
        Ok(floats)
    }

    /// Gives the first slots these weights, and all slots an optimiser that has seen nothing.
    pub fn write(&self, engine: &Engine, weights: &[Weights]) -> Result<()> {
        engine.clear_pool(Pool::Optimiser)?;
        let states = if self.averaged { &[State::Weights, State::Averages][..] } else { &[State::Weights] };
        weights.iter().enumerate().try_for_each(|(slot, weights)| self.write_states(engine, slot, states, weights))
    }

    pub fn write_states(&self, engine: &Engine, slot: usize, states: &[State], values: &Weights) -> Result<()> {
        let mut rest = &self.pack(values)?[..];
        for &entry in &self.matrices {
            let floats;
            (floats, rest) = rest.split_at(entry.0.floats());
            states.iter().for_each(|state| engine.write(state.of(entry), slot, floats));
        }
        Ok(())
    }

    pub fn read(&self, engine: &Engine, slots: &[usize], state: State) -> Result<Vec<Weights>> {
        let tensors = Vec::from_iter(self.matrices.iter().map(|&entry| state.of(entry)));
        engine.map_slots(&tensors, slots, |_, matrices| {
            let floats = matrices.concat().into_flattened();
            self.collect(|_, offset| floats[offset])
        })
    }

    /// Reads and clears the gradients that have built up since Adam last ran.
    pub fn take_gradients(&self, engine: &Engine, slot: usize) -> Result<Weights> {
        let mut floats = Vec::new();
        for (matrix, _) in &self.matrices {
            let copies: Vec<Vec4> = engine.read(&[matrix.gradient], slot)?;
            let size = 4 * copies.len() / matrix.slices;
            floats.extend((0..size).map(|at| copies.as_flattened()[at..].iter().step_by(size).sum::<f32>()));
            engine.write(matrix.gradient, slot, &vec![Vec4::default(); copies.len()]);
        }

        Ok(self.collect(|_, offset| floats[offset]))
    }
}

fn allocate_matrix(memory: &mut Memory, Layout { k_size, columns, bias }: Layout, max_slices: usize) -> Matrix {
    let rows = 4 * k_size + usize::from(bias);
    let slices = max_slices.min(MAX_SLICES).min(memory.max_rows(columns) / rows).max(1);
    let values = memory.allocate(Pool::Parameters, rows, columns);
    Matrix { values, gradient: memory.allocate(Pool::Optimiser, slices * rows, columns), slices, k_size }
}

/// The vec4s of vectors that lie side by side, each padded to whole vec4s.
pub(super) fn joined_width(widths: &[usize]) -> usize {
    widths.iter().map(|&width| vec4_count(width)).sum()
}

/// Where a float of such vectors lies, given its index without the padding.
pub(super) fn padded_offset(widths: &[usize], mut index: usize) -> usize {
    let mut first = 0;
    for &width in widths {
        if index < width {
            break;
        }
        (first, index) = (first + 4 * vec4_count(width), index - width);
    }
    first + index
}

/// PyTorch's bound for a layer with this many inputs.
pub(super) fn fan_in_bound(inputs: usize) -> f32 {
    (inputs as f32).sqrt().recip()
}

/// The bound of Glorot's initialisation.
pub(super) fn xavier_bound(inputs: usize, outputs: usize) -> f32 {
    (6.0 / (inputs + outputs) as f32).sqrt()
}
