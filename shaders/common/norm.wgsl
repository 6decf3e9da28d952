// Layer normalisation of one row by a reduction group of SPLIT_COUNT neighbouring invocations, which take its vec4s in turn.
//
// The kernel has `fn input(col)`, and its `Params` has `count` (of rows), `width` and `epsilon`.

#import reduce

#bind affine read // [(gain, bias), width]
#bind output read_write // [tokens, width]

fn reduction_group(group: u32) -> u32 {
    return (group * WORKGROUP_SIZE + local_index) / SPLIT_COUNT;
}

// A reduction group past the last row stores nothing, but must still meet the workgroup's barriers.
fn normalise(row: u32, is_active: bool) {
    var sum = vec4f();
    var squares = vec4f();
    for (var col = local_index % SPLIT_COUNT; col < params.width; col += SPLIT_COUNT) {
        let x = input(col);
        sum += x;
        squares = fma(x, x, squares);
    }
    let partial = vec4f(dot(sum, vec4f(1.0)), dot(squares, vec4f(1.0)), 0.0, 0.0);
    let moments = reduce_sum(partial, 1u, SPLIT_COUNT) / f32(4u * params.width);
    let scale = inverseSqrt(max(moments.y - moments.x * moments.x, 0.0) + params.epsilon);
    for (var col = local_index % SPLIT_COUNT; col < select(0u, params.width, is_active); col += SPLIT_COUNT) {
        let standard = (input(col) - moments.x) * scale;
        store_output(row, col, fma(standard, load_affine(0u, col), load_affine(1u, col)));
    }
}
