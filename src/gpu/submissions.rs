//! Submits work to the adapter, and checks that it ran.
//!
//! On Metal, wgpu takes a command buffer that failed for one that succeeded. It also splits a submission into several
//! command buffers: one for the uploads, one for each pass, and one for the copies after a pass. So each submission
//! passes its fence value through all of them. An upload writes it, the last dispatch of the pass moves it on, and
//! the last copy brings it to a buffer that the host reads after its wait. If any of them is lost, so is the value.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, channel};

use wgpu::BufferUsages;

use super::Gpu;
use crate::Result;

/// The most bytes on their way to the adapter. Vulkan stages them in a heap that often has only 256 MB, and running
/// out there loses the device.
pub(super) const STAGING_BYTES: usize = 16 << 20;
/// The number of read-back buffers that are retained for later reads, since a driver is slow to allocate them.
const MAX_SPARE_BUFFERS: usize = 3;

/// Vulkan and DX12 report failed work themselves, by losing the device. With this variable set, fence values are checked
/// there too.
const CHECK_FENCES: &str = "MANSF_CHECK_RECEIPTS";

const LOST: &str = "work that was submitted to it did not run, so its results are discarded. The system may have \
    stopped the work for taking too long or too much memory: stop other programs that use it, or set `max_memory`";

const FENCE_SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<u32, 2>;
    @compute @workgroup_size(1) fn main() { values[1] = values[0]; }";
const FENCE_BYTES: u64 = 4;
/// The offsets at which the uploads, and then the pass, leave the fence value.
const AFTER_UPLOADS: u64 = 0;
const AFTER_PASS: u64 = FENCE_BYTES;

/// A submission's number, counted from 1.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct FenceValue(u64);

/// The dispatch that ends each compute pass.
pub(super) struct Fence {
    device: wgpu::Device,
    pipeline: wgpu::ComputePipeline,
    buffer: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
}

/// One engine's submissions.
pub(super) struct Submissions {
    gpu: Gpu,
    fence: Fence,
    checks_fences: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    last: FenceValue,
    /// The bytes uploaded since the last submission.
    unsent: usize,
    /// The submissions that have not been waited for, oldest first.
    in_flight: VecDeque<InFlight>,
    spare_fence_buffers: Vec<wgpu::Buffer>,
    spare_read_buffers: Vec<wgpu::Buffer>,
}

struct InFlight {
    fence_value: FenceValue,
    index: Option<wgpu::SubmissionIndex>,
    staged: usize,
    /// Set if fence values are checked.
    fence_copy: Option<Mapping>,
}

/// A buffer that the host can read once the submission that fills it has finished.
struct Mapping {
    buffer: wgpu::Buffer,
    mapped: Receiver<()>,
}

/// A copy to the host that has been submitted.
pub(super) struct ReadBack {
    fence_value: FenceValue,
    mapping: Mapping,
}

impl Fence {
    fn new(gpu: &Gpu) -> Self {
        let (device, label) = (gpu.device.clone(), Some("fence"));
        let create_pipeline = || {
            let source = wgpu::ShaderSource::Wgsl(FENCE_SHADER.into());
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
                entry_point: None,
                compilation_options: Default::default(),
                cache: None,
            })
        };
        let pipeline = gpu.fence_pipeline.get_or_init(create_pipeline).clone();
        let buffer = gpu.create_buffer("fence", 2 * FENCE_BYTES, BufferUsages::STORAGE | BufferUsages::COPY_SRC);
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        Self { device, pipeline, buffer, bind_group }
    }

    /// Encodes one compute pass, which `record` fills, for [`Submissions::submit_pass`].
    pub fn encode_pass(&self, record: impl FnOnce(&mut wgpu::ComputePass)) -> wgpu::CommandBuffer {
        let label = Some("steps");
        let mut encoder = self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label });
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label, timestamp_writes: None });
        record(&mut pass);
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        drop(pass);
        encoder.finish()
    }
}

impl Submissions {
    pub fn new(gpu: &Gpu) -> Self {
        let checks_fences = gpu.adapter().backend == "metal" || std::env::var_os(CHECK_FENCES).is_some();
        Self { gpu: gpu.clone(), fence: Fence::new(gpu), checks_fences, state: RefCell::default() }
    }

    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// Passes `write` the bytes in pieces, each with its offset, and flushes whenever too many are staged.
    pub fn upload(&self, bytes: &[u8], write: impl Fn(u64, &[u8])) -> Result<()> {
        for (start, piece) in (0..).step_by(STAGING_BYTES).zip(bytes.chunks(STAGING_BYTES)) {
            self.gpu.check()?;
            if self.count_staged_bytes() + piece.len() > STAGING_BYTES {
                self.flush()?;
            }
            write(start, piece);
            self.state.borrow_mut().unsent += piece.len();
        }
        Ok(())
    }

    fn count_staged_bytes(&self) -> usize {
        let state = self.state.borrow();
        state.unsent + state.in_flight.iter().map(|submission| submission.staged).sum::<usize>()
    }

    /// Submits the uploads so far, and waits for them and for all earlier work.
    pub fn flush(&self) -> Result<()> {
        self.wait(self.submit_copies(self.create_encoder("uploads"))?)
    }

    pub fn submit_pass(&self, pass: wgpu::CommandBuffer) -> Result<FenceValue> {
        self.submit(Some(pass), self.checks_fences.then(|| self.create_encoder("fence")), AFTER_PASS)
    }

    pub fn submit_copies(&self, copies: wgpu::CommandEncoder) -> Result<FenceValue> {
        self.submit(None, Some(copies), AFTER_UPLOADS)
    }

    /// Submits the copies that `fill` makes into a buffer of at least `size` bytes.
    pub fn read_back(
        &self,
        size: u64,
        fill: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Result<ReadBack> {
        let fits = |buffer: &mut wgpu::Buffer| (size..=4 * size).contains(&buffer.size());
        let spare = self.state.borrow_mut().spare_read_buffers.extract_if(.., fits).next();
        let size = size.next_multiple_of(16).max(16);
        let staging = spare.unwrap_or_else(|| self.gpu.create_buffer("read-back", size, BufferUsages::MAP_READ));
        let mut encoder = self.create_encoder("read-back");
        fill(&mut encoder, &staging);
        Ok(ReadBack { fence_value: self.submit_copies(encoder)?, mapping: Mapping::request(staging) })
    }

    /// Waits for the read-backs, and passes their bytes to `process` if they and all earlier submissions ran.
    pub fn map<T>(&self, reads: Vec<ReadBack>, process: impl FnOnce(&[&[u8]]) -> T) -> Result<T> {
        reads.iter().try_for_each(|read| self.wait(read.fence_value))?;
        let views = reads.iter().map(|read| read.mapping.get_view(&self.gpu)).collect::<Result<Vec<_>>>()?;
        let result = process(&Vec::from_iter(views.iter().map(|view| &view[..])));
        drop(views);
        let spare = &mut self.state.borrow_mut().spare_read_buffers;
        spare.extend(reads.into_iter().map(|read| read.mapping.unmap()));
        spare.sort_by_key(|buffer| std::cmp::Reverse(buffer.size()));
        spare.truncate(MAX_SPARE_BUFFERS);
        Ok(result)
    }

    /// Waits for the submissions up to this one, and checks their fence values.
    pub fn wait(&self, fence_value: FenceValue) -> Result<()> {
        let State { in_flight, spare_fence_buffers, .. } = &mut *self.state.borrow_mut();
        let finished = in_flight.partition_point(|submission| submission.fence_value <= fence_value);
        let finished: Vec<_> = in_flight.drain(..finished).collect();
        finished.last().map_or_else(|| self.gpu.check(), |last| self.gpu.wait(last.index.clone()))?;
        for InFlight { fence_value, fence_copy, .. } in finished {
            let Some(copy) = fence_copy else { continue };
            if copy.get_view(&self.gpu)?[..] != (fence_value.0 as u32).to_ne_bytes() {
                return Err(self.gpu.fail(LOST.into()));
            }
            spare_fence_buffers.push(copy.unmap());
        }
        Ok(())
    }

    pub fn create_encoder(&self, label: &str) -> wgpu::CommandEncoder {
        self.gpu.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some(label) })
    }

    /// If fence values are checked, `copies` ends with a copy of the value at `fence_offset`.
    fn submit(
        &self,
        pass: Option<wgpu::CommandBuffer>,
        mut copies: Option<wgpu::CommandEncoder>,
        fence_offset: u64,
    ) -> Result<FenceValue> {
        self.gpu.check()?;
        let mut state = self.state.borrow_mut();
        state.last.0 += 1;
        let fence_value = state.last;
        let fence_copy = copies.as_mut().filter(|_| self.checks_fences).map(|encoder| {
            self.gpu.queue.write_buffer(&self.fence.buffer, AFTER_UPLOADS, &(fence_value.0 as u32).to_ne_bytes());
            let create = || self.gpu.create_buffer("fence copy", FENCE_BYTES, BufferUsages::MAP_READ);
            let copy = state.spare_fence_buffers.pop().unwrap_or_else(create);
            encoder.copy_buffer_to_buffer(&self.fence.buffer, fence_offset, &copy, 0, FENCE_BYTES);
            copy
        });
        let index = self.gpu.queue.submit(pass.into_iter().chain(copies.map(wgpu::CommandEncoder::finish)));
        let (staged, fence_copy) = (std::mem::take(&mut state.unsent), fence_copy.map(Mapping::request));
        state.in_flight.push_back(InFlight { fence_value, index, staged, fence_copy });
        Ok(fence_value)
    }
}

impl Mapping {
    fn request(buffer: wgpu::Buffer) -> Self {
        let (done, mapped) = channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |_| _ = done.send(()));
        Self { buffer, mapped }
    }

    /// Its bytes, after the wait for its submission.
    fn get_view(&self, gpu: &Gpu) -> Result<wgpu::BufferView> {
        // Where threads share the device, another thread's wait may have started the mapping and not yet finished it.
        _ = self.mapped.recv();
        self.buffer.get_mapped_range(..).map_err(|error| gpu.fail(format!("cannot read back: {error}")))
    }

    fn unmap(self) -> wgpu::Buffer {
        self.buffer.unmap();
        self.buffer
    }
}
