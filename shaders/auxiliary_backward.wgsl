// Back through `auxiliary_forward`, from its output's gradient and from its part of the loss. The attention weights get
// a gradient from both.

#import auxiliary

// These hold the gradients of the tensors that `auxiliary_forward` binds under the same names.
#bind query result
#bind keys result
#bind information result
#bind head_logits result
#bind divergence result

fn run(group: u32, params: Params) {
    let sample = vector_index(group);
    if sample >= params.rows {
        return;
    }
    let grad_mixed = load_output(sample, WIDTH);
    let weight = params.alpha * get_loss_scale(sample);
    // The gradient of v_i is this times (1, its cost, its probability of up).
    let grad_attention = vec3f(grad_mixed.x, weight, grad_mixed.y - grad_mixed.x);
    var mean = 0.0;
    for (var step = 0u; step < params.earlier; step++) {
        let saved = load_attention_weights(step_row(sample, step), 0u);
        mean += saved.x * dot(grad_attention, vec3f(1.0, saved.zw));
    }

    var grad_query = load_slice_output_cached(sample, 0u);
    for (var step = 0u; step < params.earlier; step++) {
        let row = step_row(sample, step);
        let saved = load_attention_weights(row, 0u);
        let grad_score = saved.x * (dot(grad_attention, vec3f(1.0, saved.zw)) - mean);
        let grad_margin = saved.x * (grad_attention.z * saved.w * (1.0 - saved.w) + weight * (saved.w - f32(is_up(row))));
        let grad_dependency = grad_score * load_data_information(row, 0u).x;
        for (var k = 0u; k < SLICE; k++) {
            if in_width(k) {
                grad_query[k] += grad_dependency * load_data_keys(row, slice_col(k));
                store_or_accumulate_keys(row, slice_col(k), grad_dependency * load_data_query(sample, slice_col(k)));
            }
        }
        if is_first_slice() {
            store_or_accumulate_head_logits(row, 0u, vec4f(-grad_margin, grad_margin, 0.0, 0.0));
            store_or_accumulate_information(row, 0u, vec4f(grad_score * saved.y, 0.0, 0.0, 0.0));
            store_or_accumulate_divergence(row, 0u, vec4f(weight * saved.x * lambda()));
        }
    }
    store_slice_query_cached(sample, 0u, grad_query);
    if is_first_slice() {
        store_or_accumulate_divergence(step_row(sample, params.earlier), 0u, vec4f(get_loss_scale(sample) * lambda()));
    }
}
