//! `compare`.

use std::path::PathBuf;

use clap::Args;

use super::frontend::Frontend;
use super::options::{AdapterOptions, DataOptions, ModelOptions, TrainingOptions, tell_preset};
use super::progress::reporter;
use crate::compare::{Axis, Comparison, Job, Shard, Table};
use crate::market::Market;
use crate::train::Config;
use crate::{Error, Gpu, Result, Variant};

#[derive(Args)]
pub struct CompareOptions {
    /// The models, by the names that `train` takes [default: all that the data suits]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', num_args = 1..)]
    models: Vec<Variant>,
    /// Values to try for a setting of config.toml, ranked on the validation days; repeat it for more settings
    #[arg(long, value_name = "SETTING=A,B")]
    grid: Vec<Axis>,
    /// The folder for the jobs' runs; those that are in it already are not trained again
    #[arg(long, value_name = "FOLDER", default_value = "runs/compare")]
    out: PathBuf,
    /// Train only every N-th job, from the I-th
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    training: TrainingOptions,
    #[command(flatten)]
    adapter: AdapterOptions,
}

impl CompareOptions {
    /// Trains the jobs that have no run yet, on the folder unless a market is `given`. A job that fails does not stop the
    /// others, and so the table comes with an outcome for each job that was tried. With `trains_separately` no jobs train
    /// together, so that the front end gets each job's own epochs and can stop it alone.
    pub fn run(
        &self,
        given: Option<&Market>,
        trains_separately: bool,
        front: &dyn Frontend,
    ) -> Result<(Table, Vec<Result<()>>)> {
        // All models get one preset, so StockNet's are compared under the papers' settings.
        let has_stocknet = self.models.is_empty() || self.models.iter().any(|model| model.is_stocknet());
        let options = |config: &mut Config| {
            config.model.name = if has_stocknet { Variant::Stocknet } else { Variant::ManSf };
            self.model.clone().apply(&mut config.model);
            self.training.clone().apply(&mut config.training);
        };
        self.adapter.preload(front);
        let prepared = self.data.prepare(given, None, options, front)?;
        tell_preset(&prepared, front);
        let comparison = Comparison::plan_on(prepared.market, &prepared.config, &self.models, &self.grid, &self.out)?;
        front.warn_about(comparison.market());
        let (pending, mut outcomes) = (comparison.pending(self.shard.unwrap_or(Shard::ALL))?, Vec::new());
        // The table of finished jobs needs no adapter.
        if !pending.is_empty() {
            let gpu = self.adapter.open(front)?;
            let groups = if trains_separately {
                pending.iter().map(|&job| vec![job]).collect()
            } else {
                comparison.group_jobs(&pending)?
            };
            for group in groups {
                for (number, job) in (outcomes.len() + 1..).zip(&group) {
                    front.note(&format!("job {number} of {}: {}", pending.len(), job.folder.display()));
                }
                outcomes.extend(train_group(&comparison, &gpu, &group, front)?);
            }
        }
        Ok((comparison.table()?, outcomes))
    }
}

/// Returns each job's outcome, after reporting its error. The call fails only if it is cancelled.
fn train_group(comparison: &Comparison, gpu: &Gpu, jobs: &[&Job], front: &dyn Frontend) -> Result<Vec<Result<()>>> {
    let longest = jobs.iter().map(|job| &job.config.training).max_by_key(|training| training.epochs);
    let outcomes = match comparison.train_group(gpu, jobs, reporter(longest.expect("a group has a job"), front)) {
        Ok(outcomes) => outcomes,
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) if jobs.len() == 1 => vec![Err(error)],
        // Each job then gets the error, or the run, that it gets alone.
        Err(_) => {
            let outcomes = jobs.chunks(1).map(|job| train_group(comparison, gpu, job, front));
            return Ok(outcomes.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        }
    };
    let report = |(outcome, job): (Result<()>, &&Job)| {
        let prefix = if jobs.len() > 1 { format!("{}: ", job.folder.display()) } else { String::new() };
        if let Err(Error::Busy(_)) = outcome {
            front.note(&format!("{prefix}another process is training it"));
            return Ok(());
        }
        outcome.inspect_err(|error| front.note(&format!("error: {prefix}{error}")))
    };
    Ok(outcomes.into_iter().zip(jobs).map(report).collect())
}
