//! Starting from another run's weights.

use std::path::Path;

use super::stored::{self, Run};
use crate::market::Splits;
use crate::numbers::mean;
use crate::train::fitted::Start;
use crate::train::{Config, Training};
use crate::{Error, Result};

pub(super) fn refit_config(folder: &Path) -> Result<Config> {
    let Run { mut config, metrics, .. } = stored::open(folder)?;
    let (done, before) = (mean(metrics.seeds.iter().map(|seed| seed.best_epoch as f64)), &config.training);
    let learning_rate =
        before.learning_rate.map(|rate| (rate * (1.0 - before.learning_rate_decay).powf(done)).max(1e-9));
    let init = Some(folder.to_owned());
    config.training = Training { init, epochs: 1, learning_rate, retrain_every: None, ..config.training };
    config.rules.test_until = None;
    Ok(config)
}

/// For each of the `fits`, the newest model of the other run that has seen none of its validation or test days.
pub(super) fn starts(config: &Config, fits: &[Splits]) -> Result<Vec<Start>> {
    let Some(folder) = &config.training.init else { return Ok(Vec::new()) };
    let run = stored::open(folder)?;
    let shaping = [
        "name",
        "hidden",
        "heads",
        "features",
        "standardise",
        "relation_bias",
        "encoder",
        "word_hidden",
        "output_width",
    ];
    let changes = run.config.changes(config).into_iter().filter(|change| shaping.contains(&change.name.as_str()));
    let changes = Vec::from_iter(changes.map(|change| change.to_string())).join("; ");
    if !changes.is_empty() {
        return Err(Error::file(folder, format!("this run's weights do not fit the new model: {changes}")));
    }
    let start = |fit: &Splits| {
        let (own, first) = (fit.dates, run.models.fits[0].dates);
        let unseen = run
            .models
            .fits
            .iter()
            .rposition(|fit| fit.dates.valid_from <= own.valid_from && fit.dates.test_from <= own.test_from);
        let other = unseen.ok_or_else(|| {
            let cause = format!(
                "this run has trained on the days before {} and was chosen on those before {}, so validation from {} and \
                 a test from {} would be in-sample: start them no earlier",
                first.valid_from, first.test_from, own.valid_from, own.test_from
            );
            Error::file(folder, cause)
        })?;
        Ok(Start {
            learned: stored::learned(&run, other)?.into_owned(),
            relation_kinds: run.models.fits[other].relation_kinds.clone(),
        })
    };
    fits.iter().map(start).collect()
}
