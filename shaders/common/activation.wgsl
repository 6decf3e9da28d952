// Softmax starts its running maximum here: WGSL has no infinity.
const LOWEST = -1e30;

// Arguments are clamped because some drivers turn an overflow into NaN.
fn sigmoid(x: vec4f) -> vec4f {
    return 1.0 / (1.0 + exp(-clamp(x, vec4f(-30.0), vec4f(30.0))));
}

fn bounded_tanh(x: vec4f) -> vec4f {
    return 2.0 * sigmoid(2.0 * x) - 1.0;
}

fn elu(x: vec4f) -> vec4f {
    return select(exp(min(x, vec4f())) - 1.0, x, x > vec4f());
}

fn elu_slope(x: vec4f) -> vec4f {
    return exp(min(x, vec4f()));
}

// The cross-entropy of two logits, where `margin` is the up logit minus the down logit.
fn cross_entropy(margin: f32, up: bool) -> f32 {
    return max(select(margin, -margin, up), 0.0) + log(1.0 + exp(-abs(margin)));
}

fn leaky_slope(x: f32) -> f32 {
    return select(0.2, 1.0, x > 0.0);
}
