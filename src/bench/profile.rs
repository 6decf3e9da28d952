//! Where an epoch's time goes.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde_json::json;

use super::Workload;
use crate::Result;
use crate::gpu::{DispatchTiming, PeakThroughput};

/// The dispatches of one label, over an epoch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelTime {
    /// The shader, then the layers that it served.
    pub label: String,
    /// How many there were.
    pub dispatches: usize,
    /// Their time together.
    pub seconds: f64,
    /// Useful arithmetic over that time.
    pub gflops: f64,
    /// The size of the tensors that they touch, over that time.
    pub gigabytes_per_second: f64,
    /// In one dispatch, on average.
    pub invocations: u64,
}

/// An epoch, dispatch by dispatch.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Profile {
    /// The adapter.
    pub adapter: String,
    /// What it does at best.
    pub ceilings: PeakThroughput,
    /// Slowest first.
    pub kernels: Vec<KernelTime>,
    /// All of them together.
    pub total: KernelTime,
    #[serde(skip)]
    spans: Vec<DispatchTiming>,
}

impl Workload {
    /// Times each dispatch of a training epoch, or with `predicting` of the prediction of the same days.
    pub fn profile(&mut self, predicting: bool) -> Result<Profile> {
        self.warm_up()?;
        let spans = if predicting {
            self.scheduler.predict(0)?;
            self.scheduler.time_prediction(0)?
        } else {
            self.scheduler.time_training()?
        };
        let mut by_label: BTreeMap<&str, Vec<&DispatchTiming>> = BTreeMap::new();
        spans.iter().for_each(|span| by_label.entry(&span.label).or_default().push(span));
        let mut kernels: Vec<_> = by_label.iter().map(|(label, spans)| KernelTime::new(label, spans)).collect();
        kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let total = KernelTime::new("all", &spans.iter().collect::<Vec<_>>());
        Ok(Profile {
            adapter: self.gpu.adapter().to_string(),
            ceilings: self.gpu.measure_peak_throughput()?,
            kernels,
            total,
            spans,
        })
    }
}

impl KernelTime {
    fn new(label: &str, spans: &[&DispatchTiming]) -> Self {
        let sum = |of: fn(&DispatchTiming) -> f64| spans.iter().map(|span| of(span)).sum::<f64>();
        let seconds = sum(|span| span.seconds);
        Self {
            label: label.into(),
            dispatches: spans.len(),
            seconds,
            gflops: sum(|span| span.flops) / seconds / 1e9,
            gigabytes_per_second: sum(|span| span.bytes as f64) / seconds / 1e9,
            invocations: (sum(|span| span.invocations as f64) / spans.len() as f64) as u64,
        }
    }
}

impl Profile {
    /// The dispatches in the Trace Event format, which Perfetto opens.
    pub fn trace(&self) -> serde_json::Value {
        let event = |span: &DispatchTiming| {
            let arguments =
                json!({"step": span.step, "flops": span.flops, "bytes": span.bytes, "invocations": span.invocations});
            json!({"name": span.label, "ph": "X", "pid": 1, "tid": 1, "ts": 1e6 * span.start, "dur": 1e6 * span.seconds, "args": arguments})
        };
        let name = json!({"name": "thread_name", "ph": "M", "pid": 1, "tid": 1, "args": {"name": self.adapter}});
        json!({"traceEvents": std::iter::once(name).chain(self.spans.iter().map(event)).collect::<Vec<_>>()})
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "       ms   share  GFLOP/s     GB/s  dispatches  invocations  kernel")?;
        for kernel in self.kernels.iter().chain([&self.total]) {
            let KernelTime { label, dispatches, seconds, gflops, gigabytes_per_second, invocations } = kernel;
            let (ms, share) = (1e3 * seconds, 100.0 * seconds / self.total.seconds);
            writeln!(
                f,
                "{ms:9.2} {share:6.1}% {gflops:8.1} {gigabytes_per_second:8.1} {dispatches:11} {invocations:12}  {label}"
            )?;
        }
        let PeakThroughput { gflops, gigabytes_per_second } = self.ceilings;
        write!(f, "{gflops:26.1} {gigabytes_per_second:8.1} {:26}the adapter's ceilings", "")
    }
}
