// Every product is made of blocks of 4 x 4 floats. A block is a mat4x4 whose r-th vector is its r-th row.

#if HALF
alias Number = f16;
#else
alias Number = f32;
#end

// sum + row x block. Each float of the result takes its terms one at a time and in order, whatever the tile, so the
// shape of a tile changes no bit.
fn multiply_add_row(sum: vec4<Number>, row: vec4<Number>, block: mat4x4<Number>) -> vec4<Number> {
    return fma(row.wwww, block[3], fma(row.zzzz, block[2], fma(row.yyyy, block[1], fma(row.xxxx, block[0], sum))));
}

fn multiply_add(sums: mat4x4<Number>, lhs: mat4x4<Number>, rhs: mat4x4<Number>) -> mat4x4<Number> {
    return mat4x4<Number>(
        multiply_add_row(sums[0], lhs[0], rhs),
        multiply_add_row(sums[1], lhs[1], rhs),
        multiply_add_row(sums[2], lhs[2], rhs),
        multiply_add_row(sums[3], lhs[3], rhs),
    );
}

fn transposed_if(condition: bool, block: mat4x4<Number>) -> mat4x4<Number> {
    if condition {
        return transpose(block);
    }
    return block;
}

fn scale_rows(block: mat4x4f, factors: vec4f) -> mat4x4f {
    return mat4x4f(block[0] * factors.x, block[1] * factors.y, block[2] * factors.z, block[3] * factors.w);
}
