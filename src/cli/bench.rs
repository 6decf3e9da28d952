use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use serde::Serialize;

use super::Outcome;
use super::output::{Output, Terminal};
use super::workload::WorkloadOptions;
use crate::bench::{EncoderTiming, Timing, Workload, export};
use crate::commands::AdapterOptions;
use crate::sentence::SentenceModel;

/// Time training and prediction, or a sentence model
#[derive(Args)]
#[command(after_help = "Example: mansf bench --stocks 500 --days 64 --posts-per-day 8 --degree 20")]
pub struct Bench {
    #[command(flatten)]
    workload: WorkloadOptions,
    /// Epochs to time, after one that is not timed; with --encoder, passes over the texts
    #[arg(long, value_name = "N", default_value_t = 3)]
    epochs: usize,
    /// Time nothing, and write the market as tensors for tools/bench_torch.py
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Time this sentence model instead: its folder, or its name on the Hugging Face hub
    #[arg(long, value_name = "MODEL", requires = "texts", conflicts_with_all = ["data", "name", "export"])]
    encoder: Option<String>,
    /// With --encoder: a JSON list of the texts to encode
    #[arg(long, value_name = "FILE", requires = "encoder")]
    texts: Option<PathBuf>,
    #[command(flatten)]
    adapter: AdapterOptions,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    timing: Timing,
    /// From the start of the command until the market is resident and the steps are recorded.
    startup_seconds: f64,
}

impl Bench {
    pub fn run(self, output: Output) -> Outcome {
        if let (Some(name), Some(texts)) = (&self.encoder, &self.texts) {
            let model = SentenceModel::open(name, &mut |_| {})?;
            let timing = EncoderTiming::measure(&self.adapter.open(&Terminal)?, &model, texts, self.epochs)?;
            return output.result(&timing, &timing);
        }
        let started = Instant::now();
        self.workload.with_market(|data, targets, model, training| {
            if let Some(path) = self.export {
                return Ok(export(data, targets, model.name, training, &path)?);
            }
            let gpu = self.adapter.open(&Terminal)?;
            let mut workload = Workload::new(&gpu, data, targets, model, training)?;
            let startup_seconds = started.elapsed().as_secs_f64();
            let report = Report { timing: workload.time(self.epochs)?, startup_seconds };
            output.result(&report, format_args!("{}\nstart-up    {startup_seconds:.2} s", report.timing))
        })
    }
}
