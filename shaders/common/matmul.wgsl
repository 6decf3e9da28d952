// A matrix product A x B, of which a workgroup computes one tile. The layer defines the operands and the epilogue:
//
//     fn get_a_row(row) -> u32               the row that `load_a` is called with; NONE for zeros
//     fn load_a(row, col) -> vec4f           [M, K], or with TRANSPOSE_A [K, M]
//     fn load_b(row, col) -> vec4f           [K, N], or with TRANSPOSE_B [N, K]
//     fn output_row(row) -> u32              the row of `output` that it goes to; NONE for none
//     fn epilogue(rows: vec4u, col, block)   takes a block of the result and its four rows of `output`
//     fn store_column_sum(col, sum)          with COLUMN_SUMS: takes the sum of B's rows
//
// The layer calls `select_tile`, and then these two functions, of which each kernel target has its own version:
//
//     fn multiply(first, nonzero, end)       tile = the product over these floats of K. `first` and `nonzero` are
//                                            multiples of four, and A is zero before `nonzero`
//     fn store_tile()
//
// The workgroup has WORKGROUP_SIZE_M x WORKGROUP_SIZE_N invocations, and each holds ROW_BLOCKS x COLUMN_BLOCKS blocks in
// registers. TILE_M is in rows, and TILE_N and TILE_K in vec4s. Loops over blocks count over a whole array, so that every
// compiler unrolls them.

#import block
#import reduce
#if CPU_TARGET
#import cpu/matmul
#else
#import gpu/matmul
#end

const TILE_M = 4u * WORKGROUP_SIZE_M * ROW_BLOCKS;
const TILE_N = WORKGROUP_SIZE_N * COLUMN_BLOCKS;

alias Tile = array<array<mat4x4f, COLUMN_BLOCKS>, ROW_BLOCKS>;

// The result's rows and vec4s, and the first of each in this tile.
var<private> extent: vec2u;
var<private> tile_origin: vec2u;
var<private> tile: Tile;

// A launch may hold several products of this size. Returns the origin of the tile, and the index of its product.
fn select_tile(group: u32, rows: u32, columns: u32) -> vec3u {
    let tiles = vec2u(ceil_div(rows, TILE_M), ceil_div(columns, TILE_N));
    extent = vec2u(rows, columns);
    let origin = vec2u(group / tiles.y % tiles.x * TILE_M, group % tiles.y * TILE_N);
    tile_origin = origin;
    return vec3u(origin, group / (tiles.x * tiles.y));
}

// The rows, and the vec4, of one of this invocation's blocks. They may lie outside the result.
fn block_rows(r: u32) -> vec4u {
    return tile_origin.x + 4u * (r * WORKGROUP_SIZE_M + local_index / WORKGROUP_SIZE_N % WORKGROUP_SIZE_M) + IOTA;
}

fn block_col(c: u32) -> u32 {
    return tile_origin.y + c * WORKGROUP_SIZE_N + local_index % WORKGROUP_SIZE_N;
}

fn output_rows(rows: vec4u) -> vec4u {
    let clamped = min(rows, vec4u(extent.x - 1u));
    let selected = vec4u(output_row(clamped.x), output_row(clamped.y), output_row(clamped.z), output_row(clamped.w));
    return select(vec4u(NONE), selected, rows == clamped);
}
