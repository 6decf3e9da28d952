//! A launch of `pointwise.wgsl`, which both the tape and the layers need.

use super::Dropout;
use crate::gpu::{KernelConfig, KernelLaunch, NONE, Output, Tensor};

/// Sets a tensor to zero. It has the kernel of a lookup, and so often needs no dispatch of its own.
pub(super) fn clear(config: &KernelConfig, tensor: Tensor) -> KernelLaunch {
    let launch = launch(config, "zeros", tensor.rows, tensor, [NONE; 2], Dropout::OFF);
    launch.with("ELU", false).set("clears", true).store_or_accumulate("output", Output::store(tensor))
}

pub(super) fn launch(
    config: &KernelConfig,
    label: &str,
    rows: usize,
    source: Tensor,
    [from, to]: [u32; 2],
    dropout: Dropout,
) -> KernelLaunch {
    let launch = config.span_launch("pointwise", label, [rows, source.width]).read("source", source);
    dropout.apply(launch.set("source_rows", from).set("target_rows", to), 0)
}
