// Back through the pooling, if POOLED, then through the GRU from its last step to its first. Leaves the gradients of
// the gates' inputs in each item's row, and of the query in each sequence's, for `weight_gradient` and `gather`.

#import gru

#bind grad_output read // the gradient of `output`

const STEP_INPUT_COUNT = 6u;

fn probe(sequence: Sequence) -> Slice {
    return load_slice_grad_output(sequence.output, 0u);
}

// With a_t the attention weights and d the gradient of the output c, a score's gradient is ds_t = a_t d . (h_t - c).
// Then dh_t = a_t d + ds_t query, and the query's gradient is sum_t ds_t h_t.
fn unpool(sequence: Sequence, max_length: u32) {
    let d = probe(sequence);
    let query = load_slice_items(sequence_row(sequence), QUERY);
    let log_total = load_items(sequence_row(sequence), LOG_TOTAL).x;
    let mean = output_dot(sequence, d);
    var query_gradient = Slice();
    for (var t = 0u; t < max_length; t += LOAD_BATCH) {
        var scores: array<f32, LOAD_BATCH>;
        for (var k = 0u; k < LOAD_BATCH; k++) {
            scores[k] = load_items(item_row(locate(sequence, t + k)), SCORE).x;
        }
        var states = states_from(sequence, t, d);
        for (var k = 0u; k < LOAD_BATCH; k++) {
            if states.positions[k].is_active {
                let attention_weight = exp(scores[k] - log_total);
                let grad_score = attention_weight * (states.dots[k] - mean);
                query_gradient = add_scaled(query_gradient, grad_score, states.slices[k]);
                store_slice_items(item_row(states.positions[k]), FROM_POOL, add_scaled(scaled(attention_weight, d), grad_score, query));
            }
        }
    }
    if sequence.length > 0u {
        store_slice_items_cached(sequence_row(sequence), QUERY_GRADIENT, query_gradient);
    }
}

fn load_step_inputs(position: Position, phase: Phase, col: u32) -> StepInputs {
    let row = item_row(position);
    return StepInputs(
        load_projected(position.input, CANDIDATE + col),
        load_items(row, RESET + col),
        load_items(row, UPDATE + col),
        load_items(row, RECURRENT + col),
        load_items(row, STATE + col),
#if POOLED
        load_items(row, FROM_POOL + col),
#else
        load_grad_output(output_row(position), col),
#end
    );
}

fn advance(position: Position, phase: Phase, col: u32, saved: StepInputs, grad_matmul: mat3x4f, carry: vec4f) -> Carry {
    if is_attention(phase) {
        store_items(sequence_row(position.sequence), CARRY + col, grad_matmul[0]);
        return Carry(vec4f(), vec4f(), vec4f(), grad_matmul[0]);
    }
    let cell = Cell(saved[1], saved[2], saved[0], saved[3], select(vec4f(), saved[4], position.t > 0u));
    let grad_state = grad_matmul[0] + carry + select(vec4f(), saved[5], POOLED != 0u || has_output(position));
    let gradients = backward_cell(cell, grad_state);
    let next_carry = Carry(gradients[1], gradients[2], gradients[3], grad_state * cell.update);
    store_items(item_row(position), CANDIDATE + col, gradients[0]);
    store_items(item_row(position), RESET + col, next_carry[0]);
    store_items(item_row(position), UPDATE + col, next_carry[1]);
    store_items(item_row(position), RECURRENT + col, next_carry[2]);
    store_items(sequence_row(position.sequence), CARRY + col, next_carry[BYPASS]);
    return next_carry;
}

fn load_operand(position: Position, phase: Phase, part: u32, col: u32) -> vec4f {
    if is_attention(phase) {
        return load_items(sequence_row(position.sequence), QUERY_GRADIENT + col);
    }
    return load_items(next_row(position), RESET + part * WIDTH + col);
}

fn load_bypass(position: Position, col: u32) -> vec4f {
    return select(vec4f(), load_items(sequence_row(position.sequence), CARRY + col), POOLED != 0u || position.resumes);
}

fn run(group: u32, params: Params) {
    let max_length = select_sequences(group, params);
    if POOLED != 0u {
        for (var index = 0u; index < OWNED; index++) {
            unpool(owned_sequence(index), max_length);
        }
        run_once(ATTENTION);
    }
    run_recurrence(max_length);
}
