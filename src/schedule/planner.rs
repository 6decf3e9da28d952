//! Records steps, cutting those that are too large for the adapter into parts.

use rayon::prelude::*;

use super::batching;
use super::residence::Residence;
use super::{Observations, Window};
use crate::gpu::{Fork, Memory, Recording, Tensor};
use crate::layers::{AttentionWeights, Loss, Tape};
use crate::models::{Batch, Needs, Network};
use crate::numbers::standard_ranks;
use crate::{Error, Result};

/// How many steps each thread records at a time, which bounds the memory of their batches.
const STEPS_PER_THREAD: usize = 8;

/// Some of a step: whole target days, if the model has a graph. The parts of a training step add up their gradients.
pub(super) struct Part {
    /// Its index among the recordings.
    pub program: usize,
    pub results: Tensor,
    /// The row of `results` for each window that was asked for.
    pub rows: Vec<u32>,
    /// If it is explained, what that needs.
    pub explained: Option<Box<Explained>>,
}

/// A batch, and where its attention and its vectors will be.
pub(super) struct Explained {
    pub batch: Batch,
    pub attention: Vec<AttentionWeights>,
    /// With the offsets of their floats in a row.
    pub vectors: (Tensor, Vec<usize>),
}

/// What a step is recorded for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Training,
    Prediction,
    Explanation,
}

/// The windows of a step or of a part of one, and what is recorded for them.
struct Prepared<'a> {
    windows: &'a [Window],
    batch: Batch,
    /// The row of each window in `batch`.
    rows: Vec<u32>,
}

/// What planning a step reads, which threads share.
#[derive(Clone, Copy)]
pub(super) struct StepRecorder<'a> {
    pub data: &'a dyn Observations,
    pub residence: &'a Residence<'a>,
    pub network: &'a dyn Network,
    pub needs: Needs,
    pub loss: Loss,
}

pub(super) struct Planner<'a> {
    pub recorder: StepRecorder<'a>,
    pub memory: Memory,
    pub recordings: Vec<Recording>,
    /// Starts to compile a recording's kernels.
    pub precompile: &'a dyn Fn(&Recording),
}

impl StepRecorder<'_> {
    /// Makes the batch of a whole step, whose windows are sorted.
    fn prepare_step<'w>(&self, windows: &'w [Window], purpose: Purpose) -> Result<Prepared<'w>> {
        if purpose == Purpose::Training && self.loss.ranks() {
            let rank_day =
                |day: &[Window]| standard_ranks(&Vec::from_iter(day.iter().map(|&at| self.data.forward_return(at))));
            let ranks = windows.chunk_by(|a, b| a.target == b.target).flat_map(rank_day);
            let ranks = Vec::from_iter(ranks.map(|rank| rank.map(|rank| rank as f32)));
            return self.prepare_part(windows, &ranks, ranks.iter().flatten().count(), purpose);
        }
        let mut prepared = self.prepare_part(windows, &[], 0, purpose)?;
        prepared.batch.labelled = prepared.batch.labels.iter().flatten().count();
        Ok(prepared)
    }

    /// `ranks` has one for each window, or is empty. `labelled` counts the labels or ranks of the whole step.
    fn prepare_part<'w>(
        &self,
        windows: &'w [Window],
        ranks: &[Option<f32>],
        labelled: usize,
        purpose: Purpose,
    ) -> Result<Prepared<'w>> {
        let (&Self { data, residence, needs, loss, .. }, is_training) = (self, purpose == Purpose::Training);
        let (mut batch, rows) =
            batching::batch(data, residence, needs, windows, is_training, is_training && !loss.ranks())?;
        (batch.loss, batch.labelled, batch.ranks) = (loss, labelled, vec![None; batch.labels.len()]);
        rows.iter().zip(ranks).for_each(|(&row, &rank)| batch.ranks[row as usize] = rank);
        Ok(Prepared { windows, batch, rows })
    }

    fn record(&self, memory: &mut Memory, Prepared { batch, rows, .. }: &Prepared, purpose: Purpose) -> Recorded {
        let mut tape = Tape::new(memory, self.residence.store.gpu.config, purpose == Purpose::Training);
        if purpose == Purpose::Explanation {
            tape.explained.clone_from(rows);
        }
        let results = self.network.record(&mut tape, &self.residence.resident, batch);
        let (attention, vectors) = (std::mem::take(&mut tape.attention), tape.vectors.take());
        Recorded { recording: tape.finish(), results, attention, vectors }
    }
}

/// A recording, and where it leaves its results.
struct Recorded {
    recording: Recording,
    results: Tensor,
    attention: Vec<AttentionWeights>,
    vectors: Option<(Tensor, Vec<usize>)>,
}

impl Planner<'_> {
    /// The parts of each step, whose windows are sorted. Steps are recorded on all cores, a few at a time.
    pub fn record_steps(&mut self, steps: &[&Vec<Window>], purpose: Purpose) -> Result<Vec<Vec<Part>>> {
        let (recorder, mut all) = (self.recorder, Vec::new());
        // The first step adds the arenas that the others reuse.
        let (first, rest) = steps.split_at(steps.len().min(1));
        for (index, steps) in
            std::iter::once(first).chain(rest.chunks(STEPS_PER_THREAD * rayon::current_num_threads())).enumerate()
        {
            let prepared: Vec<_> =
                steps.par_iter().map(|windows| recorder.prepare_step(windows, purpose)).collect::<Result<_>>()?;
            // An explanation allocates more results than a fork reserves.
            let forks = prepared.iter().map(|step| {
                let rows = recorder.network.count_result_rows(
                    &recorder.residence.resident,
                    &step.batch,
                    purpose == Purpose::Training,
                );
                (index > 0 && purpose != Purpose::Explanation && rows <= self.memory.max_rows(1))
                    .then(|| self.memory.fork(rows))
            });
            let record = |(step, fork): (&Prepared, Option<Fork>)| {
                fork.map(|mut fork| (recorder.record(&mut fork.memory, step, purpose), fork))
            };
            let recorded: Vec<_> = prepared.par_iter().zip(Vec::from_iter(forks)).map(record).collect();
            for (step, recorded) in prepared.into_iter().zip(recorded) {
                recorder.residence.store.gpu.check()?;
                let mut parts = Vec::new();
                match recorded {
                    Some((recorded, fork)) if self.memory.join(&fork) => parts.push(self.add_part(step, recorded)),
                    _ => self.record_in_parts(step, purpose, &mut parts)?,
                }
                all.push(parts);
            }
        }
        Ok(all)
    }

    fn add_part(&mut self, Prepared { batch, rows, .. }: Prepared, recorded: Recorded) -> Part {
        let Recorded { recording, results, attention, vectors } = recorded;
        (self.precompile)(&recording);
        self.recordings.push(recording);
        let explained = vectors.map(|vectors| Box::new(Explained { batch, attention, vectors }));
        Part { program: self.recordings.len() - 1, results, rows, explained }
    }

    /// Records the windows, or if they are too large for the adapter, each half of them.
    fn record_in_parts(&mut self, mut step: Prepared, purpose: Purpose, parts: &mut Vec<Part>) -> Result<()> {
        let (recorder, mut memory) = (self.recorder, self.memory.clone());
        step.batch.continues_step = !parts.is_empty();
        let recorded = recorder.record(&mut memory, &step, purpose);
        let Some(cause) = memory.take_overflow() else {
            self.memory = memory;
            parts.push(self.add_part(step, recorded));
            return Ok(());
        };
        let Prepared { windows, batch, rows } = step;
        let (first, last) = (windows[0].target, windows[windows.len() - 1].target);
        let needs_whole_days =
            recorder.needs.hops > 0 || purpose == Purpose::Training && recorder.loss == Loss::Correlation;
        let middle = if first < last {
            windows.partition_point(|window| window.target <= first.midpoint(last))
        } else if !needs_whole_days && windows.len() > 1 {
            windows.len() / 2
        } else {
            return Err(Error::Setting(format!(
                "a single day of {} stocks is too large for this adapter: {cause}. Lower the model's widths, `heads`, \
                 `lookback`, `max_posts` or `max_words`, or use fewer stocks",
                batch.labels.len()
            )));
        };
        let (ranks, labelled) = (Vec::from_iter(rows.iter().map(|&row| batch.ranks[row as usize])), batch.labelled);
        drop((batch, recorded));
        for half in [0..middle, middle..windows.len()] {
            self.record_in_parts(
                recorder.prepare_part(&windows[half.clone()], &ranks[half], labelled, purpose)?,
                purpose,
                parts,
            )?;
        }
        Ok(())
    }
}
