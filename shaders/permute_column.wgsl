// Permutes the column `step_uniform.column` of a matrix, which is counted in floats, in two launches for each page:
//
//     without SCATTER   saved[i] = matrix[i, column]
//     with SCATTER      matrix[i, column] = saved[source_rows[i]]
//
// An invocation takes four rows, since `saved` packs four floats in a vec4. A scatter without a table restores the column.

#bind matrix read_write // one page: [rows, width]
#bind saved read_write // [1, a vec4 for every four rows of each page]

struct Params {
    rows: u32,
    first_index: u32, // of the page's floats in `saved`: a multiple of four
    source_rows: u32, // table: an index in `saved` for each index; or NONE
}

fn run(group: u32, params: Params) {
    let first_row = 4u * (group * WORKGROUP_SIZE + local_index);
    let col = step_uniform.column / 4u;
    let is_column = IOTA == vec4u(step_uniform.column % 4u);
    var values = vec4f();
    for (var row = first_row; row < min(first_row + 4u, params.rows); row++) {
        let stored = load_matrix(row, col);
#if SCATTER
        let source = map_row(params.source_rows, params.first_index + row);
        store_matrix(row, col, select(stored, vec4f(load_saved(0u, source / 4u)[source % 4u]), is_column));
#else
        values = select(values, vec4f(stored[step_uniform.column % 4u]), IOTA == vec4u(row % 4u));
#end
    }
#if !SCATTER
    if first_row < params.rows {
        store_saved(0u, (params.first_index + first_row) / 4u, values);
    }
#end
}
