//! Rows of activations.

use std::ops::Range;

use crate::gpu::{ActivationBackward, Output, Tensor};

/// In training each row is followed by its gradient, so that one binding reaches both. Layers get at the gradient
/// through the [`Tape`](super::Tape), which knows who has written it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variable {
    pub data: Tensor,
    /// Has no columns when predicting.
    grad: Tensor,
    /// If the values are an activation's, the gradient is its argument's: whatever writes it applies this first.
    activation_backward: ActivationBackward,
}

impl Variable {
    pub(super) fn new(data: Tensor, grad: Tensor) -> Self {
        Self { data, grad, activation_backward: ActivationBackward::Identity }
    }

    /// For the layer that makes it, to say which activation the values come out of.
    pub(super) fn with_activation_backward(self, activation_backward: ActivationBackward) -> Self {
        Self { activation_backward, ..self }
    }

    /// For the tape alone.
    pub(super) fn gradient_output(self, accumulates: bool) -> Output {
        Output { tensor: self.grad, accumulates, data: Some(self.data), activation_backward: self.activation_backward }
    }

    pub fn rows(self, rows: Range<usize>) -> Self {
        Self { data: self.data.rows(rows.clone()), grad: self.grad.rows(rows), ..self }
    }

    /// Its first `rows` rows, and the others.
    pub fn split_rows(self, rows: usize) -> (Self, Self) {
        (self.rows(0..rows), self.rows(rows..self.data.rows))
    }

    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        let grad = if self.grad.width == 0 { self.grad } else { self.grad.columns(columns.clone()) };
        Self { data: self.data.columns(columns), grad, ..self }
    }
}

/// The concatenation of neighbours from one [`Tape::allocate_adjacent`](super::Tape::allocate_adjacent). Nothing is copied.
pub(crate) fn joined<const N: usize>(variables: [Variable; N]) -> Variable {
    let join = |left: Variable, right: Variable| {
        assert_eq!(
            left.activation_backward, right.activation_backward,
            "values of different activations cannot be joined"
        );
        Variable { data: left.data.joined(right.data), grad: left.grad.joined(right.grad), ..left }
    };
    variables.into_iter().reduce(join).expect("at least one variable is joined")
}
