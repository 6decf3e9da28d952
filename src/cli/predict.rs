use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::output::{Output, Terminal};
use crate::Run;
use crate::commands::{PredictOptions, ReadingOptions};
use crate::market::OutputFile;

/// Print each stock's score and probability of going up, as CSV: for the day after the last bar, or from --from to --to
#[derive(Args)]
#[command(after_help = "Example: mansf predict runs/first > tomorrow.csv")]
pub struct Predict {
    /// A run folder
    run: PathBuf,
    /// The market to predict [default: the folder that the run was trained on]
    #[arg(long)]
    data: Option<PathBuf>,
    /// Write to this CSV or Parquet file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Also print each stock's current weight and the trade to make. The file has ticker and weight, or is a log of earlier output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["start", "end"], help_heading = "Portfolio")]
    holdings: Option<PathBuf>,
    #[command(flatten)]
    options: PredictOptions,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl Predict {
    pub fn run(self, output: Output) -> Outcome {
        let mut run = Run::open(&self.run)?;
        self.options.adapter.preload(&Terminal);
        self.reading.apply(&mut run.config.rules);
        let market = match self.options.needed(&run)? {
            Some(targets) => run.read_market_for(self.data.as_deref(), targets)?,
            None => run.read_market(self.data.as_deref())?,
        };
        let inputs = Vec::from_iter(run.inputs(&market).into_iter().chain(self.holdings.clone()));
        let out = self.out.map(|path| OutputFile::new(&path, self.overwrite, &inputs)).transpose()?;
        let holdings = self.holdings.map(|path| market.read_holdings(&path)).transpose()?;
        let rows = self.options.run(&run, &market, holdings, &Terminal)?;
        out.as_ref().map_or(Ok(()), |file| rows.table().save_to(file))?;
        match out {
            _ if output.json => output.result(&rows, ""),
            Some(_) => Ok(()),
            None => Ok(io::stdout().write_all(&rows.table().csv()?)?),
        }
    }
}
