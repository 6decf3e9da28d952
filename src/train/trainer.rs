//! The loop over epochs, with early stopping on validation days.

use std::time::Instant;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::event::Event;
use super::job::Job;
use super::metrics::Epoch;
use super::outcomes::{Outcomes, mean_ic};
use super::progress::{Progress, not_finite};
use super::steps::FoldSteps;
use super::training::Training;
use crate::layers::State;
use crate::models::WORD_VECTORS;
use crate::schedule::{Output, Scheduler};
use crate::text::WordVectors;
use crate::{Error, Interrupt, Result, Weights};

/// One seed of one job. Its index in its group is its slot in the scheduler.
pub(super) struct ModelState {
    pub job: usize,
    pub progress: Progress,
}

pub(super) struct Trainer<'a, 'jobs> {
    pub scheduler: &'a mut Scheduler,
    pub jobs: &'a mut [Job<'jobs>],
    pub valid: &'a Outcomes,
    pub steps: &'a FoldSteps<usize>,
    pub initial: &'a [Weights],
    pub word_vectors: Option<&'a WordVectors>,
    pub interrupt: &'a Interrupt,
}

impl Trainer<'_, '_> {
    fn get_training(&self, model: &ModelState) -> &Training {
        &self.jobs[model.job].config.training
    }

    fn is_running(&self, model: &ModelState) -> bool {
        self.jobs[model.job].error.is_none() && model.progress.is_running(self.get_training(model))
    }

    fn get_running_slots(&self, models: &[ModelState]) -> Vec<usize> {
        (0..models.len()).filter(|&slot| self.is_running(&models[slot])).collect()
    }

    /// The number of epochs that the first running model has taken.
    fn count_epochs_taken(&self, models: &[ModelState]) -> Option<usize> {
        models.iter().find(|model| self.is_running(model)).map(|model| model.progress.epochs.len())
    }

    /// How many of the first models fit the adapter, and would take the same epoch next.
    pub fn count_group(&self, models: &[ModelState]) -> usize {
        let taken = self.count_epochs_taken(models);
        let is_in_step = |model: &&ModelState| !self.is_running(model) || Some(model.progress.epochs.len()) == taken;
        models.iter().take(self.scheduler.capacity()).take_while(is_in_step).count()
    }

    /// A word that has no pretrained vector keeps its random one.
    fn create_initial_weights(&self, model: &ModelState) -> Weights {
        let seed = model.progress.seed;
        if !self.initial.is_empty() {
            return self.initial[(seed - self.get_training(model).seed) as usize % self.initial.len()].clone();
        }
        let mut weights = self.scheduler.initial_weights(seed);
        if let Some((table, WordVectors { width, vectors })) = weights.get_mut(WORD_VECTORS).zip(self.word_vectors) {
            for (&word, vector) in vectors {
                table.values[word as usize * width..][..*width].copy_from_slice(vector);
            }
        }
        weights
    }

    /// Gives the adapter each model's state after `epochs_taken` epochs.
    fn start(&mut self, models: &mut [ModelState], epochs_taken: usize) -> Result<()> {
        let get_latest = |model: &ModelState| match &model.progress {
            Progress { epochs, .. } if epochs.is_empty() => self.create_initial_weights(model),
            Progress { recent, best, .. } => recent.front().unwrap_or(best).clone(),
        };
        let settings = models.iter().map(|model| self.jobs[model.job].get_model_settings(model.progress.seed));
        let (settings, weights) = (Vec::from_iter(settings), Vec::from_iter(models.iter().map(get_latest)));
        self.scheduler.start_models(&settings, &weights)?;
        for slot in self.get_running_slots(models) {
            // `start_models` has been given the moving average, if there is one.
            let states = Progress::OPTIMISER.iter().zip(std::mem::take(&mut models[slot].progress.optimiser));
            for (&(_, state), values) in states.filter(|(_, values)| !values.is_empty()) {
                self.scheduler.write_state(slot, state, &values)?;
            }
        }
        self.scheduler.set_position(epochs_taken, self.steps.train.len());
        Ok(())
    }

    /// Trains the models until the last has stopped. One that has stopped takes no part in later dispatches.
    pub fn train_together(&mut self, models: &mut [ModelState], report: &mut dyn FnMut(Event)) -> Result<()> {
        if let Some(epochs_taken) = self.count_epochs_taken(models) {
            if self.jobs.len() == 1 {
                report(Event::Seeds { first: models[0].progress.seed, count: models.len() });
            }
            self.start(models, epochs_taken)?;
            if epochs_taken > 0 {
                report(Event::Resumed { epochs: epochs_taken });
            }
        }
        while let Some(epoch) = self.count_epochs_taken(models).map(|taken| taken + 1) {
            let (slots, steps) = (self.get_running_slots(models), self.steps.train.len());
            let order = shuffle_steps(&self.steps.train, self.get_training(&models[0]).shuffle_seed, epoch);
            self.scheduler.set_active_slots(slots.clone());
            let started = Instant::now();
            self.scheduler.train(&order, &mut |done| report(Event::Steps { epoch, done, steps }))?;
            let seconds = started.elapsed().as_secs_f64();

            let results = self.score_epoch(models, &slots, epoch, seconds)?;
            self.save_checkpoints_if_due(models)?;
            if !results.is_empty() {
                report(Event::Epoch { epoch, results: &results, seconds });
            }
            if self.interrupt.take_stop() {
                for slot in self.get_running_slots(models) {
                    (models[slot].progress.stopped, models[slot].progress.saved) = (true, 0);
                }
                self.save_checkpoints_if_due(models)?;
            }
        }
        Ok(())
    }

    /// Records the epoch that the models in `slots` have just taken. A model that has diverged fails its job.
    fn score_epoch(
        &mut self,
        models: &mut [ModelState],
        slots: &[usize],
        epoch: usize,
        seconds: f64,
    ) -> Result<Vec<Epoch>> {
        let (scheduler, steps) = (&self.scheduler, &self.steps.train);
        let (weights, losses) = (scheduler.read_state(slots, State::Averages)?, scheduler.read_losses(steps)?);
        let losses = losses.iter().map(|losses| losses.iter().sum::<f64>() / steps.len() as f64);
        let mut trained = Vec::from_iter(slots.iter().copied().zip(weights).zip(losses));
        for ((slot, weights), loss) in &trained {
            if let Some(what) =
                if loss.is_finite() { not_finite(weights).map(String::as_str) } else { Some("the loss") }
            {
                self.jobs[models[*slot].job].error.get_or_insert(Error::Setting(format!(
                    "{what} of seed {} is not a number in epoch {epoch}: lower `learning_rate`, or scale the embeddings down",
                    models[*slot].progress.seed
                )));
            }
        }
        trained.retain(|((slot, _), _)| self.is_running(&models[*slot]));
        if trained.is_empty() {
            return Ok(Vec::new());
        }

        self.scheduler.set_active_slots(trained.iter().map(|((slot, _), _)| *slot).collect());
        let (valid, loss) = (self.valid, self.get_training(&models[0]).loss);
        let score = |_, outputs: Vec<Output>| Epoch {
            loss: 0.0,
            valid: valid.scores(outputs.iter().map(|output| output.p_up)),
            valid_loss: valid.loss(loss, &outputs),
            valid_rank_ic: mean_ic(valid.daily_rank_ic(|window| outputs[window].score())),
        };
        self.scheduler.swap_averages()?;
        let mut results = self.scheduler.map_predictions(&self.steps.valid, score)?;
        self.scheduler.swap_averages()?;
        for (result, ((slot, weights), loss)) in results.iter_mut().zip(trained) {
            let ModelState { job, progress } = &mut models[slot];
            result.loss = loss;
            progress.record(*result, seconds, weights, &self.jobs[*job].config.training);
        }
        Ok(results)
    }

    /// Writes the checkpoint of each job for which one is due, or of all jobs once all models have stopped.
    fn save_checkpoints_if_due(&mut self, models: &mut [ModelState]) -> Result<()> {
        let have_all_stopped = self.count_epochs_taken(models).is_none();
        let is_due = |job: &Job| job.error.is_none() && (have_all_stopped || job.checkpoints.is_due());
        let is_due = Vec::from_iter(self.jobs.iter().map(is_due));
        let needs_optimiser = |&slot: &usize| {
            let ModelState { job, progress } = &models[slot];
            is_due[*job]
                && progress.saved < progress.epochs.len()
                && progress.wants_more(&self.jobs[*job].config.training)
        };
        let slots = Vec::from_iter((0..models.len()).filter(needs_optimiser));
        for (_, state) in Progress::OPTIMISER {
            let is_needed = self.jobs[0].optimiser().averages() || state != State::Weights;
            let values = self.scheduler.read_state(if is_needed { &slots } else { &[] }, state)?;
            slots.iter().zip(values).for_each(|(&slot, values)| models[slot].progress.optimiser.push(values));
        }

        let mut seeds_by_job = Vec::from_iter(self.jobs.iter().map(|_| Vec::new()));
        for model in models.iter_mut().filter(|model| is_due[model.job]) {
            seeds_by_job[model.job].push(&mut model.progress);
        }
        self.jobs.par_iter_mut().zip(seeds_by_job).filter(|(_, seeds)| !seeds.is_empty()).for_each(
            |(job, mut seeds)| {
                job.error = job.checkpoints.save(&mut seeds).err();
                seeds.iter_mut().for_each(|seed| seed.optimiser.clear());
            },
        );
        Ok(())
    }
}

/// The order does not depend on a model's seed, so that a seed trains to the same bits alone as beside others.
fn shuffle_steps(steps: &[usize], shuffle_seed: u32, epoch: usize) -> Vec<usize> {
    let mut order = steps.to_vec();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(u64::from(shuffle_seed) << 32 | epoch as u64));
    order
}
