//! The linear algebra of small regressions.

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub(crate) fn add(sums: &mut [f64], factor: f64, row: &[f64]) {
    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += factor * value);
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
pub(crate) fn solve(mut matrix: Vec<Vec<f64>>, mut right: Vec<f64>) -> Vec<f64> {
    for pivot in 0..right.len() {
        let line = matrix[pivot].clone();
        for other in (0..right.len()).filter(|&other| other != pivot) {
            let factor = -matrix[other][pivot] / line[pivot];
            add(&mut matrix[other], factor, &line);
            right[other] += factor * right[pivot];
        }
    }
    right.iter().enumerate().map(|(k, value)| value / matrix[k][k]).collect()
}

/// The columns' coefficients. A slight ridge settles columns that are zero, or copies of each other.
pub(crate) fn least_squares(columns: &[Vec<f64>], values: &[f64]) -> Vec<f64> {
    let mut gram: Vec<Vec<f64>> = columns.iter().map(|a| columns.iter().map(|b| dot(a, b)).collect()).collect();
    (0..columns.len()).for_each(|k| gram[k][k] += 1e-10 * gram[k][k] + 1e-12);
    solve(gram, columns.iter().map(|column| dot(column, values)).collect())
}
