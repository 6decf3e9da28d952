// output = sum_k softmax_k(s_k) m_k over each list of rows. The `terms` are m: [items, columns]. The scores
// s = w . tanh(W m) come from `linear`.

#import activation
#import span
#import sum

#bind scores read // [items]: x is s
#bind attention_weights read_write // [items]: x is the attention weight
#bind output read_write // [rows, columns]

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32, // 1
    offsets: u32, // table: each list's first item, then where the last ends
}

var<private> running_max: f32;
var<private> total: f32;

fn term(item: u32) -> Term {
    return Term(item, exp(load_scores(item, 0u).x - running_max) / total);
}

fn run(group: u32, params: Params) {
    select_span(group);
    let first = table(params.offsets + span.row);
    let end = select(first, table(params.offsets + span.row + 1u), span.end > 0u);
    running_max = LOWEST;
    for (var item = first; item < end; item += LOAD_BATCH) {
        var batch: array<f32, LOAD_BATCH>;
        for (var k = 0u; k < LOAD_BATCH; k++) {
            batch[k] = load_scores(min(item + k, end - 1u), 0u).x;
        }
        for (var k = 0u; k < LOAD_BATCH; k++) {
            let new_max = max(running_max, batch[k]);
            total = total * exp(running_max - new_max) + select(0.0, exp(batch[k] - new_max), item + k < end);
            running_max = new_max;
        }
    }
    store_slice_output(span.row, 0u, sum_terms(first, end, 1u));
    // The invocations that share a list take turns at its items.
    for (var item = first + span.first / SLICE; item < end; item += ceil_div(params.columns, SLICE)) {
        store_attention_weights(item, 0u, vec4f(term(item).weight));
    }
}
