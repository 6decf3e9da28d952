//! Two logits from a linear map and the graph's logits, and their loss: `classifier.wgsl`.

use super::matmul::WeightGradient;
use super::parameters::{Layout, Matrix, fan_in_bound, joined_width, padded_offset};
use super::{Labels, Loss, Parameters, Tape, Variable, pointwise};
use crate::gpu::{Memory, NONE, Pool, Tensor};

pub(crate) struct Classifier {
    name: &'static str,
    pub(super) weights: Matrix,
    /// Where each float that it reads lies in a row, which has padding.
    offsets: Vec<usize>,
}

impl Classifier {
    /// Reads vectors of these widths side by side.
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, name: &'static str, inputs: &[usize]) -> Self {
        let (k_size, floats) = (joined_width(inputs), inputs.iter().sum());
        let bound = fan_in_bound(floats);
        let weights = parameters.trained(memory, Layout { k_size, columns: 1, bias: true });
        parameters.name(format!("{name}.weight"), [2, floats], bound, |[class, k]| (padded_offset(inputs, k), class));
        parameters.name(format!("{name}.bias"), [2], bound, |[class]| (4 * k_size, class));
        Self { name, weights, offsets: (0..floats).map(|k| padded_offset(inputs, k)).collect() }
    }

    /// A vec4 for each row, kept for the host: the down and up logits, the probability of up, and the row's part
    /// of the loss, to which `penalty` adds. The same launch gives their gradients to `x` and `head_logits`.
    pub fn classify(
        &self,
        tape: &mut Tape,
        x: Variable,
        head_logits: Option<Variable>,
        labels: Labels,
        penalty: Option<Tensor>,
    ) -> Tensor {
        let (config, rows, width) = (tape.config, x.data.rows, x.data.width);
        let results = tape.memory.allocate(Pool::Results, rows, 1);
        let (grad_output, head_logits) =
            (tape.scratch(rows, 1), head_logits.unwrap_or_else(|| tape.variable(0, 1).columns(0..0)));
        let terms = (labels.loss == Loss::Correlation).then(|| tape.scratch(rows, 1));
        let launch = (config.row_launch("classifier", "loss", [rows, width]).with("LOSS", labels.loss as usize))
            .read("head_weights", self.weights.values)
            .store_or_accumulate("features", tape.accumulate_grad(x))
            .store_or_accumulate("head_logits", tape.accumulate_grad(head_logits))
            .read("penalty", penalty.or(terms).unwrap_or(grad_output))
            .write("grad_output", grad_output)
            .write("results", results)
            .set("rows", rows)
            .set("heads", head_logits.data.width)
            .set("penalised", penalty.is_some())
            .float("loss_scale", labels.loss_scale)
            .costs(32 * rows * width, 2 * (width + head_logits.data.width));
        if let Some(terms) = terms {
            tape.push(launch.clone().set("labels", NONE));
            labels.correlate(tape, results, terms);
        }
        tape.push(launch.set("labels", labels.table));
        self.record_vector_readout(tape, x);
        let weight_gradient = WeightGradient::new(x.data, grad_output, self.weights).launch(&config, self.name);
        tape.backward(|tape| tape.push(weight_gradient));
        results
    }

    /// If the tape explains, copies `x` for the host.
    pub fn record_vector_readout(&self, tape: &mut Tape, x: Variable) {
        if !tape.explained.is_empty() {
            tape.vectors = Some((pointwise::copy_to_results(tape, x.data), self.offsets.clone()));
        }
    }
}
