// output[i] = scale x the sum of terms[j] over the j in list i. With the lists transposed, it is its own backward pass.
// A longer list is shared by more invocations, and a launch holds the lists that get the same number.

#import long_sum

#bind output result // [lists, columns]

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32,
    lists: u32, // table: the launch's lists, or NONE for all in order
    offsets: u32, // table: where each list begins in `indices`
    indices: u32, // table
    scale: f32,
}

fn term(item: u32) -> Term {
    return Term(table(params.indices + item), params.scale);
}

fn run(group: u32, params: Params) {
    select_span(group);
    let row = map_row(params.lists, span.row);
    let sum = long_sum(table(params.offsets + row), select(0u, table(params.offsets + row + 1u), span.end > 0u), params.split_count);
    if span.split_index == 0u {
        store_slice_output(row, 0u, sum);
    }
}
