// The gradient's squared norm, in rounds. The first adds the copies of a matrix's gradient, as `adam` does, and squares
// the sums. In every round a group of GROUP_SIZE x GROUP_SIZE invocations adds up its spans, in two levels, for the
// next round.

#import long_sum

#bind output read_write // [reduction groups]: vec4s, each to be added across

struct Params {
    rows: u32, // 1
    columns: u32,
    split_count: u32,
    slices: u32, // of `terms`: [slices, columns]
    is_squared: u32, // 0 after the first round
    run: u32, // workgroups' worth of spans that one workgroup takes
}

fn term(slice: u32) -> Term {
    return Term(slice, 1.0);
}

fn run(group: u32, params: Params) {
    var total = vec4f();
    for (var round = 0u; round < params.run; round++) {
        select_span(group * params.run + round);
        var sum = long_sum(0u, params.slices, params.split_count);
        for (var k = 0u; k < SLICE; k++) {
            total += select(vec4f(), select(sum[k], sum[k] * sum[k], params.is_squared != 0u), span.split_index == 0u);
        }
    }
    total = reduce_sum(reduce_sum(total, 1u, GROUP_SIZE), GROUP_SIZE, GROUP_SIZE);
    if local_index % (GROUP_SIZE * GROUP_SIZE) == 0u {
        store_output(0u, (group * WORKGROUP_SIZE + local_index) / (GROUP_SIZE * GROUP_SIZE), total);
    }
}
