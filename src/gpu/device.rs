//! Opening an adapter, and waiting for it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::adapters::{choose, find_adapters};
use super::pipeline::Pipeline;
use super::storage::VEC4_BYTES;
use super::{Adapter, Kernel, KernelConfig, KernelTarget, Recording, Tiles, host_memory, storage};
use crate::hash_map::HashMap;
use crate::panics::caught;
use crate::{Error, Interrupt, Result};

const OUT_OF_MEMORY: &str = "it is out of memory; stop other programs that use it, or set `max_memory`";

/// Byte offsets into a binding stay clear of the sign bit, which some drivers do not keep.
const MAX_BINDING_BYTES: u64 = (1 << 31) - 256;

/// The first thread that needs the pipeline compiles it, and the others wait.
type PipelineCell = Arc<OnceLock<Arc<Pipeline>>>;

/// Which adapter to open, and how.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GpuOptions {
    /// An index into [`Gpu::adapters`], or a part of a name. Unset, the GPU that `CUDA_VISIBLE_DEVICES` names, or else
    /// the first, which is the most capable kind.
    pub adapter: Option<String>,
    /// Keep to wgpu's default limits and use no optional feature.
    pub portable: bool,
    /// Let sentence models multiply in f16, which is faster on a GPU and changes their vectors by about a thousandth.
    pub half: bool,
    /// Build the kernels for another kind of adapter than this one.
    pub target: Option<KernelTarget>,
    /// Keep tensors in storage images, and not in buffers. Unset, only where that is known to be faster.
    pub images: Option<bool>,
    /// Make no buffer larger than this many bytes.
    pub binding_limit: Option<u64>,
    /// Hold at most this many bytes for one market and model.
    pub memory_limit: Option<u64>,
    /// Pass the names of buffers, pipelines and passes on to the driver, for a graphics debugger.
    pub labels: bool,
}

/// An open adapter, and the kernels compiled for it so far. A clone shares both.
#[derive(Clone)]
pub struct Gpu {
    adapter: Adapter,
    /// Tells it from others that this process has opened, whose buffers it cannot use.
    pub(crate) id: u64,
    pub(crate) interrupt: Interrupt,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) step_layout: wgpu::BindGroupLayout,
    pub(crate) config: KernelConfig,
    /// The same without the tiles that tuning has remembered.
    pub(crate) default_config: KernelConfig,
    /// Whether sentence models multiply in f16.
    pub(crate) is_half: bool,
    pub(crate) images: bool,
    /// Whether debug labels reach the driver.
    pub(super) has_labels: bool,
    pub(crate) binding_limit: u64,
    memory_limit: Option<u64>,
    pipelines: Arc<Mutex<HashMap<Kernel, PipelineCell>>>,
    /// The dispatch that ends each compute pass, by which the host can tell that the pass ran.
    pub(super) fence_pipeline: Arc<OnceLock<wgpu::ComputePipeline>>,
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// The adapters on this machine, real GPUs first. Having none is an error that says how to get one.
    pub fn adapters() -> Result<Vec<Adapter>> {
        Ok(find_adapters(false)?.into_iter().map(|(adapter, _)| adapter).collect())
    }

    /// Opens the default adapter: see [`GpuOptions::adapter`].
    pub fn open() -> Result<Self> {
        Self::with_options(&GpuOptions::default())
    }

    /// Opens the adapter that `options` names.
    pub fn with_options(options: &GpuOptions) -> Result<Self> {
        let (adapter, handle) = choose(find_adapters(options.labels)?, options.adapter.as_deref())?;
        let info = handle.get_info();
        let is_software = info.device_type == wgpu::DeviceType::Cpu;
        let target = options.target.unwrap_or(if is_software { KernelTarget::Cpu } else { KernelTarget::Gpu });
        let requested = match target {
            _ if options.portable => wgpu::Features::empty(),
            KernelTarget::Cpu if is_software && info.subgroup_min_size == info.subgroup_max_size => {
                wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::SUBGROUP
            }
            _ => wgpu::Features::TIMESTAMP_QUERY,
        };
        let images = options.images.unwrap_or(!options.portable && storage::images_are_faster(&info));
        let mut features = requested;
        features.set(wgpu::Features::SHADER_F16, options.half && !options.portable);
        features &= handle.features();
        // These allow images of vec4s that are both read and written, and that are cleared.
        features.set(wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES | wgpu::Features::CLEAR_TEXTURE, images);
        let limits = if options.portable { wgpu::Limits::default() } else { handle.limits() };
        let binding_limit = (limits.max_storage_buffer_binding_size)
            .min(limits.max_buffer_size)
            .min(options.binding_limit.unwrap_or(u64::MAX))
            .min(if images {
                VEC4_BYTES * storage::ROW_VEC4S as u64 * u64::from(limits.max_texture_dimension_2d)
            } else {
                u64::MAX
            })
            .min(MAX_BINDING_BYTES);
        let (device, queue) = pollster::block_on(handle.request_device(&wgpu::DeviceDescriptor {
            label: Some("mansf"),
            required_features: features,
            required_limits: limits,
            ..Default::default()
        }))
        .map_err(|error| Error::Gpu(format!("cannot open {adapter}: {error}")))?;

        // Without these handlers wgpu panics. The first failure is the cause of any that follow.
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |error| {
            _ = on_error.set(match error {
                wgpu::Error::OutOfMemory { .. } => OUT_OF_MEMORY.into(),
                other => other.to_string(),
            });
        }));
        device.set_device_lost_callback(move |_, message| _ = on_loss.set(format!("the device was lost ({message})")));

        let subgroup =
            (requested & features).contains(wgpu::Features::SUBGROUP).then_some(info.subgroup_min_size as usize);
        let config = KernelConfig::new(target, subgroup);
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let mut gpu = Self {
            adapter,
            id: OPENED.fetch_add(1, Ordering::Relaxed),
            interrupt: Interrupt::default(),
            step_layout: super::pipeline::step_layout(&device),
            device,
            queue,
            config,
            default_config: config,
            is_half: options.half,
            images,
            has_labels: options.labels,
            binding_limit,
            memory_limit: options.memory_limit,
            pipelines: Arc::default(),
            fence_pipeline: Arc::default(),
            failure,
        };
        gpu.config.tiles = gpu.remembered_tiles().unwrap_or(config.tiles);
        Ok(gpu)
    }

    /// The same device and compiled kernels, for calls that `interrupt` can stop. The device stays usable after that.
    pub fn interruptible(&self, interrupt: &Interrupt) -> Self {
        Self { interrupt: interrupt.clone(), ..self.clone() }
    }

    /// Whether the device has failed, as by running out of memory. It must then be opened again.
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    /// The same device and compiled kernels, with other tiles.
    pub(crate) fn with_tiles(&self, tiles: Tiles) -> Self {
        Self { config: KernelConfig { tiles, ..self.config }, ..self.clone() }
    }

    /// Whether kernels can use f16.
    pub(crate) fn has_f16(&self) -> bool {
        self.device.features().contains(wgpu::Features::SHADER_F16)
    }

    /// A buffer that can be written by a copy. wgpu's `create_buffer_init` would panic where memory has run out.
    pub(super) fn create_buffer(&self, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let (label, usage) = (Some(label), usage | wgpu::BufferUsages::COPY_DST);
        self.device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false })
    }

    /// Compiles a kernel that the driver may reject, without that counting as a failure of the device.
    pub(crate) fn compiles(&self, kernel: &Kernel) -> bool {
        let scopes =
            [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal].map(|kind| self.device.push_error_scope(kind));
        self.pipeline(kernel);
        scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).count() == 0
    }

    /// The adapter in use.
    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    /// The shader and the whole WGSL text of each kernel compiled so far, with its tensors in storage images or in
    /// buffers.
    pub fn compiled_kernels(&self, with_images: bool) -> Vec<(&'static str, String)> {
        let pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        pipelines.keys().map(|kernel| (kernel.shader, kernel.assemble(with_images).text)).collect()
    }

    /// The bytes that may be allocated, where that is known. A discrete GPU reveals this only by refusing an
    /// allocation. Other adapters use the host's memory, which overcommits. The result includes the `held` bytes that
    /// are allocated already.
    pub(super) fn free_memory(&self, held: u64) -> Option<u64> {
        let host = (self.adapter.kind != "discrete").then(host_memory::available).flatten();
        host.map(|bytes| bytes + held).into_iter().chain(self.memory_limit).min()
    }

    /// Compiles the kernel, or waits for the thread that is compiling it.
    pub(super) fn pipeline(&self, kernel: &Kernel) -> Arc<Pipeline> {
        let entry =
            self.pipelines.lock().unwrap_or_else(PoisonError::into_inner).entry(kernel.clone()).or_default().clone();
        entry.get_or_init(|| Arc::new(Pipeline::new(&self.device, &self.step_layout, self.images, kernel))).clone()
    }

    /// Compiles a recording's new kernels in the background.
    pub(crate) fn precompile<'scope>(&'scope self, recording: &Recording, scope: &rayon::Scope<'scope>) {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        for kernel in recording.kernels() {
            if !pipelines.contains_key(kernel) {
                let kernel = kernel.clone();
                pipelines.insert(kernel.clone(), Arc::default());
                scope.spawn(move |_| _ = self.pipeline(&kernel));
            }
        }
    }

    /// Waits for a submission, or for all of them, and reports any failure so far.
    pub(super) fn wait(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let wait = wgpu::PollType::Wait { submission_index: submission, timeout: None };
        let polled = caught(|| self.device.poll(wait)).and_then(|polled| polled.map_err(|error| error.to_string()));
        polled.map_err(|message| self.fail(message))?;
        self.check()
    }

    /// Reports any failure so far, or that the call was cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().map_or(self.interrupt.check(), |message| Err(self.fail(message.clone())))
    }

    /// Notes a failure, after which nothing on this device is trusted. The error names the first one.
    pub(super) fn fail(&self, message: String) -> Error {
        Error::Gpu(format!("{} failed: {}", self.adapter.name, self.failure.get_or_init(|| message)))
    }
}
