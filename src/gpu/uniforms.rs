//! The uniforms that every kernel can read: see `common/launch.wgsl`.

use bytemuck::{Pod, Zeroable};

/// The most models along the z axis of a dispatch. Their uniforms fit wgpu's default limit for a binding.
pub(super) const MAX_MODELS: usize = 1024;
/// Dynamic offsets are multiples of this many bytes.
pub(super) const OFFSET_ALIGNMENT: usize = 256;

/// The values that differ between the steps of a replay.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct StepUniform {
    /// The optimiser's step, from 1.
    pub step: u32,
    /// From 0.
    pub epoch: u32,
    /// The column that `permute_column.wgsl` works on.
    pub column: u32,
    /// Always 0, which a shader compiler cannot know.
    pub zero: u32,
}

/// The values that differ between the models of a dispatch.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ModelUniform {
    /// Which copy of each tensor belongs to the model.
    pub slot: u32,
    pub seed: u32,
    pub dropout_rate: f32,
    pub learning_rate: f32,
    pub weight_decay: f32,
    /// 0 for no clipping.
    pub clip_norm: f32,
    /// The logarithm of the factor by which an epoch multiplies the learning rate.
    pub epoch_decay: f32,
    /// Minus the logarithm of the fraction of the weights' moving average that a step retains.
    pub average_decay: f32,
}
