//! Logistic regression, with scikit-learn's default penalty on standardised features.

use rayon::prelude::*;

use super::regression::{add, dot, solve};

const MOST_STEPS: usize = 100;

pub(crate) struct Logistic {
    /// For the features as they come, then the intercept.
    pub weights: Vec<f64>,
}

impl Logistic {
    /// `rows` holds `width` features and a 1 for each label.
    ///
    /// The curvature is at most a quarter of the rows' Gram matrix, so Newton's steps on that bound never overshoot,
    /// and one matrix serves them all.
    pub fn fit(rows: &[f64], width: usize, labels: &[bool]) -> Self {
        let (size, parallel_rows, rows) = (width + 1, rows.par_chunks_exact(width + 1), rows.chunks_exact(width + 1));
        let (mut bound, mut sums) = (vec![vec![0.0; size]; size], vec![0.0; size]);
        for row in rows.clone() {
            bound
                .iter_mut()
                .zip(row)
                .enumerate()
                .for_each(|(k, (line, factor))| add(&mut line[..=k], factor / 4.0, row));
            add(&mut sums, 1.0, row);
        }
        // The matrix is symmetric, so only its lower triangle was summed.
        for (j, k) in (0..size).flat_map(|k| (0..k).map(move |j| (j, k))) {
            bound[j][k] = bound[k][j];
        }
        // A penalty of 1 on a standardised feature's weight is one of its variance on the weight of the feature itself.
        let row_count = rows.len().max(1) as f64;
        let variance = |k: usize| 4.0 * bound[k][k] / row_count - (sums[k] / row_count).powi(2);
        let penalties: Vec<f64> = (0..width).map(|k| variance(k).max(1e-12)).chain([1e-12]).collect();
        (0..size).for_each(|k| bound[k][k] += penalties[k]);

        let mut model = Self { weights: vec![0.0; size] };
        for _ in 0..MOST_STEPS {
            let mut ascent: Vec<f64> = model.weights.iter().zip(&penalties).map(|(weight, by)| -weight * by).collect();
            let errors: Vec<f64> =
                parallel_rows.clone().zip(labels).map(|(row, &up)| f64::from(up) - model.p_up(row)).collect();
            rows.clone().zip(errors).for_each(|(row, error)| add(&mut ascent, error, row));
            let step = solve(bound.clone(), ascent.clone());
            add(&mut model.weights, 1.0, &step);
            if dot(&step, &ascent) < 1e-8 {
                break;
            }
        }
        model
    }

    pub fn p_up(&self, row: &[f64]) -> f64 {
        1.0 / (1.0 + (-dot(&self.weights, row)).exp())
    }
}
