// The bilinear tensor's products. With W_i the rows 4 WIDTH i .. of the weights:
//
//     output = sum_i scale_i (vector x W_i)
//
// With TRANSPOSE_B it is the backward pass. The vector is then the gradient g of x = q^T W c, so the one product
// u_i = W_i g gives both dc = sum_i q_i u_i and dq_i = u_i . c. With `depth` 1 there is no scale: that is the tensor
// collapsed to a matrix.
//
// The range of i is split into parts, and each part has its own workgroups and its own copy of the output. A later launch
// sums the copies.

#import matmul

#bind weights read // [depth 4 WIDTH, WIDTH]
#bind vector read // [rows, WIDTH]
#bind scale read // q: [rows, WIDTH]
#bind output result // [parts, rows, WIDTH]
#if TRANSPOSE_B
#bind other read // c: [rows, WIDTH]
#bind grad_scale read_write // dq: [tiles across, rows, WIDTH]
#end

struct Params {
    rows: u32,
    depth: u32,
    part_width: u32, // vec4s of i in a part
}

var<private> first_output_row: u32;
var<private> first_weight: u32;

fn get_a_row(row: u32) -> u32 {
    return row;
}

fn load_a(row: u32, col: u32) -> vec4f {
    return load_vector(row, col);
}

fn load_b(row: u32, col: u32) -> vec4f {
    return load_weights(first_weight + row, col);
}

fn output_row(row: u32) -> u32 {
    return first_output_row + row;
}

fn epilogue(rows: vec4u, col: u32, sums: mat4x4f) {
    store_or_accumulate_block_output(rows, col, sums);
}

// An invocation has one block of rows.
fn run(group: u32, params: Params) {
    let part = select_tile(group, params.rows, WIDTH).z;
    first_output_row = part * params.rows;
    let rows = min(block_rows(0u), vec4u(params.rows - 1u));
    var total: Tile;
#if TRANSPOSE_B
    var others: array<mat4x4f, COLUMN_BLOCKS>;
    for (var c = 0u; c < COLUMN_BLOCKS; c++) {
        for (var r = 0u; r < 4u; r++) {
            others[c][r] = select(vec4f(), load_other(rows[r], min(block_col(c), WIDTH - 1u)), block_col(c) < WIDTH);
        }
    }
#end
    for (var col = part * params.part_width; col < min((part + 1u) * params.part_width, WIDTH); col++) {
        // The scales are loaded for four values of i at a time. Each vector holds one i's scale for the four rows, and
        // the vectors shift along as i advances.
        var scales = transpose(mat4x4f(load_scale(rows.x, col), load_scale(rows.y, col), load_scale(rows.z, col), load_scale(rows.w, col)));
        var dots = mat4x4f();
        for (var i = 4u * col; i < min(4u * col + 4u, params.depth); i++) {
            first_weight = 4u * WIDTH * i;
            multiply(0u, 0u, 4u * WIDTH);
            var products = mat4x4f();
            for (var c = 0u; c < COLUMN_BLOCKS; c++) {
                total[0][c] += scale_rows(tile[0][c], select(scales[0], vec4f(1.0), params.depth == 1u));
#if TRANSPOSE_B
                for (var r = 0u; r < 4u; r++) {
                    products[r] = fma(tile[0][c][r], others[c][r], products[r]);
                }
#end
            }
            scales = mat4x4f(scales[1], scales[2], scales[3], scales[0]);
#if TRANSPOSE_B
            dots = mat4x4f(dots[1], dots[2], dots[3], reduce_sum(vec4f(1.0) * products, 1u, WORKGROUP_SIZE_N));
#end
        }
#if TRANSPOSE_B
        dots = transpose(dots);
        for (var r = 0u; r < 4u; r++) {
            if params.depth > 1u && local_index % WORKGROUP_SIZE_N == 0u && block_rows(0u)[r] < params.rows {
                store_grad_scale(tile_origin.y / TILE_N * params.rows + rows[r], col, dots[r]);
            }
        }
#end
    }
    tile = total;
    store_tile();
}
