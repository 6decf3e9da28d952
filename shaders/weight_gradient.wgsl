// output += input^T x grad_output, and its bias row += the sum of grad_output's rows.
//
// The rows are split into slices that each add to a copy of their own, which Adam sums in order. With SCALED, a row of
// input is the outer product of a row of `scale` and a row of `input`: that gives the bilinear tensor's gradient.

#import matmul

#bind input read // [rows, k_size], or with SCALED [rows, SCALED]
#bind grad_output read // [rows, columns]
#bind output read_write // [slices, 4 k_size + 1, columns]
#if SCALED
#bind scale read // [rows, k_size / SCALED floats]
#end

struct Params {
    rows: u32,
    zero_rows: u32, // the first rows have a zero input, and count for the bias only
    input_rows: u32, // a table that picks the input's rows, NONE reading as zero; or NONE for all in order
    k_size: u32,
    columns: u32,
    slice_size: u32, // rows of grad_output in a slice, a multiple of four
    copy_rows: u32, // from one copy of the gradient to the next
    bias_row: u32, // or NONE
    diagonal: u32, // if not 0, input vec4 i goes only with the i-th run of this many columns
    accumulates: u32, // 0 to start the gradient
}

var<private> copy: u32;

fn get_a_row(row: u32) -> u32 {
    if row < params.zero_rows {
        return NONE;
    }
    return map_row(params.input_rows, row);
}

fn load_a(row: u32, col: u32) -> vec4f {
#if SCALED
    let i = col / SCALED;
    return load_input(row, col % SCALED) * select(load_scale(row, i / 4u)[i % 4u], 1.0, params.k_size == SCALED);
#else
    return load_input(row, col);
#end
}

fn load_b(row: u32, col: u32) -> vec4f {
    return load_grad_output(row, col);
}

fn output_row(row: u32) -> u32 {
    // A matrix that is only a bias has a tile of one row, for its column sums.
    return select(copy + row, NONE, params.k_size == 0u);
}

fn epilogue(rows: vec4u, col: u32, sums: mat4x4f) {
    var block = sums;
    let column = col - (rows.x - copy) / 4u * params.diagonal;
    if rows.x != NONE && (params.diagonal == 0u || column < params.diagonal) {
        // All four are loaded before any is stored, so that a GPU waits once.
        for (var r = 0u; r < 4u; r++) {
            block[r] += select(vec4f(), load_output(rows[r], column), params.accumulates != 0u);
        }
        for (var r = 0u; r < 4u; r++) {
            store_output(rows[r], column, block[r]);
        }
    }
}

fn store_column_sum(col: u32, sum: vec4f) {
    if params.bias_row != NONE {
        let row = copy + params.bias_row;
        store_output(row, col, sum + select(vec4f(), load_output(row, col), params.accumulates != 0u));
    }
}

fn run(group: u32, params: Params) {
    let origin = select_tile(group, max(4u * params.k_size, 1u), params.columns);
    let slice = origin.z;
    copy = slice * params.copy_rows;
    let diagonal = vec2u(origin.x, origin.x + TILE_M) / 4u * params.diagonal;
    if params.diagonal == 0u || (diagonal.x < origin.y + TILE_N && origin.y < diagonal.y) {
        let first = slice * params.slice_size;
        multiply(first, max(first, params.zero_rows / 4u * 4u), min(first + params.slice_size, params.rows));
        store_tile();
    }
}
