use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::output::{Output, Terminal, note};
use super::train::Summary;
use crate::commands::AdapterOptions;
use crate::commands::train;
use crate::market::synthetic::{Recipe, generate};
use crate::market::{Market, Rules};
use crate::report::{Report, Settings};
use crate::run::{Destination, Existing};
use crate::train::Config;
use crate::{Model, Training};

/// Generate a market with planted signals, train on it, and write the report
#[derive(Args)]
#[command(after_help = "Example: mansf demo --out runs/demo")]
pub struct Demo {
    /// The run folder to write; the market goes beside it, in RUN-data [default: runs/demo, or the first free runs/demo-N]
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    #[command(flatten)]
    adapter: AdapterOptions,
}

#[derive(Serialize)]
struct Reached<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    best_accuracy: f64,
}

impl Demo {
    pub fn run(self, output: Output) -> Outcome {
        let data_of = |run: &PathBuf| {
            let mut name = run.components().as_path().as_os_str().to_owned();
            name.push("-data");
            PathBuf::from(name)
        };
        let mut names =
            (1..).map(|n| PathBuf::from(if n == 1 { "runs/demo".into() } else { format!("runs/demo-{n}") }));
        let out = self.out.or_else(|| names.find(|run| !run.exists() && !data_of(run).exists())).unwrap_or_default();
        let destination = Destination::new(&out, Existing::Refuse)?;
        let gpu = self.adapter.open(&Terminal)?;

        // The market is small, and so are the model and its steps.
        let config = Config {
            data: data_of(&out),
            rules: Rules::default(),
            model: Model { hidden: Some(32), heads: 4, dropout: 0.1, ..Model::default() },
            training: Training { epochs: 12, batch_days: 4, learning_rate: Some(3e-3), ..Training::default() },
        };
        let best_accuracy = generate(&config.data, &Recipe::default())?.best_accuracy;
        note(format_args!("generated {}", config.data.display()));
        let market = Market::read(&config.data, &config.rules)?;
        let run = train(&gpu, &market, &config, Some(&destination), &Terminal)?;
        let report = Report::of_run(&gpu, &run, &market, &run.track_record(&market)?, Settings::default(), |_| {})?;
        let text = format!(
            "{}\nThe planted probabilities themselves reach {:.1}% on the test days.\n\n{}\n\nOpen {}, or go on with: mansf predict {}",
            run.metrics,
            100.0 * best_accuracy,
            report.evaluation.short_form(),
            report.save(&out)?.display(),
            out.display()
        );
        let summary = Summary { metrics: &run.metrics, verdict: &report.evaluation.verdict };
        output.result(&Reached { summary, best_accuracy }, text)
    }
}
