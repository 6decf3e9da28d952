// x = ReLU(the sum of `bilinear`'s parts + b), and dropout(x).

#import dropout
#import span
#import sum

#bind bias read // [1, columns]
#bind output read_write // [rows, columns]
#bind dropped read_write // the same

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32, // 1
    parts: u32,
    dropout: u32,
    layer: u32,
    keys: u32,
}

fn term(part: u32) -> Term {
    return Term(part * params.rows + span.row, 1.0);
}

fn run(group: u32, params: Params) {
    select_span(group);
    let stream = random_stream(span.row);
    var x = add_scaled(load_slice_bias_cached(0u, 0u), 1.0, sum_terms(0u, params.parts, 1u));
    var dropped: Slice;
    for (var k = 0u; k < SLICE; k++) {
        x[k] = max(x[k], vec4f());
        dropped[k] = x[k] * dropout_scale(stream, slice_col(k));
    }
    store_slice_output(span.row, 0u, x);
    store_slice_dropped(span.row, 0u, dropped);
}
