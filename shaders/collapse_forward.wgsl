// Windows without posts all have the same c, for which the tensor is a matrix: M_io = sum_j W_ijo c_j. The `terms`
// are W: [rows rows, columns].

#import long_sum

#bind vector read // c: [1, columns]
#bind output read_write // M: [rows, columns]

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32,
}

fn term(j: u32) -> Term {
    return Term(span.row * params.rows + j, load_vector(0u, j / 4u)[j % 4u]);
}

fn run(group: u32, params: Params) {
    select_span(group);
    let sum = long_sum(0u, params.rows, params.split_count);
    if span.split_index == 0u {
        store_slice_output(span.row, 0u, sum);
    }
}
