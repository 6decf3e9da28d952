//! A GRU of one step, the head and the loss in one kernel, forward and backward: `fused_rows.wgsl`.

use super::parameters::Matrix;
use super::{Classifier, Gru, Loss, Pages, Tape};
use crate::gpu::{FusedLayout, KernelLaunch, NONE, Pool, Tensor};

/// The parameters are those of the two layers, which can also run on their own.
pub(crate) struct FusedRows {
    layout: FusedLayout,
    input_weights: Matrix,
    recurrent_bias: Matrix,
    head_weights: Matrix,
}

/// The rows of a batch that lie in one page of the features.
struct PageRows {
    page: Tensor,
    /// For each, its index in the batch.
    indices: Vec<u32>,
    /// For each, its row in `page`.
    source_rows: Vec<u32>,
}

impl FusedRows {
    /// `gru` has one step.
    pub fn new(layout: FusedLayout, gru: &Gru, classifier: &Classifier) -> Self {
        let recurrent_bias = gru.single_step_bias.expect("only a GRU of one step is fused");
        Self { layout, input_weights: gru.input, recurrent_bias, head_weights: classifier.weights }
    }

    /// Returns a result for each of the `rows` of `features`, as [`Classifier::classify`] does.
    pub fn predict(&self, tape: &mut Tape, features: &Pages, rows: &[u32]) -> Tensor {
        let results = tape.memory.allocate(Pool::Results, rows.len(), 1);
        for page in group_by_page(features, rows) {
            let slice_size = self.layout.prediction_slice_size;
            let launch = self.build_launch(tape, &page, page.indices.len().div_ceil(slice_size), slice_size);
            let targets = if page.indices.len() == rows.len() { NONE } else { tape.table(page.indices) };
            let launch = launch.with("LOSS", 0usize).set("targets", targets).float("loss_scale", 0.0);
            tape.push(launch.write("results", results).set("accumulates", false));
        }
        results
    }

    /// The workgroups of a training launch, each of which writes a copy of the gradients and a row of results.
    pub fn count_slices(&self) -> usize {
        self.input_weights.slices.min(self.recurrent_bias.slices).min(self.head_weights.slices)
    }

    /// Writes the gradients, or with `accumulates` adds to them. `labels` has a word for each row, as in
    /// `common/head.wgsl`. Returns rows whose last floats sum to the loss.
    pub fn train(
        &self,
        tape: &mut Tape,
        features: &Pages,
        rows: &[u32],
        (loss, labels, loss_scale): (Loss, &[u32], f32),
        accumulates: bool,
    ) -> Tensor {
        let Self { input_weights, recurrent_bias, head_weights, .. } = self;
        let (slices, pages) = (self.count_slices(), group_by_page(features, rows));
        let results = tape.memory.allocate(Pool::Results, pages.len() * slices, 1);
        for (index, page) in pages.iter().enumerate() {
            let slice_size = page.indices.len().div_ceil(slices).next_multiple_of(self.layout.tile_rows);
            let labels = page.indices.iter().map(|&index| labels[index as usize]);
            let launch = (self.build_launch(tape, page, slices, slice_size).with("LOSS", loss as usize))
                .write("results", results.rows(index * slices..(index + 1) * slices))
                .write("grad_input_weights", input_weights.gradient)
                .write("grad_recurrent_bias", recurrent_bias.gradient)
                .write("grad_head_weights", head_weights.gradient)
                .set("targets", tape.table(labels.chain(std::iter::repeat(NONE)).take(slices * slice_size)))
                .float("loss_scale", loss_scale)
                .set("accumulates", accumulates || index > 0);
            tape.push(launch);
        }
        results
    }

    fn build_launch(&self, tape: &mut Tape, rows: &PageRows, slices: usize, slice_size: usize) -> KernelLaunch {
        let (row_count, weights) = (rows.source_rows.len(), self.input_weights.values);
        let padded = rows.source_rows.iter().copied().chain(std::iter::repeat(rows.source_rows[0]));
        let passes = 1 + usize::from(tape.training);
        (self.layout.build_launch(&tape.config, slices, tape.training))
            // Only the number of rows that are read matters, for the profile: no launch of a step writes the features.
            .read("features", rows.page.rows(0..row_count.min(rows.page.rows)))
            .read("input_weights", weights)
            .read("recurrent_bias", self.recurrent_bias.values)
            .read("head_weights", self.head_weights.values)
            .set("rows", row_count)
            .set("slice_size", slice_size)
            .set("source_rows", tape.table(padded.take(slices * slice_size)))
            .costs(4 * passes * row_count * weights.rows * weights.width, self.layout.count_loops(slice_size))
    }
}

fn group_by_page(features: &Pages, rows: &[u32]) -> Vec<PageRows> {
    let page_rows = features.page_rows();
    let mut pages = Vec::from_iter(features.pages.iter().map(|&page| PageRows {
        page,
        indices: Vec::new(),
        source_rows: Vec::new(),
    }));
    for (index, &row) in (0..).zip(rows) {
        let page = &mut pages[(row / page_rows) as usize];
        page.indices.push(index);
        page.source_rows.push(row % page_rows);
    }
    pages.retain(|page| !page.indices.is_empty());
    pages
}
