// The part of the backward pass that needs no edge: back through dropout and the ELU to the sum's gradient d,
// then the gradient of the node's score as a target, and sum . d for its neighbours to read.

#import dropout
#import gat

#bind grad_output read // [rows, heads, WIDTH]: the output's gradient

struct Params {
    count: u32,
    split_count: u32,
    heads: u32,
    nodes: u32,
    elu: u32,
    dropout: u32,
    layer: u32,
    keys: u32,
}

fn run(group: u32, params: Params) {
    let unit = get_unit(group);
    let stream = random_stream(unit.row);
    var d = load_slice_grad_output(unit.row, unit.head * WIDTH);
    var sum = load_slice_state(unit.row, vector_at(SUM, unit));
    for (var k = 0u; k < SLICE; k++) {
        let mask = dropout_scale(stream, unit.head * WIDTH + slice_col(k));
        d[k] *= mask * select(vec4f(1.0), elu_slope(sum[k]), params.elu != 0u);
    }
    let grad_score = slice_dot(d, load_slice_state(unit.row, vector_at(SLOPE, unit)));
    let dots = sum_slices(vec4f(grad_score, slice_dot(d, sum), 0.0, 0.0));
    if unit.is_active {
        store_slice_state_cached(unit.row, vector_at(SUM, unit), d);
        if is_first_slice() {
            let softmax = scalars_at(SOFTMAX, unit);
            store_state(unit.row, softmax, vec4f(load_state(unit.row, softmax).xyz, dots.y));
            store_state(unit.row, scalars_at(SCORES, unit), vec4f(dots.x, 0.0, 0.0, 0.0));
        }
    }
}
