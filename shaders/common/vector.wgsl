// Arithmetic on the SLICE vec4s of a vector that one invocation holds.

alias Slice = array<vec4f, SLICE>;

// This invocation's share of a dot product.
fn slice_dot(lhs: Slice, rhs: Slice) -> f32 {
    var a = lhs;
    var b = rhs;
    var sum = vec4f();
    for (var k = 0u; k < SLICE; k++) {
        sum = fma(a[k], b[k], sum);
    }
    return sum.x + sum.y + sum.z + sum.w;
}

fn scaled(factor: f32, vector: Slice) -> Slice {
    var result = vector;
    for (var k = 0u; k < SLICE; k++) {
        result[k] *= factor;
    }
    return result;
}

// sum + factor x vector
fn add_scaled(sum: Slice, factor: f32, vector: Slice) -> Slice {
    var result = sum;
    var term = vector;
    for (var k = 0u; k < SLICE; k++) {
        result[k] = fma(term[k], vec4f(factor), result[k]);
    }
    return result;
}

// As `reduce_sum`, for each vec4.
fn reduce_sum_slice(vector: Slice, stride: u32, count: u32) -> Slice {
    var result = vector;
    for (var k = 0u; k < SLICE; k++) {
        result[k] = reduce_sum(result[k], stride, count);
    }
    return result;
}
