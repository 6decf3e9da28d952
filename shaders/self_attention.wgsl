// output_i = sum_j softmax_j(scale q_i . k_j + bias[j - i]) v_j for each head, over the tokens j of token i's own text.
// Only MPNet has the bias. For the others REACH is 0.
//
// An invocation takes one head of a block of up to QUERIES tokens of one text, and keeps a running softmax, so no
// score is stored. A workgroup holds one head of neighbouring blocks, which load the same key at the same time.

#import activation

#bind projected read // [tokens, (q, k, v), heads, WIDTH]
#bind output read_write // [tokens, heads, WIDTH]

struct Params {
    count: u32, // of blocks
    heads: u32,
    scale: f32,
    blocks: u32, // a table of (the block's first row, its text's first row, its text's end, 0)
    bias: u32, // a table of floats, [heads, -REACH to REACH]
}

const QUERY = 0u;
const KEY = 1u;
const VALUE = 2u;

alias Head = array<vec4f, WIDTH>;

fn load_head(row: u32, part: u32, head: u32) -> Head {
    var quads: Head;
    for (var k = 0u; k < WIDTH; k++) {
        quads[k] = load_projected(row, (part * params.heads + head) * WIDTH + k);
    }
    return quads;
}

fn run(group: u32, params: Params) {
    let head = group % params.heads;
    let index = group / params.heads * WORKGROUP_SIZE + local_index;
    if index >= params.count {
        return;
    }
    let block = tables[params.blocks / 4u + index];

    var queries: array<Head, QUERIES>;
    var sums: array<Head, QUERIES>;
    var largest: array<f32, QUERIES>;
    var totals: array<f32, QUERIES>;
    for (var q = 0u; q < QUERIES; q++) {
        queries[q] = load_head(min(block.x + q, block.z - 1u), QUERY, head);
        largest[q] = LOWEST;
    }
    for (var row = block.y; row < block.z; row++) {
        var key = load_head(row, KEY, head);
        var value = load_head(row, VALUE, head);
        for (var q = 0u; q < QUERIES; q++) {
            var products = vec4f();
            for (var k = 0u; k < WIDTH; k++) {
                products = fma(queries[q][k], key[k], products);
            }
            var score = params.scale * dot(products, vec4f(1.0));
            if REACH > 0u {
                let offset = clamp(i32(row) - i32(block.x + q), -i32(REACH), i32(REACH));
                score += bitcast<f32>(table(params.bias + head * (2u * REACH + 1u) + u32(offset + i32(REACH))));
            }
            // Either the old sum or the new term holds the maximum, so one of their two factors is always 1.
            let smaller = exp(max(-abs(score - largest[q]), -80.0));
            let factors = select(vec2f(1.0, smaller), vec2f(smaller, 1.0), score > largest[q]);
            largest[q] = max(largest[q], score);
            totals[q] = fma(totals[q], factors.x, factors.y);
            for (var k = 0u; k < WIDTH; k++) {
                sums[q][k] = fma(sums[q][k], factors.xxxx, value[k] * factors.y);
            }
        }
    }
    for (var q = 0u; q < QUERIES; q++) {
        if block.x + q < block.z {
            for (var k = 0u; k < WIDTH; k++) {
                store_output(block.x + q, head * WIDTH + k, sums[q][k] / totals[q]);
            }
        }
    }
}
