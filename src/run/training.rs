//! Training runs, in memory or into their directories.

use jiff::civil::Date;
use rayon::prelude::*;

use super::checkpoint::CheckpointFolder;
use super::destination::{Claim, Destination, Existing};
use super::init;
use super::layout::{discard_checkpoint, run_files};
use super::prediction::Prediction;
use super::stored::{self, Origin, Run};
use crate::market::Market;
use crate::schedule::PostVectors;
use crate::train::fit::{Finished, fit};
use crate::train::job::Job;
use crate::train::plan::{OTHER_DAYS, Plan};
use crate::train::progress::NoCheckpoints;
use crate::train::{Config, Event, Training};
use crate::{Error, Gpu, Model, Result};

pub(crate) fn plan<'a>(
    market: &'a Market,
    model: &Model,
    training: &Training,
    report: &mut dyn FnMut(Event),
) -> Result<Plan<'a>> {
    let plan = Plan::new(market, model, training, report)?;
    Ok(Plan { starts: init::starts(&plan.config, &plan.fits)?, ..plan })
}

pub(super) fn train(gpu: &Gpu, plan: Plan, report: &mut dyn FnMut(Event)) -> Result<Run> {
    let (market, unseen, mut checkpoints) = (plan.market, plan.whole.dates.test_from, NoCheckpoints);
    let jobs = vec![Job::new(plan.config.clone(), &mut checkpoints)];
    Ok(create_run(market, unseen, fit(gpu, plan, jobs, report)?.remove(0)?))
}

/// `unseen` is the first test day.
fn create_run(market: &Market, unseen: Date, Finished { config, metrics, models, predictions }: Finished) -> Run {
    let test = predictions.into_par_iter().map(|prediction| Prediction::new(market, prediction, unseen)).collect();
    Run { config, metrics, models, origin: Origin::Memory { test } }
}

pub(super) fn train_in(destination: &Destination, gpu: &Gpu, plan: Plan, report: &mut dyn FnMut(Event)) -> Result<Run> {
    let config = plan.config.clone();
    train_all_in(gpu, plan, &[(destination, &config)], report, |run| run)?.remove(0)
}

/// What a run's directory holds when training starts.
enum Opened<'a> {
    Finished(Box<Run>),
    Unfinished(Claim<'a>, CheckpointFolder),
}

/// Trains a run into each destination, in the same dispatches. Each configuration is resolved, and can train together
/// with that of `plan`. `retain` takes what the caller needs of a run, so that the runs are not all in memory at once.
pub(crate) fn train_all_in<T: Send>(
    gpu: &Gpu,
    plan: Plan,
    runs: &[(&Destination, &Config)],
    report: &mut dyn FnMut(Event),
    retain: impl Fn(Run) -> T + Sync,
) -> Result<Vec<Result<T>>> {
    let (market, unseen) = (plan.market, plan.whole.dates.test_from);
    let open_run = |&(destination, config): &(_, _)| {
        let mut warnings = Vec::new();
        (open(destination, gpu, &plan, config, &mut warnings), warnings)
    };
    let (mut opened, warnings): (Vec<_>, Vec<_>) = runs.par_iter().map(open_run).unzip();
    warnings.iter().flatten().for_each(|warning| report(Event::Changed(warning)));

    let jobs = Vec::from_iter(opened.iter_mut().zip(runs).filter_map(|(opened, &(_, config))| match opened {
        Ok(Opened::Unfinished(_, checkpoints)) => Some(Job::new(config.clone(), checkpoints)),
        _ => None,
    }));
    let mut finished = if jobs.is_empty() { Vec::new() } else { fit(gpu, plan, jobs, report)? }.into_iter();
    gpu.check()?;
    let take_result =
        |opened: &Result<Opened>| matches!(opened, Ok(Opened::Unfinished(..))).then(|| finished.next())?;
    let finished = Vec::from_iter(opened.iter().map(take_result));
    let commit = |(opened, finished): (Result<Opened>, Option<Result<Finished>>)| match opened? {
        Opened::Finished(run) => Ok(retain(*run)),
        Opened::Unfinished(claim, _) => {
            let run = create_run(market, unseen, finished.expect("each unfinished run has a job")?);
            claim.commit(&stored::files(&run, claim.folder)?, &run.config).map(|()| retain(run))
        }
    };
    Ok(opened.into_par_iter().zip(finished).map(commit).collect())
}

/// Locks the directory, and starts or resumes its checkpoint. `warnings` gets what has changed since a resumed run started.
fn open<'a>(
    destination: &'a Destination,
    gpu: &Gpu,
    plan: &Plan,
    config: &Config,
    warnings: &mut Vec<String>,
) -> Result<Opened<'a>> {
    let (claim, folder) = (destination.claim()?, destination.folder());
    let reads_words = PostVectors::for_variant(plan.market, config.model.name)? == PostVectors::Words;
    if destination.existing != Existing::Resume || destination.is_unfinished() {
        claim.check_replaceable(&run_files(config, plan.fits.len(), reads_words), config)?;
    }
    let checkpoints = match destination.existing {
        Existing::Resume if destination.is_unfinished() => {
            CheckpointFolder::resume(&claim, gpu, plan, config, warnings)?
        }
        Existing::Resume if destination.is_finished() => {
            let run = stored::open(folder)?;
            let mut changes = changes(&run, config, &config.fingerprint(plan.market, &plan.whole)?);
            if changes.is_empty() && !run.models.fits.iter().map(|fit| fit.dates).eq(plan.dates()) {
                changes.push(OTHER_DAYS.into());
            }
            if !changes.is_empty() {
                let cause =
                    format!("another run has finished here: {}. Pass `overwrite` to replace it", changes.join("; "));
                return Err(Error::file(folder, cause));
            }
            return discard_checkpoint(folder).map(|()| Opened::Finished(Box::new(run)));
        }
        _ => CheckpointFolder::start(&claim, gpu, plan, config)?,
    };
    Ok(Opened::Unfinished(claim, checkpoints))
}

/// Why a run is not the one of these settings, on the market with this fingerprint.
pub(crate) fn changes(run: &Run, config: &Config, data_fingerprint: &str) -> Vec<String> {
    let mut changes: Vec<_> = run.config.changes(config).iter().map(ToString::to_string).collect();
    if changes.is_empty() && run.models.data_fingerprint != data_fingerprint {
        changes.push("the prices, posts, features or edges have changed".into());
    }
    changes
}
