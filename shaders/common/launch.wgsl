// The entry point of every kernel. A dispatch runs a list of launches, once for each model (the z axis).
//
// A kernel declares `struct Params` and `fn run(group: u32, params: Params)`, and names its tensors with `#bind`: see
// binding.wgsl. Widths and column indices are counted in vec4s, and the padding of a row is zero.
//
// Any function can read the private copy of `params`. WGSL's uniformity analysis treats every private variable as
// non-uniform, so a value that decides whether a barrier or a shuffle is reached must come from the arguments of `run`.

#if CPU_TARGET
#import cpu/prefetch
#end

const NONE = 0xffffffffu;
const IOTA = vec4u(0u, 1u, 2u, 3u);

// Where a tensor lies in its binding.
struct View {
    @align(16) first: u32,
    row_stride: u32,
    model_stride: u32, // 0 for what all models share
    data_offset: u32, // for a gradient, how far before it the values lie
}

struct Entry {
    start: u32, // what to subtract from a workgroup's number in the dispatch to get its number in the launch
    is_active: u32, // 0 for the entry after the last launch
    @align(16) views: array<View, TENSOR_COUNT>,
    @align(16) params: Params,
}

struct LaunchList {
    ends: array<vec4u, LAUNCH_SLOTS / 4u>, // where each launch's workgroups end, then NONE
    entries: array<Entry, LAUNCH_SLOTS>,
}

// src/gpu/uniforms.rs describes the fields of these two.
struct StepUniform {
    step: u32,
    epoch: u32,
    column: u32,
    zero: u32,
}

struct ModelUniform {
    @align(16) slot: u32,
    seed: u32,
    dropout_rate: f32,
    learning_rate: f32,
    weight_decay: f32,
    clip_norm: f32,
    epoch_decay: f32,
    average_decay: f32,
}

@group(0) @binding(0) var<uniform> list: LaunchList;
@group(0) @binding(1) var<uniform> step_uniform: StepUniform;
@group(0) @binding(2) var<storage> tables: array<vec4u>; // the step's index tables
@group(0) @binding(3) var<uniform> models: array<ModelUniform, MAX_MODELS>;

var<private> params: Params;
var<private> views: array<View, TENSOR_COUNT>;
var<private> model: ModelUniform;
var<private> local_index: u32; // this invocation's index in its workgroup

fn table(word: u32) -> u32 {
    return tables[word >> 2u][word & 3u];
}

// The row that a table gives for `row`; where there is no table, that row itself.
fn map_row(rows: u32, row: u32) -> u32 {
    if rows == NONE {
        return row;
    }
    return table(rows + row);
}

// Row 0 is read in place of a row that does not exist.
fn row_or_zero(row: u32) -> u32 {
    return select(row, 0u, row == NONE);
}

fn ceil_div(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) index: u32,
) {
    // Neighbouring workgroups differ in y: a software adapter gives each thread a run of x, so this distributes
    // long and short launches evenly.
    let group = id.x * grid.y + id.y;
    var passed = vec4u();
    for (var i = 0u; i < LAUNCH_SLOTS / 4u; i++) {
        passed += vec4u(list.ends[i] <= vec4u(group));
    }
    let entry = passed.x + passed.y + passed.z + passed.w;
    params = list.entries[entry].params;
    model = models[id.z];
    local_index = index;
    for (var slot = 0u; slot < TENSOR_COUNT; slot++) {
        views[slot] = list.entries[entry].views[slot];
        views[slot].first += model.slot * views[slot].model_stride;
    }
    if list.entries[entry].is_active != 0u {
        run(group - list.entries[entry].start, list.entries[entry].params);
#if CPU_TARGET
        retain_prefetches();
#end
    }
}
