//! Starts a launch for each of the building blocks in `shaders/common`, with the constants that suit the adapter.
//!
//! Whatever decides the order of a forward sum here depends on widths alone, and never on the number of rows. So a row's
//! result does not depend on its batch.

use super::{Kernel, KernelConfig, KernelLaunch, KernelTarget, Precision, Tile};

/// The most invocations in a workgroup, and vec4s in its memory, under wgpu's default limits.
const MAX_WORKGROUP_SIZE: usize = 256;
const MAX_SHARED_VEC4S: usize = 1024;
/// A product takes a larger tile only if it still has this many, about one for each core of a large GPU.
const MIN_TILE_COUNT: usize = 128;
/// The tile of a narrow product, and the number of groups of invocations that split its K axis.
const NARROW_TILE: Tile = Tile::new([8, 8], [1, 1], 4);
const NARROW_SPLIT_K: usize = 4;
/// Terms per invocation: a longer sum is split over several invocations, up to the limit that follows.
const TERMS_PER_SPLIT: usize = 16;
const MAX_SPLIT_COUNT: usize = 32;

/// The direction in which a recurrence runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Backward,
}

impl KernelConfig {
    /// A kernel whose invocations work alone.
    pub fn kernel(&self, shader: &'static str) -> Kernel {
        self.reduction_kernel(shader, 1)
    }

    /// A kernel whose invocations share reductions, in groups of up to `group_size`, which is a power of two.
    pub fn reduction_kernel(&self, shader: &'static str, group_size: usize) -> Kernel {
        let workgroup = self.workgroup.max(group_size);
        let kernel = Kernel::new(shader, workgroup).with("CPU_TARGET", self.is_cpu).with("LOAD_BATCH", self.load_batch);
        kernel.with("SHARED_MEMORY_SIZE", if group_size > 1 { workgroup } else { 0 })
    }

    /// How many groups of `group_size` invocations share a sum on this adapter, if there is work for `requested` groups.
    pub fn split_count(&self, requested: usize, group_size: usize) -> usize {
        if self.is_cpu { 1 } else { requested.next_power_of_two().min(MAX_WORKGROUP_SIZE / group_size).max(1) }
    }

    /// How many invocations share a vector of `width` vec4s.
    pub fn slices(&self, width: usize) -> usize {
        width.div_ceil(self.slice).next_power_of_two()
    }

    /// A kernel that imports `slice`, for vectors of `width` vec4s that up to `split_count` groups of invocations share.
    pub fn slice_kernel(&self, shader: &'static str, width: usize, split_count: usize) -> Kernel {
        let slices = self.slices(width);
        let kernel = self.reduction_kernel(shader, slices * split_count).with("WIDTH", width);
        kernel.with("SLICE", width.div_ceil(slices)).with("SLICES", slices)
    }

    /// A launch that imports `slice` to go once along each row. Such a launch holds few vectors in registers, and so need not
    /// share one out where barriers are slow.
    pub fn row_launch(&self, shader: &'static str, label: &str, [rows, width]: [usize; 2]) -> KernelLaunch {
        let config = Self { slice: if self.is_cpu { 3 * self.slice } else { self.slice }, ..*self };
        KernelLaunch::new(config.slice_kernel(shader, width, 1), label, rows * config.slices(width))
    }

    /// A launch that imports `span`, over these rows and vec4s.
    pub fn span_launch(&self, shader: &'static str, label: &str, shape: [usize; 2]) -> KernelLaunch {
        self.spans(self.kernel(shader), label, shape, 1)
    }

    /// A launch that imports `long_sum`, for sums of up to `terms` terms.
    pub fn sum_launch(&self, shader: &'static str, label: &str, shape: [usize; 2], terms: usize) -> KernelLaunch {
        // The workgroup's size does not depend on how many invocations share a sum, so that all such launches share a
        // dispatch.
        let kernel = self.reduction_kernel(shader, self.split_count(MAX_WORKGROUP_SIZE, 1));
        self.spans(kernel, label, shape, self.sum_split_count(terms))
    }

    /// How many invocations share a sum of this many terms.
    pub fn sum_split_count(&self, terms: usize) -> usize {
        self.split_count(terms.div_ceil(TERMS_PER_SPLIT).min(MAX_SPLIT_COUNT), 1)
    }

    fn spans(&self, kernel: Kernel, label: &str, [rows, columns]: [usize; 2], split_count: usize) -> KernelLaunch {
        let launch = KernelLaunch::new(
            kernel.with("SLICE", self.slice),
            label,
            rows * columns.div_ceil(self.slice) * split_count,
        );
        launch.set("rows", rows).set("columns", columns).set("split_count", split_count)
    }

    /// A launch that imports `matmul`, for `copies` results of these rows and vec4s.
    pub fn matmul_launch(
        &self,
        shader: &'static str,
        label: &str,
        tile: Tile,
        shape: [usize; 2],
        copies: usize,
    ) -> KernelLaunch {
        let kernel = self.matmul_kernel(shader, tile, 1);
        let invocations = copies * tile.count(shape) * kernel.workgroup;
        KernelLaunch::new(kernel, label, invocations)
    }

    /// A launch for `linear`, whose tile follows from its shape. `k_size` is in vec4s.
    pub fn linear_launch(&self, label: &str, shape: [usize; 2], k_size: usize) -> KernelLaunch {
        let (tiles, columns) = (self.tiles, shape[1]);
        let fills = |tile: &Tile| tile.count(shape) >= MIN_TILE_COUNT && columns >= tile.columns();
        let fitting = [tiles.large, tiles.medium].into_iter().find(fills).unwrap_or(tiles.small);
        let gpu = Self::new(KernelTarget::Gpu, None);
        let (tile, kernel) = match self.precision {
            Precision::Single if self.is_cpu => {
                // Columns past the last would cost as much as any other, so the tiles share the columns evenly.
                let blocks = [tiles.large.blocks[0], columns.div_ceil(columns.div_ceil(tiles.large.columns()))];
                let tile = Tile { blocks, ..tiles.large };
                (tile, self.matmul_kernel("linear", tile, 1))
            }
            Precision::Single if k_size >= 32 && columns <= 40 => {
                (NARROW_TILE, self.matmul_kernel("linear", NARROW_TILE, NARROW_SPLIT_K))
            }
            Precision::Single => (fitting, self.matmul_kernel("linear", fitting, 1)),
            // A stage is summed in f16, so its tile_k decides bits, and is not tuned.
            Precision::Half => (gpu.tiles.large, gpu.matmul_kernel("linear", gpu.tiles.large, 1).with("HALF", true)),
        };
        // Stages in f16 have workgroup memory of their own.
        let kernel =
            if self.precision == Precision::Single { kernel } else { kernel.with("SHARED_MEMORY_SIZE", 0usize) };
        let invocations = tile.count(shape) * kernel.workgroup;
        KernelLaunch::new(kernel, label, invocations)
    }

    fn matmul_kernel(&self, shader: &'static str, tile: Tile, split_count: usize) -> Kernel {
        let Tile { invocations: [size_m, size_n], blocks: [row_blocks, column_blocks], tile_k } = tile;
        let (workgroup, stage) = (size_m * size_n * split_count, tile_k * (tile.rows() + 4 * tile.columns()));
        let constants = [
            ("WORKGROUP_SIZE_M", size_m),
            ("WORKGROUP_SIZE_N", size_n),
            ("ROW_BLOCKS", row_blocks),
            ("COLUMN_BLOCKS", column_blocks),
            ("TILE_K", tile_k),
            ("SPLIT_K", split_count),
            ("SHARED_MEMORY_SIZE", if self.is_cpu { 0 } else { workgroup.max(stage * split_count) }),
            ("TRANSPOSE_A", 0),
            ("TRANSPOSE_B", 0),
        ];
        self.with_lanes(Kernel::new(shader, workgroup), &constants)
    }

    /// A launch that imports `recurrence`, and the loop iterations of each of its steps. With `has_fixed_count`,
    /// most batches have this many sequences, which is worth a variant of the kernel.
    pub fn recurrence_launch(
        &self,
        shader: &'static str,
        label: &str,
        [sequences, width]: [usize; 2],
        direction: Direction,
        has_fixed_count: bool,
    ) -> (KernelLaunch, usize) {
        // Without lanes to share them, a wide recurrence would loop too long for lavapipe.
        if self.is_cpu && self.lanes == 1 && width > self.slice {
            return Self::new(KernelTarget::Gpu, None).recurrence_launch(
                shader,
                label,
                [sequences, width],
                direction,
                has_fixed_count,
            );
        }
        let backward = usize::from(direction == Direction::Backward);
        // So few sequences would otherwise run on one thread.
        let one_workgroup = self.is_cpu && has_fixed_count && sequences <= self.workgroup * self.tiles.sequences;
        let together = if one_workgroup { 2 } else { self.tiles.sequences };
        let (kernel, in_workgroup, loops) = if self.is_cpu {
            // A very wide one takes wide passes whatever the tiles are, since narrow ones would loop too long.
            let (slices, tile) = (width.div_ceil(32), if width > 40 { self.tiles.bilinear } else { self.tiles.large });
            let (slice, sum_groups) = (width.div_ceil(slices), tile.columns() / self.lanes);
            let constants =
                [("SLICE", slice), ("SLICES", slices), ("TWO_SLICES", slices - 1), ("PASS_GROUPS", sum_groups)];
            let passes = if backward == 1 {
                3 * width.div_ceil(self.lanes * sum_groups)
            } else {
                3usize.div_ceil(sum_groups) * width.div_ceil(self.lanes)
            };
            let loops = passes * (width + 2) + 2 * width;
            (self.with_lanes(Kernel::new(shader, self.workgroup), &constants), self.workgroup * together, loops + 40)
        } else {
            let parts = (MAX_WORKGROUP_SIZE / (3 * width)).clamp(1, width.min(4));
            let (sums, operands) = (together * 3 * parts * width, together * (1 + 2 * backward) * width);
            let (workgroup, blocks_per_invocation) = (together.max(3 * parts) * width, width.div_ceil(parts));
            let shared_memory_size =
                if sums + operands <= MAX_SHARED_VEC4S { sums + operands } else { sums.max(operands) };
            let constants = [
                ("SLICE", 1),
                ("SLICES", width),
                ("PARTS", parts),
                // Blocks that are streamed need registers too.
                (
                    "REGISTER_BLOCKS",
                    if blocks_per_invocation <= self.tiles.register_blocks {
                        blocks_per_invocation
                    } else {
                        self.tiles.register_blocks - 1
                    },
                ),
                ("SHARED_MEMORY_SIZE", shared_memory_size.max(workgroup)),
            ];
            (self.with_lanes(Kernel::new(shader, workgroup), &constants), together, 2 * blocks_per_invocation + width)
        };
        let invocations = sequences.div_ceil(in_workgroup) * kernel.workgroup;
        let kernel = kernel.with("WIDTH", width).with("SEQUENCES", together).with("BACKWARD", backward);
        (KernelLaunch::new(kernel.with("LOAD_BATCH", self.load_batch), label, invocations), loops)
    }

    pub(super) fn with_lanes(&self, kernel: Kernel, constants: &[(&'static str, usize)]) -> Kernel {
        let kernel = kernel.with("CPU_TARGET", self.is_cpu).with("LANES", self.lanes).with("SHUFFLES", self.lanes > 1);
        constants.iter().fold(kernel, |kernel, &(name, value)| kernel.with(name, value))
    }
}
