// Each node gathers from the neighbours that it sent to, so no atomics are needed:
//
//     ds_j = sum_i alpha_ij slope_ij (d_i . z_j - d_i . sum_i)
//     dz_j = sum_i alpha_ij d_i + ds_j a_source + dt_j a_target
//
// The terms of ds_j are also summed by kind of relation, for the gradient of its bias.

#import edges
#import relations
#import scores

#if KINDS
#bind grad_bias read_write // [rows, heads, KINDS]
#end

struct Params {
    count: u32,
    split_count: u32,
    heads: u32,
    nodes: u32,
}

fn run(group: u32, params: Params) {
    let unit = get_unit(group);
    let source_score = load_state(unit.row, scalars_at(SOFTMAX, unit)).y;
    let z = load_slice_state(unit.row, vector_at(VALUES, unit));

    var sum = Slice();
    var grad_source = 0.0;
#if KINDS
    let bias = head_bias(unit.head);
    var grad_kinds: ByKind;
#end
    for (var edge = unit.first_edge + unit.split_index; edge < unit.end_edge; edge += params.split_count) {
        let other = neighbour(unit, edge);
        let softmax = load_state(other.row, scalars_at(SOFTMAX, unit));
        var raw = softmax.x + source_score;
#if KINDS
        raw += edge_bias(bias, other.kinds);
#end
        let slope = leaky_slope(raw);
        let alpha = select(0.0, exp(raw * slope - softmax.z), other.present);
        let d = load_slice_state_cached(other.row, vector_at(SUM, unit));
        sum = add_scaled(sum, alpha, d);
        let grad_score = alpha * slope * (slice_dot(d, z) - select(0.0, softmax.w, is_first_slice()));
        grad_source += grad_score;
#if KINDS
        for (var col = 0u; col < KINDS; col++) {
            grad_kinds[col] += grad_score * kind_flags(other.kinds, col);
        }
#end
    }
#if KINDS
    for (var col = 0u; col < KINDS; col++) {
        let total = sum_splits(sum_slices(grad_kinds[col]), params.split_count);
        if unit.is_active && unit.split_index == 0u && is_first_slice() {
            store_grad_bias(unit.row, unit.head * KINDS + col, total);
        }
    }
#end
    // Only the invocation that will overwrite the target score's gradient reads it; the sums pass it on.
    var grad_target = 0.0;
    if unit.split_index == 0u && is_first_slice() {
        grad_target = load_state(unit.row, scalars_at(SCORES, unit)).x;
    }
    let grad_scores = sum_splits(sum_slices(vec4f(grad_target, grad_source, 0.0, 0.0)), params.split_count);
    sum = add_scaled(sum_slice_splits(sum, params.split_count), grad_scores.x, attention_slice(unit, TARGET));
    if unit.is_active && unit.split_index == 0u {
        store_slice_state(unit.row, vector_at(SLOPE, unit), add_scaled(sum, grad_scores.y, attention_slice(unit, SOURCE)));
        if is_first_slice() {
            store_state(unit.row, scalars_at(SCORES, unit), grad_scores);
        }
    }
}
