// Back through `latent_forward`, from its last step to its first. z_t has a gradient from its own readers, from the
// readers of z_before, and through the next step's hidden layer. With SAMPLED the moments already hold the gradient
// of the KL divergence. Leaves the gradients of the moments, and of the hidden layer's argument, in each item's row.

#import latent

const STEP_INPUT_COUNT = 5u;
const STEP = Phase(0u, 1u, false);
const STEP_END = Phase(1u, 1u + SAMPLED, true);

fn load_step_inputs(position: Position, phase: Phase, col: u32) -> StepInputs {
    var inputs = StepInputs();
    if phase.within_step {
        inputs[0] = load_items(position.row, HIDDEN + col);
    } else {
        inputs[0] = load_z(position.row, col);
        inputs[1] = load_z_before(next_row(position), col);
#if SAMPLED
        inputs[2] = load_items(position.row, LOG_VARIANCE + col);
        inputs[3] = load_items(position.row, GRADIENT + MEAN + col);
        inputs[4] = load_items(position.row, GRADIENT + LOG_VARIANCE + col);
#end
    }
    return inputs;
}

fn advance(position: Position, phase: Phase, col: u32, saved: StepInputs, grad_matmul: mat3x4f, carry: vec4f) -> Carry {
    var next_carry = Carry();
    if phase.within_step {
        next_carry[0] = grad_matmul[0] * (1.0 - saved[0] * saved[0]);
        store_items(position.row, GRADIENT + HIDDEN + col, next_carry[0]);
        return next_carry;
    }
    let grad_z = saved[0] + select(vec4f(), saved[1], position.has_next) + grad_matmul[0];
    next_carry[0] = saved[3] + grad_z;
    store_items(position.row, GRADIENT + MEAN + col, next_carry[0]);
#if SAMPLED
    next_carry[1] = saved[4] + 0.5 * grad_z * noise(position, col, saved[2]);
    store_items(position.row, GRADIENT + LOG_VARIANCE + col, next_carry[1]);
#end
    return next_carry;
}

fn load_operand(position: Position, phase: Phase, part: u32, col: u32) -> vec4f {
    if phase.within_step {
        return load_items(position.row, GRADIENT + MEAN + part * WIDTH + col);
    }
    return load_items(next_row(position), GRADIENT + HIDDEN + col);
}

fn run(group: u32, params: Params) {
    run_recurrence(select_sequences(group, params));
}
