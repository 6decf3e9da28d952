//! Measuring speed: whole epochs, each kernel within them, and a sentence model.

mod encoder;
mod export;
mod profile;
mod random;
mod timing;
mod tune;

use std::ops::Range;

pub use encoder::EncoderTiming;
pub use export::export;
pub use profile::{KernelTime, Profile};
pub use random::{RandomMarket, Shape, Topology};
pub use timing::Timing;
pub use tune::{Trial, Tuned, tune};

use crate::schedule::{Observations, Scheduler, Work, blocks, prediction_days};
use crate::{Gpu, Model, Result, Training};

/// A market made resident, with steps to train on some of its days and to predict the same days.
pub struct Workload {
    gpu: Gpu,
    scheduler: Scheduler,
    seeds: Vec<u32>,
    /// Every training step, in order.
    order: Vec<usize>,
    posts: usize,
    stock_days: usize,
    predict_days: usize,
}

impl Workload {
    /// Uploads the market and records the steps.
    pub fn new(
        gpu: &Gpu,
        data: &dyn Observations,
        targets: Range<usize>,
        model: &Model,
        training: &Training,
    ) -> Result<Self> {
        Self::recording(gpu, data, targets.clone(), targets, model, training)
    }

    /// The same with nothing to predict, and so with half the kernels to compile.
    fn training(gpu: &Gpu, market: &RandomMarket, model: &Model) -> Result<Self> {
        Self::recording(gpu, market, market.targets(), 0..0, model, &Training::default())
    }

    fn recording(
        gpu: &Gpu,
        data: &dyn Observations,
        targets: Range<usize>,
        predicted: Range<usize>,
        model: &Model,
        training: &Training,
    ) -> Result<Self> {
        training.check()?;
        let stocks = data.stocks();
        let predict_days = prediction_days(stocks * training.seeds).min(targets.len().max(1));
        let work = Work {
            train: training.steps(model.name, data, targets.clone()),
            predict: vec![blocks(predicted, predict_days, stocks, |window| data.present(window))],
            loss: training.loss,
            optimiser: training.optimiser(model.name),
            ..Work::default()
        };
        Ok(Self {
            gpu: gpu.clone(),
            scheduler: Scheduler::new(gpu, data, model, &work, training.seeds)?,
            seeds: training.all_seeds(),
            order: (0..work.train.len()).collect(),
            posts: data.posts_on(targets.start - data.lookback()..targets.end - 1).len(),
            stock_days: targets.len() * stocks,
            predict_days,
        })
    }

    /// Starts the first seeds, as many as run together, and takes an epoch in which the driver compiles.
    fn warm_up(&mut self) -> Result<()> {
        self.scheduler.start_fresh(&self.seeds[..self.scheduler.capacity()])?;
        self.scheduler.train(&self.order, &mut |_| {})
    }

    /// Takes one training step inside a capture of RenderDoc or Xcode.
    pub fn capture(&mut self) -> Result<()> {
        self.warm_up()?;
        self.gpu.capture(|| self.scheduler.train(&self.order[..1], &mut |_| {}))
    }
}
