// Exchanges two tensors, such as a matrix and its moving average.

#import span

#bind first read_write // [rows, columns]
#bind second read_write // the same

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32, // 1
}

fn run(group: u32, params: Params) {
    select_span(group);
    let first = load_slice_first(span.row, 0u);
    store_slice_first_cached(span.row, 0u, load_slice_second(span.row, 0u));
    store_slice_second_cached(span.row, 0u, first);
}
