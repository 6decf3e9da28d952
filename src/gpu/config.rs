//! The sizes that kernels take on each kind of adapter.

/// Which kind of adapter the kernels are built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelTarget {
    /// Many small invocations that cooperate.
    Gpu,
    /// Few large invocations that load as little as they can.
    Cpu,
}

named!(KernelTarget, "shapes", Gpu = "hardware", Cpu = "software");

/// A workgroup's part of a product: see `common/matmul.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    /// Invocations along the rows, and along the columns.
    pub invocations: [usize; 2],
    /// Each one's blocks of 4 x 4 along the same two axes.
    pub blocks: [usize; 2],
    /// Vec4s of the K axis in a stage.
    pub tile_k: usize,
}

impl Tile {
    pub const fn new(invocations: [usize; 2], blocks: [usize; 2], tile_k: usize) -> Self {
        Self { invocations, blocks, tile_k }
    }

    pub fn rows(self) -> usize {
        4 * self.invocations[0] * self.blocks[0]
    }

    pub fn columns(self) -> usize {
        self.invocations[1] * self.blocks[1]
    }

    /// How many cover a result of these rows and vec4s.
    pub fn count(self, [rows, vec4_count]: [usize; 2]) -> usize {
        rows.div_ceil(self.rows()) * vec4_count.div_ceil(self.columns())
    }
}

/// The sizes that `mansf adapters --tune` chooses among. None of them changes the order of a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiles {
    /// Of `linear`, which takes the largest that still fills a GPU. A software adapter always takes the large one.
    pub small: Tile,
    pub medium: Tile,
    pub large: Tile,
    pub gradient: Tile,
    /// Its columns are fixed, since a sum goes across them.
    pub bilinear: Tile,
    /// Sequences that a recurrence runs together: in a workgroup on a GPU, and in an invocation on a software adapter.
    pub sequences: usize,
    /// The most blocks of a recurrence's weights that an invocation of a GPU keeps in registers.
    pub register_blocks: usize,
}

/// The arithmetic of a sentence encoder's products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Half,
}

/// All that decides a kernel's constants on one adapter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KernelConfig {
    pub is_cpu: bool,
    /// The smallest workgroup.
    pub workgroup: usize,
    /// On a software adapter, the invocations that share loads by shuffle: a whole subgroup, or 1.
    pub lanes: usize,
    pub tiles: Tiles,
    pub precision: Precision,
    /// Tokens that a sentence encoder takes at once.
    pub batch_tokens: usize,
    /// Queries that one invocation of self-attention runs.
    pub queries: usize,
    /// The most vec4s of a vector that one invocation holds.
    pub slice: usize,
    /// The terms of a sum that an invocation loads before it waits for the first.
    pub load_batch: usize,
    /// Over how many threads the workgroups are distributed.
    pub threads: usize,
    /// After this much arithmetic a submission is closed, to stay far from the driver's watchdog.
    pub submission_flops: f64,
}

impl KernelConfig {
    /// `subgroup` is the subgroup size, where shuffles can be used and the size is fixed.
    pub fn new(target: KernelTarget, subgroup: Option<usize>) -> Self {
        match target {
            KernelTarget::Gpu => Self {
                is_cpu: false,
                workgroup: 64,
                lanes: 1,
                tiles: Tiles {
                    small: Tile::new([8, 8], [1, 1], 4),
                    medium: Tile::new([16, 16], [1, 1], 4),
                    large: Tile::new([16, 8], [2, 2], 4),
                    gradient: Tile::new([8, 16], [2, 1], 4),
                    bilinear: Tile::new([16, 16], [1, 1], 8),
                    sequences: 4,
                    register_blocks: 9,
                },
                precision: Precision::Single,
                batch_tokens: 16_384,
                queries: 1,
                slice: 1,
                load_batch: 4,
                threads: 1,
                submission_flops: 2e10,
            },
            KernelTarget::Cpu => {
                let lanes = subgroup.unwrap_or(1);
                let workgroup = lanes.max(8);
                let wide = Tile::new([workgroup, 1], [1, lanes * (16 / lanes).clamp(1, 4)], 1);
                // With the 16 registers of AVX2, a wide tile's loop outgrows the CPU's cache of decoded instructions.
                let tile = if lanes == 8 && !has_32_registers() { Tile { blocks: [1, lanes], ..wide } } else { wide };
                Self {
                    is_cpu: true,
                    workgroup,
                    lanes,
                    tiles: Tiles {
                        small: tile,
                        medium: tile,
                        large: tile,
                        gradient: tile,
                        bilinear: wide,
                        sequences: 4,
                        register_blocks: 0,
                    },
                    precision: Precision::Single,
                    batch_tokens: 2048,
                    queries: 4,
                    slice: 16,
                    load_batch: 1,
                    threads: std::thread::available_parallelism().map_or(1, usize::from),
                    submission_flops: 5e9,
                }
            }
        }
    }
}

/// Whether this CPU has 32 vector registers.
fn has_32_registers() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vl");
    #[cfg(not(target_arch = "x86_64"))]
    true
}
