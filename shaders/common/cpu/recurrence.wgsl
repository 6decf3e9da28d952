// A recurrence on a software adapter. An invocation runs SEQUENCES sequences by itself, and reads its operands back
// from where it stored them, so there is no barrier. It goes over the units in passes, whose sums stay in registers
// while the lanes share the weights.

#import cpu/lanes

const OWNED = SEQUENCES * SLICES;
// A pass has this many sums for each lane: forward one for each matrix, and backward as many as the units need.
const SUM_GROUPS = select(3u, PASS_GROUPS, BACKWARD != 0u);
const PASS_UNITS = LANES * select(1u, SUM_GROUPS, BACKWARD != 0u);
// The units left after whole passes, where they are few enough to be worth a narrower pass.
const TAIL = select(0u, WIDTH % PASS_UNITS, 4u * (WIDTH % PASS_UNITS) < 3u * PASS_UNITS);

alias Sums = array<vec4f, SEQUENCES>;

var<private> first_rank: u32;
var<private> sequences: array<Sequence, SEQUENCES>;
var<private> positions: array<Position, SEQUENCES>;
var<private> sums: array<array<Sums, LANES>, SUM_GROUPS>;

fn select_sequences(group: u32, params: Params) -> u32 {
    first_rank = (group * WORKGROUP_SIZE + local_index) * SEQUENCES;
    for (var s = 0u; s < SEQUENCES; s++) {
        sequences[s] = sequence_at(params, first_rank + s);
    }
    return sequence_at(params, group * WORKGROUP_SIZE * SEQUENCES).length;
}

fn owned_sequence(index: u32) -> Sequence {
#if TWO_SLICES
    current_slice = index % SLICES;
#end
    return sequence_at(params, first_rank + index / SLICES);
}

// Adds the operands times the weights to the sum groups from `first_group` to `end_group`, for `units` units.
fn multiply_groups(phase: Phase, k_size: u32, first_unit: u32, units: u32, first_group: u32, end_group: u32) {
    for (var k = 0u; k < k_size; k++) {
        let part = select(0u, k / WIDTH, BACKWARD != 0u);
        let col = k - part * WIDTH;
        var operands: Sums;
        for (var s = 0u; s < SEQUENCES; s++) {
            operands[s] = load_operand(positions[s], phase, part, col);
        }
        for (var sum_group = 0u; sum_group < SUM_GROUPS; sum_group++) {
            let offset = BACKWARD * sum_group * LANES;
            if sum_group >= first_group && sum_group < end_group && offset < units {
                let matrix = phase.first_matrix + select(sum_group, part, BACKWARD != 0u);
                let loaded = weight_block(matrix, col, min(first_unit + offset + lane(), WIDTH - 1u));
                for (var l = 0u; l < LANES; l++) {
                    if offset + l < units {
                        let block = from_lane(loaded, l);
                        for (var s = 0u; s < SEQUENCES; s++) {
                            sums[sum_group][l][s] = multiply_add_row(sums[sum_group][l][s], operands[s], block);
                        }
                    }
                }
            }
        }
    }
}

// The sums of the pass's `column`-th unit for one matrix.
fn get_sums(matrix: u32, column: u32, units: u32) -> Sums {
    var selected = sums[matrix][0];
    for (var sum_group = 0u; sum_group < SUM_GROUPS; sum_group++) {
        for (var l = 0u; l < LANES; l++) {
            let sum_index = BACKWARD * sum_group * LANES + l;
            if (BACKWARD != 0u || sum_group == matrix) && sum_index < units {
                for (var s = 0u; s < SEQUENCES; s++) {
                    selected[s] = select(selected[s], sums[sum_group][l][s], sum_index == column);
                }
            }
        }
    }
    return selected;
}

fn run_pass(phase: Phase, is_zero_state: bool, first_unit: u32, units: u32) {
    sums = array<array<Sums, LANES>, SUM_GROUPS>();
    let k_size = select(WIDTH, 0u, is_zero_state);
    if BACKWARD != 0u {
        multiply_groups(phase, phase.matrices * k_size, first_unit, units, 0u, SUM_GROUPS);
    } else {
        // The matrices go through the operands PASS_GROUPS at a time, which keeps each loop's code short.
        multiply_groups(phase, k_size, first_unit, units, 0u, min(phase.matrices, PASS_GROUPS));
        if phase.matrices > PASS_GROUPS {
            multiply_groups(phase, k_size, first_unit, units, PASS_GROUPS, min(phase.matrices, 2u * PASS_GROUPS));
        }
        if phase.matrices > 2u * PASS_GROUPS {
            multiply_groups(phase, k_size, first_unit, units, 2u, 3u);
        }
    }

    let end = min(first_unit + units, WIDTH);
    for (var unit = first_unit; unit < end; unit += LINE) {
        for (var s = 0u; s < SEQUENCES; s++) {
            var inputs = load_step_inputs(positions[s], phase, unit);
            for (var k = 0u; k < STEP_INPUT_COUNT; k++) {
                prefetch(inputs[k]);
            }
            for (var vector = 0u; vector < select(ITEM_VECTORS, 0u, BACKWARD != 0u); vector++) {
                prefetch(load_items(item_row(positions[s]), vector * WIDTH + unit));
            }
        }
    }
    for (var unit = first_unit; unit < end; unit++) {
        var selected: array<Sums, 3>;
        var biases = mat3x4f();
        for (var m = 0u; m < 3u; m++) {
            if m < select(phase.matrices, 1u, BACKWARD != 0u) {
                selected[m] = get_sums(m, unit - first_unit, units);
                biases[m] = initial(phase.first_matrix + m, unit);
            }
        }
        for (var s = 0u; s < SEQUENCES; s++) {
            let position = positions[s];
            if position.is_active {
                let sum = select_block(mat4x4f(), mat4x4f(selected[0][s], selected[1][s], selected[2][s], vec4f()), phase.within_step || position.resumes);
                let products = biases + mat3x4f(sum[0], sum[1], sum[2]);
                _ = advance(position, phase, unit, load_step_inputs(position, phase, unit), products, load_bypass(position, unit));
            }
        }
    }
}

fn run_phase(phase: Phase, is_zero_state: bool) {
    if WIDTH > TAIL {
        for (var unit = 0u; unit < WIDTH - TAIL; unit += PASS_UNITS) {
            run_pass(phase, is_zero_state, unit, PASS_UNITS);
        }
    }
    if TAIL != 0u {
        run_pass(phase, is_zero_state, WIDTH - TAIL, TAIL);
    }
}

fn locate_all(t: u32) {
    for (var s = 0u; s < SEQUENCES; s++) {
        positions[s] = locate(sequences[s], t);
    }
}

fn run_recurrence(max_length: u32) {
    for (var count = 0u; count < max_length; count++) {
        locate_all(step_at(count, max_length));
        run_phase(STEP, count == 0u);
#if TWO_PHASES
        run_phase(STEP_END, false);
#end
    }
}

fn run_once(phase: Phase) {
    locate_all(0u);
    run_phase(phase, false);
}
