//! Predicting with a run's models.

use std::borrow::Cow;
use std::ops::Range;

use super::basis::{Basis, Stale};
use super::prediction::{Prediction, Targets, prediction_steps};
use super::stored::{self, Run};
use crate::market::{Graph, Market};
use crate::schedule::{Observed, Permutations, Scheduler, SchedulerOptions, Store, Work};
use crate::sentence::{Encoder, SentenceModel};
use crate::train::Event;
use crate::train::calibration::ensemble;
use crate::train::fitted::{Fit, Learned};
use crate::train::inputs::{Inputs, Reuse, open_encoder};
use crate::{Error, Gpu, Model, Result};

/// Predictions, and what they were made from.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// By target, then stock.
    pub predictions: Vec<Prediction>,
    /// The state of the data on the last target.
    pub basis: Basis,
}

/// A run on a market and an adapter, with its sentence model open.
pub(crate) struct Predictor<'a> {
    pub run: &'a Run,
    pub market: &'a Market,
    gpu: &'a Gpu,
    encoder: Option<SentenceModel>,
}

/// One of the run's models, and the windows of some targets as it sees them.
pub(crate) struct Loaded<'a> {
    pub fit: &'a Fit,
    pub learned: Cow<'a, Learned>,
    pub data: Observed<'a>,
    model: &'a Model,
    store: Store,
}

pub(super) fn forecast(
    run: &Run,
    gpu: &Gpu,
    market: &Market,
    targets: Targets,
    stale: Stale,
    report: &mut dyn FnMut(Event),
) -> Result<Forecast> {
    let steps = prediction_steps(market, targets.days(market));
    let windows = steps.concat();
    let (Some(first), Some(last)) = (windows.first().map(|at| at.target), windows.last().map(|at| at.target)) else {
        return Err(nothing_to_predict(market));
    };
    let basis = Basis::new(run, market, targets, [first, last], stale)?;
    let newest = run.models.fits.len() - 1;
    let loaded = Predictor::new(run, gpu, market, report)?.load(newest, first..last + 1, Reuse::Prediction, report)?;
    let outputs =
        loaded.for_all_seeds(&Work { predict: vec![steps], ..Work::default() }, |scheduler| scheduler.predict(0))?;
    let Fit { calibration, dates, .. } = loaded.fit;
    let estimates = windows.into_iter().zip(ensemble(&outputs, calibration.as_ref())?);
    let predictions = estimates.map(|(at, estimate)| Prediction::new(market, estimate.at(market, at), dates.test_from));
    Ok(Forecast { predictions: predictions.collect(), basis })
}

pub(super) fn nothing_to_predict(market: &Market) -> Error {
    let (first, last, bars) =
        (market.dates()[0], market.dates()[market.dates().len() - 1], market.rules().history() + 1);
    let cause = format!(
        "nothing to predict: no stock has {bars} bars in a row before those days; prices cover {first} to {last}"
    );
    Error::file(market.folder(), cause)
}

impl<'a> Predictor<'a> {
    pub fn new(run: &'a Run, gpu: &'a Gpu, market: &'a Market, report: &mut dyn FnMut(Event)) -> Result<Self> {
        let (lookback, given) = (run.config.rules.lookback, market.rules().lookback);
        if given != lookback {
            return Err(Error::Setting(format!("the run has a lookback of {lookback}, and the market one of {given}")));
        }
        if market.rules().horizon != run.config.rules.horizon {
            return Err(Error::Setting("the market must be read with the run's horizon".into()));
        }
        let Encoder::Model(name) = &run.config.training.encoder else {
            return Ok(Self { run, market, gpu, encoder: None });
        };
        let advice = "If it has moved, set the encoder in the run's config.toml to a folder that holds it";
        let encoder = open_encoder(name, report)
            .map_err(|error| Error::Setting(format!("the run needs its encoder: {error}. {advice}")))?;
        if Some(encoder.fingerprint()) != run.models.encoder_fingerprint.as_deref() {
            let cause = format!("{name} is not the encoder that the run was trained with: its files differ. {advice}");
            return Err(Error::Setting(cause));
        }
        Ok(Self { run, market, gpu, encoder: Some(encoder) })
    }

    /// `fit` counts the run's models from 0.
    pub fn load(
        &self,
        fit: usize,
        targets: Range<usize>,
        reuse: Reuse,
        report: &mut dyn FnMut(Event),
    ) -> Result<Loaded<'a>> {
        let Self { run, market, gpu, .. } = *self;
        let (learned, fit, model) = (stored::learned(run, fit)?, &run.models.fits[fit], &run.config.model);
        market.check_posts_from(market.first_input_day(targets.start))?;
        let inputs = Inputs { model, vectors: run.models.vectors, encoder: self.encoder.as_ref(), reuse };
        let (mut data, store) = inputs.load(gpu, market, learned.scale, targets.clone(), report)?;
        data = data.with_relation_kinds(fit.relation_kinds.clone());
        data = self.with_own_edges(data, &learned, targets.start < market.dates().len())?;
        if let Some(vocabulary) = &learned.vocabulary {
            data = data.with_words(targets, vocabulary, model.stocknet.max_words)?;
        }
        Ok(Loaded { fit, learned, data, model, store })
    }

    /// The edges that the model trained with, where the market's could be from later days: always for correlations, and
    /// else when it predicts the past. A market with none of their stocks keeps its own.
    fn with_own_edges(&self, data: Observed<'a>, learned: &Learned, is_past: bool) -> Result<Observed<'a>> {
        let Self { run, market, .. } = *self;
        Ok(match (&run.config.rules.graph, &learned.links) {
            (Some(Graph::Correlation), Some(links)) => data.with_links(links.clone()),
            (_, Some(links)) if is_past && !links.are_foreign_to(market) => {
                let continued = |newer| links.continued_by(newer, run.models.newest().dates.test_until);
                data.with_links(market.links().map_or_else(|| links.clone(), continued))
            }
            (Some(Graph::Sector), _) if is_past => data.with_edges(market.sector_edges(&run.models.sectors)?),
            _ => data,
        })
    }
}

impl Loaded<'_> {
    /// What `replay` gives for each seed, in as many groups as memory needs.
    pub fn for_all_seeds<T>(&self, work: &Work, replay: impl Fn(&Scheduler) -> Result<Vec<T>>) -> Result<Vec<T>> {
        self.for_all_seeds_with(work, None, replay)
    }

    /// Like `for_all_seeds`, with a scheduler that can also permute the features.
    pub fn for_all_seeds_with<T>(
        &self,
        work: &Work,
        permutations: Option<Permutations>,
        replay: impl Fn(&Scheduler) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (weights, mut results) = (&self.learned.weights, Vec::new());
        let options = SchedulerOptions { permutations, ..SchedulerOptions::new(weights.len()) };
        let mut scheduler = Scheduler::with_store(&self.store, &self.data, self.model, work, options)?;
        for group in weights.chunks(scheduler.capacity()) {
            scheduler.start(0, group)?;
            results.extend(replay(&scheduler)?);
        }
        Ok(results)
    }
}
