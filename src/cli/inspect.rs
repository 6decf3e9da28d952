use clap::Args;

use super::Outcome;
use super::output::{Output, Terminal, with_flags};
use crate::commands::DataOptions;

/// Show what is read from a market, and what is dropped and why
#[derive(Args)]
#[command(after_help = "Example: mansf inspect stocknet --graph stocknet-relations.csv")]
#[command(mut_arg("data", |data| data.required_unless_present("config")))]
pub struct Inspect {
    #[command(flatten)]
    data: DataOptions,
}

impl Inspect {
    pub fn run(self, output: Output) -> Outcome {
        let market = self.data.prepare(None, None, |_| {}, &Terminal)?.market;
        market.feature_table()?;
        let summary = market.summary();
        output.result(&summary, with_flags(&summary.to_string()))
    }
}
