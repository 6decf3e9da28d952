//! A run or a table of predictions, and the market that goes with it.

use std::path::{Path, PathBuf};

use jiff::civil::Date;

use super::track_record::{TrackRecord, no_test};
use crate::market::{Graph, Market, Rules, Source};
use crate::run::layout::{MANIFEST, PREDICTIONS};
use crate::run::{Run, Targets};
use crate::train::Config;
use crate::{Error, Interrupt, Result};

/// A run or a table of predictions, and the market that goes with it.
#[derive(Clone, Debug)]
pub struct RecordSource {
    path: PathBuf,
    predictions: Predictions,
    /// The market's folder and rules.
    config: Config,
    days: Option<Targets>,
}

#[derive(Clone, Debug)]
enum Predictions {
    Run(Box<Run>),
    Table(Source),
}

impl RecordSource {
    /// Opens a run folder or a file. The market is the one in `data`, else that of the run or of `config`. `days` picks some of
    /// the predictions.
    pub fn open(path: &Path, data: Option<&Path>, config: Option<&Config>, days: Option<Targets>) -> Result<Self> {
        if !path.exists() {
            return Err(Error::file(path, "no such run folder or file of predictions"));
        }
        let is_in_run = |folder: &&Path| path.ends_with(PREDICTIONS) && folder.join(MANIFEST).is_file();
        let mut source = match if path.is_dir() { Some(path) } else { path.parent().filter(is_in_run) } {
            Some(folder) => Self { path: folder.to_owned(), ..Self::of_run(Run::open(folder)?, config, days)? },
            None => Self::of_table(Source::file(path), config.cloned().unwrap_or_default(), days),
        };
        source.config.data = data.map_or(source.config.data, Path::to_owned);
        if source.config.data.is_empty() {
            return Err(Error::file(path, "name the market of these predictions with `data`"));
        }
        Ok(source)
    }

    /// A run's predictions for its test days. It refuses a `config`, since it has its own.
    pub fn of_run(run: Run, config: Option<&Config>, days: Option<Targets>) -> Result<Self> {
        if config.is_some() {
            return Err(Error::Setting("a run has its own settings: leave out `config`".into()));
        }
        Ok(Self { path: "<run>".into(), config: run.config.clone(), predictions: Predictions::Run(run.into()), days })
    }

    /// Any model's predictions, for a market that is read by the rules of `config`.
    pub fn of_table(table: Source, config: Config, days: Option<Targets>) -> Self {
        Self { path: table.name().to_owned(), predictions: Predictions::Table(table), config, days }
    }

    /// Changes the rules that the market is read by.
    pub fn change_rules(&mut self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.config.rules);
        if let Predictions::Run(run) = &mut self.predictions {
            run.config.rules = self.config.rules.clone();
        }
    }

    /// The run's folder, or the table's name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The run, if it is one.
    pub fn run(&self) -> Option<&Run> {
        if let Predictions::Run(run) = &self.predictions { Some(run) } else { None }
    }

    /// Reads as much of the market as scoring and trading need.
    pub fn read_prices(&self) -> Result<Market> {
        Market::read_prices(&self.config.data, &self.config.rules)
    }

    /// For a run, reads the posts and the graph too.
    pub fn read_market(&self) -> Result<Market> {
        self.run().map_or_else(|| self.read_prices(), |run| run.read_market(Some(&self.config.data)))
    }

    /// A market that has been read already, by the rules that go with the predictions.
    pub fn adapt_market(&self, market: &Market, interrupt: &Interrupt) -> Result<Market> {
        match self.run() {
            Some(run) => run.adapt_market(market, interrupt),
            None => market.with_rules(&Rules { graph: Some(Graph::None), ..self.config.rules.clone() }, interrupt),
        }
    }

    /// Reads the predictions.
    pub fn track_record(&self, market: &Market) -> Result<TrackRecord> {
        let unseen = market.rules().test_from;
        let mut record = match &self.predictions {
            Predictions::Run(run) => TrackRecord::of_run(run, market)?,
            Predictions::Table(table) => {
                let mut record = TrackRecord::of_table(market, table.clone(), self.days)?;
                // A log of real predictions goes back to before the latest retraining, so this is no reason to refuse it.
                if let Some(unseen) = unseen.filter(|&unseen| market.dates()[record.predictions[0].target] < unseen) {
                    record.warnings.push(format!(
                        "the run of this config was fitted on the days before {unseen}; the predictions for those days \
                         are not marked in_sample, so they count as made by an earlier run"
                    ));
                }
                return Ok(record);
            }
        };
        if let Some(days) = self.days {
            if let (Targets::Between(from, _), Some(unseen)) = (days, unseen)
                && from != Date::MIN
                && market.targets(from, unseen).next().is_some()
            {
                return Err(no_test(&self.path, &format!("before {unseen}")));
            }
            let days = days.days(market);
            record.predictions.retain(|prediction| days.contains(&prediction.target));
        }
        Ok(record)
    }
}
