//! One multi-head graph attention layer: `gat_*.wgsl`.

use super::attention_weights::{Stored, record_attention_readout};
use super::matmul::{Activation, Matmul, Structure, WeightGradient};
use super::nodes::GraphLaunchBuilder;
use super::parameters::{Layout, Matrix, xavier_bound};
use super::relations::with_bias;
use super::{Dropout, Nodes, Parameters, Tape, Variable};
use crate::gpu::{KernelLaunch, Memory, Output, vec4_count};

pub(crate) struct Gat {
    name: &'static str,
    weight: Matrix,
    /// Four rows for each head: `att_target`, `att_source` and padding.
    attention: Matrix,
    /// A number for each head and kind of relation, stored where a matrix would have its bias.
    relations: Option<Matrix>,
    heads: usize,
    /// Vec4s in a head.
    width: usize,
}

impl Gat {
    /// The input is `input_heads` vectors of `inputs` floats, each padded to whole vec4s.
    pub fn new(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &'static str,
        (input_heads, inputs): (usize, usize),
        (heads, outputs): (usize, usize),
    ) -> Self {
        let width = vec4_count(outputs);
        let padded = |index: usize, size: usize| index / size * 4 * vec4_count(size) + index % size;

        let layout = Layout { k_size: input_heads * vec4_count(inputs), columns: heads * width, bias: false };
        let weight = parameters.trained(memory, layout);
        let shape = [heads * outputs, input_heads * inputs];
        let offset = |[output, input]: [usize; 2]| (padded(input, inputs), padded(output, outputs));
        parameters.name(format!("{name}.weight"), shape, xavier_bound(shape[1], shape[0]), offset);

        let attention = parameters.trained(memory, Layout { k_size: heads, columns: width, bias: false });
        for (row, side) in ["target", "source"].into_iter().enumerate() {
            let bound = xavier_bound(outputs, heads);
            parameters.name(format!("{name}.att_{side}"), [heads, outputs], bound, |[head, k]| (4 * head + row, k));
        }
        Self { name, weight, attention, relations: None, heads, width }
    }

    /// Adds a bias to the score of an edge for each of its kinds of relation. It starts at zero.
    pub fn with_relations(self, parameters: &mut Parameters, memory: &mut Memory, kinds: usize) -> Self {
        let relations = (kinds > 0).then(|| {
            let matrix =
                parameters.trained(memory, Layout { k_size: 1, columns: self.heads * vec4_count(kinds), bias: true });
            let offset = |[head, kind]: [usize; 2]| (4, 4 * head * vec4_count(kinds) + kind);
            parameters.name(format!("{}.relation_bias", self.name), [self.heads, kinds], 0.0, offset);
            matrix
        });
        Self { relations, ..self }
    }

    /// The heads side by side, through `activation`, which is an ELU or the identity, then through dropout.
    pub fn attend(
        &self,
        tape: &mut Tape,
        x: Variable,
        nodes: &Nodes,
        activation: Activation,
        dropout: Dropout,
    ) -> Variable {
        let Self { name, heads, width, .. } = *self;
        let (config, training, rows, all) = (tape.config, tape.training, x.data.rows, heads * width);
        // The columns of `common/gat.wgsl`.
        let state = tape.scratch(rows, 3 * all + 2 * heads);
        let (z, sums, dz) = (state.columns(0..all), state.columns(all..3 * all), state.columns(2 * all..3 * all));
        let (scores, softmax) = (state.columns(3 * all..3 * all + heads), state.columns(3 * all + heads..state.width));
        let (output, elu) = (tape.variable(rows, all), activation == Activation::Elu);

        let builder = GraphLaunchBuilder { nodes, config, training, label: name, heads, width };
        let over_nodes = |shader| builder.over_nodes(shader).bind("state", state);
        let bias = self.relations.map(|matrix| matrix.values.rows(4..5));
        let bind = |launch: KernelLaunch| {
            with_bias(launch.bind("state", state).read("attention", self.attention.values), bias, heads)
        };
        let over_edges = |shader| builder.over_edges(shader).map(bind);

        tape.push(Matmul::new(x.data, self.weight.values, Output::store(z)).launch(&config, name));
        if config.slices(width) > 1 {
            tape.push(over_nodes("gat_scores").read("attention", self.attention.values).reads(z).writes(scores));
        }
        for launch in over_edges("gat_forward") {
            let launch = launch.reads(z).reads(scores).writes(sums).writes(softmax).write("output", output.data);
            tape.push(dropout.apply(launch.set("elu", elu), 0));
        }
        record_attention_readout(tape, name, Stored::EdgeScores(bias), softmax, || nodes.explained.clone());

        let targets = dropout.apply(over_nodes("gat_backward_targets").set("elu", elu), 0);
        let sources: Vec<_> = over_edges("gat_backward_sources").collect();
        let Self { weight, attention, relations, .. } = *self;
        tape.backward(move |tape| {
            let targets = targets.read("grad_output", tape.get_grad(output));
            tape.push(targets.writes(sums).writes(softmax).writes(scores));
            let grad_bias = relations.map(|matrix| (matrix, tape.scratch(rows, matrix.values.width)));
            for launch in sources {
                let launch =
                    if let Some((_, grad_bias)) = grad_bias { launch.write("grad_bias", grad_bias) } else { launch };
                tape.push(launch.reads(z).reads(sums).reads(softmax).writes(dz).writes(scores));
            }
            if let Some((matrix, grad_bias)) = grad_bias {
                tape.push(WeightGradient::of_bias(grad_bias, matrix).launch(&config, name));
            }
            let grad_attention = WeightGradient::new(scores, z, attention);
            tape.push(WeightGradient { structure: Structure::Diagonal, ..grad_attention }.launch(&config, name));
            tape.push(WeightGradient::new(x.data, dz, weight).launch(&config, name));
            let grad_input = tape.accumulate_grad(x);
            tape.push(Matmul::back(dz, weight.values, grad_input).launch(&config, name));
        });
        output
    }
}
