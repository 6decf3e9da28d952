// How a tensor is loaded and stored. `#bind NAME KIND` in a shader stands for this file, with that name written in.
//
//     read        a tensor that the kernel only reads
//     read_write  a tensor that it may also write
//     words       integers, which are only read
//     result      an output. The tape, and not the shader, decides whether a write replaces it or adds to it.
//
// The tensors in a buffer that the kernel writes all use the binding of one of them, OWNER. Any other tensor owns a
// read-only binding.
//
// On lavapipe, tensors lie in storage images. It loads a buffer's floats lane by lane, but a texel whole.

#if WORDS
@group(1) @binding(SLOT) var<storage> NAME_buffer: array<vec4u>;

fn load_word_NAME(word: u32) -> u32 {
    return NAME_buffer[views[SLOT].first + word / 4u][word % 4u];
}
#else
#if IMAGES
#if HAS_BINDING
@group(1) @binding(SLOT) var NAME_buffer: texture_storage_2d<rgba32float, ACCESS>;
#end

fn NAME_texel(row: u32, col: u32) -> vec2u {
    let index = views[SLOT].first + row * views[SLOT].row_stride + col;
    return vec2u(index % IMAGES, index / IMAGES);
}

fn load_NAME(row: u32, col: u32) -> vec4f {
    return textureLoad(OWNER_buffer, NAME_texel(row, col));
}

#if WRITABLE
fn store_NAME(row: u32, col: u32, value: vec4f) {
    textureStore(OWNER_buffer, NAME_texel(row, col), value);
}
#end
#else
#if HAS_BINDING
@group(1) @binding(SLOT) var<storage, ACCESS> NAME_buffer: array<vec4f>;
#end

fn load_NAME(row: u32, col: u32) -> vec4f {
    return OWNER_buffer[views[SLOT].first + row * views[SLOT].row_stride + col];
}

#if WRITABLE
fn store_NAME(row: u32, col: u32, value: vec4f) {
    OWNER_buffer[views[SLOT].first + row * views[SLOT].row_stride + col] = value;
}
#end
#end

#if FIRST_WRITABLE
fn store_anywhere(value: vec4f) {
    store_NAME(0u, 0u, value);
}
#end

#if RESULT
// If the result is a gradient, this is the value that it is the gradient of.
fn load_data_NAME(row: u32, col: u32) -> vec4f {
    return load_NAME(row, col - views[SLOT].data_offset);
}

// The gradient of an activation's output is kept as that of its argument, so the derivative is applied here.
fn prepare_result_NAME(row: u32, col: u32, result: vec4f) -> vec4f {
    var value = result;
#if TANH_BACKWARD
    let output = load_data_NAME(row, col);
    value *= 1.0 - output * output;
#end
#if DROPOUT_BACKWARD
    value *= 1.0 / (1.0 - model.dropout_rate);
#end
#if RELU_BACKWARD
    value = select(vec4f(), value, load_data_NAME(row, col) > vec4f());
#end
#if ACCUMULATE
    value += load_NAME(row, col);
#end
    return value;
}

fn store_or_accumulate_NAME(row: u32, col: u32, result: vec4f) {
    store_NAME(row, col, prepare_result_NAME(row, col, result));
}

// Four rows, of which any may be NONE. All are loaded before any is stored, so that a GPU waits once.
fn store_or_accumulate_block_NAME(rows: vec4u, col: u32, results: mat4x4f) {
    var block = results;
    for (var r = 0u; r < 4u; r++) {
        block[r] = prepare_result_NAME(row_or_zero(rows[r]), col, block[r]);
    }
    for (var r = 0u; r < 4u; r++) {
        if rows[r] != NONE {
            store_NAME(rows[r], col, block[r]);
        }
    }
}
#end

// For kernels that import `slice` or `span`: this invocation's part of the vector that starts at vec4 `first`.
#if SLICE
fn prefetch_NAME(row: u32, first: u32) {
#if CPU_TARGET
    for (var k = 0u; k < SLICE; k += LINE) {
        prefetch(load_NAME(row, first + clamped_col(k)));
    }
#end
}

// For a row that is in the cache, because it was used just now or many invocations read it.
fn load_slice_NAME_cached(row: u32, first: u32) -> Slice {
    var slice: Slice;
    for (var k = 0u; k < SLICE; k++) {
        slice[k] = select(vec4f(), load_NAME(row, first + clamped_col(k)), in_width(k));
    }
    return slice;
}

fn load_slice_NAME(row: u32, first: u32) -> Slice {
    prefetch_NAME(row, first);
    return load_slice_NAME_cached(row, first);
}

#if WRITABLE
fn store_slice_NAME_cached(row: u32, first: u32, values: Slice) {
    var slice = values;
    for (var k = 0u; k < SLICE; k++) {
        if in_width(k) {
#if RESULT
            store_or_accumulate_NAME(row, first + slice_col(k), slice[k]);
#else
            store_NAME(row, first + slice_col(k), slice[k]);
#end
        }
    }
}

fn store_slice_NAME(row: u32, first: u32, values: Slice) {
    prefetch_NAME(row, first);
    store_slice_NAME_cached(row, first, values);
}
#end
#end
#end
