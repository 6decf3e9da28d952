// A recurrence over sequences, longest first, of which a workgroup runs a few to their end. A step has one or two
// phases. Each multiplies the carry of the phase before it by up to three square matrices of WIDTH vec4s, and then
// works on each vec4 of the products by itself. Forward, one operand gives a product for each matrix. With BACKWARD
// the steps run from the last, each matrix is transposed and has an operand of its own, and the products are summed.
//
// The layer has the phases STEP and, with TWO_PHASES, STEP_END. It keeps ITEM_VECTORS vectors of each step in a row
// of `items`.
//
//     fn sequence_at(params, rank) -> Sequence       with `length`, which is 0 for a rank past the last
//     fn locate(sequence, t) -> Position             with `is_active`, and `resumes`: whether a step ran before
//     fn item_row(position) -> u32
//     fn weight(matrix, row, col) -> vec4f
//     fn bias(matrix, col) -> vec4f                  forward only
//     fn load_step_inputs(position, phase, col)      all that a phase needs from storage, loaded and not yet used
//     fn advance(position, phase, col, inputs, products, bypass) -> Carry
//                                                    the equations. It also stores the carry
//     fn load_operand(position, phase, part, col)    reloads an operand from the carry of the phase before
//     fn load_bypass(position, col)                  reloads the rest of that carry
//
// The layer calls these functions, of which each kernel target has its own version:
//
//     fn select_sequences(group, params) -> u32      returns the length of the workgroup's longest sequence
//     fn owned_sequence(index) -> Sequence           the OWNED sequences of which this invocation holds a slice
//     fn run_recurrence(max_length)
//     fn run_once(phase)                             one phase outside the steps, at the position of step 0

#import block
#import slice
#if CPU_TARGET
#import cpu/recurrence
#else
#import gpu/recurrence
#end

struct Phase {
    first_matrix: u32,
    matrices: u32,
    within_step: bool, // whether its operands exist even for a sequence's first step
}

alias StepInputs = array<vec4f, STEP_INPUT_COUNT>;
// What one phase passes to the next: three operands for the product, and a vec4 that bypasses it.
alias Carry = mat4x4f;
const BYPASS = 3u;

fn step_at(count: u32, max_length: u32) -> u32 {
    return select(count, max_length - 1u - min(count, max_length - 1u), BACKWARD != 0u);
}

// The block that takes vec4 `k` of an operand to vec4 `unit` of a product.
fn weight_block(matrix: u32, k: u32, unit: u32) -> mat4x4f {
    let rows = 4u * select(k, unit, BACKWARD != 0u) + IOTA;
    let col = select(unit, k, BACKWARD != 0u);
    return transposed_if(BACKWARD != 0u, mat4x4f(
        weight(matrix, rows.x, col),
        weight(matrix, rows.y, col),
        weight(matrix, rows.z, col),
        weight(matrix, rows.w, col),
    ));
}

// What a product's sum starts from.
fn initial(matrix: u32, unit: u32) -> vec4f {
#if BACKWARD
    return vec4f();
#else
    return bias(matrix, unit);
#end
}
