// What the two passes of StockNet's chain of latent variables share. Step t of sample s is row t * samples + s.
//
// The chain's three matrices are W_z, from z_(t-1) to the hidden layer, and those from the hidden layer to the mean
// and, with SAMPLED, to the log-variance.

#import activation
#import random
#import recurrence

#bind hidden_weights read // [(y), 4 WIDTH and the other inputs, WIDTH]
#bind moment_weights read // [4 WIDTH + 1, (mean, log-variance) WIDTH]
#bind items read_write
#bind z read_write // [rows, WIDTH]; backward, its gradient
#bind z_before read_write // the same, one step later; the first step's rows hold zeros

struct Params {
    samples: u32,
    steps: u32,
    rows: u32, // of z, which in a prediction has one step more than the chain
    units: u32, // floats in z, without its padding
    layer: u32,
    keys: u32,
}

// Columns of an item's row. In training their gradients follow.
const HIDDEN = 0u; // holds W [x, h] + b from `linear`, until the hidden layer takes its place
const MEAN = WIDTH;
const LOG_VARIANCE = 2u * WIDTH;
const ITEM_VECTORS = 2u + SAMPLED;
const GRADIENT = ITEM_VECTORS * WIDTH;

struct Sequence {
    rank: u32,
    length: u32,
}

struct Position {
    is_active: bool,
    resumes: bool,
    has_next: bool,
    row: u32,
    key: u32,
}

fn sequence_at(params: Params, rank: u32) -> Sequence {
    return Sequence(min(rank, params.samples - 1u), select(0u, params.steps, rank < params.samples));
}

fn locate(sequence: Sequence, step: u32) -> Position {
    let row = min(step, params.steps - 1u) * params.samples + sequence.rank;
    let has_next = step + 1u < params.steps;
    return Position(step < sequence.length, select(step > 0u, has_next, BACKWARD != 0u), has_next, row, table(params.keys + row));
}

fn item_row(position: Position) -> u32 {
    return position.row;
}

fn next_row(position: Position) -> u32 {
    return position.row + select(0u, params.samples, position.has_next);
}

fn weight(matrix: u32, row: u32, col: u32) -> vec4f {
    if matrix == 0u {
        return load_hidden_weights(4u * LABELLED + row, col);
    }
    return load_moment_weights(row, (matrix - 1u) * WIDTH + col);
}

fn load_bypass(position: Position, col: u32) -> vec4f {
    return vec4f();
}

// exp(v / 2) e, with e standard normal. The backward pass draws the same e.
fn noise(position: Position, col: u32, log_variance: vec4f) -> vec4f {
    let is_unit = 4u * col + IOTA < vec4u(params.units);
    return select(vec4f(), exp(0.5 * log_variance) * normal(get_stream(position.key), col), is_unit);
}
