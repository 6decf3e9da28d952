use std::path::PathBuf;

use clap::Args;
use jiff::civil::Date;

use super::Outcome;
use super::output::{Output, Terminal};
use crate::commands::AdapterOptions;
use crate::commands::ReadingOptions;
use crate::commands::explain;
use crate::market::OutputFile;
use crate::report::save_heat_map;
use crate::{Run, Targets};

/// Show which days, posts and neighbours one prediction attended to
#[derive(Args)]
#[command(after_help = "Example: mansf explain runs/first AAPL 2015-10-28 --png aapl.png")]
pub struct Explain {
    /// A run folder
    run: PathBuf,
    /// The stock
    ticker: String,
    /// The day predicted [default: the day after the last bar]
    date: Option<Date>,
    /// The market [default: the folder that the run was trained on]
    #[arg(long)]
    data: Option<PathBuf>,
    /// Draw a heat map in this file
    #[arg(long, value_name = "FILE")]
    png: Option<PathBuf>,
    /// Replace the heat map if it exists
    #[arg(long, requires = "png")]
    overwrite: bool,
    #[command(flatten)]
    reading: ReadingOptions,
    #[command(flatten)]
    adapter: AdapterOptions,
}

impl Explain {
    pub fn run(self, output: Output) -> Outcome {
        let mut run = Run::open(&self.run)?;
        self.adapter.preload(&Terminal);
        self.reading.apply(&mut run.config.rules);
        let target = self.date.map_or(Targets::Tomorrow, |date| Targets::Between(date, date));
        let market = run.read_market_for(self.data.as_deref(), target)?;
        let png = self.png.map(|path| OutputFile::new(&path, self.overwrite, &run.inputs(&market))).transpose()?;
        let explanation = explain(&run, &market, &self.ticker, self.date, &self.adapter, &Terminal)?;
        png.map_or(Ok(()), |file| save_heat_map(&explanation, &file))?;
        output.result(&explanation, &explanation)
    }
}
