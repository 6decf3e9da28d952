//! Encodes programs into command buffers, and submits them in order.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::program::{Dispatch, StepDispatch, flatten_dispatches};
use super::uniforms::OFFSET_ALIGNMENT;
use super::{Engine, Step};
use crate::Result;

/// A replay keeps this many submissions queued behind the running one, so the adapter never waits for the host.
const MAX_QUEUED_IN_REPLAY: usize = 4;
/// Work that is not waited for may run this many submissions ahead, which bounds the driver's command buffers.
const MAX_QUEUED: usize = 64;
/// The first submission of a replay is short, so that the adapter starts early. The limit then doubles, up to the second
/// number.
const DISPATCHES_PER_SUBMISSION: [usize; 2] = [16, 128];
/// Encoding a small dispatch takes the host longer than a GPU takes to run it, so this many command buffers are encoded
/// in parallel.
const PARALLEL_ENCODERS: usize = 4;

impl Engine {
    /// Runs the steps in order and waits for them, telling `progress` how many are done.
    pub fn replay(&self, steps: &[Step], progress: &mut dyn FnMut(usize)) -> Result<()> {
        self.submit(steps, [MAX_QUEUED_IN_REPLAY, 0], progress)
    }

    /// Submits the steps in order, and does not wait for them. A later read reports whether they ran.
    pub fn enqueue(&self, steps: &[Step]) -> Result<()> {
        self.submit(steps, [MAX_QUEUED; 2], &mut |_| {})
    }

    /// Submits the steps. At most `max_queued` submissions are unfinished at a time, and `max_remaining` on return.
    fn submit(
        &self,
        steps: &[Step],
        [max_queued, max_remaining]: [usize; 2],
        progress: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let dispatches = Vec::from_iter(flatten_dispatches(steps));
        let (encoder, fence) = (self.create_dispatch_encoder(), self.submissions.fence());
        let encode = |batch: &&[StepDispatch]| {
            fence.encode_pass(|pass| batch.iter().for_each(|&dispatch| encoder.encode(pass, dispatch)))
        };
        let (mut in_flight, mut submitted) = (VecDeque::new(), 0);
        let batches = self.split_into_submissions(&dispatches);
        let (first, rest) = batches.split_at(batches.len().min(1));
        // A software adapter needs all cores for its own work.
        let parallel = if self.gpu.config.is_cpu { 1 } else { PARALLEL_ENCODERS };
        for batches in std::iter::once(first).chain(rest.chunks(parallel)) {
            let encoded: Vec<_> = batches.par_iter().map(encode).collect();
            for (batch, commands) in batches.iter().zip(encoded) {
                submitted += batch.len();
                let next_step = dispatches.get(submitted).map(|(step, ..)| *step);
                in_flight.push_back((self.submissions.submit_pass(commands)?, next_step.unwrap_or(steps.len())));
                self.update_stats(|stats| {
                    stats.submissions += 1;
                    stats.dispatches += batch.len() as u64;
                });
                let limit = if next_step.is_some() { max_queued } else { max_remaining };
                for (fence_value, done) in in_flight.drain(..in_flight.len().saturating_sub(limit)) {
                    self.submissions.wait(fence_value)?;
                    progress(done);
                }
            }
        }
        Ok(())
    }

    fn split_into_submissions<'a, 'b>(&self, mut dispatches: &'a [StepDispatch<'b>]) -> Vec<&'a [StepDispatch<'b>]> {
        let (mut batches, [mut max_count, final_max_count]) = (Vec::new(), DISPATCHES_PER_SUBMISSION);
        while !dispatches.is_empty() {
            let mut flops = 0.0;
            let has_room = |(.., dispatch): &&StepDispatch| {
                let had_room = flops < self.gpu.config.submission_flops;
                // Moving a byte counts as one operation, so that kernels with little arithmetic count too.
                flops += (dispatch.flops + dispatch.bytes as f64) * self.model_count.get() as f64;
                had_room
            };
            let batch;
            (batch, dispatches) = dispatches.split_at(dispatches.iter().take(max_count).take_while(has_room).count());
            batches.push(batch);
            max_count = final_max_count.min(2 * max_count);
        }
        batches
    }

    pub(super) fn create_dispatch_encoder(&self) -> DispatchEncoder {
        DispatchEncoder { model_count: self.model_count.get() as u32, has_labels: self.gpu.has_labels }
    }
}

/// The state of an [`Engine`] that encoding a dispatch needs, which threads can share.
pub(super) struct DispatchEncoder {
    model_count: u32,
    has_labels: bool,
}

impl DispatchEncoder {
    pub fn get_z_size(&self, dispatch: &Dispatch) -> u32 {
        if dispatch.is_per_model { self.model_count } else { 1 }
    }

    pub fn encode(&self, pass: &mut wgpu::ComputePass, (step, program, dispatch): StepDispatch) {
        if self.has_labels {
            pass.insert_debug_marker(&dispatch.label);
        }
        pass.set_pipeline(&dispatch.pipeline);
        pass.set_bind_group(0, &program.step_group, &[dispatch.offset, (step * OFFSET_ALIGNMENT) as u32]);
        pass.set_bind_group(1, &dispatch.tensor_group, &[]);
        pass.dispatch_workgroups(dispatch.grid[0], dispatch.grid[1], self.get_z_size(dispatch));
    }
}
