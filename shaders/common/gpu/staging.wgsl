// How a GPU's products bring their operands from storage to workgroup memory, a stage at a time. The GROUP_SIZE
// invocations that share a stage each load a few of its vec4s, neighbours taking neighbouring ones.
//
// The importing file has `fn stage(operand, coord, value)`, which stores one, and `fn multiply_stage()`.

struct Operand {
    blocks: u32, // across the tile
    is_k_major: bool, // whether a vec4 in storage runs along K
    first: u32, // its offset in a stage
}

const OPERAND_A = Operand(TILE_M / 4u, TRANSPOSE_A == 0u, 0u);
const OPERAND_B = Operand(TILE_N, TRANSPOSE_B != 0u, TILE_K * TILE_M);
const STAGE = TILE_K * (TILE_M + 4u * TILE_N);
const A_LOADS = TILE_K * TILE_M / GROUP_SIZE;
const B_LOADS = 4u * TILE_K * TILE_N / GROUP_SIZE;

// One vec4 of a stage: row `j`, as it lies in storage, of the block at (`block`, `k_block`).
struct TileCoord {
    block: u32,
    k_block: u32,
    j: u32,
}

fn get_tile_coord(operand: Operand, load: u32) -> TileCoord {
    let index = load * GROUP_SIZE + local_index % GROUP_SIZE;
    if operand.is_k_major {
        return TileCoord(index / TILE_K / 4u, index % TILE_K, index / TILE_K % 4u);
    }
    return TileCoord(index % operand.blocks, index / operand.blocks / 4u, index / operand.blocks % 4u);
}

// The float of K at which the coordinate starts, in the stage that starts at `k`.
fn get_k(operand: Operand, coord: TileCoord, k: u32) -> u32 {
    return k + 4u * coord.k_block + select(coord.j, 0u, operand.is_k_major);
}

// The coordinate's row and vec4 in storage, or the nearest that exist. The operand is `size` floats across.
fn get_source(operand: Operand, coord: TileCoord, k: u32, end: u32, first_block: u32, size: u32) -> vec2u {
    let k_block = min(get_k(operand, coord, k), max(end, 1u) - 1u);
    let across = min(4u * (first_block + coord.block) + select(0u, coord.j, operand.is_k_major), size - 1u);
    return select(vec2u(k_block, across / 4u), vec2u(across, k_block / 4u), operand.is_k_major);
}

fn get_a_source(load: u32, k: u32, end: u32) -> vec2u {
    return get_source(OPERAND_A, get_tile_coord(OPERAND_A, load), k, end, tile_origin.x / 4u, extent.x);
}

alias ARows = array<u32, A_LOADS>;

// A stage on its way from storage. No loaded value is looked at before `store_stage`, since that would wait for it.
struct Loaded {
    a_values: array<vec4f, A_LOADS>,
    b_values: array<vec4f, B_LOADS>,
}

fn get_a_rows(k: u32, end: u32) -> ARows {
    var rows: ARows;
    for (var load = 0u; load < A_LOADS; load++) {
        rows[load] = get_a_row(get_a_source(load, k, end).x);
    }
    return rows;
}

fn load_stage(known_rows: ARows, k: u32, end: u32) -> Loaded {
    var rows = known_rows;
    var loaded: Loaded;
    for (var load = 0u; load < A_LOADS; load++) {
        loaded.a_values[load] = load_a(row_or_zero(rows[load]), get_a_source(load, k, end).y);
    }
    for (var load = 0u; load < B_LOADS; load++) {
        let source = get_source(OPERAND_B, get_tile_coord(OPERAND_B, load), k, end, tile_origin.y, 4u * extent.y);
        loaded.b_values[load] = load_b(source.x, source.y);
    }
    return loaded;
}

fn store_stage(arrived: Loaded, known_rows: ARows, k: u32, end: u32) {
    var rows = known_rows;
    var loaded = arrived;
    workgroupBarrier();
    for (var load = 0u; load < A_LOADS; load++) {
        stage(OPERAND_A, get_tile_coord(OPERAND_A, load), select(loaded.a_values[load], vec4f(), rows[load] == NONE));
    }
    for (var load = 0u; load < B_LOADS; load++) {
        let coord = get_tile_coord(OPERAND_B, load);
        stage(OPERAND_B, coord, select(vec4f(), loaded.b_values[load], get_k(OPERAND_B, coord, k) < end));
    }
    workgroupBarrier();
}

// Multiplies K from `first` to `end`. All groups loop over `count` floats, to meet the same barriers.
fn multiply_stages(first: u32, count: u32, end: u32) {
    var rows = get_a_rows(first, end);
    store_stage(load_stage(rows, first, end), rows, first, end);
    for (var done = 4u * TILE_K; done < count + 4u * TILE_K; done += 4u * TILE_K) {
        var loaded: Loaded;
        // The branch also keeps compilers from moving the loads down to where they are used.
        if done < count {
            if !OPERAND_A.is_k_major {
                rows = get_a_rows(first + done, end);
            }
            loaded = load_stage(rows, first + done, end);
        }
        multiply_stage();
        store_stage(loaded, rows, first + done, end);
    }
}
