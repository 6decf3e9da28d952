// A sum of any length for each span. The `split_count` invocations that share a span take interleaved terms, and then
// add their partial sums in order.

#import span
#import sum

fn long_sum(first: u32, end: u32, split_count: u32) -> Slice {
    let partial_sum = sum_terms(first + span.split_index, end, split_count);
    return reduce_sum_slice(partial_sum, WORKGROUP_SIZE / split_count, split_count);
}
