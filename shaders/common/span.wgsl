// For kernels that sum nothing along a row: an invocation takes a span, which is SLICE vec4s of one row. If each span
// is a long sum, `params.split_count` invocations share it, and `split_index` says which of them this one is.
//
// The kernel's `Params` has `rows`, `columns` and `split_count`.

#import reduce
#import vector

struct Span {
    row: u32,
    first: u32,
    end: u32, // 0 for an invocation past the last row
    split_index: u32,
}

var<private> span: Span;

// Neighbouring invocations take neighbouring spans, so that their loads are neighbours too.
fn select_span(group: u32) {
    let spans = WORKGROUP_SIZE / params.split_count;
    let index = group * spans + local_index % spans;
    let across = ceil_div(params.columns, SLICE);
    let row = index / across;
    let first = index % across * SLICE;
    span = Span(min(row, params.rows - 1u), first, select(0u, min(first + SLICE, params.columns), row < params.rows), local_index / spans);
}

fn slice_col(k: u32) -> u32 {
    return span.first + k;
}

fn in_width(k: u32) -> bool {
    return slice_col(k) < span.end;
}

fn clamped_col(k: u32) -> u32 {
    return min(slice_col(k), params.columns - 1u);
}
