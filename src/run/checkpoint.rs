//! The state of an unfinished training: what it started from, and a file for each seed of each model.
//!
//! A seed trains to the same bits alone as beside others, so its file need not be of the same epoch as theirs. No
//! generator has a state to keep: dropout and the order of the steps are functions of the seed, the epoch and the step.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::destination::Claim;
use super::layout::{CHECKPOINT, CONFIG, FORMAT, SEEDS, START, discard_checkpoint, read_versioned};
use super::weights::{encode_arrays, read_arrays};
use crate::table::whole::write_whole;
use crate::train::Config;
use crate::train::plan::{InputHashes, Plan};
use crate::train::progress::{Checkpoints, Progress};
use crate::{Error, Gpu, Result, Weights};

const HISTORY: &str = "history";
/// The next checkpoint waits until training has run this many times as long as the last checkpoint took to write, so
/// that short epochs are not slowed.
const SPACING: u32 = 30;

#[derive(Serialize, Deserialize)]
struct Start {
    format: u32,
    adapter: String,
    #[serde(flatten)]
    inputs: InputHashes,
}

pub(super) struct CheckpointFolder {
    seeds: PathBuf,
    /// The model being trained, from 0.
    fit: usize,
    due: Instant,
}

impl CheckpointFolder {
    /// Discards any earlier checkpoint.
    pub fn start(claim: &Claim, gpu: &Gpu, plan: &Plan, config: &Config) -> Result<Self> {
        let folder = claim.folder.join(CHECKPOINT);
        let failed = |error: &dyn ToString| Error::file(&folder, error.to_string());
        let start = Start { format: FORMAT, adapter: gpu.adapter().to_string(), inputs: plan.input_hashes(config)? };
        discard_checkpoint(claim.folder)?;
        write_whole(&folder.join(CONFIG), toml::to_string(config).map_err(|error| failed(&error))?.as_bytes())?;
        write_whole(&folder.join(START), &serde_json::to_vec_pretty(&start).map_err(|error| failed(&error))?)?;
        Ok(Self::within(&folder))
    }

    /// Refuses a plan that would not end as the checkpoint's own. Only `epochs` may differ, since it just says where
    /// to stop.
    pub fn resume(claim: &Claim, gpu: &Gpu, plan: &Plan, config: &Config, warnings: &mut Vec<String>) -> Result<Self> {
        let folder = claim.folder.join(CHECKPOINT);
        let start: Start = read_versioned(&folder.join(START))?;
        let (epochs, settings): (Vec<_>, Vec<_>) =
            Config::read(&folder.join(CONFIG))?.changes(config).into_iter().partition(|one| one.name == "epochs");
        let mut changes: Vec<_> = settings.iter().map(ToString::to_string).collect();
        if changes.is_empty() {
            changes = start.inputs.changes(&plan.input_hashes(config)?);
        }
        if !changes.is_empty() {
            let cause = format!(
                "this run cannot be resumed: {}. Choose another `out`, or start over with `overwrite`",
                changes.join("; ")
            );
            return Err(Error::file(claim.folder, cause));
        }
        for change in epochs {
            warnings.push(format!("the run started with {} epochs, and now takes {}", change.from, change.to));
        }
        if start.adapter != gpu.adapter().to_string() {
            warnings.push(format!("the run started on {}, which may round differently", start.adapter));
        }
        Ok(Self::within(&folder))
    }

    fn within(folder: &Path) -> Self {
        Self { seeds: folder.join(SEEDS), fit: 0, due: Instant::now() }
    }

    fn path(&self, seed: u32) -> PathBuf {
        self.seeds.join(format!("fit-{}-seed-{seed}.safetensors", self.fit + 1))
    }
}

impl Checkpoints for CheckpointFolder {
    fn start_model(&mut self, fit: usize) {
        self.fit = fit;
    }

    fn load(&self, fresh: Progress, most_epochs: usize) -> Result<Progress> {
        let path = self.path(fresh.seed);
        if !path.exists() {
            return Ok(fresh);
        }
        let (arrays, notes) = read_arrays(&path)?;
        let mut progress: Progress = serde_json::from_str(notes.get(HISTORY).map_or("", String::as_str))
            .map_err(|error| Error::file(&path, format!("not a checkpoint: {error}")))?;
        // More epochs for the folds may have chosen more for the final model.
        if (progress.seed, progress.fixed) != (fresh.seed, fresh.fixed) {
            return Ok(fresh);
        }
        progress.saved = progress.epochs.len();
        if progress.saved > most_epochs {
            return Err(Error::file(&path, format!("it has {} epochs, so `epochs` cannot be fewer", progress.saved)));
        }
        let mut sets = HashMap::<String, Weights>::new();
        for (name, array) in arrays {
            let (set, name) = name.split_once('/').unwrap_or_default();
            sets.entry(set.into()).or_default().insert(name.into(), array);
        }
        progress.recent = (0..).map_while(|age| sets.remove(&format!("recent-{age}"))).collect();
        let mut take = |set: &str| sets.remove(set).unwrap_or_default();
        Ok(Progress { best: take("best"), optimiser: Progress::OPTIMISER.map(|(set, _)| take(set)).into(), ..progress })
    }

    fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    fn save(&mut self, seeds: &mut [&mut Progress]) -> Result<()> {
        let started = Instant::now();
        for seed in seeds.iter_mut().filter(|seed| seed.saved < seed.epochs.len()) {
            let path = self.path(seed.seed);
            let recent = seed.recent.iter().enumerate().map(|(age, weights)| (format!("recent-{age}"), weights));
            let sets = Progress::OPTIMISER.iter().map(|(set, _)| set.to_string()).zip(&seed.optimiser);
            let arrays = sets
                .chain([("best".into(), &seed.best)])
                .chain(recent)
                .flat_map(|(set, weights)| weights.iter().map(move |(name, array)| (format!("{set}/{name}"), array)));
            let history = serde_json::to_string(seed).map_err(|error| Error::file(&path, error))?;
            let bytes = encode_arrays(arrays, Some([(HISTORY.into(), history)].into()));
            write_whole(&path, &bytes.map_err(|error| Error::file(&path, error))?)?;
            seed.saved = seed.epochs.len();
        }
        self.due = Instant::now() + SPACING * started.elapsed();
        Ok(())
    }
}
