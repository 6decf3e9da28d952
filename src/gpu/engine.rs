//! Creates the buffers of a memory plan, and uploads to them.

use std::cell::Cell;

use serde::Serialize;
use wgpu::BufferUsages;

use super::submissions::{STAGING_BYTES, Submissions};
use super::uniforms::{MAX_MODELS, OFFSET_ALIGNMENT};
use super::{Gpu, Memory, ModelUniform, Pool, StepUniform, Storage, Tensor, Vec4};
use crate::{Error, Result};

/// What the host has asked of the adapter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TransferStats {
    /// Writes to its memory.
    pub uploads: u64,
    /// Reads of its memory.
    pub readbacks: u64,
    /// Command buffers submitted for replay.
    pub submissions: u64,
    /// Dispatches in them.
    pub dispatches: u64,
}

pub(crate) struct Engine {
    pub(super) gpu: Gpu,
    pub(super) memory: Memory,
    pub(super) buffers: Vec<Storage>,
    /// For each of the first buffers, whether it came from an earlier engine and so is filled already.
    is_cached: Vec<bool>,
    /// A [`StepUniform`] for each step of a replay.
    pub(super) step_uniforms: wgpu::Buffer,
    pub(super) model_uniforms: wgpu::Buffer,
    /// The number of models that the buffers hold. Each has a *slot*: its own copy of every tensor that is not shared.
    pub slot_count: usize,
    /// The length of the z axis of a dispatch.
    pub(super) model_count: Cell<usize>,
    pub(super) submissions: Submissions,
    stats: Cell<TransferStats>,
}

impl Engine {
    /// Creates zeroed buffers for as many of `model_count` models as fit, and uniforms for replays of up to `step_count`
    /// steps. `table_bytes` more are reserved for [`Self::load`]. An arena that has a buffer in `cached` takes it as it
    /// is. Dispatches run the model in slot 0 until [`Self::select_models`] is called.
    pub fn new(
        gpu: &Gpu,
        memory: Memory,
        cached: &[Option<Storage>],
        model_count: usize,
        step_count: usize,
        table_bytes: u64,
    ) -> Result<Self> {
        let free = gpu.free_memory(cached.iter().flatten().map(Storage::size).sum());
        let bytes = |slot_count: usize| memory.bytes(gpu.images, slot_count) + table_bytes;
        let fits = |&slot_count: &usize| free.is_none_or(|free| bytes(slot_count) <= free);
        let mut slot_count = (1..=model_count.min(memory.max_models()).min(MAX_MODELS)).rev().find(fits).unwrap_or(0);
        while slot_count > 0 {
            // Spreading the models evenly over the groups takes as long as filling each group, and needs less memory.
            slot_count = model_count.div_ceil(model_count.div_ceil(slot_count));
            let scope = gpu.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
            let buffers = Vec::from_iter(memory.arenas.iter().enumerate().map(|(index, arena)| {
                let create = || {
                    let label = format!("{:?} {index}", arena.pool);
                    Storage::new(&gpu.device, &label, arena.bytes(slot_count), arena.is_image(gpu.images))
                };
                cached.get(index).cloned().flatten().unwrap_or_else(create)
            }));
            let create_uniform = |label, size| gpu.create_buffer(label, size as u64, BufferUsages::UNIFORM);
            let step_uniforms = create_uniform("step uniforms", step_count.max(1) * OFFSET_ALIGNMENT);
            let model_uniforms = create_uniform("model uniforms", MAX_MODELS * size_of::<ModelUniform>());
            // A discrete GPU reveals how much memory is left only by failing an allocation. Staging may lie in the
            // same heap, in blocks larger than what they hold, and running out of it would lose the device.
            let spare = table_bytes + 4 * STAGING_BYTES as u64;
            drop(Storage::new(&gpu.device, "spare", spare.min(gpu.binding_limit), false));
            if pollster::block_on(scope.pop()).is_none() {
                return Ok(Self {
                    gpu: gpu.clone(),
                    is_cached: cached.iter().map(Option::is_some).collect(),
                    memory,
                    buffers,
                    step_uniforms,
                    model_uniforms,
                    slot_count,
                    model_count: Cell::new(1),
                    submissions: Submissions::new(gpu),
                    stats: Cell::default(),
                });
            }
            slot_count /= 2;
        }
        let (name, needed) = (&gpu.adapter().name, bytes(1));
        let free = free.filter(|&free| free < needed).map_or("less".into(), |free| free.to_string());
        Err(Error::Gpu(format!(
            "this needs {needed} bytes on {name}, which has {free} to give. {} of them are features, post vectors and edges: for \
             fewer, lower `max_posts`, start later with `train_from`, or use fewer stocks or features, or narrower vectors. For the \
             rest, lower `batch_days`, `hidden` or `heads`",
            memory.market_bytes()
        )))
    }

    /// The bytes of its buffers, as they were created.
    pub fn bytes(&self) -> u64 {
        self.buffers.iter().map(Storage::size).sum()
    }

    /// The buffers of a pool, for another engine to take, unless it took them from one itself.
    pub fn get_created_buffers(&self, pool: Pool) -> Option<Vec<Storage>> {
        let arenas = (0..self.buffers.len()).filter(|&arena| self.memory.arenas[arena].pool == pool);
        arenas.map(|arena| (self.is_cached.get(arena) != Some(&true)).then(|| self.buffers[arena].clone())).collect()
    }

    pub fn stats(&self) -> TransferStats {
        self.stats.get()
    }

    pub(super) fn update_stats(&self, update: impl FnOnce(&mut TransferStats)) {
        let mut stats = self.stats.get();
        update(&mut stats);
        self.stats.set(stats);
    }

    /// The byte offset in an arena's buffer of the vec4 at `index` of one slot's copy.
    pub(super) fn get_offset(&self, arena: usize, slot: usize, index: usize) -> u64 {
        ((index + slot * self.memory.arenas[arena].model_stride()) * size_of::<Vec4>()) as u64
    }

    /// Writes the start of one slot's copy of a tensor. A failure is reported by the next call that can return one.
    pub fn write<T: bytemuck::Pod>(&self, tensor: Tensor, slot: usize, values: &[T]) {
        assert!(size_of_val(values) as u64 <= tensor.bytes(), "the values do not fit the tensor");
        let offset = self.get_offset(tensor.arena, slot, tensor.contiguous_range().start);
        self.upload(values, |start, piece| self.buffers[tensor.arena].write(&self.gpu.queue, offset + start, piece));
    }

    /// Writes the start of a buffer that is not in the memory plan, such as the programs' tables.
    pub(super) fn write_buffer<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer, values: &[T]) {
        self.upload(values, |start, piece| self.gpu.queue.write_buffer(buffer, start, piece));
    }

    fn upload<T: bytemuck::Pod>(&self, values: &[T], write: impl Fn(u64, &[u8])) {
        // The device records its failure, and rejects the next submission with it.
        _ = self.submissions.upload(bytemuck::cast_slice(values), write);
        self.update_stats(|stats| stats.uploads += 1);
    }

    /// Writes the start of every copy of a tensor.
    pub fn write_all<T: bytemuck::Pod>(&self, tensor: Tensor, values: &[T]) {
        let copies = if self.memory.arenas[tensor.arena].model_stride() == 0 { 1 } else { self.slot_count };
        (0..copies).for_each(|slot| self.write(tensor, slot, values));
    }

    /// Sets all slots' tensors of a pool to zero, before any later write.
    pub fn clear_pool(&self, pool: Pool) -> Result<()> {
        let mut encoder = self.submissions.create_encoder("clear");
        for (arena, buffer) in self.memory.arenas.iter().zip(&self.buffers) {
            if arena.pool == pool {
                buffer.clear(&mut encoder);
            }
        }
        self.submissions.submit_copies(encoder).map(drop)
    }

    /// Finishes the writes so far, which frees the host's copies of them.
    pub fn flush(&self) -> Result<()> {
        self.submissions.flush()
    }

    /// Sets the models that later dispatches run, each in a slot of its own.
    pub fn select_models(&self, models: &[ModelUniform]) {
        assert!(models.iter().all(|model| (model.slot as usize) < self.slot_count), "a model has no slot");
        self.write_buffer(&self.model_uniforms, models);
        self.model_count.set(models.len());
    }

    /// Sets the uniform of each step of later replays.
    pub fn write_step_uniforms(&self, steps: impl IntoIterator<Item = StepUniform>) {
        let pad = |step| {
            let mut entry = [StepUniform::default(); OFFSET_ALIGNMENT / size_of::<StepUniform>()];
            entry[0] = step;
            entry
        };
        self.write_buffer(&self.step_uniforms, &Vec::from_iter(steps.into_iter().flat_map(pad)));
    }
}
