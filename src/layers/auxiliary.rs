//! StockNet's attentive temporal auxiliary: `auxiliary_*.wgsl`.

use super::attention_weights::{AttentionIndex, Stored, record_attention_readout};
use super::{Activation, Bias, Labels, Linear, Parameters, Tape, Variable};
use crate::gpu::{Memory, Tensor};

pub(crate) struct Auxiliary {
    head_logits: Linear,
    /// W_1, then W_2.
    keys: Linear,
    information: Linear,
    alpha: f32,
    annealing: f32,
}

impl Auxiliary {
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, width: usize, alpha: f32, annealing: f32) -> Self {
        let mut linear = |outputs: &[(&str, usize)], bias, activation| {
            Linear::new(parameters, memory, &[width], outputs, bias, activation)
        };
        Self {
            head_logits: linear(&[("auxiliary.vote", 2)], Bias::With, Activation::Identity),
            keys: linear(
                &[("auxiliary.information_key", width), ("auxiliary.dependency_key", width)],
                Bias::Without,
                Activation::Tanh,
            ),
            information: linear(&[("auxiliary.information", 1)], Bias::Without, Activation::Identity),
            alpha,
            annealing,
        }
    }

    /// `g`, `divergence` and `labels` hold every step, each of `samples` rows. Returns the last
    /// step's g beside the earlier steps' weighted predictions, and what each sample adds to the loss.
    pub fn attend(
        &self,
        tape: &mut Tape,
        g: Variable,
        divergence: Variable,
        samples: usize,
        labels: Labels,
    ) -> (Variable, Tensor) {
        let (all, width) = (g.data.rows, g.data.width);
        let (earlier, last) = g.split_rows(all - samples);
        let keys = self.keys.apply(tape, earlier);
        let information = self.information.apply(tape, keys.columns(0..width));
        let head_logits = self.head_logits.apply(tape, earlier);
        let (keys, attention_weights, output) =
            (keys.columns(width..2 * width), tape.scratch(all, 1), tape.variable(samples, width + 1));

        let launch = |shader| {
            (tape.config.row_launch(shader, "auxiliary", [samples, width]))
                .set("rows", samples)
                .set("earlier", all / samples - 1)
                .set("labels", labels.table)
                .float("loss_scale", labels.loss_scale)
                .float("alpha", self.alpha)
                .float("annealing", self.annealing)
                .costs(8 * all * width, all / samples * (2 * width + 4))
        };
        let (forward, backward) = (launch("auxiliary_forward"), launch("auxiliary_backward"));
        let inputs = [
            ("query", last),
            ("keys", keys),
            ("information", information),
            ("head_logits", head_logits),
            ("divergence", divergence),
        ];
        let forward = inputs.iter().fold(forward, |launch, (name, input)| launch.read(name, input.data));
        tape.push(forward.write("attention_weights", attention_weights).write("output", output.data));
        record_attention_readout(tape, "auxiliary", Stored::Weights, attention_weights, || {
            (0..(all - samples) as u32).map(|row| AttentionIndex::new(row % samples as u32, [row; 2])).collect()
        });
        tape.backward(move |tape| {
            let launch = backward.read("attention_weights", attention_weights).read("output", tape.get_grad(output));
            let launch = inputs
                .into_iter()
                .fold(launch, |launch, (name, input)| launch.store_or_accumulate(name, tape.accumulate_grad(input)));
            tape.push(launch);
        });
        (output, attention_weights.rows(all - samples..all))
    }
}
