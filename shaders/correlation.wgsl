// The loss 1 - r of each day, where r is the correlation of its scores s with its standardised ranks y:
//
//     z = (s - mean s) / sqrt(var s + EPSILON)      r = mean(z y)      d(n r) / ds = (y - r z) / sqrt(var s + EPSILON)
//
// SPLIT_COUNT invocations share a day. `classifier` makes the scores before this, and passes the gradient on after it.

#import reduce

#bind results read // [rows] of (down, up, _, _); a score is up minus down
#bind terms read_write // [rows] of (the row's part of the loss, its score's gradient, 0, 0)

struct Params {
    days: u32,
    offsets: u32, // table: where each day's items start, then where the last day's end
    indices: u32, // table: the rows that have a rank, by day
    ranks: u32, // table: each row's y, as the bits of a float
    loss_scale: f32, // of a row in the step's loss
}

const EPSILON = 1e-8;

fn load_score(row: u32) -> f32 {
    let logits = load_results(row, 0u);
    return logits.y - logits.x;
}

fn load_rank(row: u32) -> f32 {
    return bitcast<f32>(table(params.ranks + row));
}

fn run(group: u32, params: Params) {
    let index = (group * WORKGROUP_SIZE + local_index) / SPLIT_COUNT;
    let day = min(index, params.days - 1u);
    let first = table(params.offsets + day);
    let end = table(params.offsets + day + 1u);
    // The day's first score is subtracted from all scores, so that the variance loses no digits to cancellation.
    let origin = load_score(table(params.indices + first));
    var sums = vec4f();
    for (var item = first + local_index % SPLIT_COUNT; item < end; item += SPLIT_COUNT) {
        let row = table(params.indices + item);
        let s = load_score(row) - origin;
        sums += vec4f(s, s * s, s * load_rank(row), 0.0);
    }
    let moments = reduce_sum(sums, 1u, SPLIT_COUNT) / f32(end - first);
    if index >= params.days {
        return;
    }
    let gain = inverseSqrt(max(moments.y - moments.x * moments.x, 0.0) + EPSILON);
    let r = moments.z * gain;
    for (var item = first + local_index % SPLIT_COUNT; item < end; item += SPLIT_COUNT) {
        let row = table(params.indices + item);
        let z = (load_score(row) - origin - moments.x) * gain;
        let y = load_rank(row);
        store_terms(row, 0u, params.loss_scale * vec4f(1.0 - z * y, (r * z - y) * gain, 0.0, 0.0));
    }
}
