// alpha_ij = softmax_j(LeakyReLU(a_target . z_i + a_source . z_j + b_ij)), and output_i = dropout(ELU(sum_j alpha_ij z_j)).
// j runs over the neighbours of i that have a window that day. The ELU and the bias b of an edge's relations are optional.
//
// The softmax keeps a running maximum, so each edge is read once, and nothing is stored for it. An invocation that
// holds a whole head computes the scores itself; otherwise `gat_scores` has run.

#import dropout
#import edges
#import relations
#import scores

#bind output read_write // [rows, heads, WIDTH]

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
    let source_attention = attention_slice(unit, SOURCE);
    var scores: vec2f;
    if SLICES == 1u {
        let z = load_slice_state(unit.row, vector_at(VALUES, unit));
        scores = vec2f(slice_dot(z, attention_slice(unit, TARGET)), slice_dot(z, source_attention));
    } else {
        scores = load_state(unit.row, scalars_at(SCORES, unit)).xy;
    }

    // For the backward pass, training keeps a second copy of each sum, whose terms are also weighted by the LeakyReLU's
    // slope.
    var sum = Slice();
    var sloped = Slice();
    var totals = vec2f();
    var running_max = LOWEST;
#if KINDS
    let bias = head_bias(unit.head);
#end
    for (var edge = unit.first_edge + unit.split_index; edge < unit.end_edge; edge += params.split_count) {
        let other = neighbour(unit, edge);
        let z = load_slice_state_cached(other.row, vector_at(VALUES, unit));
        var raw = scores.x;
        if SLICES == 1u {
            raw += slice_dot(z, source_attention);
        } else {
            raw += load_state(other.row, scalars_at(SCORES, unit)).y;
        }
#if KINDS
        raw += edge_bias(bias, other.kinds);
#end
        let slope = leaky_slope(raw);
        let new_max = select(running_max, max(running_max, raw * slope), other.present);
        let rescale = exp(running_max - new_max);
        let weights = select(0.0, exp(min(raw * slope - new_max, 0.0)), other.present) * vec2f(1.0, slope);
        sum = add_scaled(scaled(rescale, sum), weights.x, z);
        sloped = add_scaled(scaled(rescale, sloped), weights.y, z);
        totals = totals * rescale + weights;
        running_max = new_max;
    }
    let highest = reduce_max(vec4f(running_max), SLICES, params.split_count).x;
    let rescale = exp(running_max - highest);
    totals = sum_splits(vec4f(totals * rescale, 0.0, 0.0), params.split_count).xy;
    let mean = sum_slice_splits(scaled(rescale / totals.x, sum), params.split_count);
    if TRAINING != 0u {
        sloped = add_scaled(sum_slice_splits(scaled(rescale / totals.x, sloped), params.split_count), -totals.y / totals.x, mean);
    }
    if !unit.is_active || unit.split_index != 0u {
        return;
    }

    let stream = random_stream(unit.row);
    var result = mean;
    for (var k = 0u; k < SLICE; k++) {
        let mask = dropout_scale(stream, unit.head * WIDTH + slice_col(k));
        result[k] = select(result[k], elu(result[k]), params.elu != 0u) * mask;
    }
    store_slice_output(unit.row, unit.head * WIDTH, result);
    if TRAINING != 0u {
        store_slice_state(unit.row, vector_at(SUM, unit), mean);
        store_slice_state(unit.row, vector_at(SLOPE, unit), sloped);
    }
    if is_first_slice() {
        store_state(unit.row, scalars_at(SOFTMAX, unit), vec4f(scores, highest + log(totals.x), 0.0));
    }
}
