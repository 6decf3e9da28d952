//! Makes a market resident and records a model's steps, while its kernels compile.

use std::ops::Range;

use super::planner::{Part, Planner, Purpose, StepRecorder};
use super::residence::{FeatureRows, Residence};
use super::work::compute_load;
use super::{Observations, Store, Work};
use crate::gpu::{Engine, Gpu, Memory, Program, Recording};
use crate::layers::{ColumnPermutation, Neighbours, Parameters, Tape, record_adam, record_swap};
use crate::models::{Load, Model, network};
use crate::{Error, Result};

/// What a scheduler is built for, besides its [`Work`].
#[derive(Default)]
pub(crate) struct SchedulerOptions {
    /// The number of models to make room for, if they fit.
    pub model_count: usize,
    /// The sizes that decide how sums are split. Unset, those of all the work's training steps.
    pub load: Option<Load>,
    pub permutations: Option<Permutations>,
}

/// Ways to permute a feature among the stock-days of `days`, which are numbered by day and then stock.
pub(crate) struct Permutations {
    /// All days that the work reads, and if the store has features, exactly their days.
    pub days: Range<usize>,
    /// Each gives every stock-day the number of the one whose value it takes.
    pub tables: Vec<Vec<u32>>,
}

impl SchedulerOptions {
    pub fn new(model_count: usize) -> Self {
        Self { model_count, ..Self::default() }
    }
}

/// All that a scheduler replays.
pub(super) struct Setup {
    pub engine: Engine,
    pub parameters: Parameters,
    pub programs: Vec<Program>,
    /// The indices in `programs` of the optimiser, and of the exchange of the weights with their average.
    pub adam: usize,
    pub swap: usize,
    /// For each permutation, the programs that apply it and undo it.
    pub permutations: Vec<[usize; 2]>,
    pub train: Vec<Vec<Part>>,
    pub predict: Vec<Vec<Part>>,
    pub explain: Vec<Part>,
    pub graph: Neighbours,
    pub features: FeatureRows,
    pub resident_bytes: u64,
}

/// How the model's sums over rows are split at this load. Loads for which it is equal train to the same bits.
pub(crate) fn get_slice_counts(gpu: &Gpu, model: &Model, load: Load) -> Vec<usize> {
    let mut parameters = Parameters::new(gpu.config);
    network(&mut parameters, &mut Memory::new(gpu.binding_limit), model, load);
    parameters.get_slice_counts()
}

pub(super) fn build(
    store: &Store,
    data: &dyn Observations,
    model: &Model,
    work: &Work,
    SchedulerOptions { model_count, load, permutations }: SchedulerOptions,
) -> Result<Setup> {
    model.check()?;
    if work.loss.ranks() && model.name.is_stocknet() {
        return Err(Error::Setting(format!("the model {} trains on cross-entropy only", model.name)));
    }
    let (gpu, mut memory) = (&store.gpu, Memory::new(store.gpu.binding_limit));
    let relations = if model.name.reads_graph() { data.relations() } else { Vec::new() };
    let input_days = work.input_days(data)?;
    let (days, tables) = permutations.map_or((input_days, Vec::new()), |Permutations { days, tables }| (days, tables));
    let residence = Residence::new(data, relations, days, store, &mut memory)?;
    let mut parameters = Parameters::new(gpu.config).averaged(work.optimiser.averages());
    let load = load.unwrap_or_else(|| compute_load(data, &work.train, work.loss));
    let network = network(&mut parameters, &mut memory, model, load);
    let column = (!tables.is_empty()).then(|| ColumnPermutation::new(&mut memory, residence.resident.prices.clone()));

    let mut recordings = Vec::new();
    let mut record = |record_launches: &dyn Fn(&mut Tape)| {
        let mut tape = Tape::new(&mut memory, gpu.config, true);
        record_launches(&mut tape);
        recordings.push(tape.finish());
        recordings.len() - 1
    };
    let is_training = !work.train.is_empty();
    let adam = record(&|tape| _ = is_training.then(|| record_adam(tape, &parameters, work.optimiser)));
    let swap = record(&|tape| record_swap(tape, &parameters));
    let record_permutation = |(column, table): (&ColumnPermutation, &Vec<u32>)| {
        [record(&|tape| column.permute(tape, table)), record(&|tape| column.restore(tape))]
    };
    let permutations = column.iter().cycle().zip(&tables).map(record_permutation).collect();
    if let Some(cause) = memory.take_overflow() {
        return Err(Error::Setting(format!("the model or the graph is too large for this adapter: {cause}")));
    }

    rayon::in_place_scope(|scope| {
        let precompile = |recording: &Recording| gpu.precompile(recording, scope);
        recordings.iter().for_each(precompile);
        let recorder = StepRecorder {
            data,
            residence: &residence,
            network: &*network,
            needs: model.name.needs(),
            loss: work.loss,
        };
        let mut planner = Planner { recorder, memory, recordings, precompile: &precompile };
        let train = planner.record_steps(&Vec::from_iter(&work.train), Purpose::Training)?;
        let mut predicted =
            planner.record_steps(&Vec::from_iter(work.predict.iter().flatten()), Purpose::Prediction)?.into_iter();
        let predict = work.predict.iter().map(|set| predicted.by_ref().take(set.len()).flatten().collect()).collect();
        let explain = planner.record_steps(&Vec::from_iter(&work.explain), Purpose::Explanation)?;
        let Planner { memory, recordings, .. } = planner;

        let table_bytes = recordings.iter().map(Recording::table_bytes).sum();
        let engine = Engine::new(gpu, memory, &residence.kept, model_count.max(1), train.len(), table_bytes)?;
        residence.upload(data, &engine)?;
        let programs = engine.load(recordings)?;
        engine.flush()?;
        Ok(Setup {
            resident_bytes: engine.bytes() + table_bytes,
            engine,
            parameters,
            programs,
            adam,
            swap,
            permutations,
            train,
            predict,
            explain: explain.into_iter().flatten().collect(),
            graph: residence.resident.graph,
            features: residence.rows,
        })
    })
}
