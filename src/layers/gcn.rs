//! One graph convolution with symmetric normalisation: `gcn.wgsl`.

use super::nodes::GraphLaunchBuilder;
use super::{Activation, Bias, Linear, Nodes, Parameters, Tape, Variable};
use crate::gpu::{KernelLaunch, Memory, Output, Tensor};

pub(crate) struct Gcn {
    name: &'static str,
    weight: Linear,
}

impl Gcn {
    pub fn new(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &'static str,
        inputs: usize,
        outputs: usize,
    ) -> Self {
        Self {
            name,
            weight: Linear::new(parameters, memory, &[inputs], &[(name, outputs)], Bias::Without, Activation::Identity),
        }
    }

    /// `degrees` is a table of each row's number of edges to stocks that have a window that day, including its
    /// self-loop.
    pub fn convolve(&self, tape: &mut Tape, x: Variable, nodes: &Nodes, degrees: u32) -> Variable {
        let z = self.weight.apply(tape, x);
        let output = tape.variable(z.data.rows, z.data.width);
        let builder = |label: &str| -> Vec<KernelLaunch> {
            let builder = GraphLaunchBuilder {
                nodes,
                config: tape.config,
                training: false,
                label,
                heads: 1,
                width: z.data.width,
            };
            builder.over_edges("gcn").map(|launch| launch.set("degrees", degrees)).collect()
        };
        let spread = |tape: &mut Tape, launches: Vec<KernelLaunch>, source: Tensor, output: Output| {
            launches
                .into_iter()
                .for_each(|launch| tape.push(launch.read("state", source).store_or_accumulate("output", output)));
        };
        let (forward, backward) = (builder(self.name), builder(&format!("{} back", self.name)));
        spread(tape, forward, z.data, Output::store(output.data));
        tape.backward(move |tape| {
            let (grad_output, grad_z) = (tape.get_grad(output), tape.accumulate_grad(z));
            spread(tape, backward, grad_output, grad_z);
        });
        output
    }
}
