//! The optimiser's step: `gradient_norm.wgsl` and `adam.wgsl`, and `swap.wgsl` for its averaged weights.

use super::{Parameters, Tape};
use crate::gpu::{KernelConfig, KernelLaunch, ModelUniform, Pool, Tensor};

/// The most vec4s that an invocation updates: a cache line.
const SLICE: usize = 4;

/// Adam's settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Optimiser {
    /// The learning rate.
    pub learning_rate: f64,
    /// The L2 penalty, as in PyTorch's Adam.
    pub weight_decay: f64,
    /// A gradient with a larger norm is scaled down to this one; 0 for no limit.
    pub clip_norm: f64,
    /// Lower the learning rate by this fraction after each epoch.
    pub learning_rate_decay: f64,
    /// A moving average of the weights is kept over about this many steps; 0 or 1 for none.
    pub average_steps: usize,
}

impl Optimiser {
    /// Whether a moving average of the weights is kept.
    pub fn averages(&self) -> bool {
        self.average_steps > 1
    }

    /// The part of a model's uniform that `adam.wgsl` reads.
    pub(crate) fn to_uniform(self) -> ModelUniform {
        ModelUniform {
            learning_rate: self.learning_rate as f32,
            weight_decay: self.weight_decay as f32,
            clip_norm: self.clip_norm as f32,
            epoch_decay: (-self.learning_rate_decay).ln_1p() as f32,
            average_decay: -(-(self.average_steps.max(2) as f64).recip()).ln_1p() as f32,
            ..ModelUniform::default()
        }
    }
}

/// The values come from each model's uniform. Of `optimiser`, it matters only whether `clip_norm` and `weight_decay` are
/// zero.
pub(crate) fn record_adam(tape: &mut Tape, parameters: &Parameters, optimiser: Optimiser) {
    let config = KernelConfig { slice: tape.config.slice.min(SLICE), ..tape.config };
    // lavapipe takes as long to start a workgroup as to run it, so each workgroup gets several rounds of work.
    let rounds = if config.is_cpu { 16 } else { 1 };
    let norm = (optimiser.clip_norm > 0.0).then(|| tape.memory.allocate(Pool::Scratch, 1, 1));
    norm.into_iter().for_each(|norm| record_squared_norm(tape, &config, parameters, norm));
    for (matrix, moments) in parameters.with_moments() {
        if !moments.has_gradient && optimiser.weight_decay == 0.0 {
            continue;
        }
        let copies = matrix.gradient.reshaped(matrix.slices);
        let mut launch = (config.sum_launch("adam", "all", [1, copies.width], copies.rows).in_rounds(rounds))
            .with("CLEARS_GRADIENTS", parameters.overwritten_slices.is_none())
            .write("values", matrix.values.reshaped(1))
            .write("terms", copies)
            .write("exp_avg", moments.exp_avg.reshaped(1))
            .write("exp_avg_sq", moments.exp_avg_sq.reshaped(1))
            .set("slices", copies.rows)
            .costs(24 * copies.width, rounds * 2 * copies.rows);
        if let Some(norm) = norm {
            launch = launch.with("CLIPPED", true).read("norm", norm);
        }
        if let Some(averages) = moments.averages {
            launch = launch.with("AVERAGED", true).write("averages", averages.reshaped(1));
        }
        tape.push(launch);
    }
}

/// Exchanges each matrix with its moving average, if it has one.
pub(crate) fn record_swap(tape: &mut Tape, parameters: &Parameters) {
    let config = KernelConfig { slice: tape.config.slice.min(SLICE), ..tape.config };
    for (matrix, averages) in
        parameters.with_moments().filter_map(|(matrix, moments)| Some((matrix, moments.averages?)))
    {
        let (values, averages) = (matrix.values.reshaped(1), averages.reshaped(1));
        tape.push(
            config.span_launch("swap", "averages", [1, values.width]).write("first", values).write("second", averages),
        );
    }
}

/// The first round leaves a partial sum for each group of invocations, and in the second, one group adds those up.
fn record_squared_norm(tape: &mut Tape, config: &KernelConfig, parameters: &Parameters, norm: Tensor) {
    let (group_size, run) = if config.is_cpu { (1, 128) } else { (16, 4) };
    let launch = |terms: Tensor, workgroup: usize, run: usize, sums: Tensor| {
        let mut kernel = config
            .reduction_kernel("gradient_norm", group_size * group_size)
            .with("SLICE", config.slice)
            .with("GROUP_SIZE", group_size);
        kernel.workgroup = workgroup;
        KernelLaunch::new(kernel, "all", sums.width * group_size * group_size)
            .read("terms", terms)
            .write("output", sums)
            .set("rows", 1)
            .set("columns", terms.width)
            .set("split_count", config.sum_split_count(terms.rows))
            .set("slices", terms.rows)
            .set("run", run)
            .costs(4 * terms.width * terms.rows, run * (terms.rows + 2))
    };
    let workgroup = config.workgroup.max(group_size * group_size);
    let group_count = |terms: &Tensor| {
        let invocations = terms.width.div_ceil(config.slice) * config.sum_split_count(terms.rows);
        invocations.div_ceil(workgroup * run) * workgroup / (group_size * group_size)
    };
    let copies: Vec<_> = parameters.with_moments().map(|(matrix, _)| matrix.gradient.reshaped(matrix.slices)).collect();
    let (sums, mut end) = (tape.scratch(1, copies.iter().map(group_count).sum()), 0);
    for terms in copies {
        end += group_count(&terms);
        tape.push(launch(terms, workgroup, run, sums.columns(end - group_count(&terms)..end)).set("is_squared", true));
    }
    tape.push(
        launch(sums, group_size * group_size, sums.width.div_ceil(config.slice * group_size * group_size), norm)
            .set("is_squared", false),
    );
}
