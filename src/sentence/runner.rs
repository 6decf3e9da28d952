//! A sentence model on an adapter.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use rayon::prelude::*;

use super::SentenceModel;
use super::checkpoint::TensorFile;
use crate::gpu::{Engine, Gpu, KernelConfig, Memory, PendingRead, Precision, Recording, Tensor, Vec4};
use crate::layers::{Frozen, Ragged, Tape, select_precision};
use crate::models::{Activations, Bert};
use crate::{Error, Result};

/// This many texts are sorted by length at a time, so that neighbouring invocations loop equally long.
const SORTED_TEXTS: usize = 8192;
/// Batches that wait for the adapter, or for their turn to be stored.
const QUEUED: usize = 8;

/// Encodes texts. A text's vector does not depend on the texts beside it, to the bit.
pub struct Runner<'a> {
    engine: Engine,
    planner: Planner<'a>,
}

/// All that it takes to make batches, apart from the engine, so that another thread can.
struct Planner<'a> {
    model: &'a SentenceModel,
    bert: Bert,
    room: Activations,
    memory: Memory,
    config: KernelConfig,
    /// The thread that feeds the adapter uses rayon's global pool, and must not queue there behind the texts.
    tokenizers: rayon::ThreadPool,
}

struct TextBatch {
    /// Each text's place in the input.
    places: Vec<usize>,
    recording: Recording,
    vectors: Tensor,
}

impl<'a> Runner<'a> {
    /// Checks the model's weights and uploads them.
    pub fn new(gpu: &Gpu, model: &'a SentenceModel) -> Result<Self> {
        let config = select_precision(gpu)?;
        let checkpoint = TensorFile::new(&model.weights_path, &model.weights, model.settings.shape.family)?;
        let mut frozen = Frozen::new(&checkpoint, Memory::new(gpu.binding_limit));
        let bert = Bert::new(&mut frozen, &model.settings.shape, &model.settings.pooling)?;
        let room = bert.activations(&mut frozen.memory, gpu.config.batch_tokens, model.tokenizer.longest);
        fits(&mut frozen.memory)?;
        let memory = frozen.memory.clone();
        let engine = Engine::new(gpu, memory.clone(), &[], 1, 1, 0)
            .map_err(|_| too_large(format!("it needs {} bytes, more than are free", memory.bytes(gpu.images, 1))))?;
        frozen.upload(&engine)?;
        let tokenizers = rayon::ThreadPoolBuilder::new().build();
        let tokenizers = tokenizers.map_err(|error| Error::Setting(format!("cannot start a thread: {error}")))?;
        Ok(Self { engine, planner: Planner { model, bert, room, memory, config, tokenizers } })
    }

    /// The arithmetic of its products: `f32` or `f16`.
    pub fn precision(&self) -> &'static str {
        match self.planner.config.precision {
            Precision::Single => "f32",
            Precision::Half => "f16",
        }
    }

    /// A vector for each text.
    pub fn encode(&self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<Vec<f32>>> {
        let (mut vectors, width) = (vec![Vec::new(); texts.len()], self.planner.model.width());
        let store = |places: &[usize], floats: &[f32]| {
            places.iter().zip(floats.chunks(width)).for_each(|(&place, vector)| vectors[place] = vector.to_vec());
            Ok(())
        };
        self.stream(texts.iter().map(Ok), store, &mut |_| {})?;
        Ok(vectors)
    }

    /// Passes `store` each batch's places in `texts` and its vectors, and tells `progress` how many texts are done.
    /// One thread prepares batches and another stores them, so that this one only feeds the adapter.
    pub(super) fn stream(
        &self,
        texts: impl Iterator<Item = Result<impl AsRef<str> + Send>> + Send,
        mut store: impl FnMut(&[usize], &[f32]) -> Result<()> + Send,
        progress: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let planner = &self.planner;
        thread::scope(|scope| {
            let (to_run, batches) = sync_channel(QUEUED);
            let (to_store, results) = sync_channel::<(Vec<usize>, Vec<Vec4>)>(QUEUED);
            let preparing = scope.spawn(move || planner.plan(texts, &to_run));
            let storing = scope.spawn(move || {
                results.into_iter().try_for_each(|(places, mut vec4_count)| {
                    finish(planner.model, planner.config.precision, vec4_count.as_flattened_mut())?;
                    store(&places, vec4_count.as_flattened())
                })
            });
            let mut done = 0;
            self.feed(batches, |places, vectors| {
                done += places.len();
                // A thread that has hung up has an error to tell.
                to_store.send((places, vectors)).map(|()| progress(done)).is_ok()
            })?;
            drop(to_store);
            let join = |thread: thread::ScopedJoinHandle<_>| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            [preparing, storing].into_iter().try_for_each(join)
        })
    }

    /// Runs the batches, and passes on their places and vectors for as long as `deliver` returns true. Each batch is
    /// submitted before the one before it is waited for, so the adapter always has the next at hand.
    fn feed(
        &self,
        batches: impl IntoIterator<Item = TextBatch>,
        mut deliver: impl FnMut(Vec<usize>, Vec<Vec4>) -> bool,
    ) -> Result<()> {
        let mut collect = |batch: Option<(Vec<usize>, PendingRead)>| {
            batch.map_or(Ok(true), |(places, reading)| Ok(deliver(places, self.engine.finish_read(reading)?)))
        };
        let mut running = None;
        for TextBatch { places, recording, vectors } in batches {
            let programs = self.engine.load(vec![recording])?;
            self.engine.enqueue(&[programs.iter().collect()])?;
            if !collect(running.replace((places, self.engine.start_read(&[vectors], 0)?)))? {
                return Ok(());
            }
        }
        collect(running).map(drop)
    }
}

impl Planner<'_> {
    /// Sends batches until the texts end, or nobody listens.
    fn plan(
        &self,
        texts: impl Iterator<Item = Result<impl AsRef<str> + Send>>,
        batches: &SyncSender<TextBatch>,
    ) -> Result<()> {
        let tokenize =
            |(place, text): (usize, Result<_>)| Ok((place, self.model.tokenizer.ids(AsRef::as_ref(&text?))?));
        let mut texts = texts.enumerate().peekable();
        let mut memory = self.memory.clone();
        while texts.peek().is_some() {
            let run: Vec<_> = texts.by_ref().take(SORTED_TEXTS).collect();
            // Errors are collected in order, so that the first text at fault is the one reported.
            let tokenized: Vec<Result<_>> = self.tokenizers.install(|| run.into_par_iter().map(tokenize).collect());
            let mut sorted = tokenized.into_iter().collect::<Result<Vec<_>>>()?;
            sorted.sort_by_key(|(_, ids)| ids.len());
            let mut sorted = sorted.into_iter().peekable();
            while sorted.peek().is_some() {
                let (mut places, mut packed) = (Vec::new(), Ragged::default());
                while let Some((place, ids)) =
                    sorted.next_if(|(_, ids)| packed.indices.len() + ids.len() <= self.room.vectors.rows)
                {
                    places.push(place);
                    packed.push(ids);
                }
                let mut tape = Tape::new(&mut memory, self.config, false);
                let vectors = self.bert.encode(&mut tape, self.room, &packed);
                let recording = tape.finish();
                fits(&mut memory)?;
                if batches.send(TextBatch { places, recording, vectors }).is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Refuses a vector that has overflowed, so that it is not cached, and applies the model's `Normalize` module.
fn finish(model: &SentenceModel, precision: Precision, floats: &mut [f32]) -> Result<()> {
    for vector in floats.chunks_mut(model.width()) {
        let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
        if !length.is_finite() {
            let advice = if precision == Precision::Single { "" } else { " in f16: leave out `half`" };
            return Err(Error::file(
                &model.weights_path,
                format!("these weights give a vector that is not finite{advice}"),
            ));
        }
        if model.settings.normalise && length > 0.0 {
            vector.iter_mut().for_each(|x| *x /= length);
        }
    }
    Ok(())
}

fn fits(memory: &mut Memory) -> Result<()> {
    memory.take_overflow().map_or(Ok(()), |cause| Err(too_large(cause)))
}

fn too_large(cause: String) -> Error {
    Error::Gpu(format!("the encoder is too large for this adapter: {cause}. Choose a smaller model"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_submitted_before_the_one_before_it_is_delivered() {
        let tiny = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/known-answers/encoders/tiny");
        let (gpu, model) = (Gpu::open().unwrap(), SentenceModel::open(tiny, &mut |_| {}).unwrap());
        let runner = Runner::new(&gpu, &model).unwrap();
        let (to_run, batches) = sync_channel(QUEUED);
        for text in ["up", "down", "flat"] {
            runner.planner.plan([Ok(text)].into_iter(), &to_run).unwrap();
        }
        let mut submitted = Vec::new();
        let deliver = |_, _| {
            submitted.push(runner.engine.stats().readbacks);
            true
        };
        runner.feed(batches.try_iter(), deliver).unwrap();
        assert_eq!(submitted, [2, 3, 3]);
    }
}
