//! A run, to and from the files of its folder.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::layout::{
    CHECKPOINT, CONFIG, EDGES, FORMAT, MANIFEST, METRICS, Manifest, PREDICTIONS, VOCABULARY, fit_folder, has_links,
    read_json, read_versioned, weight_files,
};
use super::prediction::Prediction;
use super::weights::{encode_weights, read_weights};
use crate::market::{Links, Source};
use crate::schedule::PostVectors;
use crate::text::Vocabulary;
use crate::train::fitted::{Learned, Models};
use crate::train::{Config, Metrics};
use crate::{Error, Result};

/// One or more seeds of a trained model, with all that is needed to predict with them.
#[derive(Clone, Debug)]
pub struct Run {
    /// Its settings, with the split dates and the graph that they came to.
    pub config: Config,
    /// Its scores.
    pub metrics: Metrics,
    pub(crate) models: Models,
    pub(crate) origin: Origin,
}

/// Where a run's test predictions and earlier folds are.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    Memory {
        test: Arc<[Prediction]>,
    },
    /// They are read when they are needed.
    Folder(PathBuf),
}

pub(super) fn open(folder: &Path) -> Result<Run> {
    let path = folder.join(MANIFEST);
    if !path.is_file() {
        let cause = match folder {
            _ if folder.join(CHECKPOINT).is_dir() => {
                format!("this run is unfinished: to go on, train with `resume` and `out={}`", folder.display())
            }
            _ if folder.is_dir() => "not a run folder: it has no run.json".into(),
            _ => "no such run folder".into(),
        };
        return Err(Error::file(folder, cause));
    }
    let Manifest { posts: vectors, encoder_fingerprint, data_fingerprint, fits, sectors, .. } = read_versioned(&path)?;
    if fits.is_empty() {
        return Err(Error::file(&path, "it lists no model"));
    }
    let config = Config::read(&folder.join(CONFIG))?;
    let learned = vec![read_learned(folder, &config, vectors)?];
    Ok(Run {
        config,
        metrics: read_json(&folder.join(METRICS))?,
        models: Models { fits, learned, vectors, encoder_fingerprint, sectors, data_fingerprint },
        origin: Origin::Folder(folder.to_owned()),
    })
}

/// What one of the run's models has learned.
pub(super) fn learned(Run { config, models, origin, .. }: &Run, fit: usize) -> Result<Cow<'_, Learned>> {
    match origin {
        Origin::Memory { .. } => Ok(Cow::Borrowed(&models.learned[fit])),
        Origin::Folder(_) if fit + 1 == models.fits.len() => Ok(Cow::Borrowed(models.newest_learned())),
        Origin::Folder(folder) => {
            read_learned(&folder.join(fit_folder(fit, models.fits.len())), config, models.vectors).map(Cow::Owned)
        }
    }
}

pub(super) fn test_predictions(run: &Run) -> Result<Arc<[Prediction]>> {
    match &run.origin {
        Origin::Memory { test } => Ok(test.clone()),
        Origin::Folder(folder) => Prediction::read_all(&folder.join(PREDICTIONS)).map(Into::into),
    }
}

/// The run's files, each with its path within the folder, and the manifest last. Errors name `folder`.
pub(super) fn files(run: &Run, folder: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let (Run { config, metrics, models, .. }, test) = (run, test_predictions(run)?);
    let failed = |error: &dyn ToString| Error::file(folder, error.to_string());
    let manifest = Manifest {
        format: FORMAT,
        mansf: env!("CARGO_PKG_VERSION").into(),
        posts: models.vectors,
        encoder_fingerprint: models.encoder_fingerprint.clone(),
        data_fingerprint: models.data_fingerprint.clone(),
        fits: models.fits.clone(),
        sectors: models.sectors.clone(),
    };
    let mut files = vec![
        (PathBuf::from(CONFIG), toml::to_string(config).map_err(|error| failed(&error))?.into_bytes()),
        (METRICS.into(), serde_json::to_vec_pretty(metrics).map_err(|error| failed(&error))?),
        (PREDICTIONS.into(), Prediction::table(&test).csv().map_err(|error| failed(&error))?),
    ];
    for fit in 0..models.fits.len() {
        let (within, learned) = (fit_folder(fit, models.fits.len()), learned(run, fit)?);
        if let Some(links) = &learned.links {
            files.push((within.join(EDGES), links.to_csv().map_err(|error| failed(&error))?));
        }
        if let Some(vocabulary) = &learned.vocabulary {
            files.push((within.join(VOCABULARY), (vocabulary.words().join("\n") + "\n").into_bytes()));
        }
        for (path, weights) in weight_files(&config.training).into_iter().zip(&learned.weights) {
            files.push((within.join(path), encode_weights(weights, &learned.scale).map_err(|error| failed(&error))?));
        }
    }
    files.push((MANIFEST.into(), serde_json::to_vec_pretty(&manifest).map_err(|error| failed(&error))?));
    Ok(files)
}

fn read_learned(folder: &Path, config: &Config, posts: PostVectors) -> Result<Learned> {
    let seeds = weight_files(&config.training).into_iter().map(|file| read_weights(&folder.join(file)));
    let (weights, scales): (Vec<_>, Vec<_>) = seeds.collect::<Result<_>>()?;
    let links = has_links(config).then(|| Links::read(&Source::file(folder.join(EDGES)))).transpose()?;
    let vocabulary = (posts == PostVectors::Words).then(|| Vocabulary::read(&folder.join(VOCABULARY))).transpose()?;
    Ok(Learned { weights, scale: scales[0], vocabulary, links })
}
