// One step of a GRU, for a vec4 of its state. With p = W_i x + b_i and g = W_h h + b_h, each as (r, z, n):
//
//     r = sigmoid(p_r + g_r)    z = sigmoid(p_z + g_z)    n = tanh(p_n + r g_n)    h' = (1 - z) n + z h

#import activation

// What the backward pass needs of a step.
struct Cell {
    reset: vec4f,
    update: vec4f,
    projection: vec4f, // p_n
    recurrent: vec4f, // g_n
    before: vec4f, // h
}

fn compute_gates(p: mat3x4f, g: mat3x4f, before: vec4f) -> Cell {
    return Cell(sigmoid(p[0] + g[0]), sigmoid(p[1] + g[1]), p[2], g[2], before);
}

fn compute_candidate(cell: Cell) -> vec4f {
    return bounded_tanh(cell.projection + cell.reset * cell.recurrent);
}

fn compute_state(cell: Cell) -> vec4f {
    let candidate = compute_candidate(cell);
    return candidate + cell.update * (cell.before - candidate);
}

// From the gradient of h' to those of p_n, p_r, p_z and g_n. Those of g_r and g_z equal the second and the third.
fn backward_cell(cell: Cell, grad_state: vec4f) -> mat4x4f {
    let candidate = compute_candidate(cell);
    let grad_candidate = grad_state * (1.0 - cell.update) * (1.0 - candidate * candidate);
    let grad_reset = grad_candidate * cell.recurrent * cell.reset * (1.0 - cell.reset);
    let grad_update = grad_state * (cell.before - candidate) * cell.update * (1.0 - cell.update);
    return mat4x4f(grad_candidate, grad_reset, grad_update, grad_candidate * cell.reset);
}
