// The attentive temporal auxiliary. Over the steps i before the last, T:
//
//     v = softmax_i((w . tanh(W_1 g_i)) (g_T . tanh(W_2 g_i)))      output = [g_T, sum_i v_i y~_i]
//     f_i = log y~_i(y_i) - lambda KL_i                             loss += lambda KL_T - alpha sum_i v_i f_i
//
// `classifier` makes the last step's prediction from the output, and adds its cross-entropy.

#import auxiliary

#bind query read // g_T: [rows, WIDTH]
#bind keys read // tanh(W_2 g): [earlier steps, WIDTH]
#bind information read // [earlier steps]: x is w . tanh(W_1 g)
#bind head_logits read // the logits of y~: [earlier steps]
#bind divergence read // [steps]: x is KL

fn run(group: u32, params: Params) {
    let is_active = vector_index(group) < params.rows;
    let is_writer = is_active && is_first_slice();
    let sample = min(vector_index(group), params.rows - 1u);
    let g = load_slice_query_cached(sample, 0u);
    var running_max = LOWEST;
    var total = 0.0;
    for (var step = 0u; step < params.earlier; step++) {
        let row = step_row(sample, step);
        let logits = load_head_logits(row, 0u);
        let margin = logits.y - logits.x;
        let cost = cross_entropy(margin, is_up(row)) + lambda() * load_divergence(row, 0u).x;
        let informative = load_information(row, 0u).x;
        let dependency = sum_slices(vec4f(slice_dot(g, load_slice_keys_cached(row, 0u)))).x;
        let score = informative * dependency;
        let new_max = max(running_max, score);
        total = total * exp(running_max - new_max) + exp(score - new_max);
        running_max = new_max;
        if is_writer {
            store_attention_weights(row, 0u, vec4f(score, dependency, cost, sigmoid(vec4f(margin)).x));
        }
    }
    if is_active {
        store_slice_output_cached(sample, 0u, g);
    }
    if is_writer {
        let last = step_row(sample, params.earlier);
        var mixed = vec4f();
        var loss = lambda() * load_divergence(last, 0u).x;
        for (var step = 0u; step < params.earlier; step++) {
            let saved = load_attention_weights(step_row(sample, step), 0u);
            let v = exp(saved.x - running_max) / total;
            store_attention_weights(step_row(sample, step), 0u, vec4f(v, saved.yzw));
            mixed += v * vec4f(1.0 - saved.w, saved.w, 0.0, 0.0);
            loss += params.alpha * v * saved.z;
        }
        store_attention_weights(last, 0u, vec4f(get_loss_scale(sample) * loss));
        store_output(sample, WIDTH, mixed);
    }
}
