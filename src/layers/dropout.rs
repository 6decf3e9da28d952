//! Dropout's settings, and the keys of its random numbers: `common/dropout.wgsl`, `common/random.wgsl`.

use crate::gpu::KernelLaunch;

/// Where units are dropped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dropout {
    /// The rate is in each model's uniform.
    pub is_enabled: bool,
    /// Distinguishes this layer's random numbers from those of the others.
    pub layer: u32,
    /// A table of each row's key.
    pub keys: u32,
}

impl Dropout {
    pub const OFF: Self = Self { is_enabled: false, layer: 0, keys: 0 };

    /// The table entry for a row: masks depend on the day and on the order in which the stock listed, wherever the row
    /// lies in a batch.
    pub fn key(day: usize, rank: usize) -> u32 {
        (day as u32) << 16 | rank as u32
    }

    /// The key of one step in the window that has `key`.
    pub fn key_of_step(key: u32, step: usize) -> u32 {
        key ^ (step as u32).wrapping_mul(0x9e37_79b9)
    }

    pub fn disabled(self) -> Self {
        Self { is_enabled: false, ..self }
    }

    /// Sets the launch's fields for `common/dropout.wgsl`, for rows from `first_row` on.
    pub(super) fn apply(self, launch: KernelLaunch, first_row: usize) -> KernelLaunch {
        launch.set("dropout", self.is_enabled).set("layer", self.layer).set("keys", self.keys as usize + first_row)
    }
}
