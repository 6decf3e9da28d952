// logits = W x + b + the mean of the graph heads' logits; then the loss, and its gradient back to x and to those logits.
// common/head.wgsl has the equations. With LOSS 2, `correlation` has left the loss and its gradient in `penalty`.

#import head
#import slice

#bind features result // the gradient of x: [rows, WIDTH]
#bind head_logits result // the gradient of the heads' logits: [rows, heads]
#bind grad_output read_write // [rows]: the logits' gradient
#bind results read_write // [rows] of (down, up, p_up, loss)
#bind penalty read // [rows]: if `penalised`, x adds to the loss; with LOSS 2, y is the margin's gradient

struct Params {
    rows: u32,
    heads: u32, // 0 without a graph
    labels: u32, // table, or NONE when predicting
    penalised: u32,
    loss_scale: f32,
}

fn run(group: u32, params: Params) {
    let index = vector_index(group);
    let row = min(index, params.rows - 1u);
    var partial_logits = vec2f();
    for (var col = slice_col(0u); col < WIDTH; col += SLICES) {
        partial_logits += load_head_block(col) * load_data_features(row, col);
    }
    for (var head = slice_col(0u); head < params.heads; head += SLICES) {
        partial_logits += load_data_head_logits(row, head).xy / f32(params.heads);
    }
    let logits = sum_slices(vec4f(partial_logits, 0.0, 0.0)).xy + load_head_bias();
    if index >= params.rows {
        return;
    }

    var loss = vec2f(); // and its derivative by the margin
    if params.labels != NONE {
        let label = table(params.labels + row);
        if LOSS != 2u {
            loss = compute_loss(logits, label);
        } else if label != NONE {
            loss = load_penalty(row, 0u).xy;
        }
        if params.penalised != 0u {
            loss.x += load_penalty(row, 0u).x;
        }
        for (var col = slice_col(0u); col < WIDTH; col += SLICES) {
            store_or_accumulate_features(row, col, backward_head(load_head_block(col), loss.y));
        }
        for (var head = slice_col(0u); head < params.heads; head += SLICES) {
            store_or_accumulate_head_logits(row, head, backward_margin(loss.y) / f32(params.heads));
        }
        if is_first_slice() {
            store_grad_output(row, 0u, backward_margin(loss.y));
        }
    }
    if is_first_slice() {
        store_results(row, 0u, vec4f(logits, compute_p_up(logits), loss.x));
    }
}
