// How far the posterior q lies from the prior p. With means m and log-variances v:
//
//     KL = 1/2 sum(v_p - v_q + (exp(v_q) + (m_q - m_p)^2) / exp(v_p) - 1)
//
// With BACKWARD it gives the gradients of all four.

#import slice

#if BACKWARD
#bind posterior result // [rows, (m, v) WIDTH]
#bind prior result // the same
#else
#bind posterior read
#bind prior read
#end
#bind divergence read_write // [rows]: x is KL, or with BACKWARD its gradient

struct Params {
    rows: u32,
}

fn moments(row: u32, col: u32) -> mat2x4f {
#if BACKWARD
    return mat2x4f(load_data_posterior(row, col), load_data_prior(row, col));
#else
    return mat2x4f(load_posterior(row, col), load_prior(row, col));
#end
}

fn run(group: u32, params: Params) {
    let row = vector_index(group);
    var sum = vec4f();
    for (var col = slice_col(0u); col < select(0u, WIDTH, row < params.rows); col += SLICES) {
        let m = moments(row, col);
        let v = moments(row, WIDTH + col);
        let difference = m[0] - m[1];
        let pull = difference * exp(-v[1]);
        let ratio = exp(v[0] - v[1]);
#if BACKWARD
        let d = load_divergence(row, 0u).x;
        store_or_accumulate_posterior(row, col, d * pull);
        store_or_accumulate_posterior(row, WIDTH + col, 0.5 * d * (ratio - 1.0));
        store_or_accumulate_prior(row, col, -d * pull);
        store_or_accumulate_prior(row, WIDTH + col, 0.5 * d * (1.0 - ratio - difference * pull));
#else
        sum += v[1] - v[0] + (ratio - 1.0) + difference * pull;
#end
    }
#if !BACKWARD
    sum = sum_slices(sum);
    if row < params.rows && is_first_slice() {
        store_divergence(row, 0u, vec4f(dot(sum, vec4f(0.5)), 0.0, 0.0, 0.0));
    }
#end
}
