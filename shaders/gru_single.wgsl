// A GRU over sequences of one step. The state before it is zero, so g is the bias b_h, and the attention has nothing
// to weigh. With BACKWARD it recomputes the step, and leaves the gradients of p and g in place of p.

#import gru_cell
#import span

#bind bias read // b_h: [1, (r, z, n) columns]
#bind projected read_write // p: [rows, (n, r, z) columns], and in training as many more columns for g_n's gradient
#bind output read_write // [rows, columns]; with BACKWARD, its gradient

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32, // 1
    output_rows: u32, // table
}

fn run(group: u32, params: Params) {
    select_span(group);
    let row = table(params.output_rows + span.row);
    for (var col = span.first; col < span.end; col++) {
        let at = col + IOTA * params.columns;
        let p = mat3x4f(load_projected(span.row, at.y), load_projected(span.row, at.z), load_projected(span.row, at.x));
        let cell = compute_gates(p, mat3x4f(load_bias(0u, at.x), load_bias(0u, at.y), load_bias(0u, at.z)), vec4f());
#if BACKWARD
        let gradients = backward_cell(cell, load_output(row, col));
        for (var gate = 0u; gate < 4u; gate++) {
            store_projected(span.row, at[gate], gradients[gate]);
        }
#else
        store_output(row, col, compute_state(cell));
#end
    }
}
