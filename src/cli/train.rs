use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::output::{Output, Terminal};
use crate::Run;
use crate::commands::{TrainOptions, WalkForwardOptions};
use crate::compare::departures;
use crate::market::Market;
use crate::train::Metrics;

/// Train a model, score it on the test days, and write a run folder
#[derive(Args)]
#[command(after_help = "Example: mansf train stocknet --graph stocknet-relations.csv --out runs/first")]
#[command(mut_args(with_requirements))]
pub struct Train {
    #[command(flatten)]
    options: TrainOptions,
}

/// Retrain at intervals through the test days, and join the predictions into one run
#[derive(Args)]
#[command(after_help = "Example: mansf walk-forward market --test-from 2023-01-01 --every 63 --out runs/walk")]
#[command(mut_args(with_requirements))]
pub struct WalkForward {
    #[command(flatten)]
    options: WalkForwardOptions,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    pub metrics: &'a Metrics,
    pub verdict: &'a str,
}

fn with_requirements(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "data" => option.required_unless_present_any(["config", "resume", "init"]),
        "out" => option.required(true),
        _ => option,
    }
}

impl Train {
    pub fn run(self, output: Output) -> Outcome {
        print_scores(self.options.run(None, &Terminal)?, output)
    }
}

impl WalkForward {
    pub fn run(self, output: Output) -> Outcome {
        print_scores(self.options.run(None, &Terminal)?, output)
    }
}

fn print_scores((run, market): (Run, Market), output: Output) -> Outcome {
    let (evaluation, name) = (run.track_record(&market)?.summarize(&market)?, run.config.model.name);
    let mut text = vec![run.metrics.to_string()];
    if let Some(published) = name.published().filter(|_| market.is_stocknet()) {
        text.push(format!("\nPublished for {name}: {published}."));
        text.extend(departures(&run.config));
    }
    let summary = Summary { metrics: &run.metrics, verdict: &evaluation.verdict };
    output.result(&summary, format_args!("{}\n\n{}", text.join("\n"), evaluation.short_form()))
}
