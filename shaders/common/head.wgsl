// The output layer, logits = W x + b, and the loss. With the margin m = up - down, a row's loss is, by LOSS:
//
//     0:  the cross-entropy of sigmoid(m) and its label
//     1:  (m - y)^2, for its standardised rank y
//
// The kernel's `Params` has `loss_scale`, the weight of a labelled row in the step's loss.

#import activation

#bind head_weights read // [4 WIDTH + 1] of (down, up, 0, 0)

// The matrix that takes one vec4 of x to its part of the logits.
fn load_head_block(col: u32) -> mat4x2f {
    let rows = 4u * col + IOTA;
    return mat4x2f(
        load_head_weights(rows.x, 0u).xy,
        load_head_weights(rows.y, 0u).xy,
        load_head_weights(rows.z, 0u).xy,
        load_head_weights(rows.w, 0u).xy,
    );
}

fn load_head_bias() -> vec2f {
    return load_head_weights(4u * WIDTH, 0u).xy;
}

fn compute_p_up(logits: vec2f) -> f32 {
    return sigmoid(vec4f(logits.y - logits.x)).x;
}

// A row's part of the step's loss, and its derivative by the margin. `label` is 0 for down and 1 for up, or the bits of
// y, or NONE.
fn compute_loss(logits: vec2f, label: u32) -> vec2f {
    let margin = logits.y - logits.x;
    if LOSS == 0u {
        let terms = vec2f(cross_entropy(margin, label == 1u), compute_p_up(logits) - f32(label == 1u));
        return select(params.loss_scale * terms, vec2f(), label == NONE);
    }
    let error = margin - bitcast<f32>(select(label, 0u, label == NONE));
    return select(params.loss_scale * vec2f(error * error, 2.0 * error), vec2f(), label == NONE);
}

// The gradient of the logits, as a row of (down, up, 0, 0).
fn backward_margin(grad_margin: f32) -> vec4f {
    return vec4f(-grad_margin, grad_margin, 0.0, 0.0);
}

// The gradient of one vec4 of x.
fn backward_head(block: mat4x2f, grad_margin: f32) -> vec4f {
    return grad_margin * (vec2f(-1.0, 1.0) * block);
}
