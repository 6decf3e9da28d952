// With d the gradient of a list's output c, and a_k the attention weights: dm_k = a_k d, ds_k = a_k d . (m_k - c).

#import slice

#bind items result // dm: [rows, WIDTH]
#bind scores result // [rows]: x is ds
#bind attention_weights read // [rows]: x is a
#bind output read // c: [lists, WIDTH]
#bind grad_output read // d: the same

struct Params {
    rows: u32,
    lists: u32, // table: each item's row of `output`
}

fn run(group: u32, params: Params) {
    let index = vector_index(group);
    let row = min(index, params.rows - 1u);
    let pooled = table(params.lists + row);
    let attention_weight = load_attention_weights(row, 0u).x;
    var excess = vec4f();
    for (var col = slice_col(0u); col < select(0u, WIDTH, index < params.rows); col += SLICES) {
        let d = attention_weight * load_grad_output(pooled, col);
        excess += d * (load_data_items(row, col) - load_output(pooled, col));
        store_or_accumulate_items(row, col, d);
    }
    excess = sum_slices(excess);
    if index < params.rows && is_first_slice() {
        store_or_accumulate_scores(row, 0u, vec4f(dot(excess, vec4f(1.0)), 0.0, 0.0, 0.0));
    }
}
