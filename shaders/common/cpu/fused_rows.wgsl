// The fused kernel on a software adapter. The workgroup is one subgroup, and each lane holds the weights and the
// gradients of COLS vec4s of hidden units for the whole slice. The lanes load one row each, and then all work on one of
// those rows at a time, which they get by shuffle. So the loop over rows loads nothing but x.

#import cpu/lanes

const COLS = (WIDTH + LANES - 1u) / LANES;
const BLOCKS = COLS * INPUT_WIDTH * GATES;

var<private> weights: array<mat4x4f, BLOCKS>;
var<private> gradients: array<mat4x4f, BLOCKS>;

fn get_col(c: u32) -> u32 {
    return c * LANES + lane();
}

fn get_block(c: u32, k: u32, gate: u32) -> u32 {
    return (c * INPUT_WIDTH + k) * GATES + gate;
}

// The inverse of `get_block`: (k, gate, column).
fn locate_block(block: u32) -> vec3u {
    return vec3u(block / GATES % INPUT_WIDTH, block % GATES, get_col(block / (GATES * INPUT_WIDTH)));
}

fn sum_lanes(value: vec2f) -> vec2f {
    var sum = value;
    for (var distance = 1u; distance < LANES; distance *= 2u) {
        sum += subgroupShuffleXor(sum, distance);
    }
    return sum;
}

// sums + a^T b, for two rows.
fn add_outer_product(sums: mat4x4f, a: vec4f, b: vec4f) -> mat4x4f {
    return mat4x4f(fma(a.xxxx, b, sums[0]), fma(a.yyyy, b, sums[1]), fma(a.zzzz, b, sums[2]), fma(a.wwww, b, sums[3]));
}

// `step_uniform.zero` in the bound of a loop keeps it from being unrolled, which would take seconds to compile. An array
// in registers cannot be indexed by a variable, so such a loop shifts the array along instead.
fn run_slice(first: u32, end: u32, copy: u32) {
    // A lane past the last column repeats it, and has no effect on the logits.
    for (var block = 0u; block < BLOCKS + step_uniform.zero; block++) {
        let at = locate_block(block);
        for (var i = 1u; i < BLOCKS; i++) {
            weights[i - 1u] = weights[i];
        }
        weights[BLOCKS - 1u] = load_input_block(at.x, at.y, min(at.z, WIDTH - 1u));
    }
    var units: array<Units, COLS>;
    for (var c = 0u; c < COLS; c++) {
        units[c] = load_units(min(get_col(c), WIDTH - 1u));
        units[c].head *= f32(COLS * LANES == WIDTH || get_col(c) < WIDTH);
    }
    let bias = load_head_bias();
    var sums: array<UnitSums, COLS>;

    for (var tile = first; tile < end; tile += LANES) {
        let source_row = table(params.source_rows + tile + lane());
        var lane_x: array<vec4f, INPUT_WIDTH>;
        for (var k = 0u; k < INPUT_WIDTH; k++) {
            lane_x[k] = load_features(source_row, k);
        }
#if TRAINING
        let lane_label = table(params.targets + tile + lane());
#else
        var lane_logits = vec2f();
#end
        for (var row = 0u; row < LANES + step_uniform.zero; row++) {
            var x: array<vec4f, INPUT_WIDTH>;
            for (var k = 0u; k < INPUT_WIDTH; k++) {
                x[k] = subgroupShuffle(lane_x[k], row);
            }
            var cells: array<Cell, COLS>;
            var partial_logits = vec2f();
            for (var c = 0u; c < COLS; c++) {
                var p = units[c].input_bias;
                for (var k = 0u; k < INPUT_WIDTH; k++) {
                    for (var gate = 0u; gate < GATES; gate++) {
                        p[gate] = multiply_add_row(p[gate], x[k], weights[get_block(c, k, gate)]);
                    }
                }
                cells[c] = forward_units(units[c], p);
                partial_logits += compute_partial_logits(units[c], cells[c]);
            }
            let logits = sum_lanes(partial_logits) + bias;
#if TRAINING
            let loss = compute_loss(logits, subgroupShuffle(lane_label, row));
            for (var c = 0u; c < COLS; c++) {
                var unit_sums = sums[c];
                var grad_p = backward_units(units[c], cells[c], loss, &unit_sums);
                sums[c] = unit_sums;
                for (var k = 0u; k < INPUT_WIDTH; k++) {
                    for (var gate = 0u; gate < GATES; gate++) {
                        let block = get_block(c, k, gate);
                        gradients[block] = add_outer_product(gradients[block], x[k], grad_p[gate]);
                    }
                }
            }
#else
            lane_logits = select(lane_logits, logits, lane() == row);
#end
        }
#if !TRAINING
        store_prediction(tile + lane(), lane_logits);
#end
    }

#if TRAINING
    for (var block = 0u; block < BLOCKS + step_uniform.zero; block++) {
        let at = locate_block(block);
        if at.z < WIDTH {
            let earlier = load_block_gradient(copy, at.x, at.y, at.z, params.accumulates != 0u);
            store_block_gradient(copy, at.x, at.y, at.z, earlier + gradients[0]);
        }
        for (var i = 1u; i < BLOCKS; i++) {
            gradients[i - 1u] = gradients[i];
        }
    }
    for (var c = 0u; c < COLS; c++) {
        if get_col(c) < WIDTH {
            store_unit_sums(copy, get_col(c), sums[c]);
        }
    }
#end
}
