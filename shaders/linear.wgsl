// output = f(source x weights + bias), where f is GELU, TANH, RELU or none. With TRANSPOSE_B it is its own
// backward pass.

#import activation
#import gelu
#import matmul

#bind source read // [rows, k_size]
#bind weights read // [4 k_size + 1, columns], or with TRANSPOSE_B [4 columns, k_size]
#bind output result // [rows, columns]

struct Params {
    rows: u32,
    k_size: u32,
    columns: u32,
    bias_row: u32, // of the weights, or NONE
    source_rows: u32, // a table that picks the source's rows, NONE reading as zero; or NONE for all in order
    output_rows: u32, // a table of the output's rows, NONE going nowhere; or NONE for all in order
}

fn get_a_row(row: u32) -> u32 {
    return map_row(params.source_rows, row);
}

fn load_a(row: u32, col: u32) -> vec4f {
    return load_source(row, col);
}

fn load_b(row: u32, col: u32) -> vec4f {
    return load_weights(row, col);
}

fn output_row(row: u32) -> u32 {
    return map_row(params.output_rows, row);
}

fn activate(x: vec4f) -> vec4f {
    if GELU != 0u {
        return gelu(x);
    }
    if TANH != 0u {
        return bounded_tanh(x);
    }
    return select(x, max(x, vec4f()), RELU != 0u);
}

fn epilogue(rows: vec4u, col: u32, sums: mat4x4f) {
    var block = sums;
    var bias = vec4f();
    if params.bias_row != NONE {
        bias = load_weights(params.bias_row, col);
    }
    for (var r = 0u; r < 4u; r++) {
        block[r] = activate(block[r] + bias);
    }
    store_or_accumulate_block_output(rows, col, block);
}

fn run(group: u32, params: Params) {
    _ = select_tile(group, params.rows, params.columns);
    multiply(0u, 0u, 4u * params.k_size);
    store_tile();
}
