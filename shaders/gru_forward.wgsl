// A GRU over ragged sequences. `linear` has projected the inputs, and common/gru_cell.wgsl has a step's equations.
//
// With POOLED, output = sum_t softmax_t(h_t . W_a h_last) h_t. With EVERY_STEP the output is every state, and
// with neither it is the last.

#import gru

const STEP_INPUT_COUNT = 3u;

fn bias(matrix: u32, col: u32) -> vec4f {
    return weight(matrix, 4u * WIDTH, col);
}

fn load_step_inputs(position: Position, phase: Phase, col: u32) -> StepInputs {
    let row = position.input;
    return StepInputs(load_projected(row, RESET + col), load_projected(row, UPDATE + col), load_projected(row, CANDIDATE + col));
}

fn advance(position: Position, phase: Phase, col: u32, p: StepInputs, g: mat3x4f, before: vec4f) -> Carry {
    if is_attention(phase) {
        store_items(sequence_row(position.sequence), QUERY + col, g[0]);
        return Carry();
    }
    let cell = compute_gates(mat3x4f(p[0], p[1], p[2]), g, before);
    let state = compute_state(cell);

    store_items(next_row(position), STATE + col, state);
    if EVERY_STEP != 0u {
        store_output(output_row(position), col, state);
    }
    if TRAINING != 0u {
        store_items(item_row(position), RESET + col, cell.reset);
        store_items(item_row(position), UPDATE + col, cell.update);
        store_items(item_row(position), RECURRENT + col, g[2]);
    }
    return Carry(state, vec4f(), vec4f(), state);
}

fn load_operand(position: Position, phase: Phase, part: u32, col: u32) -> vec4f {
    return load_items(item_row(position), STATE + col);
}

fn load_bypass(position: Position, col: u32) -> vec4f {
    return select(vec4f(), load_operand(position, STEP, 0u, col), position.resumes);
}

fn probe(sequence: Sequence) -> Slice {
    return load_slice_items_cached(sequence_row(sequence), QUERY);
}

// The softmax keeps a running maximum, so that each state is read once.
fn pool(sequence: Sequence, max_length: u32) {
    let query = probe(sequence);
    var pooled = Slice();
    var running_max = LOWEST;
    var total = 0.0;
    for (var t = 0u; t < max_length; t += LOAD_BATCH) {
        var states = states_from(sequence, t, query);
        for (var k = 0u; k < LOAD_BATCH; k++) {
            if states.positions[k].is_active {
                let score = states.dots[k];
                let new_max = max(running_max, score);
                let rescale = exp(running_max - new_max);
                let attention_weight = exp(score - new_max);
                pooled = add_scaled(scaled(rescale, pooled), attention_weight, states.slices[k]);
                total = total * rescale + attention_weight;
                running_max = new_max;
                if is_first_slice() {
                    store_items(item_row(states.positions[k]), SCORE, vec4f(score));
                }
            }
        }
    }
    if sequence.length > 0u {
        store_slice_output_cached(sequence.output, 0u, scaled(1.0 / total, pooled));
        if is_first_slice() {
            store_items(sequence_row(sequence), LOG_TOTAL, vec4f(running_max + log(total)));
        }
    }
}

fn run(group: u32, params: Params) {
    let max_length = select_sequences(group, params);
    run_recurrence(max_length);
    if POOLED != 0u {
        run_once(ATTENTION);
        for (var index = 0u; index < OWNED; index++) {
            pool(owned_sequence(index), max_length);
        }
    } else if EVERY_STEP == 0u {
        for (var index = 0u; index < OWNED; index++) {
            let sequence = owned_sequence(index);
            for (var col = slice_col(0u); col < select(0u, WIDTH, sequence.length > 0u); col += SLICES) {
                store_output(sequence.output, col, load_items(sequence.rank, STATE + col));
            }
        }
    }
}
