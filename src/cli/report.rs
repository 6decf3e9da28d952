use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Outcome;
use super::output::{Output, Terminal};
use super::record::Record;
use crate::commands::ReportOptions;

/// Write one offline page of scores, quantiles and the backtest; for a run, also its graph and explanations
#[derive(Args)]
#[command(after_help = "Example: mansf report runs/first --strategy top-k")]
pub struct Report {
    #[command(flatten)]
    record: Record,
    /// The page to write, in place of an earlier report [default: RUN/report.html, or the file's name with .html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: ReportOptions,
}

impl Report {
    pub fn run(self, output: Output) -> Outcome {
        self.options.settings()?;
        let source = self.record.source()?;
        source.run().inspect(|_| self.options.adapter.preload(&Terminal));
        let market = source.read_market()?;
        let page = self.options.run(&source, &market, &Terminal)?;
        let path = match self.out {
            Some(path) => page.save_as(&path).map(|()| path),
            None => page.save(source.path()),
        };
        let path = path?.display().to_string();
        output.result(&json!({ "report": path }), &path)
    }
}
