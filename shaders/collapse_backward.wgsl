// dW_ijo += dM_io c_j, and each i's part of dc_j = sum_io dM_io W_ijo. The `terms` are the copies of dM, with the
// bias's gradient in their last row: [slices, UNITS + 1, WIDTH]. A vector over o is taken for each i and vec4 of j.

#import slice
#import sum

#bind weights read // [UNITS UNITS + 1, WIDTH]
#bind gradient read_write // the same
#bind vector read // c: [1, WIDTH]
#bind output read_write // the parts of dc: [UNITS, WIDTH]

struct Params {
    slices: u32,
}

const UNITS = 4u * WIDTH;

var<private> i: u32;

fn term(slice: u32) -> Term {
    return Term(slice * (UNITS + 1u) + i, 1.0);
}

fn run(group: u32, params: Params) {
    let index = vector_index(group);
    let col = index % WIDTH;
    i = min(index / WIDTH, UNITS);
    let grad_output = sum_terms(0u, params.slices, 1u);
    let c = load_vector(0u, col);
    // The bias's row follows the last i.
    let count = select(u32(index == UNITS * WIDTH), 4u, i < UNITS);
    var dots = vec4f();
    for (var j = 0u; j < count; j++) {
        let row = i * UNITS + 4u * col + j;
        dots = vec4f(dots.yzw, slice_dot(grad_output, load_slice_weights(row, 0u)));
        store_slice_gradient_cached(row, 0u, add_scaled(load_slice_gradient(row, 0u), select(1.0, c[j], i < UNITS), grad_output));
    }
    dots = sum_slices(dots);
    if i < UNITS && is_first_slice() {
        store_output(i, col, dots);
    }
}
