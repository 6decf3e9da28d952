// The learned bias of an edge's score: the sum, for this head, of a number for each kind of relation that the edge has.
// KINDS counts those in vec4s, and an edge holds a bit for each.

#if KINDS
#bind bias read // [1, heads, KINDS]

alias ByKind = array<vec4f, KINDS>;

fn head_bias(head: u32) -> ByKind {
    var bias: ByKind;
    for (var col = 0u; col < KINDS; col++) {
        bias[col] = load_bias(0u, head * KINDS + col);
    }
    return bias;
}

// 1 for each of four kinds that the edge has.
fn kind_flags(kinds: u32, col: u32) -> vec4f {
    return vec4f((vec4u(kinds) >> (4u * col + IOTA)) & vec4u(1u));
}

fn edge_bias(of_head: ByKind, kinds: u32) -> f32 {
    var bias = of_head;
    var sum = vec4f();
    for (var col = 0u; col < KINDS; col++) {
        sum += bias[col] * kind_flags(kinds, col);
    }
    return dot(sum, vec4f(1.0));
}
#end
