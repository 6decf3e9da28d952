//! The ways of opening the adapter that the tests run on, each opened once.

use std::sync::LazyLock;

use mansf::Gpu;
use mansf::gpu::{GpuOptions, KernelTarget};

pub fn open(options: GpuOptions) -> Gpu {
    let portable = options.portable || std::env::var_os("MANSF_PORTABLE").is_some();
    let target = options.target.or(std::env::var("MANSF_SHAPES").ok().map(|target| target.parse().unwrap()));
    let options = GpuOptions { target, adapter: std::env::var("MANSF_ADAPTER").ok(), portable, ..options };
    Gpu::with_options(&options).unwrap_or_else(|error| panic!("{error}"))
}

/// As users get it.
pub static NATIVE: LazyLock<Gpu> = LazyLock::new(|| open(GpuOptions::default()));

/// The kernels as a real GPU runs them, within wgpu's default limits and with no optional feature.
pub static HARDWARE: LazyLock<Gpu> = LazyLock::new(|| open(portable(KernelTarget::Gpu)));

/// The kernels as a software adapter without subgroups runs them.
pub static SOFTWARE: LazyLock<Gpu> = LazyLock::new(|| open(portable(KernelTarget::Cpu)));

pub fn portable(target: KernelTarget) -> GpuOptions {
    GpuOptions { portable: true, target: Some(target), ..GpuOptions::default() }
}
