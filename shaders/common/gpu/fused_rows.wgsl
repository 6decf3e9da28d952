// The fused kernel on a GPU. The workgroup takes tiles of 4 ROW_BLOCKS rows, and has ROW_BLOCKS x WIDTH invocations.
// Each computes four rows of one vec4 of hidden units in registers. The gradient of the projection then passes through
// workgroup memory, and each invocation sums blocks of W_i's gradient over all rows of the tile.

#import reduce

const TILE_ROWS = 4u * ROW_BLOCKS;

fn get_col() -> u32 {
    return local_index % WIDTH;
}

fn get_row_block() -> u32 {
    return local_index / WIDTH;
}

// Vec4 `k` of x for four rows of the market.
fn load_feature_block(rows: vec4u, k: u32) -> mat4x4f {
    return mat4x4f(load_features(rows.x, k), load_features(rows.y, k), load_features(rows.z, k), load_features(rows.w, k));
}

fn get_source_rows(row: u32) -> vec4u {
    return tables[(params.source_rows + row) / 4u];
}

fn forward_rows(units: Units, first_row: u32) -> array<Cell, 4> {
    let rows = get_source_rows(first_row);
    var p: array<mat4x4f, GATES>;
    for (var gate = 0u; gate < GATES; gate++) {
        let bias = units.input_bias[gate];
        p[gate] = mat4x4f(bias, bias, bias, bias);
    }
    for (var k = 0u; k < INPUT_WIDTH; k++) {
        let x = load_feature_block(rows, k);
        for (var gate = 0u; gate < GATES; gate++) {
            p[gate] = multiply_add(p[gate], x, load_input_block(k, gate, get_col()));
        }
    }
    var cells: array<Cell, 4>;
    for (var r = 0u; r < 4u; r++) {
        cells[r] = forward_units(units, mat3x4f(p[0][r], p[1][r], p[2][r]));
    }
    return cells;
}

// The logits of four rows, summed over the invocations that share them.
fn reduce_logits(units: Units, cells: array<Cell, 4>, bias: vec2f) -> mat4x2f {
    let first = vec4f(compute_partial_logits(units, cells[0]), compute_partial_logits(units, cells[1]));
    let second = vec4f(compute_partial_logits(units, cells[2]), compute_partial_logits(units, cells[3]));
    let sums = mat2x4f(reduce_sum(first, 1u, WIDTH), reduce_sum(second, 1u, WIDTH));
    return mat4x2f(sums[0].xy + bias, sums[0].zw + bias, sums[1].xy + bias, sums[1].zw + bias);
}

#if TRAINING
fn get_shared_index(row: u32, gate: u32) -> u32 {
    return (row * GATES + gate) * WIDTH + get_col();
}

// Adds x^T times the staged gradient of the projection, over the tile that starts at `tile`.
fn accumulate_input_gradient(tile: u32, copy: u32, accumulates: bool) {
    for (var k = get_row_block(); k < INPUT_WIDTH; k += ROW_BLOCKS) {
        var sums: array<mat4x4f, GATES>;
        for (var gate = 0u; gate < GATES; gate++) {
            sums[gate] = load_block_gradient(copy, k, gate, get_col(), accumulates);
        }
        for (var row = 0u; row < TILE_ROWS; row += 4u) {
            let x = transpose(load_feature_block(get_source_rows(tile + row), k));
            for (var gate = 0u; gate < GATES; gate++) {
                var gradients: mat4x4f;
                for (var r = 0u; r < 4u; r++) {
                    gradients[r] = shared_memory[get_shared_index(row + r, gate)];
                }
                sums[gate] = multiply_add(sums[gate], x, gradients);
            }
        }
        for (var gate = 0u; gate < GATES; gate++) {
            store_block_gradient(copy, k, gate, get_col(), sums[gate]);
        }
    }
}

fn run_slice(first: u32, end: u32, copy: u32) {
    let units = load_units(get_col());
    let bias = load_head_bias();
    var sums = UnitSums();
    // An empty slice runs one tile of padding.
    for (var tile = first; tile < max(end, first + 1u); tile += TILE_ROWS) {
        let row = tile + 4u * get_row_block();
        let labels = tables[(params.targets + row) / 4u];
        var cells = forward_rows(units, row);
        var logits = reduce_logits(units, cells, bias);
        workgroupBarrier();
        for (var r = 0u; r < 4u; r++) {
            var gradients = backward_units(units, cells[r], compute_loss(logits[r], labels[r]), &sums);
            for (var gate = 0u; gate < GATES; gate++) {
                shared_memory[get_shared_index(4u * get_row_block() + r, gate)] = gradients[gate];
            }
        }
        workgroupBarrier();
        accumulate_input_gradient(tile, copy, params.accumulates != 0u || tile > first);
    }
    for (var i = 0u; i <= LOSS_TERMS; i++) {
        sums[i] = reduce_sum(sums[i], WIDTH, ROW_BLOCKS);
    }
    if get_row_block() == 0u {
        store_unit_sums(copy, get_col(), sums);
    }
}
#else
fn run_slice(first: u32, end: u32, copy: u32) {
    let units = load_units(get_col());
    let bias = load_head_bias();
    for (var tile = first; tile < end; tile += TILE_ROWS) {
        let row = tile + 4u * get_row_block();
        var logits = reduce_logits(units, forward_rows(units, row), bias);
        for (var r = 0u; r < 4u; r++) {
            if get_col() == r % WIDTH {
                store_prediction(row + r, logits[r]);
            }
        }
    }
}
#end
