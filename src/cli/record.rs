//! The predictions that `evaluate`, `backtest` and `report` take.

use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::output::{Terminal, warn};
use crate::analysis::{RecordSource, TrackRecord};
use crate::commands::{Frontend, RecordOptions};
use crate::market::Market;
use crate::train::Config;

#[derive(Args)]
pub struct Record {
    /// A run folder, or a file of predictions with ticker, score or p_up, and target_date or as_of; or qlib's
    /// datetime, instrument and score
    #[arg(value_name = "RUN|PREDICTIONS")]
    path: PathBuf,
    /// The market whose prices to use [default: the folder that the run was trained on]
    #[arg(long)]
    data: Option<PathBuf>,
    #[command(flatten)]
    options: RecordOptions,
}

impl Record {
    pub fn source(&self) -> Outcome<RecordSource> {
        let RecordOptions { config, days, reading } = &self.options;
        let config = config.as_deref().map(Config::read).transpose()?;
        let mut source = RecordSource::open(&self.path, self.data.as_deref(), config.as_ref(), days.resolve()?)?;
        source.change_rules(|rules| reading.clone().apply(rules));
        Ok(source)
    }

    /// The market has only its prices.
    pub fn open(self) -> Outcome<(RecordSource, Market, TrackRecord)> {
        let source = self.source()?;
        let market = source.read_prices()?;
        let mut record = source.track_record(&market)?;
        record.inputs.extend(self.options.config);
        Terminal.warn_about(&market);
        record.warnings.iter().for_each(warn);
        Ok((source, market, record))
    }
}
