//! `report`.

use clap::Args;

use super::frontend::Frontend;
use super::options::AdapterOptions;
use super::progress::reporter;
use super::trading::{ImportanceOption, ScoringOptions, TradingOptions};
use crate::Result;
use crate::analysis::RecordSource;
use crate::market::Market;
use crate::report::{Report, Settings};

#[derive(Args)]
pub struct ReportOptions {
    /// Quote no post, so that the page can be sent to others
    #[arg(long)]
    no_posts: bool,
    #[command(flatten)]
    scoring: ScoringOptions,
    #[command(flatten)]
    importance: ImportanceOption,
    #[command(flatten)]
    pub adapter: AdapterOptions,
    #[command(flatten)]
    trading: TradingOptions,
}

impl ReportOptions {
    pub fn settings(&self) -> Result<Settings> {
        let trading = self.trading.resolve()?;
        let scoring = self.scoring.resolve(trading.entry, trading.strategy.min_dollar_volume)?;
        Ok(Settings { scoring, trading, quote_posts: !self.no_posts, importance_days: self.importance.importance_days })
    }

    pub fn run<'a>(&self, source: &'a RecordSource, market: &'a Market, front: &dyn Frontend) -> Result<Report<'a>> {
        let (settings, record) = (self.settings()?, source.track_record(market)?);
        let page = match source.run() {
            Some(run) => Report::of_run(
                &self.adapter.open(front)?,
                run,
                market,
                &record,
                settings,
                reporter(&run.config.training, front),
            )?,
            None => Report::of_file(source.path(), market, &record, settings)?,
        };
        page.warnings.iter().for_each(|warning| front.warn(warning));
        Ok(page)
    }
}
