//! One arena's memory on the adapter: a buffer, or an image that is addressed like one.

use wgpu::{BufferUsages, TextureUsages};

pub(super) const VEC4_BYTES: u64 = 16;
/// Vec4s in a row of an image.
pub(super) const ROW_VEC4S: usize = 1024;
pub(super) const IMAGE_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba32Float;
const ROW: u64 = ROW_VEC4S as u64;

/// lavapipe loads a buffer's floats lane by lane, and with Mesa 22 a CPU without AVX-512 stalls on every one. A texel is
/// loaded whole.
pub(super) fn images_are_faster(adapter: &wgpu::AdapterInfo) -> bool {
    adapter.name.starts_with("llvmpipe")
}

/// Offsets and sizes are in bytes. For an image they must be whole vec4s.
#[derive(Clone)]
pub(crate) enum Storage {
    Buffer(wgpu::Buffer),
    Image(wgpu::TextureView),
}

/// A run of bytes that is a rectangle in an image.
struct Piece<'a> {
    texels: wgpu::TexelCopyTextureInfo<'a>,
    extent: wgpu::Extent3d,
    layout: wgpu::TexelCopyBufferLayout,
}

impl Storage {
    /// It starts as zeros.
    pub(super) fn new(device: &wgpu::Device, label: &str, size: u64, image: bool) -> Self {
        let label = Some(label);
        if !image {
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
            let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false };
            return Self::Buffer(device.create_buffer(&descriptor));
        }
        let texture = device.create_texture(&wgpu::TextureDescriptor {
            label,
            size: extent(ROW, size.div_ceil(ROW * VEC4_BYTES)),
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: IMAGE_FORMAT,
            usage: TextureUsages::STORAGE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self::Image(texture.create_view(&wgpu::TextureViewDescriptor { label, ..Default::default() }))
    }

    /// What a new one of this size takes.
    pub(super) fn rounded(size: u64, image: bool) -> u64 {
        if image { size.next_multiple_of(ROW * VEC4_BYTES) } else { size }
    }

    pub(super) fn size(&self) -> u64 {
        match self {
            Self::Buffer(buffer) => buffer.size(),
            Self::Image(view) => u64::from(view.texture().height()) * ROW * VEC4_BYTES,
        }
    }

    pub(super) fn binding(&self) -> wgpu::BindingResource<'_> {
        match self {
            Self::Buffer(buffer) => buffer.as_entire_binding(),
            Self::Image(view) => wgpu::BindingResource::TextureView(view),
        }
    }

    pub(super) fn write(&self, queue: &wgpu::Queue, offset: u64, bytes: &[u8]) {
        match self {
            Self::Buffer(buffer) => queue.write_buffer(buffer, offset, bytes),
            Self::Image(view) => pieces(view, offset, bytes.len() as u64, 0)
                .for_each(|Piece { texels, extent, layout }| queue.write_texture(texels, bytes, layout, extent)),
        }
    }

    pub(super) fn clear(&self, encoder: &mut wgpu::CommandEncoder) {
        match self {
            Self::Buffer(buffer) => encoder.clear_buffer(buffer, 0, None),
            Self::Image(view) => encoder.clear_texture(view.texture(), &Default::default()),
        }
    }

    /// Copies `size` bytes from `offset` to the offset `to` in `buffer`.
    pub(super) fn copy(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        offset: u64,
        size: u64,
        buffer: &wgpu::Buffer,
        to: u64,
    ) {
        match self {
            Self::Buffer(source) => encoder.copy_buffer_to_buffer(source, offset, buffer, to, size),
            Self::Image(view) => pieces(view, offset, size, to).for_each(|Piece { texels, extent, layout }| {
                encoder.copy_texture_to_buffer(texels, wgpu::TexelCopyBufferInfo { buffer, layout }, extent);
            }),
        }
    }
}

/// The end of a row, whole rows, and the start of a row. Outside the image they lie end to end from `outside`.
fn pieces(view: &wgpu::TextureView, offset: u64, size: u64, outside: u64) -> impl Iterator<Item = Piece<'_>> {
    assert!(offset.is_multiple_of(VEC4_BYTES) && size.is_multiple_of(VEC4_BYTES), "an image holds whole vec4s");
    let (first, end) = (offset / VEC4_BYTES, (offset + size) / VEC4_BYTES);
    let rows_start = first.next_multiple_of(ROW).min(end);
    let rows_end = (end / ROW * ROW).max(rows_start);
    let runs = [first..rows_start, rows_start..rows_end, rows_end..end];
    runs.into_iter().filter(|run| !run.is_empty()).map(move |run| {
        let origin = wgpu::Origin3d { x: (run.start % ROW) as u32, y: (run.start / ROW) as u32, z: 0 };
        let (vec4s, offset) = (run.end - run.start, outside + (run.start - first) * VEC4_BYTES);
        Piece {
            texels: wgpu::TexelCopyTextureInfo { origin, ..view.texture().as_image_copy() },
            extent: extent(vec4s.min(ROW), vec4s.div_ceil(ROW)),
            layout: wgpu::TexelCopyBufferLayout {
                offset,
                bytes_per_row: Some((ROW * VEC4_BYTES) as u32),
                rows_per_image: None,
            },
        }
    })
}

fn extent(width: u64, height: u64) -> wgpu::Extent3d {
    wgpu::Extent3d { width: width as u32, height: height as u32, depth_or_array_layers: 1 }
}
