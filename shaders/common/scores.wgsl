// The vectors a_target and a_source, from which graph attention makes its scores.

#import gat

#bind attention read // [heads, (target, source, 0, 0), WIDTH]

const TARGET = 0u;
const SOURCE = 1u;

fn attention_slice(unit: Unit, side: u32) -> Slice {
    return load_slice_attention_cached(4u * unit.head + side, 0u);
}
