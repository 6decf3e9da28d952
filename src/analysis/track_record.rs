//! Out-of-sample predictions, from a run or a file, ready to be scored and traded.

use std::path::{Path, PathBuf};

use crate::evaluate::{Backtest, Evaluation, Fitted, Scores, Scoring, Trading};
use crate::market::{IndexedScore, Market, PredictionFile, Source, SplitDates};
use crate::run::layout::PREDICTIONS;
use crate::run::{Origin, Prediction, Run, Targets};
use crate::{Error, Result};

/// Predictions for days that their model had not seen.
#[derive(Clone, Debug)]
pub struct TrackRecord {
    /// By target, then stock.
    pub predictions: Vec<IndexedScore>,
    /// What was left out, a sentence each.
    pub warnings: Vec<String>,
    /// If the predictions are an ensemble's, the mean of its seeds' own scores on all of its test days.
    pub mean_over_seeds: Option<Scores>,
    /// The files that it and its market were read from, which no output may replace.
    pub inputs: Vec<PathBuf>,
    fits: Vec<Fitted>,
}

impl TrackRecord {
    pub(super) fn of_run(run: &Run, market: &Market) -> Result<Self> {
        let fitted = |dates: &SplitDates| Fitted {
            train: market.targets(dates.train_from, dates.valid_from),
            from: market.targets(dates.test_from, dates.test_until).start,
        };
        let (fits, unseen) = (run.folds().iter().map(fitted).collect(), run.models.fits[0].dates.test_from);
        let source = match &run.origin {
            Origin::Folder(folder) => Source::file(folder.join(PREDICTIONS)),
            Origin::Memory { test } => Source::batches("<run>", [Prediction::table(test).batch()?])?,
        };
        let mut record = Self::of_table(market, source.clone(), None)?;
        if market.dates()[record.predictions[0].target] < unseen {
            return Err(no_test(source.name(), &format!("before {unseen}")));
        }
        let known =
            market.labelled_within(market.targets(unseen, run.models.fits[run.metrics.folds() - 1].dates.test_until));
        let labelled = |one: &IndexedScore| {
            let label = market.rules().label(market.outcome(one.target, one.stock)?)?;
            (one.target < known.end).then_some((one.p_up?, label))
        };
        if Scores::new(record.predictions.iter().filter_map(labelled)) != run.metrics.ensemble {
            record
                .warnings
                .push("the prices or predictions have changed since training, and so have the scores".into());
        }
        Ok(Self {
            fits,
            inputs: run.inputs(market),
            mean_over_seeds: (run.config.training.seeds > 1).then_some(run.metrics.test),
            ..record
        })
    }

    /// Reads a run folder or a file of predictions for a market that has been read.
    pub fn of(market: &Market, path: &Path) -> Result<Self> {
        if path.is_dir() {
            Self::of_run(&Run::open(path)?, market)
        } else {
            Self::of_table(market, Source::file(path), None)
        }
    }

    /// Reads a table of predictions, or those for some `days`, of which there must be at least one. Its baselines are fitted
    /// on all the days before it.
    pub fn of_table(market: &Market, source: Source, days: Option<Targets>) -> Result<Self> {
        let path = &source.name().to_owned();
        let PredictionFile { mut predictions, last_in_sample, unplaced } = market.predictions_from(source)?;
        let warnings = unplaced.warnings();
        if let Some(days) = days.map(|days| days.days(market)) {
            predictions.retain(|prediction| days.contains(&prediction.target));
        }
        let Some(&IndexedScore { target: from, .. }) = predictions.first() else {
            let cause =
                format!("no prediction here is for a stock and a day with prices in {}", market.folder().display());
            return Err(Error::file(path, [vec![cause], warnings].concat().join("; ")));
        };
        if let Some(last) = last_in_sample.filter(|&last| from <= last) {
            return Err(no_test(path, &format!("up to {}", market.dates()[last])));
        }
        let inputs = [market.inputs(), std::slice::from_ref(path)].concat();
        Ok(Self { predictions, warnings, mean_over_seeds: None, inputs, fits: vec![Fitted { train: 0..from, from }] })
    }

    /// Scores it beside the baselines, and beside `against` on the days and stocks that both have.
    pub fn evaluate(&self, market: &Market, against: Option<&Self>, scoring: Scoring) -> Result<Evaluation> {
        Evaluation::new(market, &self.predictions, &self.fits, against.map(|other| &other.predictions[..]), scoring)
    }

    /// Scores it as far as [`Evaluation::short_form`] shows.
    pub(crate) fn summarize(&self, market: &Market) -> Result<Evaluation> {
        Evaluation::summarize(market, &self.predictions, &self.fits)
    }

    /// Trades it.
    pub fn backtest(&self, market: &Market, trading: Trading) -> Result<Backtest> {
        Backtest::new(market, &self.predictions, trading)
    }
}

pub(super) fn no_test(path: &Path, days: &str) -> Error {
    Error::file(
        path,
        format!("the model was fitted on the days {days}, so they are in-sample: start later, with `start`"),
    )
}
