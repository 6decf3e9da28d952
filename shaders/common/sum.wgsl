// Weighted sums of rows of `terms`, in a fixed order. An invocation loads LOAD_BATCH terms before it adds any, so that it
// waits on storage once for all of them.
//
// The kernel imports `slice` or `span`, and has `fn term(index: u32) -> Term`.

#bind terms read_write

struct Term {
    row: u32,
    weight: f32,
}

// The sum of every `stride`-th term from `first` to `end`.
fn sum_terms(first: u32, end: u32, stride: u32) -> Slice {
    var sum = Slice();
    for (var index = first; index < end; index += LOAD_BATCH * stride) {
        var batch: array<Term, LOAD_BATCH>;
        var rows: array<Slice, LOAD_BATCH>;
        for (var k = 0u; k < LOAD_BATCH; k++) {
            batch[k] = term(select(index, index + k * stride, index + k * stride < end));
        }
        for (var k = 0u; k < LOAD_BATCH; k++) {
            rows[k] = load_slice_terms(batch[k].row, 0u);
        }
        for (var k = 0u; k < LOAD_BATCH; k++) {
            sum = add_scaled(sum, select(0.0, batch[k].weight, index + k * stride < end), rows[k]);
        }
    }
    return sum;
}
