// output = layer_norm(words[the token's id] + positions[its position in its text]).
//
// A launch does the tokens whose words lie in one page of the table.

#import norm

#bind words read // [words in the page, width]
#bind positions read // [longest text, width]

struct Params {
    count: u32,
    width: u32,
    epsilon: f32,
    tokens: u32, // a table of (output row, row of words, row of positions, 0)
}

var<private> token: vec4u;

fn input(col: u32) -> vec4f {
    return load_words(token.y, col) + load_positions(token.z, col);
}

fn run(group: u32, params: Params) {
    let index = reduction_group(group);
    token = tables[params.tokens / 4u + min(index, params.count - 1u)];
    normalise(token.x, index < params.count);
}
