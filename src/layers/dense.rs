//! A pretrained linear layer, on `linear.wgsl`.

use super::matmul::Matmul;
use super::{Activation, Frozen, Tape};
use crate::Result;
use crate::gpu::{Output, Tensor, vec4_count};

pub(crate) struct Dense {
    label: &'static str,
    weights: Tensor,
}

impl Dense {
    /// The checkpoint's `module`, as it is.
    pub fn new(frozen: &mut Frozen, label: &'static str, module: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let (rows, columns): (Vec<_>, Vec<_>) = ((0..inputs).map(Some).collect(), (0..outputs).map(Some).collect());
        Self::arranged(frozen, label, &[module.to_owned()], &rows, &columns)
    }

    /// Several modules side by side. `inputs` and `outputs` give the unit that each float of a source's row, and of
    /// a module's share of the output, stands for; `None` is padding.
    pub(super) fn arranged(
        frozen: &mut Frozen,
        label: &'static str,
        modules: &[String],
        inputs: &[Option<usize>],
        outputs: &[Option<usize>],
    ) -> Result<Self> {
        let shape = [outputs, inputs].map(|units| units.iter().flatten().count());
        let modules = modules.iter().map(|module| frozen.checkpoint.weight_and_bias(module, &shape));
        let modules = modules.collect::<Result<Vec<_>>>()?;
        let columns: Vec<_> =
            modules.iter().flat_map(|module| outputs.iter().map(move |&unit| (module, unit))).collect();
        let bias_row = 4 * vec4_count(inputs.len());
        let weights =
            frozen.matrix(bias_row + 1, columns.len(), |row, column| match (columns[column], inputs.get(row)) {
                (([weight, _], Some(output)), Some(Some(input))) => weight[output * shape[1] + input],
                (([_, bias], Some(output)), _) if row == bias_row => bias[output],
                _ => 0.0,
            });
        Ok(Self { label, weights })
    }

    /// Vec4s in a row of its output.
    pub fn width(&self) -> usize {
        self.weights.width
    }

    pub fn apply(&self, tape: &mut Tape, source: Tensor, activation: Activation, output: Output) {
        tape.push(Matmul { activation, ..Matmul::new(source, self.weights, output) }.launch(&tape.config, self.label));
    }
}
