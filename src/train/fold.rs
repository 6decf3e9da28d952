//! Training one fold of each job, and predicting its test days.

use std::sync::Arc;

use rayon::prelude::*;

use super::calibration::{Calibration, ensemble};
use super::event::Event;
use super::job::Job;
use super::metrics::{SeedMetrics, Trained};
use super::outcomes::{Outcomes, mean_ic};
use super::progress::Progress;
use super::steps::FoldSteps;
use super::trainer::{ModelState, Trainer};
use crate::market::{Labels, Market};
use crate::numbers::median;
use crate::schedule::{Observations, Output, Scheduler, Work};
use crate::text::WordVectors;
use crate::{Interrupt, Result, Weights};

/// Each seed's best weights, and the fold's results.
pub(super) type FoldResult = (Vec<Weights>, Trained);

pub(super) struct FoldTrainer<'a> {
    pub market: &'a Market,
    /// With the fold's splits.
    pub data: &'a dyn Observations,
    /// Counts the run's models from 0.
    pub fit: usize,
    /// That of the scheduler, which `steps` index.
    pub work: &'a Work,
    pub steps: &'a FoldSteps<usize>,
    /// The weights that the seeds start from, in turn. With none they start at random.
    pub initial: &'a [Weights],
    pub word_vectors: Option<&'a WordVectors>,
    /// For a final model, each job's last fold, which sets each seed's epochs and the calibration.
    pub last_folds: &'a [Option<&'a Trained>],
    pub interrupt: &'a Interrupt,
}

/// One job's seeds after training, and their outputs.
#[derive(Default)]
struct TrainedSeeds {
    seeds: Vec<Progress>,
    valid: Vec<Vec<Output>>,
    test: Vec<Vec<Output>>,
}

/// What a calibration is fitted to: whether each validation window rose, and the fraction that rose on all days so far.
struct Directions {
    valid: Vec<Option<bool>>,
    up_fraction: f64,
}

impl FoldTrainer<'_> {
    /// Returns a result for each job, or `None` if the job has failed.
    pub fn train(
        &self,
        scheduler: &mut Scheduler,
        jobs: &mut [Job],
        report: &mut dyn FnMut(Event),
    ) -> Result<Vec<Option<FoldResult>>> {
        let Self { data, work, steps, initial, word_vectors, interrupt, .. } = *self;
        let mut waiting =
            Vec::from_iter(jobs.iter_mut().enumerate().flat_map(|(index, job)| self.load_seeds(index, job)));
        let [valid, test] = [&steps.valid, &steps.test].map(|sets| {
            Arc::new(Outcomes::new(data, Vec::from_iter(sets.iter().map(|&set| &work.predict[set][0][..])).concat()))
        });
        let mut trained = Vec::from_iter(jobs.iter().map(|_| TrainedSeeds::default()));
        let mut trainer = Trainer { scheduler, jobs, valid: &valid, steps, initial, word_vectors, interrupt };
        while !waiting.is_empty() {
            let mut group: Vec<_> = waiting.drain(..trainer.count_group(&waiting)).collect();
            trainer.train_together(&mut group, report)?;
            group.retain(|model| trainer.jobs[model.job].error.is_none());
            if group.is_empty() {
                continue;
            }
            trainer.scheduler.start(0, &Vec::from_iter(group.iter().map(|model| model.progress.best.clone())))?;
            let predict = |sets| trainer.scheduler.map_predictions(sets, |_, outputs| outputs);
            for ((model, valid), test) in group.into_iter().zip(predict(&steps.valid)?).zip(predict(&steps.test)?) {
                trained[model.job].seeds.push(model.progress);
                trained[model.job].valid.push(valid);
                trained[model.job].test.push(test);
            }
        }

        let is_final = self.last_folds.iter().any(Option::is_some);
        let directions = (work.loss.ranks() && !is_final).then(|| self.compute_directions(&valid));
        let dispatches_per_step = scheduler.count_dispatches(steps.train.iter().copied());
        let finish = |((job, trained), last_fold): ((&mut Job, TrainedSeeds), &Option<&Trained>)| {
            job.error.is_none().then_some(())?;
            let calibration = match last_fold.and_then(|fold| fold.calibration.as_ref()) {
                Some(earlier) => Some(earlier.for_seeds(&trained.valid)),
                None => directions.as_ref().map(|up| Calibration::fit(&trained.valid, &up.valid, up.up_fraction)),
            };
            let scored = score_seeds(self.market, trained, calibration, [&valid, &test], dispatches_per_step);
            scored.map_err(|error| job.error = Some(error)).ok()
        };
        Ok(jobs.par_iter_mut().zip(trained).zip(self.last_folds).map(finish).collect())
    }

    /// The job's seeds, from their checkpoints if they have any. A job that has failed has none.
    fn load_seeds(&self, job_index: usize, job: &mut Job) -> Vec<ModelState> {
        if job.error.is_some() {
            return Vec::new();
        }
        job.checkpoints.start_model(self.fit);
        let training = &job.config.training;
        let load = |(index, seed): (usize, u32)| {
            let fixed = self.last_folds[job_index].map(|fold| fold.seeds[index].best_epoch);
            let progress = job.checkpoints.load(Progress { seed, fixed, ..Progress::default() }, training.epochs)?;
            Ok(ModelState { job: job_index, progress })
        };
        let seeds: Result<_> = training.all_seeds().into_iter().enumerate().map(load).collect();
        seeds.map_err(|error| job.error = Some(error)).unwrap_or_default()
    }

    /// A window rose if its forward return is above zero, or with relative labels above its day's median.
    fn compute_directions(&self, valid: &Outcomes) -> Directions {
        let is_relative = self.market.rules().labels == Labels::Relative;
        let rose = |change: Option<f64>| change.filter(|&change| change != 0.0).map(|change| change > 0.0);
        let of_day = |day: std::ops::Range<usize>| {
            let returns = &valid.returns[day];
            let centre = if is_relative { median(returns.iter().flatten().copied().collect()) } else { 0.0 };
            returns.iter().map(move |change| rose(change.map(|change| change - centre)))
        };
        let valid: Vec<_> = valid.by_day().into_iter().flat_map(of_day).collect();
        let add = |(up, all): (usize, usize), is_up: bool| (up + usize::from(is_up), all + 1);
        let count_step = |&step: &usize| {
            self.work.train[step].iter().filter_map(|&window| rose(self.data.forward_return(window))).fold((0, 0), add)
        };
        let earlier = self.steps.train.par_iter().filter(|_| !is_relative).map(count_step);
        let (up, all) =
            valid.iter().flatten().copied().fold(earlier.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1)), add);
        Directions { valid, up_fraction: up as f64 / all.max(1) as f64 }
    }
}

fn score_seeds(
    market: &Market,
    trained: TrainedSeeds,
    calibration: Option<Calibration>,
    [valid, test]: [&Arc<Outcomes>; 2],
    dispatches_per_step: usize,
) -> Result<(Vec<Weights>, Trained)> {
    let score_seed = |(index, seed): (usize, &Progress)| {
        let calibration = calibration.as_ref().map(|calibration| calibration.of_seed(index));
        let estimate = |outputs: &[Vec<Output>]| ensemble(&outputs[index..=index], calibration.as_ref());
        let (on_valid, on_test) = (estimate(&trained.valid)?, estimate(&trained.test)?);
        let metrics = SeedMetrics {
            fold: 1,
            seed: seed.seed,
            best_epoch: seed.best_epoch,
            valid: valid.scores(on_valid.iter().map(|estimate| estimate.p_up)),
            test: test.scores(on_test.iter().map(|estimate| estimate.p_up)),
            valid_rank_ic: mean_ic(valid.daily_rank_ic(|window| on_valid[window].score)),
            epochs: seed.epochs.clone(),
        };
        Ok((metrics, on_test))
    };
    let (seeds, by_seed) =
        trained.seeds.par_iter().enumerate().map(score_seed).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let estimates = ensemble(&trained.test, calibration.as_ref())?;
    let predictions =
        test.windows.iter().zip(estimates).map(|(&window, estimate)| estimate.at(market, window)).collect();
    let epoch_seconds = trained.seeds.iter().flat_map(|seed| seed.seconds.clone()).collect();
    let weights = trained.seeds.into_iter().map(|seed| seed.best).collect();
    Ok((
        weights,
        Trained { seeds, predictions, test: test.clone(), by_seed, calibration, epoch_seconds, dispatches_per_step },
    ))
}
