//! Launches for `linear.wgsl` and `weight_gradient.wgsl`, from which other layers are built.

use std::ops::Range;

use super::parameters::{Matrix, min_slice_rows};
use crate::gpu::{KernelConfig, KernelLaunch, NONE, Output, Tensor};

/// What a product goes through before it is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Activation {
    Identity,
    Gelu,
    Tanh,
    Relu,
    /// Only graph attention applies it.
    Elu,
}

/// `output = activation(source x weights + bias)`.
pub(super) struct Matmul {
    pub source: Tensor,
    pub weights: Tensor,
    pub output: Output,
    pub activation: Activation,
    /// Whether the weights are transposed, as in a backward pass. There is then no bias.
    pub transposed: bool,
    pub rows: usize,
    /// A table that picks the source's rows, or [`NONE`].
    pub source_rows: u32,
    /// A table of the output's rows, or [`NONE`].
    pub output_rows: u32,
}

impl Matmul {
    /// Weights with one row more than the source has floats end in a bias.
    pub fn new(source: Tensor, weights: Tensor, output: Output) -> Self {
        let (activation, rows) = (Activation::Identity, output.tensor.rows);
        Self { source, weights, output, activation, transposed: false, rows, source_rows: NONE, output_rows: NONE }
    }

    /// The gradient of a product's source, from that of its output.
    pub fn back(grad_output: Tensor, weights: Tensor, gradient: Output) -> Self {
        Self { transposed: true, rows: grad_output.rows, ..Self::new(grad_output, weights, gradient) }
    }

    pub fn launch(self, config: &KernelConfig, label: &str) -> KernelLaunch {
        let (k_size, columns) = (self.source.width, self.output.tensor.width);
        let has_bias = !self.transposed && self.weights.rows > 4 * k_size;
        let label = if self.transposed { &format!("{label} back") } else { label };
        (config.linear_launch(label, [self.rows, columns], k_size))
            .with("TRANSPOSE_B", self.transposed)
            .with("GELU", self.activation == Activation::Gelu)
            .with("TANH", self.activation == Activation::Tanh)
            .with("RELU", self.activation == Activation::Relu)
            .read("source", self.source)
            .read("weights", self.weights)
            .store_or_accumulate("output", self.output)
            .set("rows", self.rows)
            .set("k_size", k_size)
            .set("columns", columns)
            .set("bias_row", if has_bias { 4 * k_size } else { NONE as usize })
            .set("source_rows", self.source_rows)
            .set("output_rows", self.output_rows)
            .costs(16 * self.rows * k_size * columns, 4 * k_size)
    }
}

/// Adds `input^T x grad_output` to a matrix's gradient, and `grad_output`'s sum to its bias's.
pub(super) struct WeightGradient {
    pub input: Tensor,
    pub grad_output: Tensor,
    pub matrix: Matrix,
    /// The matrix's columns that `grad_output` belongs to.
    pub columns: Range<usize>,
    pub bias: bool,
    /// How many rows at the start have a zero input.
    pub zero_rows: usize,
    /// A table that picks the input's rows, or [`NONE`].
    pub input_rows: u32,
    pub structure: Structure,
    /// Whether it overwrites the gradient, which is otherwise what Adam has cleared and other launches have added to.
    pub overwrites: bool,
}

/// How a matrix's rows go with the input.
#[derive(Clone, Copy)]
pub(super) enum Structure {
    Dense,
    /// Each vec4 of the input goes only with its own share of the gradient's columns.
    Diagonal,
    /// The matrix reads the outer product of a row of this tensor and a row of the input, or the input alone if it is
    /// no taller than that.
    Outer(Tensor),
}

impl WeightGradient {
    pub fn new(input: Tensor, grad_output: Tensor, matrix: Matrix) -> Self {
        let (columns, structure) = (0..matrix.values.width, Structure::Dense);
        Self {
            input,
            grad_output,
            matrix,
            columns,
            bias: true,
            zero_rows: 0,
            input_rows: NONE,
            structure,
            overwrites: false,
        }
    }

    /// For an input of zeros, which leaves only the sum of `grad_output`'s rows.
    pub fn of_bias(grad_output: Tensor, matrix: Matrix) -> Self {
        Self { zero_rows: grad_output.rows, ..Self::new(grad_output, grad_output, matrix) }
    }

    /// The copies of the gradient that it writes, and the rows of `grad_output` that go to each.
    pub fn slices(&self, config: &KernelConfig) -> (usize, usize) {
        let rows = self.grad_output.rows;
        let max_count = self.matrix.slices.min(rows.div_ceil(min_slice_rows(config))).max(1);
        let size = rows.div_ceil(max_count).next_multiple_of(4).max(4);
        (rows.div_ceil(size), size)
    }

    pub fn launch(self, config: &KernelConfig, label: &str) -> KernelLaunch {
        let Self { input, grad_output, matrix, .. } = self;
        let (rows, k_size, columns, output_width) =
            (grad_output.rows, matrix.k_size, grad_output.width, self.columns.len());
        let (slices, slice_size) = self.slices(config);
        let launch = config.matmul_launch(
            "weight_gradient",
            label,
            config.tiles.gradient,
            [(4 * k_size).max(1), columns],
            slices,
        );
        let launch = match self.structure {
            Structure::Outer(scale) => launch.with("SCALED", input.width).read("scale", scale),
            Structure::Dense | Structure::Diagonal => launch,
        };
        (launch.with("TRANSPOSE_A", true).with("COLUMN_SUMS", true))
            .read("input", input)
            .read("grad_output", grad_output)
            .write("output", matrix.gradient.columns(self.columns))
            .set("rows", rows)
            .set("zero_rows", self.zero_rows)
            .set("input_rows", self.input_rows)
            .set("k_size", k_size)
            .set("columns", columns)
            .set("slice_size", slice_size)
            .set("copy_rows", matrix.values.rows)
            .set("bias_row", matrix.bias_row().filter(|_| self.bias).unwrap_or(NONE as usize))
            .set("diagonal", if matches!(self.structure, Structure::Diagonal) { output_width } else { 0 })
            .set("accumulates", !self.overwrites)
            .costs(16 * (rows - self.zero_rows) * k_size * output_width, slice_size / if config.is_cpu { 4 } else { 1 })
    }
}
