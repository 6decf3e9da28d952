// What the GRU's two passes share: how its sequences are laid out.
//
// Sequences are sorted by length, longest first, and packed by step: step t of the sequence of rank s is row
// offsets[t] + s of `items`. A row holds the state that its step reads, and the first step's row, which reads zero,
// holds the sequence's last state. So the weight gradients find each state beside its gradient with no index. One more
// row for each sequence follows the items. A prediction keeps no gates, so its rows are shorter.

#import gru_cell
#import recurrence

#bind weights read // [4 WIDTH + 1, (r, z, n, attention) WIDTH]
#bind items read_write
#bind projected read // W_i x + b_i: [inputs, (n, r, z) WIDTH]
#bind output read_write // [rows, WIDTH]

struct Params {
    sequences: u32,
    item_count: u32,
    offsets: u32, // table
    ranks: u32, // table of (length, the table of its steps' rows of `projected`, its row of `output`, 0)
    output_step: u32, // with EVERY_STEP, the rows from one step's output to the next
}

// Columns of an item's row. The backward pass overwrites the first four with their gradients.
const CANDIDATE = 0u; // free in the forward pass, since the backward pass recomputes the candidate
const FROM_POOL = CANDIDATE; // until then, the gradient that the pooling gives the step's state
const RESET = WIDTH;
const UPDATE = 2u * WIDTH;
const RECURRENT = 3u * WIDTH; // the state's share of the candidate, before the reset gate
const STATE = 4u * WIDTH * TRAINING;
const SCORE = STATE + WIDTH; // x: the attention score of the state that the step makes
const ITEM_VECTORS = 1u + 4u * TRAINING;

// Columns of a sequence's row.
const QUERY = 0u;
const QUERY_GRADIENT = WIDTH;
const CARRY = 2u * WIDTH; // the gradient that reaches a state past the next step's weights
const LOG_TOTAL = WIDTH + 2u * WIDTH * TRAINING; // x: the logarithm of the softmax's denominator

const STEP = Phase(0u, 3u, false);
const ATTENTION = Phase(3u, 1u, true);

struct Sequence {
    rank: u32,
    length: u32,
    inputs: u32,
    output: u32,
}

// A step past a sequence's end is marked as not active, and is given the row of the sequence's last step.
struct Position {
    is_active: bool,
    resumes: bool,
    t: u32,
    sequence: Sequence,
    start: u32,
    next_start: u32,
    input: u32,
}

fn sequence_at(params: Params, rank: u32) -> Sequence {
    let nearest = min(rank, params.sequences - 1u);
    let entry = tables[params.ranks / 4u + nearest];
    return Sequence(nearest, select(0u, entry.x, rank == nearest), entry.y, entry.z);
}

fn locate(sequence: Sequence, step: u32) -> Position {
    let t = min(step, max(sequence.length, 1u) - 1u);
    let has_next = t + 1u < sequence.length;
    let next_start = table(params.offsets + select(0u, t + 1u, has_next));
    let resumes = select(t > 0u, has_next, BACKWARD != 0u);
    return Position(step < sequence.length, resumes, t, sequence, table(params.offsets + t), next_start, table(sequence.inputs + t));
}

fn item_row(position: Position) -> u32 {
    return position.start + position.sequence.rank;
}

// The row that holds the state which this step makes.
fn next_row(position: Position) -> u32 {
    return position.next_start + position.sequence.rank;
}

fn sequence_row(sequence: Sequence) -> u32 {
    return params.item_count + sequence.rank;
}

fn has_output(position: Position) -> bool {
    return EVERY_STEP != 0u || position.t + 1u == position.sequence.length;
}

fn output_row(position: Position) -> u32 {
    return position.sequence.output + position.t * params.output_step;
}

fn weight(matrix: u32, row: u32, col: u32) -> vec4f {
    return load_weights(row, matrix * WIDTH + col);
}

fn is_attention(phase: Phase) -> bool {
    return phase.first_matrix == ATTENTION.first_matrix;
}

// The pooling takes dot products with one vector for each sequence, which the pass gives as `fn probe(sequence)`.
fn output_dot(sequence: Sequence, vector: Slice) -> f32 {
    var sum = slice_dot(load_slice_output(sequence.output, 0u), vector);
#if TWO_SLICES
    current_slice ^= 1u;
    sum += slice_dot(load_slice_output_cached(sequence.output, 0u), probe(sequence));
    current_slice ^= 1u;
#end
    return sum_slices(vec4f(sum)).x;
}

// LOAD_BATCH states are loaded before any is looked at, and their dot products share one reduction.
struct States {
    positions: array<Position, LOAD_BATCH>,
    slices: array<Slice, LOAD_BATCH>,
    dots: vec4f,
}

fn states_from(sequence: Sequence, t: u32, vector: Slice) -> States {
    var states: States;
    for (var k = 0u; k < LOAD_BATCH; k++) {
        states.positions[k] = locate(sequence, t + k);
    }
    for (var k = 0u; k < LOAD_BATCH; k++) {
        states.slices[k] = load_slice_items(next_row(states.positions[k]), STATE);
    }
    for (var k = 0u; k < LOAD_BATCH; k++) {
        states.dots[k] = slice_dot(states.slices[k], vector);
    }
#if TWO_SLICES
    current_slice ^= 1u;
    states.dots.x += slice_dot(load_slice_items_cached(next_row(states.positions[0]), STATE), probe(sequence));
    current_slice ^= 1u;
#end
    states.dots = sum_slices(states.dots);
    return states;
}
