//! A market, several copies of a model and their optimisers, resident on an adapter.

use super::planner::{Explained, Part};
use super::setup::{self, SchedulerOptions, Setup};
use super::{Observations, Optimiser, PostRows, Rows, Store, Work};
use crate::gpu::{DispatchTiming, Gpu, ModelUniform, Step, StepUniform, TransferStats, Vec4};
use crate::layers::{State, Weights};
use crate::models::{Attention, AttentionByLayer, Model};
use crate::{Error, Result};

/// What the model says of one window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    /// For down and up.
    pub logits: [f32; 2],
    /// The probability of up.
    pub p_up: f32,
}

impl Output {
    /// The up logit minus the down logit, which a loss that ranks trains.
    pub fn score(&self) -> f32 {
        self.logits[1] - self.logits[0]
    }
}

/// The settings that may differ between models that run in the same dispatches.
#[derive(Clone, Copy)]
pub(crate) struct ModelSettings {
    pub seed: u32,
    /// It must clip and average if and only if [`Work::optimiser`] does, and may decay weights only if that does.
    pub optimiser: Optimiser,
    pub dropout: f64,
}

/// Replays recorded steps for several seeds at once. Nothing is uploaded or read back between steps. It keeps its adapter open.
pub struct Scheduler {
    setup: Setup,
    /// Those of the [`Work`] and the [`Model`].
    default_settings: ModelSettings,
    /// By slot.
    models: Vec<ModelUniform>,
    /// The slots that dispatches run.
    active_slots: Vec<usize>,
    epoch_steps: usize,
    steps_taken: usize,
}

impl Scheduler {
    /// Uploads the days that `work` reads and records its steps, with room for as many of `seeds` as fit.
    pub fn new(gpu: &Gpu, data: &dyn Observations, model: &Model, work: &Work, seeds: usize) -> Result<Self> {
        let days = work.input_days(data)?;
        let (posts, features) =
            (PostRows::new(gpu, data, days.clone(), model.name), Rows::of_features(gpu, data, days));
        Self::with_store(&Store { gpu: gpu.clone(), posts, features }, data, model, work, SchedulerOptions::new(seeds))
    }

    /// Like `new`, with post vectors and features that stay on the adapter for the next scheduler. They must cover `work`.
    pub(crate) fn with_store(
        store: &Store,
        data: &dyn Observations,
        model: &Model,
        work: &Work,
        options: SchedulerOptions,
    ) -> Result<Self> {
        Ok(Self {
            setup: setup::build(store, data, model, work, options)?,
            default_settings: ModelSettings { seed: 0, optimiser: work.optimiser, dropout: model.dropout },
            models: Vec::new(),
            active_slots: vec![0],
            epoch_steps: work.train.len(),
            steps_taken: 0,
        })
    }

    /// How many seeds can run together.
    pub fn capacity(&self) -> usize {
        self.setup.engine.slot_count
    }

    /// The bytes that it holds on the adapter.
    pub fn resident_bytes(&self) -> u64 {
        self.setup.resident_bytes
    }

    /// The most dispatches in a training step.
    pub fn dispatches_per_step(&self) -> usize {
        self.count_dispatches(0..self.setup.train.len())
    }

    /// The most dispatches in one of these training steps.
    pub(crate) fn count_dispatches(&self, steps: impl IntoIterator<Item = usize>) -> usize {
        let count = |step| self.get_training_step(step).iter().map(|program| program.dispatch_count()).sum();
        steps.into_iter().map(count).max().unwrap_or(0)
    }

    /// What has been asked of the adapter so far.
    pub fn transfer_stats(&self) -> TransferStats {
        self.setup.engine.stats()
    }

    /// The weights that a seed starts from.
    pub fn initial_weights(&self, seed: u32) -> Weights {
        self.setup.parameters.initial(seed)
    }

    /// Starts over with the initial weights of these consecutive seeds.
    pub fn start_fresh(&mut self, seeds: &[u32]) -> Result<()> {
        let weights: Vec<_> = seeds.iter().map(|&seed| self.initial_weights(seed)).collect();
        self.start(seeds.first().copied().unwrap_or(0), &weights)
    }

    /// Starts over with these weights, for `first_seed` and the seeds after it.
    pub fn start(&mut self, first_seed: u32, weights: &[Weights]) -> Result<()> {
        let seeds = (0..weights.len() as u32).map(|index| first_seed.wrapping_add(index));
        self.start_models(&Vec::from_iter(seeds.map(|seed| ModelSettings { seed, ..self.default_settings })), weights)
    }

    /// Starts over with a model in each of the first slots, all of them active.
    pub(crate) fn start_models(&mut self, settings: &[ModelSettings], weights: &[Weights]) -> Result<()> {
        Error::within("the number of seeds that run together", weights.len(), 1..=self.capacity())?;
        self.setup.parameters.write(&self.setup.engine, weights)?;
        let to_uniform = |(slot, &ModelSettings { seed, optimiser, dropout })| ModelUniform {
            slot,
            seed,
            dropout_rate: dropout as f32,
            ..optimiser.to_uniform()
        };
        (self.models, self.steps_taken) = ((0..).zip(settings).map(to_uniform).collect(), 0);
        self.set_active_slots(Vec::from_iter(0..weights.len()));
        Ok(())
    }

    /// Makes later calls run only these slots, and return results for them. The other slots keep their state.
    pub(crate) fn set_active_slots(&mut self, slots: Vec<usize>) {
        self.setup.engine.select_models(&Vec::from_iter(slots.iter().map(|&slot| self.models[slot])));
        self.active_slots = slots;
    }

    /// The current weights of the `index`-th running seed.
    pub fn weights(&self, index: usize) -> Result<Weights> {
        self.read_slot(index, State::Weights)
    }

    /// Their moving average, or without one the weights themselves. Predictions do not use it until it is passed to
    /// [`Self::start`].
    pub fn averaged_weights(&self, index: usize) -> Result<Weights> {
        self.read_slot(index, State::Averages)
    }

    fn read_slot(&self, slot: usize, state: State) -> Result<Weights> {
        Error::within("the seed's index", slot, 0..=self.models.len().max(1) - 1)?;
        Ok(self.read_state(&[slot], state)?.remove(0))
    }

    pub(crate) fn read_state(&self, slots: &[usize], state: State) -> Result<Vec<Weights>> {
        self.setup.parameters.read(&self.setup.engine, slots, state)
    }

    pub(crate) fn write_state(&self, slot: usize, state: State, values: &Weights) -> Result<()> {
        self.setup.parameters.write_states(&self.setup.engine, slot, &[state], values)
    }

    /// Exchanges the active models' weights with their moving average, on the adapter. Without one it does nothing.
    pub(crate) fn swap_averages(&self) -> Result<()> {
        self.setup.engine.enqueue(&[vec![&self.setup.programs[self.setup.swap]]])
    }

    /// After a start, says how many epochs the models have taken, and how many steps an epoch has.
    pub(crate) fn set_position(&mut self, epochs_taken: usize, epoch_steps: usize) {
        (self.steps_taken, self.epoch_steps) = (epochs_taken * epoch_steps, epoch_steps);
    }

    /// Uploads the features again. No other scheduler may share them.
    pub(crate) fn upload_features(&self, data: &dyn Observations) -> Result<()> {
        self.setup.features.upload(data, &self.setup.engine)
    }

    /// Calls `predict` while one column of the features is permuted by one of [`SchedulerOptions::permutations`]. No other
    /// scheduler may share them.
    pub(crate) fn with_permuted_feature<T>(
        &self,
        column: usize,
        permutation: usize,
        predict: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Setup { engine, programs, permutations, .. } = &self.setup;
        let [permute, restore] = permutations[permutation].map(|program| [vec![&programs[program]]]);
        engine.write_step_uniforms([StepUniform { column: column as u32, ..StepUniform::default() }]);
        engine.enqueue(&permute)?;
        let result = predict()?;
        engine.enqueue(&restore).map(|()| result)
    }

    /// Takes the training steps in `order`, no more than there are steps, and tells `progress` how many are done.
    pub fn train(&mut self, order: &[usize], progress: &mut dyn FnMut(usize)) -> Result<()> {
        Error::within("the number of steps in an epoch", order.len(), 0..=self.setup.train.len())?;
        order.iter().try_for_each(|&step| self.check_step(step))?;
        self.write_step_uniforms(order.len());
        self.setup.engine.replay(&Vec::from_iter(order.iter().map(|&step| self.get_training_step(step))), progress)?;
        self.steps_taken += order.len();
        Ok(())
    }

    fn write_step_uniforms(&self, count: usize) {
        let to_uniform = |taken: usize| StepUniform {
            step: taken as u32 + 1,
            epoch: (taken / self.epoch_steps) as u32,
            ..StepUniform::default()
        };
        self.setup.engine.write_step_uniforms((self.steps_taken..self.steps_taken + count).map(to_uniform));
    }

    /// For each running seed, the loss that each training step had when it last ran.
    pub fn losses(&self) -> Result<Vec<Vec<f64>>> {
        self.read_losses(&Vec::from_iter(0..self.setup.train.len()))
    }

    /// Like `losses`, for these steps.
    pub(crate) fn read_losses(&self, steps: &[usize]) -> Result<Vec<Vec<f64>>> {
        let steps = Vec::from_iter(steps.iter().map(|&step| &self.setup.train[step]));
        let tensors = Vec::from_iter(steps.iter().copied().flatten().map(|part| part.results));
        self.setup.engine.map_slots(&tensors, &self.active_slots, |_, results| {
            let mut losses = results.iter().map(|rows| rows.iter().map(|row| f64::from(row[3])).sum::<f64>());
            steps.iter().map(|parts| losses.by_ref().take(parts.len()).sum()).collect()
        })
    }

    /// For each running seed, the gradient of a training step, which is not taken.
    pub fn gradients(&self, step: usize) -> Result<Vec<Weights>> {
        self.check_step(step)?;
        let Setup { engine, parameters, train, .. } = &self.setup;
        self.write_step_uniforms(1);
        engine.replay(&[self.get_programs(&train[step])], &mut |_| {})?;
        self.active_slots.iter().map(|&slot| parameters.take_gradients(engine, slot)).collect()
    }

    /// For each running seed, an output for each window of one of [`Work::predict`]'s sets, in order.
    pub fn predict(&self, set: usize) -> Result<Vec<Vec<Output>>> {
        self.map_predictions(&[set], |_, outputs| outputs)
    }

    /// Predicts these sets, and calls `process` on all cores with each active slot and its outputs for all of them.
    pub(crate) fn map_predictions<T: Send>(
        &self,
        sets: &[usize],
        process: impl Fn(usize, Vec<Output>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let sets = sets.iter().map(|&set| self.get_set(set)).collect::<Result<Vec<_>>>()?;
        self.map_outputs(&Vec::from_iter(sets.into_iter().flatten()), process)
    }

    fn map_outputs<T: Send>(
        &self,
        parts: &[&Part],
        process: impl Fn(usize, Vec<Output>) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.setup.engine.replay(&[self.get_programs(parts.iter().copied())], &mut |_| {})?;
        let tensors = Vec::from_iter(parts.iter().map(|part| part.results));
        self.setup.engine.map_slots(&tensors, &self.active_slots, |slot, results| {
            let mut outputs = Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum());
            let to_output = |[down, up, p_up, _]: Vec4| Output { logits: [down, up], p_up };
            for (part, results) in parts.iter().zip(results) {
                outputs.extend(part.rows.iter().map(|&row| to_output(results[row as usize])));
            }
            process(slot, outputs)
        })
    }

    /// For each running seed, the output and attention of each window of [`Work::explain`], in order.
    pub fn explain(&self) -> Result<Vec<Vec<(Output, Attention)>>> {
        let Setup { engine, explain, graph, .. } = &self.setup;
        let explain_slot = |(slot, outputs): (usize, Vec<Output>)| {
            let mut attention = Vec::new();
            for part in explain {
                let Some(Explained { batch, attention: layers, vectors: (vectors, offsets) }) =
                    part.explained.as_deref()
                else {
                    continue;
                };
                let mut weights = AttentionByLayer::default();
                for layer in layers {
                    weights.add(layer, &engine.read(&[layer.tensor], slot)?);
                }
                let rows = engine.read(&[*vectors], slot)?;
                attention.extend(part.rows.iter().map(|&row| {
                    let floats = rows[row as usize * vectors.width..].as_flattened();
                    let vector = offsets.iter().map(|&offset| floats[offset]).collect();
                    Attention { vector, ..weights.attention(batch, graph, row as usize) }
                }));
            }
            Ok(outputs.into_iter().zip(attention).collect())
        };
        let outputs = self.map_outputs(&Vec::from_iter(explain), |slot, outputs| (slot, outputs))?;
        outputs.into_iter().map(explain_slot).collect()
    }

    /// Takes every training step in turn, and times each dispatch.
    pub fn time_training(&mut self) -> Result<Vec<DispatchTiming>> {
        let steps = 0..self.setup.train.len();
        self.write_step_uniforms(steps.len());
        self.steps_taken += steps.len();
        self.setup.engine.time(&Vec::from_iter(steps.map(|step| self.get_training_step(step))))
    }

    /// Times each dispatch of a prediction.
    pub fn time_prediction(&self, set: usize) -> Result<Vec<DispatchTiming>> {
        self.setup.engine.time(&[self.get_programs(self.get_set(set)?)])
    }

    fn get_set(&self, set: usize) -> Result<&[Part]> {
        Ok(self.setup.predict.get(set).ok_or_else(|| Error::Setting(format!("there is no set {set} to predict")))?)
    }

    fn check_step(&self, step: usize) -> Result<()> {
        let exists = step < self.setup.train.len();
        if exists { Ok(()) } else { Err(Error::Setting(format!("there is no training step {step}"))) }
    }

    fn get_programs<'a>(&self, parts: impl IntoIterator<Item = &'a Part>) -> Step<'_> {
        parts.into_iter().map(|part| &self.setup.programs[part.program]).collect()
    }

    fn get_training_step(&self, step: usize) -> Step<'_> {
        let mut programs = self.get_programs(&self.setup.train[step]);
        programs.push(&self.setup.programs[self.setup.adam]);
        programs
    }
}
