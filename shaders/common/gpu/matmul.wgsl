// A product on a GPU. Both operands pass through workgroup memory, TILE_K vec4s of K at a time, and the next
// stage is on its way from storage while this one is multiplied. A narrow product has too few tiles to fill a GPU, so
// K is split over SPLIT_K groups of invocations.
//
// With HALF a stage is multiplied and summed in f16, and the stages are added in f32.

#import gpu/staging

const GROUP_SIZE = WORKGROUP_SIZE_M * WORKGROUP_SIZE_N;

#if HALF
var<workgroup> halves: array<vec4<f16>, STAGE * SPLIT_K>;
#end

var<private> column_sums: array<vec4f, COLUMN_BLOCKS>;

// Where row `j` of a block lies. Swizzling the blocks of each vec4 of K spreads the stores over the memory's banks.
fn slot(operand: Operand, coord: TileCoord) -> u32 {
    let block = select(coord.block, coord.block ^ (2u * coord.k_block % operand.blocks), operand.is_k_major);
    return local_index / GROUP_SIZE * STAGE + operand.first + (4u * coord.k_block + coord.j) * operand.blocks + block;
}

fn stage(operand: Operand, coord: TileCoord, value: vec4f) {
#if HALF
    halves[slot(operand, coord)] = vec4<f16>(value);
#else
    shared_memory[slot(operand, coord)] = value;
#end
}

fn staged(operand: Operand, coord: TileCoord) -> vec4<Number> {
#if HALF
    return halves[slot(operand, coord)];
#else
    return shared_memory[slot(operand, coord)];
#end
}

// A staged block, in the orientation that it has in storage.
fn staged_block(operand: Operand, block: u32, k_block: u32) -> mat4x4<Number> {
    return mat4x4<Number>(
        staged(operand, TileCoord(block, k_block, 0u)),
        staged(operand, TileCoord(block, k_block, 1u)),
        staged(operand, TileCoord(block, k_block, 2u)),
        staged(operand, TileCoord(block, k_block, 3u)),
    );
}

fn multiply_stage() {
#if HALF
    var sums: array<array<mat4x4<f16>, COLUMN_BLOCKS>, ROW_BLOCKS>;
#else
    var sums = tile;
#end
    for (var k_block = 0u; k_block < TILE_K; k_block++) {
        var b_values: array<mat4x4<Number>, COLUMN_BLOCKS>;
        for (var c = 0u; c < COLUMN_BLOCKS; c++) {
            b_values[c] = transposed_if(OPERAND_B.is_k_major, staged_block(OPERAND_B, block_col(c) - tile_origin.y, k_block));
        }
        for (var r = 0u; r < ROW_BLOCKS; r++) {
            let rows = transposed_if(!OPERAND_A.is_k_major, staged_block(OPERAND_A, r * WORKGROUP_SIZE_M + local_index / WORKGROUP_SIZE_N % WORKGROUP_SIZE_M, k_block));
            for (var c = 0u; c < COLUMN_BLOCKS; c++) {
                sums[r][c] = multiply_add(sums[r][c], rows, b_values[c]);
            }
        }
    }
#if HALF
    for (var r = 0u; r < ROW_BLOCKS; r++) {
        for (var c = 0u; c < COLUMN_BLOCKS; c++) {
            tile[r][c] += mat4x4f(sums[r][c]);
        }
    }
#else
    tile = sums;
#end
#if COLUMN_SUMS
    if sums_columns() {
        for (var k_block = 0u; k_block < TILE_K; k_block++) {
            for (var c = 0u; c < COLUMN_BLOCKS; c++) {
                let rows = staged_block(OPERAND_B, block_col(c) - tile_origin.y, k_block);
                column_sums[c] = column_sums[c] + rows[0] + rows[1] + rows[2] + rows[3];
            }
        }
    }
#end
}

fn sums_columns() -> bool {
    return tile_origin.x == 0u && local_index < WORKGROUP_SIZE_N;
}

fn multiply(first: u32, nonzero: u32, end: u32) {
    tile = Tile();
    let split_size = 4u * ceil_div(end - first, 4u * SPLIT_K);
    let split_start = first + local_index / GROUP_SIZE * split_size;
    multiply_stages(split_start, split_size, min(split_start + split_size, end));
}

fn store_tile() {
    for (var r = 0u; r < ROW_BLOCKS; r++) {
        let rows = output_rows(block_rows(r));
        for (var c = 0u; c < COLUMN_BLOCKS; c++) {
            var block = tile[r][c];
            for (var j = 0u; j < 4u; j++) {
                block[j] = reduce_sum(block[j], GROUP_SIZE, SPLIT_K);
            }
            if local_index < GROUP_SIZE && block_col(c) < extent.y {
                epilogue(rows, block_col(c), block);
            }
        }
    }
#if COLUMN_SUMS
    for (var c = 0u; c < COLUMN_BLOCKS; c++) {
        if sums_columns() && block_col(c) < extent.y {
            store_column_sum(block_col(c), column_sums[c]);
        }
    }
#end
}
