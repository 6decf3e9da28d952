//! What the adapter can run: dispatches with their pipelines and bind groups.

use std::sync::Arc;

/// A recording with its tables resident and its bind groups made.
pub(crate) struct Program {
    pub(super) step_group: wgpu::BindGroup,
    pub(super) dispatches: Vec<Dispatch>,
}

impl Program {
    pub fn dispatch_count(&self) -> usize {
        self.dispatches.len()
    }
}

pub(super) struct Dispatch {
    pub pipeline: wgpu::ComputePipeline,
    pub tensor_group: wgpu::BindGroup,
    /// Where its launch list starts, in bytes.
    pub offset: u32,
    pub grid: [u32; 2],
    /// False if it writes only tensors that all models share, and so must run once.
    pub is_per_model: bool,
    pub label: Arc<str>,
    pub flops: f64,
    pub bytes: u64,
    pub invocations: u64,
}

/// The programs that run with one [`StepUniform`](super::StepUniform).
pub(crate) type Step<'a> = Vec<&'a Program>;

/// A dispatch, with the index of its step and its program.
pub(super) type StepDispatch<'a> = (usize, &'a Program, &'a Dispatch);

pub(super) fn flatten_dispatches<'a>(steps: &'a [Step]) -> impl Iterator<Item = StepDispatch<'a>> {
    let programs =
        steps.iter().enumerate().flat_map(|(step, programs)| programs.iter().map(move |&program| (step, program)));
    programs.flat_map(|(step, program)| program.dispatches.iter().map(move |dispatch| (step, program, dispatch)))
}
