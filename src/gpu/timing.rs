//! Timestamps around dispatches, the adapter's peak throughput, and captures for a graphics debugger.

use serde::Serialize;

use super::program::flatten_dispatches;
use super::{Engine, Gpu, KernelLaunch, Memory, Pool, Recording, Step};
use crate::{Error, Result};

/// Dispatches timed in one submission.
const BATCH: usize = 32;

/// One dispatch, as the adapter's clock saw it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DispatchTiming {
    /// Its shader, then the layers that it served.
    pub label: String,
    /// The step that it belongs to.
    pub step: usize,
    /// Seconds since the first dispatch started.
    pub start: f64,
    /// How long it took.
    pub seconds: f64,
    /// Its arithmetic, not counting padding.
    pub flops: f64,
    /// The bytes that it had to move at least once.
    pub bytes: u64,
    /// Its invocations.
    pub invocations: u64,
}

/// The most that an adapter was seen to do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PeakThroughput {
    /// On chains of multiply-adds.
    pub gflops: f64,
    /// Read and written in a copy.
    pub gigabytes_per_second: f64,
}

impl Engine {
    /// Runs the steps with a pass for each dispatch, since Apple's GPUs take no timestamp inside a pass.
    pub fn time(&self, steps: &[Step]) -> Result<Vec<DispatchTiming>> {
        let Gpu { device, queue, .. } = &self.gpu;
        if !device.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return Err(Error::Gpu(format!("{} has no timestamp queries", self.gpu.adapter().name)));
        }
        let (label, count) = (Some("timestamps"), 2 * BATCH as u32);
        let queries =
            device.create_query_set(&wgpu::QuerySetDescriptor { label, ty: wgpu::QueryType::Timestamp, count });
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        let resolved = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: 8 * u64::from(count),
            usage,
            mapped_at_creation: false,
        });

        let dispatches: Vec<_> = flatten_dispatches(steps).collect();
        let (mut timestamps, dispatch_encoder) = (Vec::<u64>::new(), self.create_dispatch_encoder());
        for batch in dispatches.chunks(BATCH) {
            let mut encoder = self.submissions.create_encoder("timed dispatches");
            for (index, &dispatch) in (0..).zip(batch) {
                let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                    label: Some(&dispatch.2.label),
                    timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                        query_set: &queries,
                        beginning_of_pass_write_index: Some(2 * index),
                        end_of_pass_write_index: Some(2 * index + 1),
                    }),
                });
                dispatch_encoder.encode(&mut pass, dispatch);
            }
            self.gpu.wait(queue.submit([encoder.finish()]))?;
            let size = 16 * batch.len() as u64;
            let read = self.submissions.read_back(size, |encoder, staging| {
                encoder.resolve_query_set(&queries, 0..2 * batch.len() as u32, &resolved, 0);
                encoder.copy_buffer_to_buffer(&resolved, 0, staging, 0, size);
            })?;
            self.submissions.map(vec![read], |bytes| {
                timestamps.extend(bytemuck::cast_slice::<_, u64>(&bytes[0][..size as usize]))
            })?;
        }

        let seconds =
            |from: u64, to: u64| to.saturating_sub(from) as f64 * f64::from(queue.get_timestamp_period()) * 1e-9;
        let timings = dispatches.iter().zip(timestamps.chunks(2)).map(|(&(step, _, dispatch), pair)| DispatchTiming {
            label: dispatch.label.to_string(),
            step,
            start: seconds(timestamps[0], pair[0]),
            seconds: seconds(pair[0], pair[1]),
            flops: dispatch.flops * f64::from(dispatch_encoder.get_z_size(dispatch)),
            bytes: dispatch.bytes * u64::from(dispatch_encoder.get_z_size(dispatch)),
            invocations: dispatch.invocations * u64::from(dispatch_encoder.get_z_size(dispatch)),
        });
        Ok(timings.collect())
    }
}

impl Gpu {
    /// Runs `work` inside a capture of RenderDoc or Xcode, if one of them is attached.
    pub fn capture<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.wait(None)?;
        // SAFETY: the device is idle, no other capture is open, and this one ends below once it is idle again.
        unsafe { self.device.start_graphics_debugger_capture() };
        let result = work();
        let idle = self.wait(None);
        // SAFETY: the capture started above is open.
        unsafe { self.device.stop_graphics_debugger_capture() };
        idle.and(result)
    }

    /// Measures the adapter with `peak_throughput.wgsl`: the best of a few runs.
    pub fn measure_peak_throughput(&self) -> Result<PeakThroughput> {
        const CHAIN_LENGTH: usize = 8;
        const ROUNDS: usize = 256;
        const COPY_ROWS: usize = 16;
        let mut memory = Memory::new(self.binding_limit);
        // 128 MiB each way is more than any cache holds.
        let invocations = memory.max_rows(COPY_ROWS).min(1 << 19);
        let [source, output] = [(); 2].map(|()| memory.allocate(Pool::Scratch, COPY_ROWS, invocations));
        let launch = |copied: usize, invocations: usize| {
            let kernel =
                self.config.kernel("peak_throughput").with("COPY_ROWS", copied).with("CHAIN_LENGTH", CHAIN_LENGTH);
            let launch = KernelLaunch::new(kernel, "peak_throughput", invocations)
                .read("source", source)
                .write("output", output);
            launch.set("rounds", ROUNDS).set("invocations", invocations)
        };
        let busy = invocations.min(if self.config.is_cpu { 1 << 14 } else { usize::MAX });
        let launches = vec![
            launch(1, busy).costs(16 * CHAIN_LENGTH * ROUNDS * busy, CHAIN_LENGTH * ROUNDS),
            launch(COPY_ROWS, invocations),
        ];
        let recording = Recording::new(launches, Vec::new(), &mut memory);
        let engine = Engine::new(self, memory, &[], 1, 8, 0)?;
        let programs = engine.load(vec![recording])?;
        let timings = engine.time(&vec![vec![&programs[0]]; 8])?;
        let best = |first: usize, work: fn(&DispatchTiming) -> f64| {
            timings[first..].iter().step_by(2).map(|timing| work(timing) / timing.seconds / 1e9).fold(0.0, f64::max)
        };
        Ok(PeakThroughput {
            gflops: best(0, |timing| timing.flops),
            gigabytes_per_second: best(1, |timing| timing.bytes as f64),
        })
    }
}
