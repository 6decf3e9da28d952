// A product on a software adapter. The workgroup is one subgroup, WORKGROUP_SIZE_N is 1, and nothing passes through workgroup
// memory: each invocation loads its own rows of A, and the lanes share B.

#import cpu/lanes

const B_LOADS = (COLUMN_BLOCKS + LANES - 1u) / LANES;

var<private> column_sums: array<vec4f, B_LOADS>;

// The column of the block that this lane loads.
fn lane_col(load: u32) -> u32 {
    return min(tile_origin.y + load * LANES + lane(), extent.y - 1u);
}

fn get_a_rows(rows: vec4u) -> vec4u {
    return vec4u(get_a_row(rows.x), get_a_row(rows.y), get_a_row(rows.z), get_a_row(rows.w));
}

// Gives each of four neighbouring lanes a different one of the four rows, so that they split the work of looking those
// rows up or prefetching them.
fn select_lane_row(rows: vec4u) -> u32 {
    let pair = select(rows.xy, rows.zw, (local_index & 2u) != 0u);
    return select(pair.x, pair.y, (local_index & 1u) != 0u);
}

// Looks up four rows that all lanes need. Each lane looks up one, and they exchange the results.
fn get_shared_a_rows(rows: vec4u) -> vec4u {
#if SHUFFLES
    let lane_row = get_a_row(select_lane_row(rows));
    return vec4u(subgroupShuffle(lane_row, 0u), subgroupShuffle(lane_row, 1u), subgroupShuffle(lane_row, 2u), subgroupShuffle(lane_row, 3u));
#else
    return get_a_rows(rows);
#end
}

fn load_a_block(rows: vec4u, col: u32) -> mat4x4f {
    let zero = rows == vec4u(NONE);
    let at = select(rows, vec4u(), zero);
    if TRANSPOSE_A != 0u {
        prefetch(load_a(select_lane_row(at), col));
    }
    return mat4x4f(
        select(load_a(at.x, col), vec4f(), zero.x),
        select(load_a(at.y, col), vec4f(), zero.y),
        select(load_a(at.z, col), vec4f(), zero.z),
        select(load_a(at.w, col), vec4f(), zero.w),
    );
}

// Only a transposed A has a K axis that may end within a block.
fn load_b_block(load: u32, k: u32, end: u32) -> mat4x4f {
    let col = lane_col(load);
    if TRANSPOSE_B != 0u {
        let rows = 4u * col + IOTA;
        return transpose(mat4x4f(load_b(rows.x, k / 4u), load_b(rows.y, k / 4u), load_b(rows.z, k / 4u), load_b(rows.w, k / 4u)));
    }
    if TRANSPOSE_A == 0u {
        return mat4x4f(load_b(k, col), load_b(k + 1u, col), load_b(k + 2u, col), load_b(k + 3u, col));
    }
    let rows = min(k + IOTA, vec4u(end - 1u));
    let block = mat4x4f(load_b(rows.x, col), load_b(rows.y, col), load_b(rows.z, col), load_b(rows.w, col));
    let masked = scale_rows(block, vec4f(rows == k + IOTA));
    column_sums[load] = column_sums[load] + masked[0] + masked[1] + masked[2] + masked[3];
    return masked;
}

fn prefetch_b(k: u32, end: u32) {
    for (var load = 0u; load < B_LOADS; load++) {
        prefetch(load_b(min(k + local_index % 4u, end - 1u), lane_col(load)));
    }
}

fn multiply(first: u32, nonzero: u32, end: u32) {
    tile = Tile();
    var rows: array<vec4u, ROW_BLOCKS>;
#if TRANSPOSE_A
    for (var k = first; k < select(first, min(nonzero, end), tile_origin.x == 0u); k += 4u) {
        prefetch_b(k, end);
        for (var load = 0u; load < B_LOADS; load++) {
            _ = load_b_block(load, k, end);
        }
    }
#else
    for (var r = 0u; r < ROW_BLOCKS; r++) {
        rows[r] = get_a_rows(min(block_rows(r), vec4u(extent.x - 1u)));
    }
    for (var col = first / 4u; col < end / 4u; col += LINE) {
        for (var r = 0u; r < ROW_BLOCKS; r++) {
            for (var j = 0u; j < 4u; j++) {
                prefetch(load_a(row_or_zero(rows[r][j]), col));
            }
        }
    }
#end
    for (var k = nonzero; k < end; k += 4u) {
        var a_values: array<mat4x4f, ROW_BLOCKS>;
#if TRANSPOSE_A
        prefetch_b(k, end);
        let k_rows = get_shared_a_rows(min(k + IOTA, vec4u(end - 1u)));
        for (var r = 0u; r < ROW_BLOCKS; r++) {
            a_values[r] = transpose(load_a_block(k_rows, min(block_rows(r).x, extent.x - 1u) / 4u));
        }
#else
        for (var r = 0u; r < ROW_BLOCKS; r++) {
            a_values[r] = load_a_block(rows[r], k / 4u);
        }
#end
        var loaded: array<mat4x4f, B_LOADS>;
        for (var load = 0u; load < B_LOADS; load++) {
            loaded[load] = load_b_block(load, k, end);
        }
        for (var c = 0u; c < COLUMN_BLOCKS; c++) {
            let block = from_lane(loaded[c / LANES], c % LANES);
            for (var r = 0u; r < ROW_BLOCKS; r++) {
                tile[r][c] = multiply_add(tile[r][c], a_values[r], block);
            }
        }
    }
}

fn store_tile() {
    let columns = min(COLUMN_BLOCKS, extent.y - tile_origin.y);
    for (var r = 0u; r < ROW_BLOCKS; r++) {
        let rows = output_rows(block_rows(r));
        for (var c = 0u; c < columns; c += LINE) {
            for (var j = 0u; j < 4u; j++) {
                prefetch(load_output(row_or_zero(rows[j]), tile_origin.y + c));
            }
        }
        for (var column = 0u; column < columns; column++) {
            var block = tile[r][0];
            for (var c = 0u; c < COLUMN_BLOCKS; c++) {
                block = select_block(block, tile[r][c], c == column);
            }
            epilogue(rows, tile_origin.y + column, block);
        }
    }
#if COLUMN_SUMS
    for (var load = 0u; load < B_LOADS; load++) {
        if tile_origin.x == 0u && local_index < LANES && load * LANES + lane() < columns {
            store_column_sum(lane_col(load), column_sums[load]);
        }
    }
#end
}
