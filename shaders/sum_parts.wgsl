// output = the sum of the copies in `terms`: [parts, rows, columns].

#import long_sum

#bind output result // [rows, columns]

struct Params {
    rows: u32,
    columns: u32,
    split_count: u32,
    parts: u32,
}

fn term(part: u32) -> Term {
    return Term(part * params.rows + span.row, 1.0);
}

fn run(group: u32, params: Params) {
    select_span(group);
    let sum = long_sum(0u, params.parts, params.split_count);
    if span.split_index == 0u {
        store_slice_output(span.row, 0u, sum);
    }
}
