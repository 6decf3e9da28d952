// The kernel's `Params` has `dropout`: 1 to drop units at the model's rate, or 0 to drop none.

#import random

// 0 for a dropped unit, 1 / (1 - rate) for any other.
fn dropout_scale(stream: u32, col: u32) -> vec4f {
    let rate = select(0.0, model.dropout_rate, params.dropout != 0u);
    return select(vec4f(), vec4f(1.0 / (1.0 - rate)), draw_bits(stream, col) >= vec4u(u32(rate * 65536.0)));
}
