// y[to] = dropout(f(x[from])) for pairs of rows, where f is an ELU or nothing: a lookup, a copy, an activation,
// or a clearing.
//
// With BACKWARD it gives the gradient of x[from], so no row of x may be in two pairs.

#import activation
#import dropout
#import span

#bind source read // x: [rows, columns]
#if BACKWARD
#bind grad_output read // the gradient of y
#end
#bind output result // y, or with BACKWARD the gradient of x

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32, // 1
    source_rows: u32, // a table, NONE reading as zero; or NONE for all in order
    target_rows: u32, // a table, or NONE for all in order; dropout's keys go by these
    clears: u32, // 1 to read every row as zero
    dropout: u32,
    layer: u32,
    keys: u32,
}

fn run(group: u32, params: Params) {
    select_span(group);
    let source_row = select(map_row(params.source_rows, span.row), NONE, params.clears != 0u);
    let target_row = map_row(params.target_rows, span.row);
    var stream = 0u;
    if params.dropout != 0u {
        stream = random_stream(target_row);
    }
    for (var col = span.first; col < span.end; col++) {
        let x = select(load_source(row_or_zero(source_row), col), vec4f(), source_row == NONE);
        let mask = dropout_scale(stream, col);
#if BACKWARD
        if source_row != NONE {
            store_or_accumulate_output(source_row, col, select(mask, mask * elu_slope(x), ELU != 0u) * load_grad_output(target_row, col));
        }
#else
        store_or_accumulate_output(target_row, col, select(x, elu(x), ELU != 0u) * mask);
#end
    }
}
