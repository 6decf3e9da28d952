//! A GRU over sequences of any lengths, pooled by attention or not: `gru_forward.wgsl`, `gru_backward.wgsl`, and
//! for sequences of one step `gru_single.wgsl`.
//!
//! A row of input is projected once, however many steps read it. Sequences are split into chunks whose scratch
//! fits a binding.

use super::attention_weights::{AttentionIndex, Stored, record_attention_readout};
use super::gather::gather;
use super::matmul::{Matmul, WeightGradient};
use super::packing::{Packing, Page, chunks};
use super::pages::RowGradient;
use super::parameters::{Layout, Matrix, fan_in_bound, joined_width, padded_offset};
use super::{Pages, Parameters, Ragged, Tape, Variable};
use crate::gpu::{
    Direction, KernelConfig, KernelLaunch, Memory, NONE, Output, Pool, Tensor, padded_stride, vec4_count,
};

/// The most steps in a chunk, which keeps the loop of a weight gradient short on any adapter.
const MAX_ITEMS: usize = 200_000;

/// What becomes of a sequence's states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readout {
    /// They are pooled by attention, into a row for the sequence.
    Pooled,
    /// The last is the sequence's row.
    Last,
    /// Step t of sequence s is row `t * sequences + s`.
    Every,
}

#[derive(Clone, Copy)]
pub(crate) struct Gru {
    name: &'static str,
    readout: Readout,
    /// Gates in the order n, r, z, so that their gradients and those of `recurrent` overlap in an item's row.
    pub(super) input: Matrix,
    /// Gates in the order r, z, n, then the attention's matrix if it pools.
    recurrent: Matrix,
    width: usize,
    /// If every sequence has one step, b_h. The state is then zero, so `recurrent` has no bias and gets no gradient.
    pub(super) single_step_bias: Option<Matrix>,
}

impl Gru {
    /// Declares `{name}_gru`, and `{name}_attention` if it pools. It reads vectors of these widths side by side.
    pub fn new(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &'static str,
        inputs: &[usize],
        hidden: usize,
        readout: Readout,
    ) -> Self {
        Self::declare(parameters, memory, name, inputs, hidden, readout, false)
    }

    /// A pooled GRU whose sequences all have `length` steps. One step needs no recurrence and no attention.
    pub fn with_length(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &'static str,
        [inputs, hidden]: [usize; 2],
        length: usize,
    ) -> Self {
        Self::declare(parameters, memory, name, &[inputs], hidden, Readout::Pooled, length == 1)
    }

    fn declare(
        parameters: &mut Parameters,
        memory: &mut Memory,
        name: &'static str,
        inputs: &[usize],
        hidden: usize,
        readout: Readout,
        is_single_step: bool,
    ) -> Self {
        let (k_size, width, bound) = (joined_width(inputs), vec4_count(hidden), fan_in_bound(hidden));
        let gate = |row: usize, shift: usize| (row / hidden + shift) % 3 * 4 * width + row % hidden;

        let input = parameters.trained(memory, Layout { k_size, columns: 3 * width, bias: true });
        let offset = |[row, k]: [usize; 2]| (padded_offset(inputs, k), gate(row, 1));
        parameters.name(format!("{name}_gru.weight_ih_l0"), [3 * hidden, inputs.iter().sum()], bound, offset);
        parameters.name(format!("{name}_gru.bias_ih_l0"), [3 * hidden], bound, |[row]| (4 * k_size, gate(row, 1)));

        // One step reads only b_h, which is then a matrix of its own between two that get no gradient.
        let columns = if readout == Readout::Pooled && !is_single_step { 4 * width } else { 3 * width };
        let layout = Layout { k_size: width, columns, bias: !is_single_step };
        let recurrent =
            if is_single_step { parameters.unused(memory, layout) } else { parameters.trained(memory, layout) };
        parameters.name(format!("{name}_gru.weight_hh_l0"), [3 * hidden, hidden], bound, |[row, k]| (k, gate(row, 0)));
        let single_step_bias =
            is_single_step.then(|| parameters.trained(memory, Layout { k_size: 0, columns, bias: true }));
        let (bias_row, attention_column) = if is_single_step { (0, 0) } else { (4 * width, 12 * width) };
        parameters.name(format!("{name}_gru.bias_hh_l0"), [3 * hidden], bound, |[row]| (bias_row, gate(row, 0)));
        if readout == Readout::Pooled {
            if is_single_step {
                parameters.unused(memory, Layout { columns: width, ..layout });
            }
            let offset = |[row, k]: [usize; 2]| (k, attention_column + row);
            parameters.name(format!("{name}_attention.weight"), [hidden, hidden], bound, offset);
        }
        Self { name, readout, input, recurrent, width, single_step_bias }
    }

    /// A row for each sequence, which lists rows of `source`, [`NONE`] standing for zero.
    pub fn encode(&self, tape: &mut Tape, source: &Pages, sequences: &Ragged) -> Variable {
        let output = tape.variable(sequences.len(), self.width);
        self.encode_into(tape, source, sequences, output);
        output
    }

    /// Writes the rows of its [`Readout`] into `output`.
    pub fn encode_into(&self, tape: &mut Tape, source: &Pages, sequences: &Ragged, output: Variable) {
        let max_rows =
            tape.memory.max_rows(padded_stride(self.item_width(tape.training).max(3 * self.width))).min(MAX_ITEMS);
        for chunk in chunks(sequences, max_rows) {
            let packing = Packing::new(sequences, chunk, tape.training && source.gradient.is_needed());
            if let Some(bias) = self.single_step_bias {
                self.encode_single(tape, source, packing, bias, output);
            } else {
                let step_rows = if self.readout == Readout::Every { sequences.len() } else { 0 };
                self.encode_chunk(tape, source, packing, output, step_rows);
            }
        }
    }

    /// See `common/gru.wgsl`.
    fn item_width(&self, training: bool) -> usize {
        (if training { 5 } else { 1 } * self.width + 1).next_multiple_of(4)
    }

    fn encode_chunk(&self, tape: &mut Tape, source: &Pages, packing: Packing, output: Variable, step_rows: usize) {
        let (name, width, training, config) = (self.name, self.width, tape.training, tape.config);
        let (sequences, item_count) = (packing.order.len(), packing.input_of.len());
        let rows = item_count + sequences;
        let pool = if 3 * rows > tape.memory.max_rows(self.item_width(true)) { Pool::Bulk } else { Pool::Scratch };
        let projected = tape.allocate(pool, packing.inputs.len(), 3 * width);
        let items = tape.allocate(pool, rows, self.item_width(training));

        let pages = self.project(tape, source, &packing, projected);

        let offsets = tape.table(packing.offsets.iter().copied());
        let mut inputs = tape.table((0..sequences).flat_map(|rank| packing.inputs_of(rank)));
        let ranks = tape.table(packing.order.iter().zip(&packing.lengths).flat_map(|(&sequence, &length)| {
            inputs += length;
            [length, inputs - length, sequence, 0]
        }));
        let [forward, backward] = [Direction::Forward, Direction::Backward].map(|direction| {
            (self.recurrence(&config, &packing, direction).with("TRAINING", training))
                .read("projected", projected)
                .write("items", items)
                .set("offsets", offsets)
                .set("ranks", ranks)
                .set("output_step", step_rows)
        });
        // The chunks of one call write different rows of the output.
        tape.push(forward.write("output", output.data).disjoint_within(0));
        if self.readout == Readout::Pooled {
            let item = |(rank, (&list, &length)): (u32, (&u32, &u32))| {
                let steps = packing.offsets[..length as usize].iter();
                steps.map(move |start| AttentionIndex::new(list, [start + rank, item_count as u32 + rank]))
            };
            let indices = || (0..).zip(packing.order.iter().zip(&packing.lengths)).flat_map(item).collect();
            record_attention_readout(tape, name, Stored::Scores, items.columns(width..width + 1), indices);
        }

        let (gru, grad_source) = (*self, source.gradient);
        tape.backward(move |tape| {
            let backward = backward.read("output", output.data).read("grad_output", tape.get_grad(output));
            tape.push(backward);
            gru.backward_recurrent(tape, items, sequences);
            let mut grad_projected = items.rows(0..item_count).columns(0..3 * width);
            if !packing.reads_in_order() {
                // The projections are no longer needed, so their gradients take their place.
                gather(tape, name, grad_projected, &packing.readers, 1.0, Output::store(projected));
                grad_projected = projected;
            }
            gru.backward_input(tape, &packing, pages, grad_projected, grad_source);
        });
    }

    /// No two of the sequences read one row, but for [`NONE`].
    fn encode_single(&self, tape: &mut Tape, source: &Pages, mut packing: Packing, bias: Matrix, output: Variable) {
        let (width, rows) = (self.width, packing.order.len());
        let output_rows = tape.table(packing.give_each_its_input());
        let projected = tape.scratch(rows, if tape.training { 4 * width } else { 3 * width });
        let pages = self.project(tape, source, &packing, projected.columns(0..3 * width));
        let launch = (tape.config.span_launch("gru_single", self.name, [rows, width]))
            .read("bias", bias.values)
            .set("output_rows", output_rows)
            .costs(64 * rows * width, 5 * width);
        tape.push(launch.clone().read("projected", projected).write("output", output.data));
        if self.readout == Readout::Pooled {
            // A single step gets all the attention, and the softmax of a score minus itself gives exactly that.
            let indices = || packing.order.iter().map(|&list| AttentionIndex::new(list, [0, 0])).collect();
            record_attention_readout(tape, self.name, Stored::Scores, projected.columns(0..1), indices);
        }

        let (gru, grad_source) = (*self, source.gradient);
        tape.backward(move |tape| {
            let grad_output = tape.get_grad(output);
            tape.push(launch.with("BACKWARD", true).write("projected", projected).read("output", grad_output));
            // With a state of zeros, only the bias has a gradient.
            tape.push(
                WeightGradient::of_bias(projected.columns(width..4 * width), bias).launch(&tape.config, gru.name),
            );
            gru.backward_input(tape, &packing, pages, projected.columns(0..3 * width), grad_source);
        });
    }

    /// `W_i x + b_i` for each of the packing's inputs.
    fn project(&self, tape: &mut Tape, source: &Pages, packing: &Packing, projected: Tensor) -> Vec<Page> {
        let pages = packing.by_page(tape, source);
        for (page, inputs, source_rows) in pages.iter().cloned() {
            let projection = Matmul::new(page, self.input.values, Output::store(projected.rows(inputs)));
            tape.push(Matmul { source_rows, ..projection }.launch(&tape.config, self.name));
        }
        pages
    }

    /// The gradients of W_i and of the source, from that of the projections.
    fn backward_input(
        &self,
        tape: &mut Tape,
        packing: &Packing,
        pages: Vec<Page>,
        grad_projected: Tensor,
        grad_source: RowGradient,
    ) {
        let (name, config) = (self.name, tape.config);
        for (page, inputs, input_rows) in pages {
            let read = packing.inputs[inputs.clone()].iter().filter(|&&row| row != NONE).count();
            let grad_output = grad_projected.rows(inputs);
            tape.push(
                WeightGradient { input_rows, ..WeightGradient::new(page, grad_output, self.input) }
                    .launch(&config, name),
            );
            if let Some(gradient) = grad_source.output(tape, read) {
                let back = Matmul::back(grad_output, self.input.values, gradient);
                tape.push(Matmul { output_rows: input_rows, ..back }.launch(&config, name));
            }
        }
    }

    fn recurrence(&self, config: &KernelConfig, packing: &Packing, direction: Direction) -> KernelLaunch {
        let (width, pooled) = (self.width, self.readout == Readout::Pooled);
        let (sequences, item_count, max_length) =
            (packing.order.len(), packing.input_of.len(), packing.offsets.len() - 1);
        let shader = if direction == Direction::Forward { "gru_forward" } else { "gru_backward" };
        let (launch, step_loops) =
            config.recurrence_launch(shader, self.name, [sequences, width], direction, self.readout == Readout::Every);
        let products = 3 * item_count - (3 - usize::from(pooled)) * sequences;
        (launch
            .with("POOLED", pooled)
            .with("EVERY_STEP", self.readout == Readout::Every)
            .read("weights", self.recurrent.values))
        .set("sequences", sequences)
        .set("item_count", item_count)
        .costs(16 * width * width * products, (max_length + 1) * step_loops)
    }

    /// The gradients of W_h and of the attention's matrix, from what the backward pass has left in `items`.
    fn backward_recurrent(&self, tape: &mut Tape, items: Tensor, sequences: usize) {
        let (width, item_count) = (self.width, items.rows - sequences);
        let (steps, summaries) = (items.rows(0..item_count), items.rows(item_count..items.rows));
        let states = steps.columns(4 * width..5 * width);
        let gates = WeightGradient::new(states, steps.columns(width..4 * width), self.recurrent);
        tape.push(
            WeightGradient { columns: 0..3 * width, zero_rows: sequences, ..gates }.launch(&tape.config, self.name),
        );
        if self.readout == Readout::Pooled {
            let (last, grad_query) = (states.rows(0..sequences), summaries.columns(width..2 * width));
            let attention = WeightGradient::new(last, grad_query, self.recurrent);
            let attention = WeightGradient { columns: 3 * width..4 * width, bias: false, ..attention };
            tape.push(attention.launch(&tape.config, self.name));
        }
    }
}
