//! Compiling a kernel.

use std::borrow::Cow;

use wgpu::BufferBindingType::{Storage, Uniform};
use wgpu::StorageTextureAccess::{ReadOnly, ReadWrite};

use super::interface::Interface;
use super::kernel::Access;
use super::{Kernel, storage};

/// A compiled kernel, and where its arguments go.
pub(super) struct Pipeline {
    pub pipeline: wgpu::ComputePipeline,
    pub tensor_layout: wgpu::BindGroupLayout,
    pub interface: Interface,
    /// The number of each binding of `tensor_layout`, and the tensor that owns it.
    pub bindings: Vec<(u32, &'static str)>,
}

impl Pipeline {
    pub fn new(device: &wgpu::Device, step_layout: &wgpu::BindGroupLayout, images: bool, kernel: &Kernel) -> Self {
        let (interface, module) = Interface::parse(kernel.shader, kernel.assemble(images));
        let create_entry = |(binding, &(name, access)): (u32, &(&'static str, Access))| {
            let is_writable = kernel.get_binding_owner(name).is_some();
            let ty = if images && access != Access::Words {
                wgpu::BindingType::StorageTexture {
                    access: if is_writable { ReadWrite } else { ReadOnly },
                    format: storage::IMAGE_FORMAT,
                    view_dimension: wgpu::TextureViewDimension::D2,
                }
            } else {
                buffer_type(Storage { read_only: !is_writable }, false)
            };
            kernel.has_binding(name).then(|| ((binding, name), layout_entry(binding, ty)))
        };
        let (bindings, entries): (_, Vec<_>) = (0..).zip(&interface.tensors).filter_map(create_entry).unzip();

        let label = Some(kernel.shader);
        let tensor_layout =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(step_layout), Some(&tensor_layout)],
            immediate_size: 0,
        });
        let descriptor = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Naga(Cow::Owned(module)) };
        // SAFETY: the shaders are ours, every loop in them is bounded by a count from the host, and every index
        // comes from tables that the host built for buffers that it sized. The checks would keep drivers from
        // unrolling the loops over register tiles.
        let module = unsafe { device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked()) };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Self { pipeline, tensor_layout, interface, bindings }
    }
}

/// Bind group 0 of every kernel: the launch list, the step's uniform, the index tables and the models' uniforms.
pub(super) fn step_layout(device: &wgpu::Device) -> wgpu::BindGroupLayout {
    let entries =
        [(0, Uniform, true), (1, Uniform, true), (2, Storage { read_only: true }, false), (3, Uniform, false)];
    let entries = entries.map(|(binding, ty, is_dynamic)| layout_entry(binding, buffer_type(ty, is_dynamic)));
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: Some("step"), entries: &entries })
}

fn buffer_type(ty: wgpu::BufferBindingType, has_dynamic_offset: bool) -> wgpu::BindingType {
    wgpu::BindingType::Buffer { ty, has_dynamic_offset, min_binding_size: None }
}

fn layout_entry(binding: u32, ty: wgpu::BindingType) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}
