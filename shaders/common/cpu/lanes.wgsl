// On a software adapter a load costs as much as a hundred multiplications, and barriers far more. So a subgroup of
// LANES invocations shares operand B of a product: each lane loads one block, and all read it by shuffle.
// Without subgroups, LANES is 1.

fn lane() -> u32 {
    return local_index % LANES;
}

fn from_lane(block: mat4x4f, source: u32) -> mat4x4f {
#if SHUFFLES
    return mat4x4f(
        subgroupShuffle(block[0], source),
        subgroupShuffle(block[1], source),
        subgroupShuffle(block[2], source),
        subgroupShuffle(block[3], source),
    );
#else
    return block;
#end
}

// Registers cannot be indexed by a variable, so a loop that is not unrolled picks its block with `select`.
fn select_block(otherwise: mat4x4f, block: mat4x4f, condition: bool) -> mat4x4f {
    return mat4x4f(
        select(otherwise[0], block[0], condition),
        select(otherwise[1], block[1], condition),
        select(otherwise[2], block[2], condition),
        select(otherwise[3], block[3], condition),
    );
}
