// output = one vector for each text, from its tokens x_1 .. x_n:
//
//   FIRST x_1    MAX max_t x_t    MEAN sum_t x_t / n    ROOT sum_t x_t / sqrt(n)
//   LAST  x_n    WEIGHTED sum_t t x_t / sum_t t

#import activation

#bind tokens read // [tokens, width]
#bind output read_write // [texts, width]

struct Params {
    count: u32, // of texts
    width: u32,
    mode: u32,
    offsets: u32, // a table of each text's first row, then the last one's end
}

const FIRST = 0u;
const MAX = 1u;
const MEAN = 2u;
const ROOT = 3u;
const WEIGHTED = 4u;
const LAST = 5u;

fn run(group: u32, params: Params) {
    let index = group * WORKGROUP_SIZE + local_index;
    let text = index / params.width;
    let col = index % params.width;
    if text >= params.count {
        return;
    }
    let start = table(params.offsets + text);
    let end = table(params.offsets + text + 1u);

    var sum = vec4f();
    var largest = vec4f(LOWEST);
    var total = 0.0;
    for (var row = select(start, end - 1u, params.mode == LAST); row < select(end, start + 1u, params.mode == FIRST); row++) {
        let x = load_tokens(row, col);
        let weight = select(1.0, f32(row - start + 1u), params.mode == WEIGHTED);
        sum += weight * x;
        total += weight;
        largest = max(largest, x);
    }
    store_output(text, col, select(sum / select(total, sqrt(total), params.mode == ROOT), largest, params.mode == MAX));
}
