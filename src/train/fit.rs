//! Fitting the models of one or more runs, fold by fold, over one resident market. Each fold sees only its own past.

use std::time::Instant;

use rayon::prelude::*;

use super::config::Config;
use super::event::Event;
use super::fitted::{Fit, Learned, Models};
use super::fold::FoldTrainer;
use super::inputs::{Inputs, Reuse, read_words};
use super::job::Job;
use super::metrics::{Metrics, Trained};
use super::plan::Plan;
use super::steps::{FoldSteps, SharedSteps};
use super::usual::{posts_per_window, present_stocks, usual_ages};
use crate::market::{Graph, IndexedPrediction, Links, Market, Splits};
use crate::schedule::{
    Observed, Optimiser, PostVectors, Scheduler, SchedulerOptions, Store, Work, compute_load, get_slice_counts,
};
use crate::text::{Vocabulary, WordVectors};
use crate::{Gpu, Result};

/// All that fitting gives.
pub(crate) struct Finished {
    pub config: Config,
    pub metrics: Metrics,
    pub models: Models,
    /// For the test days of all folds.
    pub predictions: Vec<IndexedPrediction>,
}

/// One job's models so far: one for each fold, and then the final one.
#[derive(Default)]
struct JobResults {
    fits: Vec<Fit>,
    learned: Vec<Learned>,
    scored: Vec<Trained>,
}

/// Consecutive folds that share a scheduler, and the inputs that they have in common.
struct FoldGroup {
    scheduler: Scheduler,
    work: Work,
    steps: Vec<FoldSteps<usize>>,
    relation_kinds: Vec<String>,
    links: Option<Links>,
    vocabulary: Option<Vocabulary>,
    word_vectors: Option<WordVectors>,
}

/// Trains the jobs in the same dispatches. They [can train together](super::job::can_train_together) with `plan.config`.
/// An error of one job is returned in its place, and an error that concerns them all for the whole call.
pub(crate) fn fit(
    gpu: &Gpu,
    mut plan: Plan,
    mut jobs: Vec<Job>,
    report: &mut dyn FnMut(Event),
) -> Result<Vec<Result<Finished>>> {
    let (market, name, targets) = (plan.market, plan.config.model.name, plan.targets());
    let (encoder_fingerprint, encoder) = (plan.encoder_fingerprint(), plan.encoder.take());
    let vectors = match &encoder {
        Some(encoder) => PostVectors::Sentences(encoder.width()),
        None => PostVectors::for_variant(market, name)?,
    };
    // Tomorrow's windows come along, so that predicting from a resident market has nothing to upload.
    let targets = targets.start..targets.end + usize::from(targets.end == market.dates().len());
    let inputs = Inputs { model: &plan.config.model, vectors, encoder: encoder.as_ref(), reuse: Reuse::Training };
    let (mut data, store) = inputs.load(gpu, market, market.price_scale(plan.whole.train.clone()), targets, report)?;
    drop(encoder);

    let started = Instant::now();
    let mut results = Vec::from_iter(jobs.iter().map(|_| JobResults::default()));
    let mut fit = 0;
    while fit < plan.fits.len() && jobs.iter().any(|job| job.error.is_none()) {
        announce_fold(&plan, fit, report);
        let mut group;
        (data, group) = build_fold_group(data, &store, &mut plan, fit, &jobs, report)?;
        for (index, steps) in std::mem::take(&mut group.steps).iter().enumerate() {
            let (splits, start) = (&plan.fits[fit], plan.starts.get(fit));
            let scale = plan.get_scale(fit);
            data = data.with_scale(scale).with_splits(plan.get_purging_splits(fit));
            if index > 0 {
                announce_fold(&plan, fit, report);
                // Only the papers' three features depend on the scale.
                data.features().map_or_else(|| group.scheduler.upload_features(&data), |_| Ok(()))?;
            }
            let last_folds = Vec::from_iter(results.iter().map(|job| job.scored.last().filter(|_| fit == plan.folds)));
            let trainer = FoldTrainer {
                market,
                data: &data,
                fit,
                work: &group.work,
                steps,
                initial: start.map_or(&[][..], |start| &start.learned.weights),
                word_vectors: group.word_vectors.as_ref(),
                last_folds: &last_folds,
                interrupt: &gpu.interrupt,
            };
            let trained = trainer.train(&mut group.scheduler, &mut jobs, report)?;
            let description = Fit {
                dates: splits.dates,
                history: splits.train.end,
                stocks: present_stocks(market, splits.train.end - 1),
                feature_ages: usual_ages(market, &plan.config.model.features, splits.train.clone())?,
                posts_per_window: posts_per_window(market, splits.train.clone()),
                relation_kinds: group.relation_kinds.clone(),
                calibration: None,
            };
            for (results, (weights, trained)) in
                results.iter_mut().zip(trained).filter_map(|(job, new)| Some((job, new?)))
            {
                let (vocabulary, links) = (group.vocabulary.clone(), group.links.clone());
                results.fits.push(Fit { calibration: trained.calibration.clone(), ..description.clone() });
                results.learned.push(Learned { weights, scale, vocabulary, links });
                results.scored.push(trained);
            }
            fit += 1;
        }
    }

    let (seconds, adapter) = (started.elapsed().as_secs_f64(), gpu.adapter().to_string());
    let undated_edges = if name.reads_graph() { market.undated_edges() } else { 0 };
    let sectors = if *market.graph() == Graph::Sector { market.sectors() } else { Default::default() };
    let (whole, folds, word_width) = (&plan.whole, plan.folds, plan.config.model.stocknet.word_width);
    let finish = |(Job { mut config, error, .. }, JobResults { fits, learned, scored })| {
        error.map_or(Ok(()), Err)?;
        config.model.stocknet.word_width = word_width;
        let (scored, data_fingerprint) = (&scored[..folds], config.fingerprint(market, whole)?);
        let (encoder_fingerprint, sectors) = (encoder_fingerprint.clone(), sectors.clone());
        Ok(Finished {
            config,
            metrics: Metrics { undated_edges, ..Metrics::new(scored, seconds, adapter.clone()) },
            models: Models { fits, learned, vectors, encoder_fingerprint, sectors, data_fingerprint },
            predictions: scored.iter().flat_map(|fold| fold.predictions.iter().copied()).collect(),
        })
    };
    Ok(jobs.into_par_iter().zip(results).map(finish).collect())
}

fn announce_fold(plan: &Plan, fit: usize, report: &mut dyn FnMut(Event)) {
    let dates = plan.fits[fit].dates;
    if fit == plan.folds {
        report(Event::Final(dates));
    } else if plan.config.training.retrain_every.is_some() {
        report(Event::Fold { fold: fit + 1, folds: plan.folds, dates });
    }
}

/// Records the steps of the fold `first`, and of as many later ones as train to the same bits in its scheduler.
fn build_fold_group<'a>(
    mut data: Observed<'a>,
    store: &Store,
    plan: &mut Plan,
    first: usize,
    jobs: &[Job],
    report: &mut dyn FnMut(Event),
) -> Result<(Observed<'a>, FoldGroup)> {
    let (market, splits, relation_kinds): (&Market, _, _) =
        (plan.market, plan.fits[first].clone(), plan.get_relation_kinds(first));
    data = data.with_scale(plan.get_scale(first)).with_relation_kinds(relation_kinds.clone());
    let (mut links, mut vocabulary, mut word_vectors) = (market.links().cloned(), None, None);
    let has_fold_edges = *market.graph() == Graph::Correlation;
    if has_fold_edges {
        let edges = market.correlated(splits.train.clone());
        links = Some(Links::of(market, &edges));
        data = data.with_edges(edges);
    }
    if data.post_vectors() == PostVectors::Words {
        let (words, pretrained) = match plan.starts.get(first).and_then(|start| start.learned.vocabulary.clone()) {
            Some(words) => (words, None),
            None => read_words(market, splits.train.clone(), &mut plan.config.model, report)?,
        };
        data = data.with_words(splits.train.start..splits.test.end, &words, plan.config.model.stocknet.max_words)?;
        (vocabulary, word_vectors) = (Some(words), pretrained);
    }

    let Config { model, training, .. } = &plan.config;
    let end = if has_fold_edges || vocabulary.is_some() { first + 1 } else { plan.fits.len() };
    let (mut shared, mut steps, mut first_load) = (SharedSteps::default(), Vec::new(), None);
    for fit in first..end {
        data = data.with_splits(plan.get_purging_splits(fit));
        let fold = FoldSteps::new(market, &data, &plan.config, &plan.fits[fit], fit == plan.folds);
        let load = compute_load(&data, &fold.train, training.loss);
        let has_same_sums =
            |other| get_slice_counts(&store.gpu, model, other) == get_slice_counts(&store.gpu, model, load);
        let can_share = |other| {
            plan.get_relation_kinds(fit) == relation_kinds && has_same_sums(other) && shared.has_room_for(&fold)
        };
        if !first_load.is_none_or(can_share) {
            break;
        }
        first_load.get_or_insert(load);
        steps.push(shared.add(fold));
    }

    // A fold's steps hold only windows that it does not purge, so they are recorded with nothing purged.
    data = data.with_splits(Splits { train: 0..0, valid: 0..0, test: 0..0, ..splits });
    let weight_decay = jobs.iter().map(|job| job.optimiser().weight_decay).fold(0.0, f64::max);
    let work = shared.into_work(&plan.config, Optimiser { weight_decay, ..training.optimiser(model.name) });
    let options = SchedulerOptions { load: first_load, ..SchedulerOptions::new(jobs.len() * training.seeds) };
    let scheduler = Scheduler::with_store(store, &data, model, &work, options)?;
    Ok((data, FoldGroup { scheduler, work, steps, relation_kinds, links, vocabulary, word_vectors }))
}
