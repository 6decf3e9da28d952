//! The device, and how work reaches it. This module knows no finance.
//!
//! Layers describe work as `KernelLaunch`es over `Tensor`s that a `Memory` has allocated. A `Recording` orders a step's
//! launches into dispatches; all of that is plain data. An `Engine` then creates the buffers and replays recordings.

mod adapters;
mod candidates;
mod config;
mod device;
#[cfg(target_os = "linux")]
mod driver_settings;
mod engine;
mod fused_layout;
mod host_memory;
mod interface;
mod kernel;
mod launch;
mod launch_builders;
mod loading;
mod memory;
mod pipeline;
mod program;
mod readback;
mod recording;
mod replay;
mod storage;
mod submissions;
mod timing;
mod uniforms;
mod visible_devices;

pub use adapters::Adapter;
pub(crate) use adapters::missing_gpu;
pub(crate) use candidates::Candidate;
pub use config::KernelTarget;
pub(crate) use config::{KernelConfig, Precision, Tile, Tiles};
pub use device::{Gpu, GpuOptions};
pub(crate) use engine::Engine;
pub use engine::TransferStats;
pub(crate) use fused_layout::FusedLayout;
pub(crate) use kernel::Kernel;
pub(crate) use launch::{ActivationBackward, KernelLaunch, NONE, Output};
pub(crate) use launch_builders::Direction;
pub(crate) use memory::{Fork, Memory, Pool, Tensor};
pub(crate) use program::{Program, Step};
pub(crate) use readback::PendingRead;
pub(crate) use recording::Recording;
pub(crate) use storage::Storage;
#[doc(hidden)]
pub use timing::{DispatchTiming, PeakThroughput};
pub(crate) use uniforms::{ModelUniform, StepUniform};

/// Four floats: the unit in which widths are counted.
pub(crate) type Vec4 = [f32; 4];

/// The number of vec4s that hold `floats` floats.
pub(crate) fn vec4_count(floats: usize) -> usize {
    floats.div_ceil(4)
}

/// The row stride for rows of `width` vec4s. Rows that lie a multiple of a kilobyte apart map to the same few cache
/// sets, so those get one more cache line.
pub(crate) fn padded_stride(width: usize) -> usize {
    if width.is_multiple_of(64) { width + 4 } else { width }
}
