// Each node's two halves of an edge's score: a_target . z and a_source . z.

#import scores

struct Params {
    count: u32,
    split_count: u32,
    heads: u32,
    nodes: u32,
}

fn run(group: u32, params: Params) {
    let unit = get_unit(group);
    let z = load_slice_state(unit.row, vector_at(VALUES, unit));
    let target_score = slice_dot(z, attention_slice(unit, TARGET));
    let scores = sum_slices(vec4f(target_score, slice_dot(z, attention_slice(unit, SOURCE)), 0.0, 0.0));
    if unit.is_active && is_first_slice() {
        store_state(unit.row, scalars_at(SCORES, unit), scores);
    }
}
