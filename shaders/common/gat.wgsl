// What the graph kernels share. A unit is one head of one node (a stock on a day). It gets `params.split_count` groups of SLICES
// invocations. The groups split its edges, and a group's invocations split its vector, so a hub takes no longer than a
// leaf. A launch holds the nodes that get the same number of groups.
//
// The kernel's `Params` has `count`, `split_count`, `heads`, and the table `nodes`.

#import activation
#import slice

#bind state read_write

// Columns of `state`: one block of heads x WIDTH each, then two of one vec4 for each head.
const VALUES = 0u; // z = W x
const SUM = 1u; // sum_j alpha_ij z_j; the backward pass overwrites it with its gradient
const SLOPE = 2u; // the derivative of SUM by the node's own score; overwritten with the gradient of z
const SCORES = 0u; // x: a_target . z; y: a_source . z; overwritten with their gradients
const SOFTMAX = 1u; // the two scores, the logarithm of the denominator, and SUM . its gradient

struct Unit {
    is_active: bool,
    head: u32,
    split_index: u32,
    row: u32,
    first_edge: u32,
    end_edge: u32,
    day: u32, // table: the row of each stock on this node's day
}

fn get_unit(group: u32) -> Unit {
    let item = vector_index(group);
    let index = item / params.split_count;
    let is_active = index < params.count * params.heads;
    let node = tables[params.nodes / 4u + select(0u, index / params.heads, is_active)];
    return Unit(is_active, index % params.heads, item % params.split_count, node.x, node.y, select(0u, node.z, is_active), node.w);
}

fn vector_at(block: u32, unit: Unit) -> u32 {
    return (block * params.heads + unit.head) * WIDTH;
}

fn scalars_at(block: u32, unit: Unit) -> u32 {
    return (3u * WIDTH + block) * params.heads + unit.head;
}

fn sum_splits(value: vec4f, split_count: u32) -> vec4f {
    return reduce_sum(value, SLICES, split_count);
}

fn sum_slice_splits(slice: Slice, split_count: u32) -> Slice {
    return reduce_sum_slice(slice, SLICES, split_count);
}
