use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::Outcome;
use super::output::Output;
use super::record::Record;
use crate::commands::TradingOptions;
use crate::market::OutputFile;

/// Simulate trading the predictions, with costs, and compare the result with the market
#[derive(Args)]
#[command(after_help = "Example: mansf backtest runs/first --strategy top-k --out returns.csv")]
#[command(group(ArgGroup::new("outputs").args(["out", "positions"]).multiple(true)))]
pub struct Backtest {
    #[command(flatten)]
    record: Record,
    /// Write the daily returns to this CSV or Parquet file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write each day's positions to this CSV or Parquet file
    #[arg(long, value_name = "FILE")]
    positions: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long, requires = "outputs")]
    overwrite: bool,
    #[command(flatten)]
    trading: TradingOptions,
}

impl Backtest {
    pub fn run(self, output: Output) -> Outcome {
        let trading = self.trading.resolve()?;
        let (_, market, record) = self.record.open()?;
        let file =
            |path: Option<PathBuf>| path.map(|path| OutputFile::new(&path, self.overwrite, &record.inputs)).transpose();
        let (out, positions) = (file(self.out)?, file(self.positions)?);
        let backtest = record.backtest(&market, trading)?;
        out.map_or(Ok(()), |file| backtest.table().save_to(&file))?;
        positions.map_or(Ok(()), |file| backtest.position_table(&market).save_to(&file))?;
        output.result(&backtest, &backtest)
    }
}
