// Measures the adapter's peak rates. With `rounds` it runs independent chains of multiply-adds, and without it copies
// memory.

#bind source read // [COPY_ROWS, invocations]
#bind output read_write // the same

struct Params {
    rounds: u32,
    invocations: u32,
}

fn run(group: u32, params: Params) {
    let invocation = group * WORKGROUP_SIZE + local_index;
    if invocation >= params.invocations {
        return;
    }
    if COPY_ROWS > 1u {
        for (var row = 0u; row < COPY_ROWS; row++) {
            store_output(row, invocation, load_source(row, invocation));
        }
        return;
    }
    let x = load_source(0u, invocation);
    var chains = array(x, x + 1.0, x + 2.0, x + 3.0);
    for (var round = 0u; round < params.rounds; round++) {
        for (var link = 0u; link < CHAIN_LENGTH; link++) {
            for (var chain = 0u; chain < 4u; chain++) {
                chains[chain] = fma(chains[chain], x.xxxx, x.yyyy);
            }
        }
    }
    store_output(0u, invocation, chains[0] + chains[1] + chains[2] + chains[3]);
}
