//! One number for each of a stock's bars, and statistics over the bars up to each. NaN stands for a missing value.

/// A mean over a longer window needs this many values.
const FEWEST_VALUES: usize = 5;

#[derive(Clone)]
pub(super) struct Series(pub Vec<f64>);

impl Series {
    pub fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        self.0.iter().map(|&value| change(value)).collect()
    }

    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        self.0.iter().zip(&other.0).map(|(&a, &b)| combine(a, b)).collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.with(other, |a, b| a - b)
    }

    pub fn times(&self, other: &Self) -> Self {
        self.with(other, |a, b| a * b)
    }

    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |a, b| a / b)
    }

    /// The value so many bars earlier.
    pub fn lagged(&self, bars: usize) -> Self {
        let lag = bars.min(self.0.len());
        Self([&vec![f64::NAN; lag], &self.0[..self.0.len() - lag]].concat())
    }

    /// The mean of the finite values among the last `bars`.
    pub fn mean(&self, bars: usize) -> Self {
        let min_count = if bars > FEWEST_VALUES { FEWEST_VALUES as i32 } else { 1 };
        let to_term = |value: f64| if value.is_finite() { (1, value) } else { (0, 0.0) };
        let (mut count, mut sum) = (0, 0.0);
        let mut slide = |new: (i32, f64), old: (i32, f64)| {
            (count, sum) = (count + (new.0 - old.0), sum + (new.1 - old.1));
            if count >= min_count { sum / f64::from(count) } else { f64::NAN }
        };
        // Usually only the first values are missing. Once they have left the window, no term needs a test.
        let is_finite = |values: &&[f64]| values.iter().fold(true, |is_finite, value| is_finite & value.is_finite());
        let finite_count: usize = self.0.rchunks(16).take_while(is_finite).map(<[f64]>::len).sum();
        let (length, tail_start) = (self.0.len(), self.0.len() - finite_count.saturating_sub(bars));
        let mut means = Vec::with_capacity(length);
        means.extend(self.0.iter().take(bars).map(|&new| slide(to_term(new), (0, 0.0))));
        means.extend(
            self.0[means.len()..tail_start].iter().zip(&self.0).map(|(&new, &old)| slide(to_term(new), to_term(old))),
        );
        means.extend(self.0[tail_start..].iter().zip(&self.0[tail_start.saturating_sub(bars)..]).map(|(new, old)| {
            sum += new - old;
            sum
        }));
        means[tail_start..].iter_mut().for_each(|sum| *sum /= bars as f64);
        Self(means)
    }

    /// The standard deviation of the same values.
    pub fn std(&self, bars: usize) -> Self {
        self.std_around(&self.mean(bars), bars)
    }

    /// Like [`std`](Self::std), given the `mean` over the same `bars`.
    pub fn std_around(&self, mean: &Self, bars: usize) -> Self {
        self.times(self).mean(bars).with(mean, |squares, mean| (squares - mean * mean).abs().sqrt())
    }

    /// The highest of the last `bars`, none of which may be missing.
    pub fn max(&self, bars: usize) -> Self {
        // van Herk's algorithm: a window is a suffix of one block of `bars` values, and a prefix of the next.
        let (mut maxima, mut suffix_maxima) = (self.clone(), self.clone());
        for block in maxima.0.chunks_mut(bars) {
            accumulate_max(block.iter_mut());
        }
        for block in suffix_maxima.0.chunks_mut(bars) {
            accumulate_max(block.iter_mut().rev());
        }
        for (maximum, suffix_maximum) in maxima.0.iter_mut().skip(bars - 1).zip(suffix_maxima.0) {
            *maximum = maximum.max(suffix_maximum);
        }
        maxima
    }
}

/// Replaces each value by the maximum up to it.
fn accumulate_max<'a>(values: impl Iterator<Item = &'a mut f64>) {
    let mut maximum = f64::NEG_INFINITY;
    for value in values {
        maximum = if *value > maximum { *value } else { maximum };
        *value = maximum;
    }
}

impl FromIterator<f64> for Series {
    fn from_iter<Values: IntoIterator<Item = f64>>(values: Values) -> Self {
        Self(values.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_end_at_each_bar_and_step_over_gaps() {
        let series = Series(vec![3.0, 1.0, 2.0, 0.0, 4.0]);
        assert_eq!(series.max(2).0, [3.0, 3.0, 2.0, 2.0, 4.0]);
        assert_eq!(series.mean(2).0, [3.0, 2.0, 1.5, 1.0, 2.0]);
        assert_eq!(series.std(2).0, [0.0, 1.0, 0.5, 1.0, 2.0]);
        assert_eq!(series.lagged(1).mean(3).0[1..], [3.0, 2.0, 2.0, 1.0]);
        assert_eq!(series.mean(20).0.iter().position(|mean| !mean.is_nan()), Some(4));
    }
}
