// A whole model whose rows are independent, in one kernel: the input projection, a GRU of one step, the head and the
// loss, and with TRAINING the gradients of all their parameters. No activation is stored.
//
//     p = W_i x + b_i      h = gru_cell(p, g = b_h, state 0)      logits = W h + b
//
// The equations are those of common/gru_cell.wgsl and common/head.wgsl. A workgroup takes one slice of the rows, and
// writes its own copy of each gradient, which Adam sums in order. The kernel target's file decides which invocation
// holds which rows and columns, and has `fn run_slice(first, end, copy)`.

#import block
#import gru_cell
#import head
#if CPU_TARGET
#import cpu/fused_rows
#else
#import gpu/fused_rows
#end

#bind features read // x: [rows of the market, INPUT_WIDTH]
#bind input_weights read // W_i, then b_i: [4 INPUT_WIDTH + 1, (n, r, z) WIDTH]
#bind recurrent_bias read // b_h: [1, (r, z, n) WIDTH]
#bind results read_write // [rows] of (down, up, p_up, 0); with TRAINING, [slices] of (0, 0, 0, loss)
#if TRAINING
#bind grad_input_weights read_write // these three are [slices] copies
#bind grad_recurrent_bias read_write
#bind grad_head_weights read_write
#end

struct Params {
    rows: u32,
    slice_size: u32,
    source_rows: u32, // table: each row's row of `features`, padded to whole tiles with a row that exists
    targets: u32, // with TRAINING a table of labels, padded with NONE; else a table of rows of `results`, or NONE
    loss_scale: f32,
    accumulates: u32, // 0 for the first launch of a step, which overwrites the gradients
}

const GATES = 3u;
const INPUT_ROWS = 4u * INPUT_WIDTH + 1u;

// The parameters of one vec4 of hidden units, except for W_i.
struct Units {
    input_bias: mat3x4f, // (n, r, z)
    recurrent_bias: mat3x4f, // (r, z, n)
    head: mat4x2f,
}

// Sums over rows for one vec4 of hidden units. The first four are the gradients that `backward_cell` returns.
alias UnitSums = array<vec4f, 6>;
const GRAD_HEAD = 4u; // h times the margin's gradient
const LOSS_TERMS = 5u; // (the loss, the margin's gradient, 0, 0), which are the same for all units

fn load_units(col: u32) -> Units {
    let cols = col + WIDTH * IOTA;
    let row = 4u * INPUT_WIDTH;
    return Units(
        mat3x4f(load_input_weights(row, cols.x), load_input_weights(row, cols.y), load_input_weights(row, cols.z)),
        mat3x4f(load_recurrent_bias(0u, cols.x), load_recurrent_bias(0u, cols.y), load_recurrent_bias(0u, cols.z)),
        load_head_block(col),
    );
}

// The block of W_i that takes vec4 `k` of x to vec4 `col` of one gate.
fn load_input_block(k: u32, gate: u32, col: u32) -> mat4x4f {
    let rows = 4u * k + IOTA;
    let at = gate * WIDTH + col;
    return mat4x4f(
        load_input_weights(rows.x, at),
        load_input_weights(rows.y, at),
        load_input_weights(rows.z, at),
        load_input_weights(rows.w, at),
    );
}

// `p` is the projection, as (n, r, z).
fn forward_units(units: Units, p: mat3x4f) -> Cell {
    return compute_gates(mat3x4f(p[1], p[2], p[0]), units.recurrent_bias, vec4f());
}

fn compute_partial_logits(units: Units, cell: Cell) -> vec2f {
    return units.head * compute_state(cell);
}

#if TRAINING
// Adds one row to `sums`, and returns the gradient of its projection. `loss` comes from `compute_loss`.
fn backward_units(units: Units, cell: Cell, loss: vec2f, sums: ptr<function, UnitSums>) -> mat3x4f {
    let gradients = backward_cell(cell, backward_head(units.head, loss.y));
    for (var i = 0u; i < 4u; i++) {
        (*sums)[i] += gradients[i];
    }
    (*sums)[GRAD_HEAD] += loss.y * compute_state(cell);
    (*sums)[LOSS_TERMS] += vec4f(loss, 0.0, 0.0);
    return mat3x4f(gradients[0], gradients[1], gradients[2]);
}

// The gradient of a block of W_i so far, or zero unless `accumulates`.
fn load_block_gradient(copy: u32, k: u32, gate: u32, col: u32, accumulates: bool) -> mat4x4f {
    var block = mat4x4f();
    if accumulates {
        for (var j = 0u; j < 4u; j++) {
            block[j] = load_grad_input_weights(copy * INPUT_ROWS + 4u * k + j, gate * WIDTH + col);
        }
    }
    return block;
}

fn store_block_gradient(copy: u32, k: u32, gate: u32, col: u32, block: mat4x4f) {
    for (var j = 0u; j < 4u; j++) {
        store_grad_input_weights(copy * INPUT_ROWS + 4u * k + j, gate * WIDTH + col, block[j]);
    }
}

fn add_if_accumulating(value: vec4f, stored: vec4f) -> vec4f {
    return value + select(vec4f(), stored, params.accumulates != 0u);
}

fn store_head_gradient(copy: u32, row: u32, grad_margin: f32) {
    let at = copy * (4u * WIDTH + 1u) + row;
    store_grad_head_weights(at, 0u, add_if_accumulating(backward_margin(grad_margin), load_grad_head_weights(at, 0u)));
}

// Stores the gradients of the biases and of the head from the slice's sums, and for the first column the loss.
fn store_unit_sums(copy: u32, col: u32, unit_sums: UnitSums) {
    var sums = unit_sums;
    let row = copy * INPUT_ROWS + 4u * INPUT_WIDTH;
    for (var gate = 0u; gate < GATES; gate++) {
        let at = gate * WIDTH + col;
        store_grad_input_weights(row, at, add_if_accumulating(sums[gate], load_grad_input_weights(row, at)));
        store_grad_recurrent_bias(copy, at, add_if_accumulating(sums[gate + 1u], load_grad_recurrent_bias(copy, at)));
    }
    for (var j = 0u; j < 4u; j++) {
        store_head_gradient(copy, 4u * col + j, sums[GRAD_HEAD][j]);
    }
    if col == 0u {
        store_head_gradient(copy, 4u * WIDTH, sums[LOSS_TERMS].y);
        store_results(copy, 0u, vec4f(0.0, 0.0, 0.0, sums[LOSS_TERMS].x));
    }
}
#else
fn store_prediction(row: u32, logits: vec2f) {
    if row < params.rows {
        store_results(map_row(params.targets, row), 0u, vec4f(logits, compute_p_up(logits), 0.0));
    }
}
#end

// A slice past the last row is empty, and still writes its copy of the gradients.
fn run(group: u32, params: Params) {
    let first = group * params.slice_size;
    run_slice(first, clamp(params.rows, first, first + params.slice_size), group);
}
