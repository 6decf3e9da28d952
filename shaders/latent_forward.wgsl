// StockNet's chain of latent variables, all steps in one dispatch:
//
//     u_t = tanh(W [y_t, z_(t-1), x_t, h_t] + b)      m_t = W_m u_t + b_m      v_t = W_v u_t + b_v
//     z_t = m_t + exp(v_t / 2) e
//
// Without LABELLED there is no y, and without SAMPLED z is the mean.

#import latent

#bind labels read // y: [rows] of (down, up, 0, 0)

const STEP_INPUT_COUNT = 4u;
const STEP = Phase(0u, 1u, false);
const STEP_END = Phase(1u, 1u + SAMPLED, true);

fn bias(matrix: u32, col: u32) -> vec4f {
    return select(weight(max(matrix, 1u), 4u * WIDTH, col), vec4f(), matrix == 0u);
}

fn load_step_inputs(position: Position, phase: Phase, col: u32) -> StepInputs {
    var inputs = StepInputs();
    if !phase.within_step {
        inputs[0] = load_items(position.row, HIDDEN + col);
#if LABELLED
        inputs[1] = load_labels(position.row, 0u);
        inputs[2] = load_hidden_weights(0u, col);
        inputs[3] = load_hidden_weights(1u, col);
#end
    }
    return inputs;
}

fn advance(position: Position, phase: Phase, col: u32, known: StepInputs, products: mat3x4f, carry: vec4f) -> Carry {
    if !phase.within_step {
        let hidden = bounded_tanh(known[0] + known[1].x * known[2] + known[1].y * known[3] + products[0]);
        store_items(position.row, HIDDEN + col, hidden);
        return Carry(hidden, vec4f(), vec4f(), vec4f());
    }
    var drawn = products[0];
#if SAMPLED
    store_items(position.row, MEAN + col, products[0]);
    store_items(position.row, LOG_VARIANCE + col, products[1]);
    drawn += noise(position, col, products[1]);
#end
    store_z(position.row, col, drawn);
    if position.row + params.samples < params.rows {
        store_z_before(position.row + params.samples, col, drawn);
    }
    return Carry(drawn, vec4f(), vec4f(), vec4f());
}

fn load_operand(position: Position, phase: Phase, part: u32, col: u32) -> vec4f {
    if phase.within_step {
        return load_items(position.row, HIDDEN + col);
    }
    return load_z_before(position.row, col);
}

fn run(group: u32, params: Params) {
    run_recurrence(select_sequences(group, params));
}
