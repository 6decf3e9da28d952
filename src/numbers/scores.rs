//! The scores that the papers report.

use serde::{Deserialize, Serialize};

use super::{deviation, mean, ratio};

/// How well up and down were predicted. A score whose denominator is zero is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// The share of right predictions.
    pub accuracy: f64,
    /// The F1 score of the up class.
    pub f1: f64,
    /// The mean of the two classes' F1 scores.
    pub macro_f1: f64,
    /// Matthews' correlation coefficient.
    pub mcc: f64,
}

impl Scores {
    /// Scores pairs of the probability of up and whether the stock went up. Above one half predicts up.
    pub fn new(samples: impl IntoIterator<Item = (f32, bool)>) -> Self {
        Self::from_counts(count(samples))
    }

    pub(crate) fn from_counts([true_down, false_down, false_up, true_up]: Counts) -> Self {
        let ratio = |part, whole| ratio(part, whole).unwrap_or(0.0);
        let wrong = false_down + false_up;
        let f1 = |right: f64| ratio(2.0 * right, 2.0 * right + wrong);
        let margins = (true_up + false_up) * (true_up + false_down) * (true_down + false_up) * (true_down + false_down);
        Self {
            accuracy: ratio(true_up + true_down, true_up + true_down + wrong),
            f1: f1(true_up),
            macro_f1: (f1(true_up) + f1(true_down)) / 2.0,
            mcc: ratio(true_up * true_down - false_up * false_down, margins.sqrt()),
        }
    }

    /// The mean of each score.
    pub fn mean(all: &[Self]) -> Self {
        Self::combine(|score| mean(all.iter().map(score)))
    }

    /// The sample standard deviation of each score; 0 for fewer than two.
    pub fn deviation(all: &[Self]) -> Self {
        Self::combine(|score| deviation(&Vec::from_iter(all.iter().map(score))))
    }

    fn combine(over: impl Fn(fn(&Self) -> f64) -> f64) -> Self {
        Self {
            accuracy: over(|s| s.accuracy),
            f1: over(|s| s.f1),
            macro_f1: over(|s| s.macro_f1),
            mcc: over(|s| s.mcc),
        }
    }
}

/// Right downs, wrong downs, wrong ups and right ups.
pub(crate) type Counts = [f64; 4];

pub(crate) fn count(samples: impl IntoIterator<Item = (f32, bool)>) -> Counts {
    count_labelled(samples.into_iter().map(|(p_up, up)| (p_up, Some(up))))
}

/// Like [`count`], for the `samples` that have a label. It does not branch on the labels, which are unpredictable.
pub(crate) fn count_labelled(samples: impl IntoIterator<Item = (f32, Option<bool>)>) -> Counts {
    let add_sample = |[downs, ups, false_ups, true_ups]: [usize; 4], (p_up, label): (f32, Option<bool>)| {
        let [down, up, up_call] = [label == Some(false), label == Some(true), p_up > 0.5].map(usize::from);
        [downs + down, ups + up, false_ups + (down & up_call), true_ups + (up & up_call)]
    };
    let [downs, ups, false_ups, true_ups] = samples.into_iter().fold([0; 4], add_sample);
    [downs - false_ups, ups - true_ups, false_ups, true_ups].map(|count| count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_a_table_worked_out_on_paper() {
        // 3 right ups, 1 wrong up, 2 wrong downs, 4 right downs.
        let cases = [(0.9, true, 3), (0.6, false, 1), (0.5, true, 2), (0.1, false, 4)];
        let scores = Scores::new(cases.into_iter().flat_map(|(p, up, times)| std::iter::repeat_n((p, up), times)));
        let expected = [0.7, 6.0 / 9.0, (6.0 / 9.0 + 8.0 / 11.0) / 2.0, 10.0 / 600.0_f64.sqrt()];
        for (found, expected) in [scores.accuracy, scores.f1, scores.macro_f1, scores.mcc].into_iter().zip(expected) {
            assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
        }
    }

    #[test]
    fn one_sided_calls_have_no_correlation() {
        let always_up = Scores::new([(0.9, true), (0.9, false)]);
        assert_eq!((always_up.accuracy, always_up.mcc), (0.5, 0.0));
        assert_eq!(Scores::new([]), Scores::default());
    }

    #[test]
    fn deviation_is_the_sample_one() {
        let all = [0.5, 0.7].map(|accuracy| Scores { accuracy, ..Scores::default() });
        assert!((Scores::mean(&all).accuracy - 0.6).abs() < 1e-12);
        assert!((Scores::deviation(&all).accuracy - 0.02_f64.sqrt()).abs() < 1e-12);
    }
}
