use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::Outcome;
use super::output::{Output, Terminal, note, warn};
use crate::commands::AdapterOptions;
use crate::gpu::missing_gpu;
use crate::{Gpu, bench, check};

/// Tuning starts no candidate after this long, and so ends in about a minute.
const TUNING_TIME: Duration = Duration::from_secs(45);

/// List the adapters; the first is the default, unless CUDA_VISIBLE_DEVICES names another
#[derive(Args)]
#[command(after_help = "Example: mansf adapters --check")]
pub struct Adapters {
    /// Run small models on one adapter, compare their results with PyTorch's, and test that their bits are reproducible
    #[arg(long)]
    check: bool,
    /// Time the kernels' candidate tiles on one adapter, in about a minute, and remember the fastest; no result changes
    #[arg(long, conflicts_with = "check")]
    tune: bool,
    #[command(flatten)]
    adapter: AdapterOptions,
}

impl Adapters {
    pub fn run(self, output: Output) -> Outcome {
        if self.check {
            return check(&self.adapter.open(&Terminal)?, output);
        }
        if self.tune {
            let tuned = bench::tune(&self.adapter.open(&Terminal)?, TUNING_TIME, &mut |trial| note(trial))?;
            return output.result(&tuned, &tuned);
        }
        let adapters = Gpu::adapters()?;
        missing_gpu(&adapters).into_iter().for_each(warn);
        let lines: Vec<_> = adapters.iter().map(|adapter| format!("{}  {adapter}", adapter.index)).collect();
        output.result(&adapters, lines.join("\n"))
    }
}

fn check(gpu: &Gpu, output: Output) -> Outcome {
    let findings = check::adapter(gpu)?;
    let passed = findings.iter().all(|finding| finding.passed);
    let same_bits = if passed { check::reproducibility(gpu)? } else { Vec::new() };
    let lines = findings.iter().map(ToString::to_string).chain(same_bits.iter().map(ToString::to_string));
    let result = json!({ "adapter": gpu.adapter(), "passed": passed, "checks": findings, "same_bits": same_bits });
    let printed = output.result(&result, Vec::from_iter(lines).join("\n"));
    if !same_bits.iter().all(|check| check.is_identical) {
        warn("this driver's results are right, but the runs marked with a note differ in their last bits");
    }
    if !passed {
        let advice = "Do not trust its results: update the driver, try --portable, or choose another with --adapter";
        return Err(format!("{} computes wrong answers. {advice}", gpu.adapter().name).into());
    }
    printed
}
