//! The outcomes of a split's windows, and how well a model's outputs agree with them.

use std::ops::Range;

use rayon::prelude::*;

use crate::numbers::scores::{Counts, Scores, count_labelled};
use crate::numbers::{correlation, mean, ranks, standard_ranks};
use crate::schedule::{Loss, Observations, Output, Window};

pub(crate) struct Outcomes {
    /// By target, then stock.
    pub windows: Vec<Window>,
    pub labels: Vec<Option<bool>>,
    pub returns: Vec<Option<f64>>,
    /// For each day, the windows that have a return, and their standardised ranks.
    days: Vec<(Vec<usize>, Vec<f64>)>,
}

impl Outcomes {
    pub fn new(data: &dyn Observations, windows: Vec<Window>) -> Self {
        let (labels, returns): (Vec<_>, Vec<_>) =
            windows.par_iter().map(|&at| (data.label(at), data.forward_return(at))).unzip();
        let mut outcomes = Self { windows, labels, returns, days: Vec::new() };
        let ranked = |day: Range<usize>| {
            let ranks = standard_ranks(&outcomes.returns[day.clone()]);
            day.zip(ranks).filter_map(|(window, rank)| Some((window, rank?))).unzip()
        };
        outcomes.days = outcomes.by_day().into_par_iter().map(ranked).collect();
        outcomes
    }

    /// The places of each day's windows.
    pub fn by_day(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let place = |day: &[Window]| {
            end += day.len();
            end - day.len()..end
        };
        self.windows.chunk_by(|a, b| a.target == b.target).map(place).collect()
    }

    /// The papers' scores.
    pub fn scores(&self, p_up: impl Iterator<Item = f32>) -> Scores {
        Scores::from_counts(self.count_calls(p_up))
    }

    /// The confusion matrix of the labelled windows.
    pub fn count_calls(&self, p_up: impl Iterator<Item = f32>) -> Counts {
        count_labelled(p_up.zip(self.labels.iter().copied()))
    }

    fn labelled(&self, p_up: impl Iterator<Item = f32>) -> impl Iterator<Item = (f32, bool)> {
        p_up.zip(&self.labels).filter_map(|(p_up, label)| Some((p_up, (*label)?)))
    }

    /// Each day's rank correlation between the windows' scores and their returns, where it is defined.
    pub fn daily_rank_ic(&self, score: impl Fn(usize) -> f32 + Sync) -> Vec<Option<f64>> {
        let of_day = |(windows, returns): &(Vec<usize>, Vec<f64>)| {
            correlation(&ranks(&Vec::from_iter(windows.iter().map(|&window| f64::from(score(window))))), returns)
        };
        self.days.par_iter().map(of_day).collect()
    }

    /// The mean loss of a window, as in training.
    pub fn loss(&self, loss: Loss, outputs: &[Output]) -> f64 {
        let scores =
            |windows: &[usize]| Vec::from_iter(windows.iter().map(|&window| f64::from(outputs[window].score())));
        let days = self.days.iter().map(|(windows, ranks)| (scores(windows), ranks));
        match loss {
            Loss::CrossEntropy => {
                let right = |(p_up, up): (f32, bool)| if up { f64::from(p_up) } else { 1.0 - f64::from(p_up) };
                mean(self.labelled(outputs.iter().map(|output| output.p_up)).map(|one| -right(one).max(1e-7).ln()))
            }
            Loss::Rank => {
                let pairs = self.days.iter().flat_map(|(windows, ranks)| windows.iter().zip(ranks));
                mean(pairs.map(|(&window, rank)| (f64::from(outputs[window].score()) - rank).powi(2)))
            }
            Loss::Correlation => mean(days.flat_map(|(scores, ranks)| {
                std::iter::repeat_n(1.0 - correlation(&scores, ranks).unwrap_or(0.0), ranks.len())
            })),
        }
    }
}

/// The mean over the days on which it is defined, if there are any.
pub(crate) fn mean_ic(days: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let mut defined = days.into_iter().flatten().peekable();
    defined.peek().is_some().then(|| mean(defined))
}
