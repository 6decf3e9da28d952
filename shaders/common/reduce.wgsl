// Reductions in a fixed order. A reduction group is a group of `count` invocations of one workgroup, `stride` apart, that share
// one reduction. The whole workgroup must call them together.
//
// Invocations pass values to each other only through `shared_memory`, or by subgroup shuffle. Storage is not coherent
// within a dispatch, so an invocation may read from it only what it wrote itself or an earlier dispatch wrote.

#if SHARED_MEMORY_SIZE
var<workgroup> shared_memory: array<vec4f, SHARED_MEMORY_SIZE>;

fn reduce(value: vec4f, stride: u32, count: u32, largest: bool) -> vec4f {
    var result = value;
    if count > 1u {
        workgroupBarrier();
        shared_memory[local_index] = value;
        workgroupBarrier();
        let first = local_index - local_index / stride % count * stride;
        result = shared_memory[first];
        for (var item = 1u; item < count; item++) {
            let other = shared_memory[first + item * stride];
            result = select(result + other, max(result, other), largest);
        }
    }
    return result;
}
#else
// Here a reduction group is a single invocation, which needs no barrier. lavapipe keeps the variables of a shader with a barrier
// in memory, which halves its speed.
fn reduce(value: vec4f, stride: u32, count: u32, largest: bool) -> vec4f {
    return value;
}
#end

fn reduce_sum(value: vec4f, stride: u32, count: u32) -> vec4f {
    return reduce(value, stride, count, false);
}

fn reduce_max(value: vec4f, stride: u32, count: u32) -> vec4f {
    return reduce(value, stride, count, true);
}
