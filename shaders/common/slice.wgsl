// A vector of WIDTH vec4s spread over SLICES neighbouring invocations, SLICE vec4s each.

#import reduce
#import vector

#if TWO_SLICES
// A software adapter unrolls no loop over more than 32 vec4s, so one invocation takes two slices in turn.
var<private> current_slice: u32;

fn slice_index() -> u32 {
    return current_slice;
}
#else
fn slice_index() -> u32 {
    return local_index % SLICES;
}
#end

fn slice_col(k: u32) -> u32 {
    return k * SLICES + slice_index();
}

fn in_width(k: u32) -> bool {
    return SLICE * SLICES == WIDTH || slice_col(k) < WIDTH;
}

fn clamped_col(k: u32) -> u32 {
    return min(slice_col(k), WIDTH - 1u);
}

// The one invocation that writes what the whole vector yields.
fn is_first_slice() -> bool {
    return slice_index() == 0u;
}

// Which vector of the launch this invocation helps with.
fn vector_index(group: u32) -> u32 {
    return (group * WORKGROUP_SIZE + local_index) / SLICES;
}

fn sum_slices(value: vec4f) -> vec4f {
    return reduce_sum(value, 1u, SLICES);
}
