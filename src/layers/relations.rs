//! The bias of graph attention for each kind of relation: `common/relations.wgsl`.

use crate::gpu::{KernelLaunch, Tensor};

/// For a kernel that imports `relations`.
pub(super) fn with_bias(launch: KernelLaunch, bias: Option<Tensor>, heads: usize) -> KernelLaunch {
    match bias {
        Some(bias) => launch.with("KINDS", bias.width / heads).read("bias", bias),
        None => launch,
    }
}
