//! `x = ReLU(q^T W c + b)`: `bilinear.wgsl` and `bilinear_finish.wgsl`, and `collapse_*.wgsl` for the rows that share
//! one c.

use super::matmul::{Structure, WeightGradient};
use super::parameters::{Layout, Matrix, fan_in_bound};
use super::{Dropout, Parameters, Tape, Variable};
use crate::gpu::{ActivationBackward, KernelLaunch, Memory, Output, Pool, Tensor, vec4_count};

const LABEL: &str = "fusion";
/// A GPU cuts the sum over q into this many parts, since a step's rows alone would leave most of it idle.
const PARTS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Bilinear {
    /// Row `4 width i + j` holds W_ij for every output.
    tensor: Matrix,
    /// The tensor times the shared c.
    collapsed: Matrix,
    width: usize,
}

/// Rows that go through one of the two matrices. For the collapsed one, the vector is q.
#[derive(Clone, Copy)]
struct Contraction {
    matrix: Matrix,
    q: Variable,
    vector: Variable,
    x: Variable,
}

impl Bilinear {
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, name: &str, hidden: usize) -> Self {
        let (width, bound) = (vec4_count(hidden), fan_in_bound(hidden));
        let layout = |k_size| Layout { k_size, columns: width, bias: true };
        let tensor = parameters.trained(memory, layout(4 * width * width));
        parameters.name(format!("{name}.weight"), [hidden; 3], bound, |[out, i, j]| (4 * width * i + j, out));
        parameters.name(format!("{name}.bias"), [hidden], bound, |[out]| (16 * width * width, out));
        Self { tensor, collapsed: parameters.derived(memory, layout(width)), width }
    }

    /// x, and x after dropout. The last `shared_rows` rows of q all go with the last row of c.
    pub fn fuse(
        &self,
        tape: &mut Tape,
        q: Variable,
        c: Variable,
        shared_rows: usize,
        dropout: Dropout,
    ) -> (Variable, Variable) {
        let (rows, width) = (q.data.rows, self.width);
        let unshared_rows = rows - shared_rows;
        // Both have the gradient of the ReLU's argument. A dropped unit is zero, as is one that the ReLU has cut.
        let all = tape.scratch(rows, if tape.training { 3 * width } else { 2 * width });
        let variable = |first: usize, activation: ActivationBackward| {
            Variable::new(all.columns(first..first + width), all.columns(2 * width..all.width))
                .with_activation_backward(activation)
        };
        let after_dropout = if dropout.is_enabled { ActivationBackward::ReluDropout } else { ActivationBackward::Relu };
        let (x, dropped) = (variable(0, ActivationBackward::Relu), variable(width, after_dropout));

        // In this order, the two weight gradients share a dispatch before `collapse_backward`.
        let parts = [
            (self.collapsed, unshared_rows..rows, q.rows(unshared_rows..rows)),
            (self.tensor, 0..unshared_rows, c.rows(0..unshared_rows)),
        ];
        for (matrix, rows, vector) in parts.into_iter().filter(|part| !part.1.is_empty()) {
            let part = Contraction { matrix, q: q.rows(rows.clone()), vector, x: x.rows(rows.clone()) };
            if rows.start == unshared_rows {
                self.collapse(tape, c.rows(unshared_rows..unshared_rows + 1), part);
            }
            let sums = part.record(tape);
            let finish = (tape.config.span_launch("bilinear_finish", LABEL, [rows.len(), width]))
                .read("terms", sums)
                .read("bias", self.tensor.values.rows(4 * self.tensor.k_size..self.tensor.values.rows))
                .write("output", part.x.data)
                .write("dropped", dropped.data.rows(rows.clone()))
                .set("parts", sums.rows / rows.len());
            tape.push(dropout.apply(finish.costs(4 * sums.rows * width, PARTS), rows.start));
        }
        (x, dropped)
    }

    /// Computes the collapsed matrix for `part`, and passes its gradient on to the tensor and to c.
    fn collapse(&self, tape: &mut Tape, c: Variable, part: Contraction) {
        let Self { tensor, collapsed, width } = *self;
        let (config, units) = (tape.config, 4 * width);
        let forward = (config.sum_launch("collapse_forward", LABEL, [units, width], units))
            .read("terms", tensor.values)
            .read("vector", c.data)
            .write("output", collapsed.values);
        tape.push(forward.costs(units * units * units, units));
        tape.backward(move |tape| {
            let (slices, _) = part.weight_gradient(tape).slices(&config);
            let (grad_c, invocations) =
                (tape.allocate(Pool::Bulk, units, width), (units + 1) * width * config.slices(width));
            let backward = KernelLaunch::new(config.slice_kernel("collapse_backward", width, 1), LABEL, invocations)
                .read("terms", collapsed.gradient)
                .read("weights", tensor.values)
                .write("gradient", tensor.gradient)
                .read("vector", c.data)
                .write("output", grad_c)
                .set("slices", slices);
            tape.push(backward.costs(2 * units * units * units, slices + width));
            sum_parts(tape, grad_c, c);
        });
    }
}

impl Contraction {
    fn depth(&self) -> usize {
        self.matrix.k_size / self.q.data.width
    }

    /// Returns the parts of the products, one below the other.
    fn record(self, tape: &mut Tape) -> Tensor {
        let (sums, launch) = self.product(tape, self.vector.data);
        tape.push(launch);
        tape.backward(move |tape| {
            let grad_output = tape.get_grad(self.x);
            let (grad_vector, launch) = self.product(tape, grad_output);
            let tiles_across = grad_output.width.div_ceil(tape.config.tiles.bilinear.columns());
            let grad_q = tape.allocate(
                Pool::Bulk,
                if self.depth() > 1 { tiles_across * grad_output.rows } else { 0 },
                grad_output.width,
            );
            tape.push(launch.with("TRANSPOSE_B", true).read("other", self.vector.data).write("grad_scale", grad_q));
            sum_parts(tape, grad_vector, self.vector);
            if self.depth() > 1 {
                sum_parts(tape, grad_q, self.q);
            }
            let weight_gradient = self.weight_gradient(tape).launch(&tape.config, LABEL);
            tape.push(weight_gradient);
        });
        sums
    }

    fn product(&self, tape: &mut Tape, vector: Tensor) -> (Tensor, KernelLaunch) {
        let (config, depth, rows, width) = (tape.config, self.depth(), vector.rows, vector.width);
        let part_width = depth.div_ceil(4 * if config.is_cpu { 1 } else { PARTS });
        let parts = depth.div_ceil(4 * part_width);
        let sums = tape.allocate(Pool::Bulk, parts * rows, width);
        let launch = (config.matmul_launch("bilinear", LABEL, config.tiles.bilinear, [rows, width], parts))
            .with("WIDTH", width)
            .read("weights", self.matrix.values)
            .read("vector", vector)
            .read("scale", self.q.data)
            .store_or_accumulate("output", Output::store(sums))
            .set("rows", rows)
            .set("depth", depth)
            .set("part_width", part_width)
            .costs(16 * rows * depth * width * width, 4 * part_width * (2 * width + 20));
        (sums, launch)
    }

    fn weight_gradient(&self, tape: &mut Tape) -> WeightGradient {
        let plain = WeightGradient::new(self.vector.data, tape.get_grad(self.x), self.matrix);
        // Adam does not clear the collapsed matrix's gradient.
        WeightGradient { structure: Structure::Outer(self.q.data), overwrites: self.depth() == 1, ..plain }
    }
}

/// Gives `variable` the gradient whose parts lie one below the other.
fn sum_parts(tape: &mut Tape, parts: Tensor, variable: Variable) {
    let (rows, count) = (variable.data.rows, parts.rows / variable.data.rows);
    let launch = (tape.config.sum_launch("sum_parts", LABEL, [rows, parts.width], count))
        .read("terms", parts)
        .store_or_accumulate("output", tape.accumulate_grad(variable))
        .set("parts", count);
    tape.push(launch.costs(4 * parts.rows * parts.width, count));
}
