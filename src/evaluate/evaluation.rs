//! Predictions scored beside the baselines, and the verdict on them.

use std::collections::BTreeMap;

use jiff::civil::Date;
use rayon::prelude::*;
use serde::Serialize;

use super::baselines::predict;
use super::bootstrap::block_days;
use super::characteristics::Characteristics;
use super::fills::Fills;
use super::measures::Measured;
use super::ranking::Detail;
use super::samples::{Returns, Sample, sample_days};
use super::sessions::Sessions;
use super::strategy::{MOST_DAYS_HELD, check_floor};
use super::survival::survivorship;
use super::{Baseline, Entry, Estimates, Fitted, LeftOut, Measure, Ranking, Scores, Skill, Skills};
use crate::market::{Cutoff, IndexedScore, Market};
use crate::numbers::mean;
use crate::{Error, Result};

const BINS: usize = 10;

/// Which returns predictions are scored by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scoring {
    /// Where a return starts.
    pub entry: Entry,
    /// The trading days that it covers. Unset, those up to the predictions' target date, or else up to the next
    /// predictions.
    pub horizon: Option<usize>,
    /// How many groups each day's stocks are cut into.
    pub quantiles: usize,
    /// Score no stock whose mean dollar volume over the last month is lower.
    pub min_dollar_volume: Option<f64>,
    /// Whether each stock, sector and month is also scored on its own, which is slow on many stocks.
    pub by_group: bool,
}

impl Default for Scoring {
    fn default() -> Self {
        Self { entry: Entry::Open, horizon: None, quantiles: 5, min_dollar_volume: None, by_group: true }
    }
}

impl Scoring {
    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        self.horizon.map_or(Ok(()), |days| Error::within("horizon", days, 1..=MOST_DAYS_HELD))?;
        Error::within("quantiles", self.quantiles, 2..=100)?;
        check_floor(self.min_dollar_volume)
    }
}

/// How good some predictions were.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Evaluation {
    /// The first day scored.
    pub from: Date,
    /// The last.
    pub to: Date,
    /// Where the returns start.
    pub entry: Entry,
    /// The trading days that each return covers.
    pub horizon: usize,
    /// The days that have a prediction with a return.
    pub days: usize,
    /// Consecutive days that are resampled together.
    pub block_days: usize,
    /// The predictions that have a return.
    pub predictions: usize,
    /// Why the others have none.
    pub left_out: LeftOut,
    /// The predictions with a probability and a label, which the papers' scores count.
    pub samples: usize,
    /// Their scores.
    pub test: Estimates,
    /// The baselines on the same predictions.
    pub baselines: BTreeMap<Baseline, Rival>,
    /// Other predictions of the same days, if there are any.
    pub against: Option<Rival>,
    /// Whether the predictions can be told from chance and from the best baseline.
    pub verdict: String,
    /// The same, for programs.
    pub skill: Skills,
    /// What a reader should know to judge the scores, a sentence each.
    pub notes: Vec<String>,
    /// Quantiles, decay, turnover and factors.
    #[serde(flatten)]
    pub ranking: Ranking,
    /// The probabilities, sorted into ten bins of equal size.
    pub calibration: Vec<Bin>,
    /// Every stock of the market.
    pub by_stock: Vec<Group>,
    /// Every sector that is known.
    pub by_sector: Vec<Group>,
    /// Every month that has a prediction.
    pub by_month: Vec<Group>,
}

/// Another way of predicting.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rival {
    /// Its scores.
    #[serde(flatten)]
    pub scores: Estimates,
    /// The model's scores minus this rival's. Each resample holds the same days for both.
    pub difference: Estimates,
}

/// Predictions of about the same probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bin {
    /// How many.
    pub predictions: usize,
    /// Their mean probability.
    pub p_up: f64,
    /// The share of them that rose, among those that moved.
    pub went_up: f64,
}

/// The predictions of one stock, sector or month.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Group {
    /// The ticker, the sector, or the month as `2015-10`.
    pub name: String,
    /// How many have a return.
    pub predictions: usize,
    /// Those with a label.
    pub samples: usize,
    /// Its scores.
    #[serde(flatten)]
    pub scores: Estimates,
}

impl Evaluation {
    /// Scores `scores`, which are sorted. The baselines are fitted on the training days of `fits`, which are in order.
    /// With `against`, only the days and stocks that both predict count.
    pub fn new(
        market: &Market,
        scores: &[IndexedScore],
        fits: &[Fitted],
        against: Option<&[IndexedScore]>,
        scoring: Scoring,
    ) -> Result<Self> {
        Self::compute(market, scores, fits, against, scoring, Detail::Full)
    }

    /// Like [`new`](Self::new), with only what [`short_form`](Self::short_form) shows. The decay, the calibration and the
    /// groups have no values.
    pub(crate) fn summarize(market: &Market, scores: &[IndexedScore], fits: &[Fitted]) -> Result<Self> {
        Self::compute(market, scores, fits, None, Scoring { by_group: false, ..Scoring::default() }, Detail::Summary)
    }

    fn compute(
        market: &Market,
        scores: &[IndexedScore],
        fits: &[Fitted],
        against: Option<&[IndexedScore]>,
        scoring: Scoring,
        detail: Detail,
    ) -> Result<Self> {
        scoring.check()?;
        let rival_of = |target, stock| {
            let theirs = against?;
            Some(theirs[theirs.binary_search_by_key(&(target, stock), |one| (one.target, one.stock)).ok()?])
        };
        let shared = against.map(|_| scores.iter().copied().filter(|one| rival_of(one.target, one.stock).is_some()));
        let shared = shared.map(Vec::from_iter);
        let scores = shared.as_deref().unwrap_or(scores);
        let from = scores.first().map_or(market.dates().len(), |first| first.target);
        let (sessions, characteristics) = (&Sessions::new(market, scores), &Characteristics::new(market, from));
        let (spacing, horizon) =
            (sessions.spacing(scores), scoring.horizon.unwrap_or_else(|| sessions.horizon(scores)));
        let (fills, min_dollar_volume) = (Fills::new(market, scoring.entry)?, scoring.min_dollar_volume.unwrap_or(0.0));
        let returns = Returns { fills, sessions, characteristics, horizon, min_dollar_volume };
        let (samples, left_out) = returns.samples(scores);
        let left_out_note = left_out.note("scored", scores.len(), scoring.min_dollar_volume);
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else {
            let shared = if against.is_some() { " that both sides make" } else { "" };
            let cause = format!("no prediction{shared} has a return to be scored by");
            return Err(Error::Setting(Vec::from_iter([cause].into_iter().chain(left_out_note)).join(". ")));
        };
        if fits.first().is_none_or(|fit| first.target < fit.from) {
            return Err(Error::Setting("the predictions start before the first model's test days".into()));
        }

        let overlap = horizon.div_ceil(spacing);
        let ((ours, ranking), by_baseline) = rayon::join(
            || (Measured::new(&samples, overlap), Ranking::new(&returns, &samples, spacing, scoring.quantiles, detail)),
            || predict(market, &samples, fits),
        );
        let baseline = |name: Baseline| {
            let p_up = |index: usize| by_baseline[index][name as usize];
            (name, Measured::of_rival(&samples, overlap, &|index| (p_up(index).into(), Some(p_up(index)))))
        };
        let baselines: Vec<(Baseline, Measured)> = Baseline::ALL.into_par_iter().map(baseline).collect();
        let other = |index: usize| {
            rival_of(samples[index].target, samples[index].stock).map(|one| (one.score, one.p_up)).unwrap_or_default()
        };
        let rival = |theirs: &Measured| Rival { scores: theirs.estimates(), difference: ours.minus(theirs) };

        let skill = Skills {
            ranking: Skill::new(Measure::RankIc, &ours, &baselines),
            direction: Skill::new(Measure::AllMcc, &ours, &baselines),
            beyond_factors: ranking.attribution.and_then(|attribution| attribution.finding),
        };
        let days = sample_days(&samples).filter(|day| day.iter().any(|one| one.outcome.is_some())).count();
        let (tickers, stocks) = (market.tickers(), 0..if scoring.by_group { market.tickers().len() } else { 0 });
        let grouped = if scoring.by_group { &samples[..] } else { &[] };
        let month =
            |sample: &Sample| Some((market.dates()[sample.target].year(), market.dates()[sample.target].month()));
        Ok(Self {
            from: market.dates()[first.target],
            to: market.dates()[last.target],
            entry: scoring.entry,
            horizon,
            days,
            block_days: block_days(days, overlap),
            predictions: samples.iter().filter_map(|one| one.outcome).count(),
            left_out,
            samples: samples.iter().filter_map(Sample::by_label).count(),
            test: ours.estimates(),
            baselines: baselines.iter().map(|(name, theirs)| (*name, rival(theirs))).collect(),
            against: against.map(|_| rival(&Measured::of_rival(&samples, overlap, &other))),
            verdict: skill.sentences(days, overlap, scoring.entry),
            skill,
            notes: left_out_note.into_iter().chain(notes(market, &samples)).collect(),
            ranking,
            calibration: if detail == Detail::Full { calibration(&samples) } else { Vec::new() },
            by_stock: groups(grouped, overlap, stocks, |sample| Some(sample.stock), |stock| tickers[stock].clone()),
            by_sector: groups(grouped, overlap, [], |sample| market.sector(sample.stock), str::to_owned),
            by_month: groups(grouped, overlap, [], month, |(year, month)| format!("{year}-{month:02}")),
        })
    }

    /// The papers' scores, if there are labelled samples.
    pub fn scores(&self) -> Option<Scores> {
        let value = |measure| self.test[measure].value;
        Some(Scores {
            accuracy: value(Measure::Accuracy)?,
            f1: value(Measure::F1)?,
            macro_f1: value(Measure::MacroF1)?,
            mcc: value(Measure::Mcc)?,
        })
    }
}

fn notes(market: &Market, samples: &[Sample]) -> impl Iterator<Item = String> {
    let late = samples.iter().filter(|one| one.is_late).count();
    let late =
        (late > 0).then(|| format!("Returns that start at the day's close, because the bar has no open: {late}."));
    let overnight = (market.rules().cutoff == Cutoff::Open).then(|| {
        "The papers' scores include the overnight move, whose news this model has read, so they show no skill that \
         could be traded."
            .to_owned()
    });
    [late, overnight, survivorship(market)].into_iter().flatten()
}

fn calibration(samples: &[Sample]) -> Vec<Bin> {
    let mut predictions: Vec<_> = samples.iter().filter_map(Sample::by_sign).collect();
    if predictions.is_empty() {
        return Vec::new();
    }
    predictions.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    // Equal probabilities stay in one bin.
    let end = |bin: usize| {
        predictions
            .partition_point(|prediction| prediction.0 <= predictions[(bin * predictions.len()).div_ceil(BINS) - 1].0)
    };
    let mut ends: Vec<usize> = [0].into_iter().chain((1..=BINS).map(end)).collect();
    ends.dedup();
    let bin = |&[start, end]: &[usize; 2]| Bin {
        predictions: end - start,
        p_up: mean(predictions[start..end].iter().map(|prediction| f64::from(prediction.0))),
        went_up: mean(predictions[start..end].iter().map(|prediction| f64::from(prediction.1))),
    };
    ends.array_windows().map(bin).collect()
}

/// A group for each key that a sample has, and for each of `always`.
fn groups<Key: Ord + Send>(
    samples: &[Sample],
    overlap: usize,
    always: impl IntoIterator<Item = Key>,
    key: impl Fn(&Sample) -> Option<Key>,
    name: impl Fn(Key) -> String + Sync,
) -> Vec<Group> {
    let mut members: BTreeMap<Key, Vec<Sample>> = always.into_iter().map(|key| (key, Vec::new())).collect();
    for (key, sample) in samples.iter().filter_map(|sample| Some((key(sample)?, sample))) {
        members.entry(key).or_default().push(*sample);
    }
    let group = |(key, samples): (Key, Vec<Sample>)| Group {
        name: name(key),
        predictions: samples.iter().filter_map(|one| one.outcome).count(),
        samples: samples.iter().filter_map(Sample::by_label).count(),
        scores: Measured::new(&samples, overlap).estimates(),
    };
    members.into_par_iter().map(group).collect()
}
