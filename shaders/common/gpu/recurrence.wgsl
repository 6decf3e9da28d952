// A recurrence on a GPU, built for latency. The workgroup is divided into partitions of WIDTH invocations, and each
// invocation of a partition holds one vec4 of units.
//
// In a product, PARTS partitions share the K axis of each of the three matrices. An invocation keeps its blocks of the
// weights in registers, or REGISTER_BLOCKS of them if they are too many, and multiplies them for all SEQUENCES sequences.
// Between products, partition s works on sequence s. Operands and partial sums pass through workgroup memory, and the only
// wait on storage is for `load_step_inputs`, which was asked before the product.

const OWNED = 1u;
const BLOCKS_PER_INVOCATION = (WIDTH + PARTS - 1u) / PARTS; // blocks for an invocation
const OPERANDS = 1u + 2u * BACKWARD;
const SUMS = SEQUENCES * 3u * PARTS * WIDTH;
// If workgroup memory cannot hold both, the operands and the partial sums use it in turn, which costs two more
// barriers.
const REUSES_SHARED_MEMORY = SHARED_MEMORY_SIZE < SUMS + SEQUENCES * OPERANDS * WIDTH;
const FIRST_OPERAND = select(SUMS, 0u, REUSES_SHARED_MEMORY);
// Blocks that do not fit in registers are loaded again for every product, this many at a time.
const STREAM_BATCH = 2u;

var<private> sequence: Sequence;
var<private> register_weights: array<mat4x4f, REGISTER_BLOCKS>;
var<private> register_bias: vec4f;
var<private> current_carry: Carry;

fn partition_index() -> u32 {
    return local_index / WIDTH;
}

fn unit() -> u32 {
    return local_index % WIDTH;
}

fn select_sequences(group: u32, params: Params) -> u32 {
    sequence = sequence_at(params, select(NONE, group * SEQUENCES + partition_index(), partition_index() < SEQUENCES));
    return sequence_at(params, group * SEQUENCES).length;
}

fn owned_sequence(index: u32) -> Sequence {
    return sequence;
}

// The vec4 of the K axis that this invocation's block stands for. Past the end it repeats the last.
fn get_k(block: u32) -> u32 {
    return min(partition_index() % PARTS * BLOCKS_PER_INVOCATION + block, WIDTH - 1u);
}

fn has_block(block: u32) -> bool {
    return block < BLOCKS_PER_INVOCATION && (BLOCKS_PER_INVOCATION * PARTS == WIDTH || partition_index() % PARTS * BLOCKS_PER_INVOCATION + block < WIDTH);
}

// Loads this invocation's blocks of one of `count` matrices from `first` on.
fn load_register_weights(first: u32, count: u32) {
    if partition_index() / PARTS < count {
        let matrix = first + partition_index() / PARTS;
        for (var block = 0u; block < REGISTER_BLOCKS; block++) {
            register_weights[block] = weight_block(matrix, get_k(block), unit()) * f32(has_block(block));
        }
        register_bias = select(vec4f(), initial(matrix, unit()), partition_index() % PARTS == 0u);
    }
}

fn operand_slot(owner: u32, operand: u32, col: u32) -> u32 {
    return FIRST_OPERAND + (owner * OPERANDS + operand) * WIDTH + col;
}

alias Sums = array<vec4f, SEQUENCES>;

fn add_block(before: Sums, operand: u32, block: u32, weights: mat4x4f) -> Sums {
    var sums = before;
    for (var s = 0u; s < SEQUENCES; s++) {
        sums[s] = multiply_add_row(sums[s], shared_memory[operand_slot(s, operand, get_k(block))], weights);
    }
    return sums;
}

// This invocation's part of a product, for each sequence.
fn multiply_blocks(before: Sums, matrix: u32, operand: u32) -> Sums {
    var sums = before;
    for (var block = 0u; block < REGISTER_BLOCKS; block++) {
        sums = add_block(sums, operand, block, register_weights[block]);
    }
    // The compiler must not know the bound. It would unroll the loop, and then keep more weights than there are registers.
    for (var first = REGISTER_BLOCKS; first < select(0u, BLOCKS_PER_INVOCATION + step_uniform.zero, BLOCKS_PER_INVOCATION > REGISTER_BLOCKS); first += STREAM_BATCH) {
        var streamed: array<mat4x4f, STREAM_BATCH>;
        for (var k = 0u; k < STREAM_BATCH; k++) {
            streamed[k] = weight_block(matrix, get_k(first + k), unit());
        }
        for (var k = 0u; k < STREAM_BATCH; k++) {
            sums = add_block(sums, operand, first + k, streamed[k] * f32(has_block(first + k)));
        }
    }
    return sums;
}

// `first_held` is the first of the matrices that `load_register_weights` was given. With `is_zero_state`, the operands are all zero.
fn run_phase(position: Position, phase: Phase, inputs: StepInputs, first_in_registers: u32, is_zero_state: bool) {
    if REUSES_SHARED_MEMORY {
        workgroupBarrier();
    }
    if partition_index() < SEQUENCES {
        for (var operand = 0u; operand < OPERANDS; operand++) {
            shared_memory[operand_slot(partition_index(), operand, unit())] = current_carry[operand];
        }
    }
    workgroupBarrier();

    let matrix = first_in_registers + partition_index() / PARTS;
    let multiplies = matrix - phase.first_matrix < phase.matrices;
    var sums: Sums;
    for (var s = 0u; s < SEQUENCES; s++) {
        sums[s] = register_bias;
    }
    if multiplies && !is_zero_state {
        sums = multiply_blocks(sums, matrix, BACKWARD * (matrix - phase.first_matrix));
    }
    if REUSES_SHARED_MEMORY {
        workgroupBarrier();
    }
    if multiplies {
        for (var s = 0u; s < SEQUENCES; s++) {
            shared_memory[s * SUMS / SEQUENCES + local_index] = sums[s];
        }
    }
    workgroupBarrier();

    if position.is_active {
        var products = mat3x4f();
        for (var m = 0u; m < 3u; m++) {
            for (var part = 0u; part < PARTS; part++) {
                if m < phase.matrices {
                    let source = (phase.first_matrix - first_in_registers + m) * PARTS + part;
                    products[select(m, 0u, BACKWARD != 0u)] += shared_memory[partition_index() * SUMS / SEQUENCES + source * WIDTH + unit()];
                }
            }
        }
        current_carry = advance(position, phase, unit(), inputs, products, current_carry[BYPASS]);
    }
}

fn run_recurrence(max_length: u32) {
#if TWO_PHASES
    load_register_weights(0u, STEP.matrices + STEP_END.matrices);
#else
    load_register_weights(0u, STEP.matrices);
#end
    var position = locate(sequence, step_at(0u, max_length));
    for (var count = 0u; count < max_length; count++) {
        // This step's inputs and the next step's indices are on their way during the product. The condition is always
        // true, but the compiler cannot know that, so it cannot move the loads down to where they are used.
        var inputs: array<StepInputs, 2>;
        var next: Position;
        if step_uniform.zero == 0u {
            inputs[0] = load_step_inputs(position, STEP, unit());
#if TWO_PHASES
            inputs[1] = load_step_inputs(position, STEP_END, unit());
#end
            next = locate(sequence, step_at(count + 1u, max_length));
        }
        run_phase(position, STEP, inputs[0], 0u, count == 0u);
#if TWO_PHASES
        run_phase(position, STEP_END, inputs[1], 0u, false);
#end
        position = next;
    }
}

fn run_once(phase: Phase) {
    let position = locate(sequence, 0u);
    load_register_weights(phase.first_matrix, phase.matrices);
    if position.is_active {
        current_carry[0] = load_operand(position, phase, 0u, unit());
    }
    // A reduction group may still be reading its sums.
    workgroupBarrier();
    run_phase(position, phase, load_step_inputs(position, phase, unit()), phase.first_matrix, false);
}
