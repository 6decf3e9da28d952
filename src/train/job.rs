//! One of several runs that train in the same dispatches.

use super::config::Config;
use super::progress::Checkpoints;
use super::training::Training;
use crate::schedule::{ModelSettings, Optimiser};
use crate::{Error, Model};

pub(crate) struct Job<'a> {
    pub config: Config,
    pub checkpoints: &'a mut dyn Checkpoints,
    /// Set once the job has failed. The other jobs go on.
    pub error: Option<Error>,
}

impl<'a> Job<'a> {
    pub fn new(config: Config, checkpoints: &'a mut dyn Checkpoints) -> Self {
        Self { config, checkpoints, error: None }
    }

    pub(super) fn optimiser(&self) -> Optimiser {
        self.config.training.optimiser(self.config.model.name)
    }

    pub(super) fn get_model_settings(&self, seed: u32) -> ModelSettings {
        ModelSettings { seed, optimiser: self.optimiser(), dropout: self.config.model.dropout }
    }
}

/// Whether two runs record the same steps. They may differ in the values of each model's uniform, and in the settings
/// that only the host reads.
pub(crate) fn can_train_together(first: &Config, second: &Config) -> bool {
    let get_switches = |Config { model, training, .. }: &Config| {
        let optimiser = training.optimiser(model.name);
        (optimiser.averages(), optimiser.clip_norm > 0.0)
    };
    let Training { seed, epochs, stop_on, patience, average, .. } = first.training;
    let Training { learning_rate, learning_rate_decay, weight_decay, clip_norm, average_steps, .. } = first.training;
    let training = Training {
        seed,
        epochs,
        stop_on,
        patience,
        average,
        learning_rate,
        learning_rate_decay,
        weight_decay,
        clip_norm,
        average_steps,
        ..second.training.clone()
    };
    let model = Model { dropout: first.model.dropout, ..second.model.clone() };
    get_switches(first) == get_switches(second) && *first == Config { model, training, ..second.clone() }
}
