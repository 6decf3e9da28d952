use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::output::{Output, Terminal};
use super::record::Record;
use crate::Variant;
use crate::analysis::TrackRecord;
use crate::commands::EvaluateOptions;

/// Score predictions beside simple baselines, with intervals, quantiles and decay
#[derive(Args)]
#[command(after_help = "Example: mansf evaluate runs/first --by sector,month")]
pub struct Evaluate {
    #[command(flatten)]
    record: Record,
    /// Compare day by day with another run or file; only the stocks and days that both predict are scored
    #[arg(long, value_name = "RUN|PREDICTIONS")]
    against: Option<PathBuf>,
    #[command(flatten)]
    options: EvaluateOptions,
}

impl Evaluate {
    pub fn run(self, output: Output) -> Outcome {
        self.options.scoring()?;
        let (source, prices, record) = self.record.open()?;
        let against = self.against.map(|path| TrackRecord::of(&prices, &path)).transpose()?;
        let mut evaluated = self.options.run(&record, &prices, against.as_ref(), output.json)?;
        if let Some(run) = source.run() {
            let market = || if run.config.model.name == Variant::Price { Ok(prices) } else { source.read_market() };
            self.options.add_importance(&mut evaluated, run, market, &Terminal);
        }
        output.result(&evaluated, &evaluated)
    }
}
