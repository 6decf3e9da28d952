//! Finding the adapters, and choosing one.

use std::fmt;
use std::fs::File;
use std::path::Path;

use serde::Serialize;

use super::visible_devices::{self, Candidate};
use crate::{Error, Result};

const NO_ADAPTER: &str = "no Vulkan, Metal or DX12 adapter was found. Install your GPU's driver or, to run on the \
    CPU, a software Vulkan driver: `apt install mesa-vulkan-drivers libvulkan1` (Debian, Ubuntu), \
    `dnf install mesa-vulkan-drivers vulkan-loader` (Fedora) or `pacman -S vulkan-swrast vulkan-icd-loader` (Arch). \
    On Windows, DX12 needs Microsoft's dxcompiler.dll, 1.8.2502 or later, on the PATH";

const NVIDIA_WITHOUT_VULKAN: &str = "this machine has an NVIDIA driver, but Vulkan does not find its GPU. In a CUDA \
    container, start it with NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics, and install libvulkan1, libegl1 and \
    libxext6 in it. Elsewhere, install the driver's Vulkan part, which on Ubuntu is libnvidia-gl-VERSION";

/// An adapter on this machine.
#[derive(Clone, Debug, Serialize)]
pub struct Adapter {
    /// Its index in [`Gpu::adapters`](super::Gpu::adapters).
    pub index: usize,
    /// The driver's name for it.
    pub name: String,
    /// `discrete`, `integrated`, `virtual`, `other` or `software`.
    pub kind: &'static str,
    /// `vulkan`, `metal` or `dx12`.
    pub backend: &'static str,
    /// The driver and its version.
    pub driver: String,
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}, {}, {})", self.name, self.kind, self.backend, self.driver)
    }
}

/// Says how to reach an NVIDIA GPU, if the machine has its driver and none of these adapters is a GPU.
pub(crate) fn missing_gpu(adapters: &[Adapter]) -> Option<&'static str> {
    let has_driver = || File::open("/proc/driver/nvidia/version").is_ok() || Path::new("/dev/nvidiactl").exists();
    (adapters.iter().all(|adapter| adapter.kind == "software") && has_driver()).then_some(NVIDIA_WITHOUT_VULKAN)
}

fn instance_descriptor(labels: bool) -> wgpu::InstanceDescriptor {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = if labels { wgpu::InstanceFlags::DEBUG } else { wgpu::InstanceFlags::DISCARD_HAL_LABELS };
    // wgpu would fall back on FXC, which cannot compile the kernels.
    descriptor.backend_options.dx12.shader_compiler = wgpu::Dx12Compiler::default_dynamic_dxc();
    descriptor = descriptor.with_env();
    // wgpu then reports that memory is running out, before the system starts to page or to kill. This must come
    // after `with_env`, which resets the thresholds.
    descriptor.memory_budget_thresholds.for_resource_creation = Some(95);
    descriptor
}

pub(super) fn find_adapters(labels: bool) -> Result<Vec<(Adapter, wgpu::Adapter)>> {
    #[cfg(target_os = "linux")]
    super::driver_settings::apply();
    let instance = wgpu::Instance::new(instance_descriptor(labels));
    let mut handles = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let kind = |handle: &wgpu::Adapter| match handle.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => (0, "discrete"),
        wgpu::DeviceType::IntegratedGpu => (1, "integrated"),
        wgpu::DeviceType::VirtualGpu => (2, "virtual"),
        wgpu::DeviceType::Other => (3, "other"),
        wgpu::DeviceType::Cpu => (4, "software"),
    };
    handles.sort_by_key(kind);
    if handles.is_empty() {
        return Err(Error::Gpu(missing_gpu(&[]).unwrap_or(NO_ADAPTER).into()));
    }
    let describe = |(index, handle): (usize, wgpu::Adapter)| {
        let info = handle.get_info();
        let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
        (Adapter { index, name: info.name, kind: kind(&handle).1, backend: info.backend.to_str(), driver }, handle)
    };
    Ok(handles.into_iter().enumerate().map(describe).collect())
}

/// The adapter that is `requested`, or else the one that `CUDA_VISIBLE_DEVICES` allows, or else the first.
pub(super) fn choose(
    mut adapters: Vec<(Adapter, wgpu::Adapter)>,
    requested: Option<&str>,
) -> Result<(Adapter, wgpu::Adapter)> {
    let Some(requested) = requested else {
        let candidates: Vec<_> = adapters.iter().map(|(_, handle)| Candidate::new(&handle.get_info())).collect();
        let index =
            visible_devices::default_adapter(&candidates).map_err(|message| build_error(&message, &adapters))?;
        return Ok(adapters.swap_remove(index));
    };
    let index = match requested.parse::<usize>() {
        Ok(index) if index < adapters.len() => Some(index),
        // A larger number may be a model's: `--adapter 4090`.
        Ok(index) if index < 100 => None,
        _ => adapters
            .iter()
            .position(|(adapter, _)| adapter.to_string().to_lowercase().contains(&requested.to_lowercase())),
    };
    let index = index.ok_or_else(|| build_error(&format!("no adapter matches {requested:?}"), &adapters))?;
    Ok(adapters.swap_remove(index))
}

fn build_error(message: &str, adapters: &[(Adapter, wgpu::Adapter)]) -> Error {
    let known: Vec<_> = adapters.iter().map(|(adapter, _)| format!("{}: {adapter}", adapter.index)).collect();
    Error::Gpu(format!("{message}; this machine has {}", known.join("; ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_memory_threshold_outlives_the_environment() {
        assert_eq!(super::instance_descriptor(false).memory_budget_thresholds.for_resource_creation, Some(95));
    }
}
