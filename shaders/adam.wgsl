// Adam, as torch.optim.Adam defines it, with a launch for each matrix, taken as one long row. The `terms` are the copies
// of its gradient: [slices, columns]. They are summed in order, and with CLEARS_GRADIENTS cleared for the next step. With
// CLIPPED the sum is clipped as torch.nn.utils.clip_grad_norm_ does. The learning rate decays after each epoch. With
// AVERAGED, an exponential moving average of the values is updated, with the same bias correction as `exp_avg`.

#import long_sum

#bind values read_write // [1, columns]
#bind exp_avg read_write // the same
#bind exp_avg_sq read_write // the same
#if CLIPPED
#bind norm read // from `gradient_norm`
#end
#if AVERAGED
#bind averages read_write // [1, columns]
#end

struct Params {
    rows: u32, // 1
    columns: u32,
    split_count: u32,
    slices: u32,
}

const BETA1 = 0.9;
const BETA2 = 0.999;
const EPSILON = 1e-8;

// 1 - exp(-x), by its series where subtracting would lose the digits.
fn bias_correction(x: f32) -> f32 {
    return select(1.0 - exp(-x), x * (1.0 - x / 2.0 * (1.0 - x / 3.0 * (1.0 - x / 4.0 * (1.0 - x / 5.0)))), x < 0.125);
}

fn term(slice: u32) -> Term {
    return Term(slice, 1.0);
}

// The factors that are the same for all parameters of a model in one step.
struct StepFactors {
    step_size: f32,
    beta2_scale: f32, // 1 / sqrt(1 - BETA2^step)
    clip_scale: f32,
    average_rate: f32,
}

fn compute_step_factors() -> StepFactors {
    let step = f32(step_uniform.step);
    let decay = model.epoch_decay * f32(step_uniform.epoch);
    return StepFactors(
        model.learning_rate * select(exp(decay), 1.0, decay == 0.0) / bias_correction(-log(BETA1) * step),
        inverseSqrt(bias_correction(-log(BETA2) * step)),
#if CLIPPED
        min(model.clip_norm / (sqrt(dot(load_norm(0u, 0u), vec4f(1.0))) + 1e-6), 1.0),
#else
        1.0,
#end
        bias_correction(model.average_decay) / bias_correction(model.average_decay * step),
    );
}

fn update_span(factors: StepFactors, params: Params) {
    // The state is loaded before the gradient is summed, so that a GPU waits once for both.
    var value: Slice;
    var m: Slice;
    var v: Slice;
    var average: Slice;
    if span.split_index == 0u {
        value = load_slice_values(0u, 0u);
        m = load_slice_exp_avg(0u, 0u);
        v = load_slice_exp_avg_sq(0u, 0u);
#if AVERAGED
        average = load_slice_averages(0u, 0u);
#end
    }
    var gradient = long_sum(0u, params.slices, params.split_count);
#if CLEARS_GRADIENTS
    // Each invocation clears the copies that it has read.
    for (var slice = span.split_index; slice < params.slices; slice += params.split_count) {
        store_slice_terms_cached(slice, 0u, Slice());
    }
#end
    if span.split_index != 0u {
        return;
    }
    for (var k = 0u; k < SLICE; k++) {
        let g = factors.clip_scale * gradient[k] + model.weight_decay * value[k];
        m[k] = BETA1 * m[k] + (1.0 - BETA1) * g;
        v[k] = BETA2 * v[k] + (1.0 - BETA2) * g * g;
        value[k] -= factors.step_size * m[k] / (sqrt(v[k]) * factors.beta2_scale + EPSILON);
        average[k] += factors.average_rate * (value[k] - average[k]);
    }
    store_slice_values_cached(0u, 0u, value);
    store_slice_exp_avg_cached(0u, 0u, m);
    store_slice_exp_avg_sq_cached(0u, 0u, v);
#if AVERAGED
    store_slice_averages_cached(0u, 0u, average);
#end
}

fn run(group: u32, params: Params) {
    let factors = compute_step_factors();
    for (var round = 0u; round < ROUNDS; round++) {
        select_span(group * ROUNDS + round);
        update_span(factors, params);
    }
}
