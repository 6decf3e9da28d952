//! Additive attention, `sum_k softmax_k(w . tanh(W m_k)) m_k`: `additive_*.wgsl`.

use std::iter::repeat_n;

use super::attention_weights::{AttentionIndex, Stored, record_attention_readout};
use super::{Activation, Bias, Linear, Parameters, Tape, Variable};
use crate::gpu::Memory;

pub(crate) struct AdditiveAttention {
    name: &'static str,
    key: Linear,
    score: Linear,
}

impl AdditiveAttention {
    /// Declares W as `{name}.key` and w as `{name}.score`.
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, name: &'static str, width: usize) -> Self {
        Self {
            name,
            key: Linear::new(
                parameters,
                memory,
                &[width],
                &[(&format!("{name}.key"), width)],
                Bias::Without,
                Activation::Tanh,
            ),
            score: Linear::new(
                parameters,
                memory,
                &[width],
                &[(&format!("{name}.score"), 1)],
                Bias::Without,
                Activation::Identity,
            ),
        }
    }

    /// A row for each run of the rows of `m`. `offsets` has where each begins, then where the last ends.
    pub fn pool(&self, tape: &mut Tape, m: Variable, offsets: &[u32]) -> Variable {
        let keys = self.key.apply(tape, m);
        let scores = self.score.apply(tape, keys);
        let (items, lists, width) = (m.data.rows, offsets.len() - 1, m.data.width);
        let lengths = || offsets.array_windows().map(|[start, end]| (end - start) as usize);
        let (attention_weights, output) = (tape.scratch(items, 1), tape.variable(lists, width));

        let forward = (tape.config.span_launch("additive_forward", self.name, [lists, width]))
            .read("terms", m.data)
            .read("scores", scores.data)
            .write("attention_weights", attention_weights)
            .write("output", output.data)
            .set("offsets", tape.table(offsets.iter().copied()))
            .costs(4 * items * width, 3 * lengths().max().unwrap_or(0));
        tape.push(forward);
        record_attention_readout(tape, self.name, Stored::Weights, attention_weights, || {
            let list = |(list, &[start, end]): (u32, &[u32; 2])| {
                (start..end).map(move |row| AttentionIndex::new(list, [row; 2]))
            };
            (0..).zip(offsets.array_windows()).flat_map(list).collect()
        });
        let list_of = Vec::from_iter((0..).zip(lengths()).flat_map(|(list, length)| repeat_n(list, length)));
        let name = self.name;
        tape.backward(move |tape| {
            let backward = (tape.config.row_launch("additive_backward", name, [items, width]))
                .read("attention_weights", attention_weights)
                .read("output", output.data)
                .read("grad_output", tape.get_grad(output))
                .store_or_accumulate("items", tape.accumulate_grad(m))
                .store_or_accumulate("scores", tape.accumulate_grad(scores))
                .set("rows", items)
                .set("lists", tape.table(list_of))
                .costs(8 * items * width, width);
            tape.push(backward);
        });
        output
    }
}
