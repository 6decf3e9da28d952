//! Many models and settings on the same samples. Each job is an ordinary run folder.

mod grid;
mod paper;
mod table;

use std::path::{Path, PathBuf};

pub use grid::{Axis, Shard};
pub use paper::departures;
pub use table::{Row, Table};

use crate::market::{Market, Rules};
use crate::run::{Destination, Existing, changes, plan, train_all_in};
use crate::schedule::PostVectors;
use crate::sentence::{Encoder, SentenceModel};
use crate::train::job::can_train_together;
use crate::train::{Config, Event, Metrics};
use crate::{Error, Gpu, Interrupt, Result, Run, Variant};

/// The most jobs that train together. Each holds a lock file open.
const MAX_GROUP_JOBS: usize = 128;
/// The most validation and test outputs of a group, over all its seeds. Each takes about 30 bytes of the host's memory.
const MAX_GROUP_OUTPUTS: usize = 64 << 20;

/// One model at one point of the grid, with all its seeds.
#[derive(Clone, Debug)]
pub struct Job {
    /// Where its run goes.
    pub folder: PathBuf,
    /// The settings that the grid changed, as `name=value`.
    pub settings: Vec<String>,
    /// All of its settings.
    pub config: Config,
    data_fingerprint: String,
}

/// The jobs of a comparison, finished or not.
pub struct Comparison {
    market: Market,
    jobs: Vec<Job>,
}

impl Comparison {
    /// A job for each model at each point of the grid, except those that differ only in a setting that the model does
    /// not use. If `models` is empty, all models that suit the market are taken. Nothing is trained or written.
    pub fn plan(base: &Config, models: &[Variant], grid: &[Axis], out: &Path) -> Result<Self> {
        Self::plan_on(Market::read(&base.data, &base.rules)?, base, models, grid, out)
    }

    /// The same, on a market that has been read by the rules of `base`.
    pub fn plan_on(mut market: Market, base: &Config, models: &[Variant], grid: &[Axis], out: &Path) -> Result<Self> {
        let interrupt = Interrupt::default();
        // The jobs share its features and post vectors.
        market = market.resident();
        // Every job gets the samples that the longest window leaves.
        let lookbacks = grid.iter().filter(|axis| axis.setting == "lookback").flat_map(|axis| &axis.values);
        if let Some(longest) = lookbacks.filter_map(|days| days.parse().ok()).max() {
            let min_history = base.rules.min_history.max(Some(base.rules.lookback.max(longest)));
            market = market.with_rules(&Rules { min_history, ..base.rules.clone() }, &interrupt)?;
        }
        let mut suited = Variant::ALL.to_vec();
        suited.retain(|&model| PostVectors::for_variant(&market, model).is_ok());
        let base = Config { rules: market.resolved_rules()?, ..base.clone() };
        let samples = scored_samples(&market)?;

        let mut comparison = Self { market, jobs: Vec::new() };
        let mut points = Vec::new();
        for &model in if models.is_empty() { &suited } else { models } {
            PostVectors::for_variant(&comparison.market, model)?;
            points.extend(grid::points(&base, model, grid)?);
        }
        for (config, settings) in points {
            let folder = out.join(grid::folder_name(config.model.name, &settings));
            if comparison.jobs.iter().any(|job| job.folder == folder) {
                continue;
            }
            let market = &comparison.market.with_rules(&config.rules, &interrupt)?;
            if config.rules != base.rules
                && (scored_samples(market)? != samples || config.rules.horizon != base.rules.horizon)
            {
                return Err(Error::Setting(format!(
                    "{} changes the validation or test samples, so its scores could not be ranked with the others: \
                     give it a comparison of its own",
                    settings.join(" ")
                )));
            }
            let mut config = Config::for_market(market, &config.model, &config.training)?;
            if let Encoder::Model(name) = &config.training.encoder {
                config.training.encoder = SentenceModel::open(name, &mut |_| {})?.pinned().clone();
            }
            let data_fingerprint = config.fingerprint(market, &market.splits()?)?;
            comparison.jobs.push(Job { folder, settings, config, data_fingerprint });
        }
        Ok(comparison)
    }

    /// The market, by the rules that the grid starts from.
    pub fn market(&self) -> &Market {
        &self.market
    }

    /// The shard's jobs that have no run yet. A folder with anything but the job's own run in it is an error.
    pub fn pending(&self, shard: Shard) -> Result<Vec<&Job>> {
        let mut pending = Vec::new();
        for (index, job) in self.jobs.iter().enumerate() {
            if job.metrics()?.is_none() && shard.holds(index) {
                pending.push(job);
            }
        }
        Ok(pending)
    }

    /// Trains a job, from its checkpoint if it has one. It is [`Error::Busy`] while another process does.
    pub fn train(&self, gpu: &Gpu, job: &Job, report: impl FnMut(Event)) -> Result<()> {
        self.train_group(gpu, &[job], report)?.remove(0)
    }

    /// Sorts jobs into groups for [`Self::train_group`]. The jobs of a group differ only in settings that change no
    /// shape, such as the learning rate.
    pub fn group_jobs<'a>(&self, jobs: &[&'a Job]) -> Result<Vec<Vec<&'a Job>>> {
        let splits = self.market.splits()?;
        let windows = (splits.valid.len() + splits.test.len()) * self.market.tickers().len();
        let mut groups: Vec<Vec<&Job>> = Vec::new();
        for &job in jobs {
            match groups.iter_mut().find(|group| can_train_together(&group[0].config, &job.config)) {
                Some(group) => group.push(job),
                None => groups.push(vec![job]),
            }
        }
        let split_evenly = |group: &Vec<&'a Job>| {
            let max_size =
                (MAX_GROUP_OUTPUTS / (windows * group[0].config.training.seeds).max(1)).clamp(1, MAX_GROUP_JOBS);
            Vec::from_iter(group.chunks(group.len().div_ceil(group.len().div_ceil(max_size))).map(<[_]>::to_vec))
        };
        Ok(groups.iter().flat_map(split_evenly).collect())
    }

    /// Trains one of the groups of [`Self::group_jobs`] in the same dispatches. Each run gets the bytes that
    /// [`Self::train`] would give it, and the outcome that it would return. An error of the call concerns them all.
    pub fn train_group(&self, gpu: &Gpu, jobs: &[&Job], mut report: impl FnMut(Event)) -> Result<Vec<Result<()>>> {
        let Some(Job { config, .. }) = jobs.first() else { return Ok(Vec::new()) };
        if !jobs.iter().all(|job| can_train_together(config, &job.config)) {
            return Err(Error::Setting("these jobs cannot train together: see Comparison::group_jobs".into()));
        }
        let market = &self.market.with_rules(&config.rules, &gpu.interrupt)?;
        let destinations = Vec::from_iter(jobs.iter().map(|job| Destination::new(&job.folder, Existing::Resume)));
        let runs = destinations
            .iter()
            .zip(jobs)
            .filter_map(|(destination, job)| Some((destination.as_ref().ok()?, &job.config)));
        let plan = plan(market, &config.model, &config.training, &mut report)?;
        let mut outcomes = train_all_in(gpu, plan, &Vec::from_iter(runs), &mut report, drop)?.into_iter();
        Ok(destinations
            .into_iter()
            .filter_map(|destination| destination.map(|_| outcomes.next()).unwrap_or_else(|error| Some(Err(error))))
            .collect())
    }

    /// The scores of the jobs that have finished.
    pub fn table(&self) -> Result<Table> {
        let jobs = self.jobs.iter().map(|job| Ok((job, job.metrics()?))).collect::<Result<Vec<_>>>()?;
        Ok(Table::new(&jobs, self.market.is_stocknet()))
    }
}

impl Job {
    /// The scores of its run, if it has finished.
    fn metrics(&self) -> Result<Option<Metrics>> {
        if !Destination::unlocked(&self.folder, Existing::Resume)?.is_finished() {
            return Ok(None);
        }
        let run = Run::open(&self.folder)?;
        let changes = changes(&run, &self.config, &self.data_fingerprint);
        if changes.is_empty() {
            return Ok(Some(run.metrics));
        }
        let cause = format!("this run is not the one asked for: {}. Choose another `out`", changes.join(", "));
        Err(Error::file(&self.folder, cause))
    }
}

/// Each validation and test sample's split, target, stock and label.
fn scored_samples(market: &Market) -> Result<Vec<(bool, usize, usize, bool)>> {
    let splits = market.splits()?;
    let windows = (splits.valid.start..splits.test.end)
        .flat_map(|day| (0..market.tickers().len()).map(move |stock| (day, stock)));
    Ok(windows
        .filter_map(|(day, stock)| Some((splits.test.contains(&day), day, stock, market.label(day, stock)?)))
        .collect())
}
