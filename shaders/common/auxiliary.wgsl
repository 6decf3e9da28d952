// What the two passes of the attentive temporal auxiliary share. SLICES invocations take one sample, whose step i is
// row i * rows + sample of every tensor of steps.

#import activation
#import slice

// For an earlier step (v, g_T . key, -f, the probability of up); for the last, x is what the sample adds to the loss.
#bind attention_weights read_write
#bind output read_write // [rows, WIDTH + 1]; backward, its gradient

struct Params {
    rows: u32,
    earlier: u32, // the steps before the last
    labels: u32, // table: each step's label, 0 down, 1 up, NONE; or NONE when predicting
    loss_scale: f32, // of a labelled sample in the step's loss
    alpha: f32,
    annealing: f32,
}

fn step_row(sample: u32, step: u32) -> u32 {
    return step * params.rows + sample;
}

fn lambda() -> f32 {
    return min(params.annealing * f32(step_uniform.step), 1.0);
}

fn is_up(row: u32) -> bool {
    return params.labels != NONE && table(params.labels + row) == 1u;
}

fn get_loss_scale(sample: u32) -> f32 {
    return select(0.0, params.loss_scale, params.labels != NONE && table(params.labels + step_row(sample, params.earlier)) != NONE);
}
