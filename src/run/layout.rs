//! Which files a run folder has, finished or not.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::market::graph::Sectors;
use crate::market::{Graph, Rules};
use crate::schedule::PostVectors;
use crate::train::fitted::Fit;
use crate::train::{Config, Training};
use crate::{Error, Result};

/// The version of the run folder's format.
pub const FORMAT: u32 = 3;

/// Written last, so a folder that has it is whole.
pub(crate) const MANIFEST: &str = "run.json";
pub(super) const CONFIG: &str = "config.toml";
pub(super) const METRICS: &str = "metrics.json";
pub(crate) const PREDICTIONS: &str = "predictions.csv";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const EDGES: &str = "relations.csv";
pub(super) const VOCABULARY: &str = "vocabulary.txt";
pub(super) const REPORT: &str = "report.html";
/// The files that every run has.
pub(super) const ALWAYS: [&str; 4] = [CONFIG, METRICS, PREDICTIONS, MANIFEST];

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format: u32,
    pub mansf: String,
    pub posts: PostVectors,
    pub encoder_fingerprint: Option<String>,
    pub data_fingerprint: String,
    pub fits: Vec<Fit>,
    /// Format 1 has none.
    #[serde(default)]
    pub sectors: Sectors,
}

/// Not just `checkpoint`, which users have folders of their own for.
pub(super) const CHECKPOINT: &str = "mansf-checkpoint";
/// Written after the settings, and removed first. Without it the folder counts for nothing.
pub(super) const START: &str = "start.json";
pub(super) const SEEDS: &str = "seeds";

/// The model that predicts lies at the top.
pub(super) fn fit_folder(fit: usize, fits: usize) -> PathBuf {
    if fit + 1 == fits { PathBuf::new() } else { format!("fold-{}", fit + 1).into() }
}

pub(super) fn weight_files(training: &Training) -> Vec<PathBuf> {
    match training.seeds {
        1 => vec![WEIGHTS.into()],
        seeds => (training.seed..).take(seeds).map(|seed| Path::new(&format!("seed-{seed}")).join(WEIGHTS)).collect(),
    }
}

/// A run's graph is unset only where its edges came from a table in memory.
pub(super) fn has_links(config: &Config) -> bool {
    matches!(config.rules.graph, None | Some(Graph::File(_) | Graph::Correlation))
}

/// The files that a run of these settings and so many models writes.
pub(super) fn run_files(config: &Config, fits: usize, reads_words: bool) -> Vec<PathBuf> {
    let mut of_fit = weight_files(&config.training);
    of_fit.extend(has_links(config).then(|| EDGES.into()).into_iter().chain(reads_words.then(|| VOCABULARY.into())));
    let learned = (0..fits).flat_map(|fit| of_fit.iter().map(move |file| fit_folder(fit, fits).join(file)));
    learned.chain(ALWAYS.map(PathBuf::from)).collect()
}

/// The files that an old run has written, its report included. Nothing else in its folder is ours.
pub(super) fn files_of_run(manifest: &Path, config: &Path) -> Vec<PathBuf> {
    let Ok(Manifest { fits, posts, .. }) = read_json(manifest) else { return Vec::new() };
    let without_edges =
        || Config { rules: Rules { graph: Some(Graph::None), ..Rules::default() }, ..Config::default() };
    let mut files =
        run_files(&Config::read(config).unwrap_or_else(|_| without_edges()), fits.len(), posts == PostVectors::Words);
    files.push(REPORT.into());
    files
}

/// Other programs write a `run.json` too.
pub(super) fn is_manifest(path: &Path) -> bool {
    read_json::<serde_json::Value>(path).is_ok_and(|json| json["format"].is_u64() && json["mansf"].is_string())
}

/// Reads a JSON file that has a `format`, if it is ours.
pub(super) fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let Version { format } = read_json(path)?;
    if !(1..=FORMAT).contains(&format) {
        let cause = format!("this run has format {format}, and this mansf reads formats up to {FORMAT}: upgrade mansf");
        return Err(Error::file(path, cause));
    }
    read_json(path)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
    serde_json::from_slice(&bytes)
        .map_err(|error| Error::line(path, error.line() as u64, format!("damaged, or not written by mansf: {error}")))
}

pub(super) fn has_checkpoint(run: &Path) -> bool {
    run.join(CHECKPOINT).join(START).is_file()
}

/// Whether starting over would lose anything.
pub(super) fn has_epochs(run: &Path) -> bool {
    has_checkpoint(run) && run.join(CHECKPOINT).join(SEEDS).is_dir()
}

pub(super) fn discard_checkpoint(run: &Path) -> Result<()> {
    let folder = run.join(CHECKPOINT);
    if_there(fs::remove_file(folder.join(START)))
        .and_then(|()| if_there(fs::remove_dir_all(&folder)))
        .map_err(|error| Error::file(&folder, error))
}

/// Moving or removing what is not there is no failure.
pub(super) fn if_there(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
