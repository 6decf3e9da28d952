// output_i = sum_j z_j / sqrt(d_i d_j) over the neighbours j of i that have a window that day, where d counts a node's
// edges to such neighbours. The weights are symmetric, so on the output's gradient this is its own backward pass. The
// `state` is z: [rows, WIDTH].

#import edges

#bind output result // [rows, WIDTH]

struct Params {
    count: u32,
    split_count: u32,
    heads: u32, // 1
    nodes: u32,
    degrees: u32, // table: each row's d
}

fn get_degree_scale(row: u32) -> f32 {
    return inverseSqrt(f32(table(params.degrees + row)));
}

fn run(group: u32, params: Params) {
    let unit = get_unit(group);
    var sum = Slice();
    for (var edge = unit.first_edge + unit.split_index; edge < unit.end_edge; edge += params.split_count) {
        let other = neighbour(unit, edge);
        sum = add_scaled(sum, select(0.0, get_degree_scale(other.row), other.present), load_slice_state_cached(other.row, 0u));
    }
    sum = sum_slice_splits(sum, params.split_count);
    if unit.is_active && unit.split_index == 0u {
        store_slice_output(unit.row, 0u, scaled(get_degree_scale(unit.row), sum));
    }
}
