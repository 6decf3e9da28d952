// Random numbers from a counter. They depend on seed, step, layer, the row's key and unit, and on nothing else, so the
// backward pass draws them again. python/mansf/torch/shared_random.py draws the same for PyTorch.
//
// The kernel's `Params` has `layer`, and `keys` (a table by row).

fn hash(value: u32) -> u32 {
    var x = value;
    x = (x ^ (x >> 16u)) * 0x7feb352du;
    x = (x ^ (x >> 15u)) * 0x846ca68bu;
    return x ^ (x >> 16u);
}

fn get_stream(key: u32) -> u32 {
    return hash(hash(hash(hash(model.seed) + step_uniform.step) + params.layer) ^ key);
}

fn random_stream(row: u32) -> u32 {
    return get_stream(table(params.keys + row));
}

// Sixteen bits for each unit of a vec4.
fn draw_bits(stream: u32, col: u32) -> vec4u {
    let low = hash(stream + 2u * col);
    let high = hash(stream + 2u * col + 1u);
    return vec4u(low & 0xffffu, low >> 16u, high & 0xffffu, high >> 16u);
}

// WGSL lets sin and cos be off by 5e-4, and log by 5e-7 where it is near zero. These series are good to rounding.

// (cos, sin) of an angle within pi of zero, from the sine and cosine of its half.
fn cos_and_sin(angle: vec2f) -> vec4f {
    let x = 0.5 * angle;
    let y = x * x;
    let sine = x * (1.0 - y * (1.0 / 6.0 - y * (1.0 / 120.0 - y * (1.0 / 5040.0 - y * (1.0 / 362880.0 - y * (1.0 / 39916800.0))))));
    let cosine = 1.0 - y * (0.5 - y * (1.0 / 24.0 - y * (1.0 / 720.0 - y * (1.0 / 40320.0 - y * (1.0 / 3628800.0 - y * (1.0 / 479001600.0))))));
    return vec4f(1.0 - 2.0 * sine * sine, 2.0 * sine * cosine);
}

fn minus_log(uniform_value: vec2f) -> vec2f {
    let x = 1.0 - uniform_value;
    return select(-log(uniform_value), x * (1.0 + x * (0.5 + x * (1.0 / 3.0 + x * (0.25 + x * 0.2)))), x < vec2f(0.0625));
}

// Box and Muller's transform.
fn normal(stream: u32, col: u32) -> vec4f {
    let uniform_values = (vec4f(draw_bits(stream, col)) + 0.5) * (1.0 / 65536.0);
    let radius = sqrt(2.0 * minus_log(uniform_values.xz));
    return (radius.xyxy * cos_and_sin(6.2831853 * (uniform_values.yw - 0.5))).xzyw;
}
