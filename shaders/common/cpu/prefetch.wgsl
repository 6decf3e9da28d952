// Prefetching, for software adapters. Only the files in common/ use it.
//
// lavapipe spends so many instructions on loading a vec4 that the CPU sees only a few cache misses at a time, and
// waits for each. Loads of one float are short enough to overlap by the dozen. So one vec4 of each cache line that
// will be needed is first passed to `prefetch`, which keeps one float of it.

const LINE = 4u; // vec4s in a cache line

var<private> prefetch_sum: f32;

fn prefetch(value: vec4f) {
    prefetch_sum += value.x;
}

// Keeps those loads from being removed. The condition is always false, but the compiler cannot know that.
fn retain_prefetches() {
    if step_uniform.zero != 0u {
        store_anywhere(vec4f(prefetch_sum));
    }
}
