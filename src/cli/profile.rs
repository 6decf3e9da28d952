use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use super::output::{Output, Terminal, note};
use super::workload::WorkloadOptions;
use crate::bench::Workload;
use crate::commands::AdapterOptions;
use crate::market::OutputFile;

/// Time each kernel of a training epoch on the adapter's own clock
#[derive(Args)]
#[command(after_help = "Example: mansf profile --stocks 500 --days 64 --posts-per-day 8 --trace trace.json")]
pub struct Profile {
    #[command(flatten)]
    workload: WorkloadOptions,
    /// Profile prediction instead
    #[arg(long)]
    predict: bool,
    /// Write every dispatch to this new file, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Replace the trace if it exists
    #[arg(long, requires = "trace")]
    overwrite: bool,
    /// Time nothing, and run one training step inside a capture of RenderDoc or Xcode
    #[arg(long, conflicts_with_all = ["predict", "trace"])]
    capture: bool,
    /// Keep tensors in storage images, or in buffers [default: as suits this adapter]
    #[arg(long, value_name = "BOOL")]
    images: Option<bool>,
    #[command(flatten)]
    adapter: AdapterOptions,
}

impl Profile {
    pub fn run(self, output: Output) -> Outcome {
        let trace = self.trace.map(|path| OutputFile::new(&path, self.overwrite, &[])).transpose()?;
        self.workload.with_market(|data, targets, model, training| {
            let gpu = self.adapter.open_with(&Terminal, |options| {
                (options.labels, options.images) = (self.capture, self.images);
            })?;
            let mut workload = Workload::new(&gpu, data, targets, model, training)?;
            if self.capture {
                workload.capture()?;
                note("ran one step; it was captured if RenderDoc or Xcode started this command");
                return Ok(());
            }
            let profile = workload.profile(self.predict)?;
            trace.map_or(Ok(()), |file| file.write(profile.trace().to_string().as_bytes()))?;
            output.result(&profile, &profile)
        })
    }
}
