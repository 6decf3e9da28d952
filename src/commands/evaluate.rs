//! `evaluate`, and the options that `backtest` and `report` share with it.

use std::fmt;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::frontend::Frontend;
use super::options::{AdapterOptions, DayOptions};
use super::progress::reporter;
use super::reading::ReadingOptions;
use super::trading::{EntryOption, ImportanceOption, ScoringOptions};
use crate::analysis::{Importance, TrackRecord};
use crate::evaluate::{Evaluation, Group, Scores, Scoring};
use crate::market::Market;
use crate::{Result, Run};

/// Which predictions are taken, and how their market is read.
#[derive(Args)]
pub struct RecordOptions {
    /// For a table of predictions, the config.toml of the run that made it, which gives the market and its rules
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub days: DayOptions,
    #[command(flatten)]
    pub reading: ReadingOptions,
}

#[derive(Args)]
pub struct EvaluateOptions {
    /// Also print the scores of each stock, sector or month; the JSON always has them
    #[arg(long, value_delimiter = ',')]
    by: Vec<By>,
    #[command(flatten)]
    entry: EntryOption,
    #[command(flatten)]
    scoring: ScoringOptions,
    /// Score no stock whose mean dollar volume over the last month is lower
    #[arg(long, value_name = "AMOUNT")]
    min_dollar_volume: Option<f64>,
    #[command(flatten)]
    importance: ImportanceOption,
    #[command(flatten)]
    adapter: AdapterOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Stock,
    Sector,
    Month,
}

/// All that `evaluate` gives.
#[derive(Serialize)]
pub struct Evaluated {
    #[serde(flatten)]
    pub evaluation: Evaluation,
    mean_over_seeds: Option<Scores>,
    importance: Option<Importance>,
    #[serde(skip)]
    by: Vec<By>,
}

impl EvaluateOptions {
    pub fn scoring(&self) -> Result<Scoring> {
        self.scoring.resolve(self.entry.entry, self.min_dollar_volume)
    }

    /// Without `all_groups`, stocks, sectors and months are scored only if they are to be printed.
    pub fn run(
        &self,
        record: &TrackRecord,
        market: &Market,
        against: Option<&TrackRecord>,
        all_groups: bool,
    ) -> Result<Evaluated> {
        let scoring = Scoring { by_group: all_groups || !self.by.is_empty(), ..self.scoring()? };
        let evaluation = record.evaluate(market, against, scoring)?;
        Ok(Evaluated { evaluation, mean_over_seeds: record.mean_over_seeds, importance: None, by: self.by.clone() })
    }

    /// Adds the importance of a run's features, or warns why it cannot. `market` gives all that the model reads.
    pub fn add_importance(
        &self,
        to: &mut Evaluated,
        run: &Run,
        market: impl FnOnce() -> Result<Market>,
        front: &dyn Frontend,
    ) {
        let days = self.importance.importance_days;
        if run.config.model.features.is_empty() || days == Some(0) {
            return;
        }
        let measure =
            || run.importance(&self.adapter.open(front)?, &market()?, days, reporter(&run.config.training, front));
        match measure() {
            Ok(importance) => to.importance = importance,
            Err(error) => front.warn(&format!("the features' importance is left out: {error}")),
        }
    }
}

impl fmt::Display for Evaluated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for by in &self.by {
            let grid = match by {
                By::Stock => Group::grid("stock", &self.evaluation.by_stock),
                By::Sector => Group::grid("sector", &self.evaluation.by_sector),
                By::Month => Group::grid("month", &self.evaluation.by_month),
            };
            writeln!(f, "{grid}\n")?;
        }
        if let Some(Scores { accuracy, f1, mcc, .. }) = self.mean_over_seeds {
            writeln!(
                f,
                "The scores below are the ensemble's. The mean over its seeds is accuracy {accuracy:.3}, F1 {f1:.3}, \
                 MCC {mcc:.3}.\n"
            )?;
        }
        self.importance.iter().try_for_each(|importance| writeln!(f, "{importance}\n"))?;
        write!(f, "{}", self.evaluation)
    }
}
