//! A trained linear layer, with or without an activation: `linear.wgsl`, `weight_gradient.wgsl`.

use super::matmul::{Activation, Matmul, WeightGradient};
use super::parameters::{Layout, Matrix, fan_in_bound, joined_width, padded_offset};
use super::{Parameters, Tape, Variable};
use crate::gpu::{ActivationBackward, Memory, Output, vec4_count};

/// Whether a layer adds a bias.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bias {
    With,
    Without,
}

pub(crate) struct Linear {
    pub(super) label: String,
    pub(super) matrix: Matrix,
    activation: Activation,
}

impl Linear {
    /// Reads vectors of these widths side by side. Each output is a PyTorch module of its own, by name and width.
    pub fn new(
        parameters: &mut Parameters,
        memory: &mut Memory,
        inputs: &[usize],
        outputs: &[(&str, usize)],
        bias: Bias,
        activation: Activation,
    ) -> Self {
        let (k_size, floats) = (joined_width(inputs), inputs.iter().sum());
        let columns = outputs.iter().map(|&(_, width)| vec4_count(width)).sum();
        let (bias, bound) = (bias == Bias::With, fan_in_bound(floats));
        let matrix = parameters.trained(memory, Layout { k_size, columns, bias });
        let mut first = 0;
        for &(name, width) in outputs {
            let offset = |[output, input]: [usize; 2]| (padded_offset(inputs, input), first + output);
            parameters.name(format!("{name}.weight"), [width, floats], bound, offset);
            if bias {
                parameters.name(format!("{name}.bias"), [width], bound, |[output]| (4 * k_size, first + output));
            }
            first += 4 * vec4_count(width);
        }
        Self { label: outputs[0].0.into(), matrix, activation }
    }

    pub fn apply(&self, tape: &mut Tape, x: Variable) -> Variable {
        let activation_backward = match self.activation {
            Activation::Tanh => ActivationBackward::Tanh,
            Activation::Relu => ActivationBackward::Relu,
            _ => ActivationBackward::Identity,
        };
        let y = tape.variable(x.data.rows, self.matrix.values.width).with_activation_backward(activation_backward);
        self.apply_into(tape, x, y);
        y
    }

    /// In prediction, a narrower `y` takes only the first outputs.
    pub(super) fn apply_into(&self, tape: &mut Tape, x: Variable, y: Variable) {
        let (matrix, label) = (self.matrix, self.label.clone());
        let product = Matmul::new(x.data, matrix.values, Output::store(y.data));
        tape.push(Matmul { activation: self.activation, ..product }.launch(&tape.config, &label));
        tape.backward(move |tape| {
            let (grad_output, grad_input) = (tape.get_grad(y), tape.accumulate_grad(x));
            tape.push(Matmul::back(grad_output, matrix.values, grad_input).launch(&tape.config, &label));
            tape.push(WeightGradient::new(x.data, grad_output, matrix).launch(&tape.config, &label));
        });
    }
}
