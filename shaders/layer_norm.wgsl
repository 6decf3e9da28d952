// output = (output - its row's mean) / sqrt(its row's variance + epsilon) * gain + bias, in place.

#import norm

struct Params {
    count: u32,
    width: u32,
    epsilon: f32,
}

var<private> current_row: u32;

fn input(col: u32) -> vec4f {
    return load_output(current_row, col);
}

fn run(group: u32, params: Params) {
    let index = reduction_group(group);
    current_row = min(index, params.count - 1u);
    normalise(current_row, index < params.count);
}
