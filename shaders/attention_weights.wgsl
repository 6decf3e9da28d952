// Attention weights for the host, from what the forward kernels left in their buffers. For a item with rows a and b:
//
//     STORED 0:  source[a].x
//     STORED 1:  exp(source[a].x - source[b].x)                                    a score, and its log-denominator
//     STORED 2:  mean over heads of exp(LeakyReLU(source[a].x + source[b].y + bias) - source[a].z)   see common/gat.wgsl

#import activation
#import relations

#bind source read // [rows, heads]
#bind output read_write // [count]: x is the weight

struct Params {
    count: u32,
    heads: u32,
    indices: u32, // table: for each a, b, its kinds of relation, and 0
}

fn run(group: u32, params: Params) {
    let item = group * WORKGROUP_SIZE + local_index;
    if item >= params.count {
        return;
    }
    let rows = tables[params.indices / 4u + item];
    var sum = 0.0;
    for (var head = 0u; head < params.heads; head++) {
        let a = load_source(rows.x, head);
        let b = load_source(rows.y, head);
        var raw = a.x + b.y;
#if KINDS
        raw += edge_bias(head_bias(head), rows.z);
#end
        switch STORED {
            case 0u: { sum += a.x; }
            case 1u: { sum += exp(a.x - b.x); }
            default: { sum += exp(raw * leaky_slope(raw) - a.z); }
        }
    }
    store_output(item, 0u, vec4f(sum / f32(params.heads)));
}
