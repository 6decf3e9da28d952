//! Each score as a function of sums over days, so that the days can be resampled.

use std::ops::{Index, Range};

use rayon::prelude::*;
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::bootstrap::{FEWEST_DAYS, Replicated, Resampled};
use super::samples::Sample;
use super::{Estimate, Finding, Scores};
use crate::numbers::scores::count;
use crate::numbers::{correlation, ranks, ratio};

/// A score. The first five are the papers': they count the samples that the market has labelled. The others go by the
/// return that could be traded, and those that judge direction leave out the stocks that did not move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The share of right predictions.
    Accuracy,
    /// The up class's F1.
    F1,
    /// The mean of both classes' F1.
    MacroF1,
    /// Matthews' correlation.
    Mcc,
    /// The chance that an up sample has a higher probability than a down one.
    Auc,
    /// The share of right predictions, small moves included.
    AllAccuracy,
    /// Matthews' correlation, small moves included.
    AllMcc,
    /// The mean squared error of the probability.
    Brier,
    /// The mean of each day's MCC across stocks. Guessing the direction of the whole market does not raise this score.
    DailyMcc,
    /// The mean of each day's correlation of score and return.
    Ic,
    /// The same of their ranks.
    RankIc,
    /// The daily IC's mean over its standard deviation.
    Icir,
}

/// The columns of a day's tally.
const LABELLED: usize = 0;
const ALL: usize = 4;
const SQUARED_ERROR: usize = 8;
/// DeLong's placement values: for each up sample, the share of down samples that it outranks, and for each down sample,
/// the share of up samples that outrank it, minus the AUC.
const UP_WINS: usize = 9;
const DOWN_LOSSES: usize = 10;
/// The days on which a stock with a probability moved.
const DAYS: usize = 11;
const DAILY_MCC: usize = 12;
/// The days on which neither scores nor returns are all alike.
const IC_DAYS: usize = 13;
const IC: usize = 14;
const IC_SQUARED: usize = 15;
const RANK_IC: usize = 16;
type Tally = [f64; 17];
/// The MCC depends on whichever of up and down is predicted less often. If a handful of those predictions all came out
/// right, or all wrong, that would look like a certain finding.
const FEWEST_CALLS: f64 = 20.0;

impl Measure {
    /// Every measure, with its key in JSON and its name in tables.
    pub const ALL: [(Self, &str, &str); 12] = [
        (Self::Accuracy, "accuracy", "accuracy"),
        (Self::F1, "f1", "F1"),
        (Self::MacroF1, "macro_f1", "macro F1"),
        (Self::Mcc, "mcc", "MCC"),
        (Self::Auc, "auc", "AUC"),
        (Self::AllAccuracy, "all_accuracy", "accuracy, all moves"),
        (Self::AllMcc, "all_mcc", "MCC, all moves"),
        (Self::Brier, "brier", "Brier score"),
        (Self::DailyMcc, "daily_mcc", "daily MCC"),
        (Self::Ic, "ic", "IC"),
        (Self::RankIc, "rank_ic", "rank IC"),
        (Self::Icir, "icir", "ICIR"),
    ];

    /// Whether it is one of the papers' scores.
    pub fn is_from_papers(self) -> bool {
        matches!(self, Self::Accuracy | Self::F1 | Self::MacroF1 | Self::Mcc | Self::Auc)
    }

    fn of(self, sums: &Tally) -> Option<f64> {
        let [labelled, all] = [LABELLED, ALL].map(|first| std::array::from_fn(|cell| sums[first + cell]));
        let scores = |counts: [f64; 4]| (counts != [0.0; 4]).then(|| Scores::from_counts(counts));
        match self {
            Self::Accuracy => Some(scores(labelled)?.accuracy),
            Self::F1 => Some(scores(labelled)?.f1),
            Self::MacroF1 => Some(scores(labelled)?.macro_f1),
            Self::Mcc => Some(scores(labelled)?.mcc),
            // This is the exact AUC on the original days, and DeLong's linear approximation of it on a resample.
            Self::Auc => Some(
                ratio(sums[UP_WINS], labelled[1] + labelled[3])? + ratio(sums[DOWN_LOSSES], labelled[0] + labelled[2])?,
            ),
            Self::AllAccuracy => Some(scores(all)?.accuracy),
            Self::AllMcc => Some(scores(all)?.mcc),
            Self::Brier => ratio(sums[SQUARED_ERROR], all.iter().sum()),
            Self::DailyMcc => ratio(sums[DAILY_MCC], sums[DAYS]),
            Self::Ic => ratio(sums[IC], sums[IC_DAYS]),
            Self::RankIc => ratio(sums[RANK_IC], sums[IC_DAYS]),
            Self::Icir => mean_over_deviation([sums[IC_DAYS], sums[IC], sums[IC_SQUARED]]),
        }
    }
}

/// From a count, a sum and a sum of squares.
pub(super) fn mean_over_deviation([count, sum, squares]: [f64; 3]) -> Option<f64> {
    let spread = squares - sum * sum / count;
    ratio(sum / count, (spread / (count - 1.0)).sqrt()).filter(|_| spread > 1e-12 * squares)
}

/// Every measure of some samples, on their days and on resamples of those.
pub(super) struct Measured {
    scores: [Replicated; Measure::ALL.len()],
    /// Whether enough days have a direction, and an IC.
    enough_days: [bool; 2],
    /// Whether both up and down are predicted often enough for the MCC's interval to hold.
    calls_both_ways: bool,
}

/// An [`Estimate`] for each [`Measure`]. In JSON it has the keys `mcc`, `mcc_interval`, and so on.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimates([Estimate; Measure::ALL.len()]);

/// The score and the probability of the sample at an index.
type View<'a> = dyn Fn(usize) -> (f64, Option<f32>) + Sync + 'a;

impl Measured {
    /// The samples are in order of target, and the returns of `overlap` consecutive days share a bar.
    pub fn new(samples: &[Sample], overlap: usize) -> Self {
        Self::of_rival(samples, overlap, &|index| (samples[index].score, samples[index].p_up))
    }

    /// The same for another score and probability of each sample. A probability counts only where the sample has one.
    pub fn of_rival(samples: &[Sample], overlap: usize, view: &View) -> Self {
        let tallies = tallies(samples, view);
        let resampled = Resampled::new(&tallies, overlap);
        let days = |column: usize| tallies.iter().filter(|tally| tally[column] > 0.0).count();
        let is_called_often = |up: usize| {
            let calls = tallies.iter().map(|tally| tally[ALL + 2 * up] + tally[ALL + 2 * up + 1]);
            calls.clone().sum::<f64>() >= FEWEST_CALLS && calls.filter(|&calls| calls > 0.0).count() >= FEWEST_DAYS
        };
        Self {
            calls_both_ways: is_called_often(0) && is_called_often(1),
            scores: Measure::ALL.map(|(measure, ..)| resampled.score(|sums| measure.of(sums))),
            enough_days: [DAYS, IC_DAYS].map(|column| days(column) >= FEWEST_DAYS * overlap),
        }
    }

    /// What a measure of traded returns shows against chance, if it is defined on enough days to be judged.
    pub fn against_chance(&self, measure: Measure) -> Option<Finding> {
        let ranks = matches!(measure, Measure::Ic | Measure::RankIc | Measure::Icir);
        let finding = self[measure].finding().filter(|_| self.enough_days[usize::from(ranks)])?;
        Some(if ranks || self.calls_both_ways { finding } else { Finding::Unclear })
    }

    pub fn estimates(&self) -> Estimates {
        Estimates(self.scores.each_ref().map(Replicated::estimate))
    }

    /// `other` is of the same days.
    pub fn minus(&self, other: &Self) -> Estimates {
        Estimates(std::array::from_fn(|measure| self.scores[measure].minus(&other.scores[measure]).estimate()))
    }
}

impl Index<Measure> for Measured {
    type Output = Replicated;

    fn index(&self, measure: Measure) -> &Replicated {
        &self.scores[measure as usize]
    }
}

impl Index<Measure> for Estimates {
    type Output = Estimate;

    fn index(&self, measure: Measure) -> &Estimate {
        &self.0[measure as usize]
    }
}

impl Serialize for Estimates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (measure, key, _) in Measure::ALL {
            map.serialize_entry(key, &self[measure].value)?;
            map.serialize_entry(&format!("{key}_interval"), &self[measure].interval)?;
        }
        map.end()
    }
}

/// Pearson's and Spearman's correlation; `None` if the scores or the returns are all alike.
pub(super) fn information_coefficients(scores: &[f64], outcomes: &[f64]) -> Option<[f64; 2]> {
    Some([correlation(scores, outcomes)?, correlation(&ranks(scores), &ranks(outcomes))?])
}

fn tallies(samples: &[Sample], view: &View) -> Vec<Tally> {
    let mut end = 0;
    let days = samples.chunk_by(|a, b| a.target == b.target).map(|day| {
        end += day.len();
        end - day.len()..end
    });
    let days: Vec<_> = days.collect();
    let seen = |index: usize| {
        let (score, p_up) = view(index);
        Sample { score, p_up: samples[index].p_up.and(p_up), ..samples[index] }
    };
    let tally_day = |day: &mut Vec<Sample>, indices: &Range<usize>| {
        day.clear();
        day.extend(indices.clone().map(seen));
        tally(day)
    };
    let mut tallies: Vec<Tally> = days.par_iter().map_init(Vec::new, tally_day).collect();
    let labelled = days.into_iter().zip(0..).filter(|&(_, day)| tallies[day as usize][LABELLED..][..4] != [0.0; 4]);
    let labelled = labelled.flat_map(|(indices, day)| {
        indices.filter_map(|index| seen(index).by_label()).map(move |(p_up, up)| (p_up, up, day))
    });
    let labelled = labelled.collect();
    add_placements(&mut tallies, labelled);
    tallies
}

fn tally(day: &[Sample]) -> Tally {
    let (mut tally, moves) = (Tally::default(), || day.iter().filter_map(Sample::by_sign));
    let all = count(moves());
    tally[LABELLED..][..4].copy_from_slice(&count(day.iter().filter_map(Sample::by_label)));
    tally[ALL..][..4].copy_from_slice(&all);
    tally[SQUARED_ERROR] = moves().map(|(p, up)| (f64::from(p) - f64::from(up)).powi(2)).sum();
    if all != [0.0; 4] {
        (tally[DAYS], tally[DAILY_MCC]) = (1.0, Scores::from_counts(all).mcc);
    }
    if day.len() > 1 {
        let (scores, outcomes): (Vec<_>, Vec<_>) = day.iter().filter_map(|one| Some((one.score, one.outcome?))).unzip();
        if let Some([ic, rank_ic]) = information_coefficients(&scores, &outcomes) {
            tally[IC_DAYS..].copy_from_slice(&[1.0, ic, ic * ic, rank_ic]);
        }
    }
    tally
}

/// Fills [`UP_WINS`] and [`DOWN_LOSSES`] from each labelled sample's probability, label and day. A tie counts a half.
fn add_placements(tallies: &mut [Tally], mut labelled: Vec<(f32, bool, u32)>) {
    // Between 0 and 1, floats sort in the same order as their bits.
    labelled.par_sort_unstable_by_key(|sample| sample.0.abs().to_bits());
    let sizes =
        |part: &[(f32, bool, u32)]| [false, true].map(|up| part.iter().filter(|one| one.1 == up).count() as f64);
    let ([downs, ups], mut below, mut auc) = (sizes(&labelled), [0.0; 2], 0.0);
    for equal in labelled.chunk_by(|a, b| a.0 == b.0) {
        let here = sizes(equal);
        let (wins, losses) = ((below[0] + here[0] / 2.0) / downs, 1.0 - (below[1] + here[1] / 2.0) / ups);
        for &(_, up, day) in equal {
            let (column, placement) = if up { (UP_WINS, wins) } else { (DOWN_LOSSES, losses) };
            tallies[day as usize][column] += placement;
        }
        (auc, below) = (auc + wins * here[1] / ups, [below[0] + here[0], below[1] + here[1]]);
    }
    tallies.iter_mut().for_each(|tally| tally[DOWN_LOSSES] -= auc * (tally[LABELLED] + tally[LABELLED + 2]));
}
