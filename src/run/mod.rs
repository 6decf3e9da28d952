//! A trained run: its folder and checkpoints, its predictions, and their explanations.

mod basis;
mod checkpoint;
mod destination;
mod embeddings;
mod explanation;
mod init;
pub(crate) mod layout;
mod market;
mod prediction;
mod predictor;
mod stored;
mod torch_batch;
mod training;
mod weights;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use basis::{Basis, Stale};
pub(crate) use destination::Claim;
pub use destination::{Destination, Existing};
pub use embeddings::Embeddings;
pub use explanation::{AttendedDay, AttendedPost, AttendedStock, Explainer, Explanation};
use jiff::Timestamp;
use jiff::civil::Date;
pub use layout::FORMAT;
pub(crate) use prediction::prediction_steps;
pub use prediction::{Prediction, Targets};
pub use predictor::Forecast;
pub(crate) use predictor::Predictor;
pub(crate) use stored::Origin;
pub use stored::Run;
pub use torch_batch::TorchBatch;
pub(crate) use training::{changes, plan, train_all_in};
pub(crate) use weights::read_arrays;
pub use weights::read_weights;

use crate::market::{Graph, Market, SplitDates};
use crate::schedule::PostVectors;
use crate::train::{Config, Event, Training};
use crate::{Gpu, Interrupt, Model, Result};

impl Run {
    /// Trains on the market's training days, keeps each seed's best epoch on the validation days, and scores it on
    /// the test days. With [`Training::retrain_every`] it does so for each fold, and with [`Training::refit`] it ends
    /// with a model of all days. Nothing is written.
    pub fn train(
        gpu: &Gpu,
        market: &Market,
        model: &Model,
        training: &Training,
        mut report: impl FnMut(Event),
    ) -> Result<Self> {
        training::train(gpu, training::plan(market, model, training, &mut report)?, &mut report)
    }

    /// Trains likewise, keeps a checkpoint in the folder on the way, and ends by writing the run there. However often
    /// it is stopped and [resumed](Existing::Resume) on one adapter, the weights and predictions are the same.
    pub fn train_in(
        destination: &Destination,
        gpu: &Gpu,
        market: &Market,
        model: &Model,
        training: &Training,
        mut report: impl FnMut(Event),
    ) -> Result<Self> {
        training::train_in(destination, gpu, training::plan(market, model, training, &mut report)?, &mut report)
    }

    /// The settings for going on from the run in `folder`: its own, for one more epoch at the learning rate that it had
    /// reached, and with its test days running up to the latest.
    pub fn refit_config(folder: &Path) -> Result<Config> {
        init::refit_config(folder)
    }

    /// Opens a run folder. The test predictions and the earlier folds are read from it when they are needed.
    pub fn open(folder: &Path) -> Result<Self> {
        stored::open(folder)
    }

    /// Reads those too, so that the run no longer depends on its folder.
    pub fn in_memory(mut self) -> Result<Self> {
        let learned = (0..self.models.fits.len()).map(|fit| Ok(stored::learned(&self, fit)?.into_owned()));
        (self.models.learned, self.origin) =
            (learned.collect::<Result<_>>()?, Origin::Memory { test: self.test_predictions()? });
        Ok(self)
    }

    /// Writes the run to a new or empty folder, or with `overwrite` in place of the run that is there.
    pub fn save(&self, folder: &Path, overwrite: bool) -> Result<()> {
        let files = stored::files(self, folder)?;
        let destination = Destination::new(folder, if overwrite { Existing::Overwrite } else { Existing::Refuse })?;
        destination.claim()?.commit(&files, &self.config)
    }

    /// Its own files and the market's, which no output may replace.
    pub fn inputs(&self, market: &Market) -> Vec<PathBuf> {
        let Origin::Folder(folder) = &self.origin else { return market.inputs().to_vec() };
        let own = layout::run_files(&self.config, self.models.fits.len(), self.models.vectors == PostVectors::Words);
        let edges = if let Some(Graph::File(path)) = &self.config.rules.graph { Some(path.clone()) } else { None };
        own.iter().map(|file| folder.join(file)).chain(edges).chain(market.inputs().to_vec()).collect()
    }

    /// The days of each fold, and then those of the final model, which has no validation or test days.
    pub fn folds(&self) -> Vec<SplitDates> {
        self.models.fits.iter().map(|fit| fit.dates).collect()
    }

    /// How the run turns posts into vectors.
    pub fn post_vectors(&self) -> PostVectors {
        self.models.vectors
    }

    /// What it predicted for the test days of all folds, by target and then stock.
    pub fn test_predictions(&self) -> Result<Arc<[Prediction]>> {
        stored::test_predictions(self)
    }

    /// Reads a market by the run's rules: the one in `data`, or else today's state of the one it was trained on.
    pub fn read_market(&self, data: Option<&Path>) -> Result<Market> {
        self.read_market_at(data, Timestamp::now())
    }

    /// The same, as at the time `now`.
    ///
    /// An edge file that came with the data is read from the data again, so new stocks get their links for
    /// tomorrow. With any other file, and with correlations, the market has the edges that the run trained with.
    pub fn read_market_at(&self, data: Option<&Path>, now: Timestamp) -> Result<Market> {
        market::read(self, data, now, Date::MIN)
    }

    /// Reads it to predict or explain these targets and no earlier ones. That is faster, since older posts are passed
    /// over.
    pub fn read_market_for(&self, data: Option<&Path>, targets: Targets) -> Result<Market> {
        market::read(self, data, Timestamp::now(), market::posts_since(&self.config.model, targets))
    }

    /// A market that has been read already, as [`read_market`](Self::read_market) would have read it. See
    /// [`Market::with_rules`] for what that costs.
    pub fn adapt_market(&self, market: &Market, interrupt: &Interrupt) -> Result<Market> {
        market::by_rules(self, market.tables(), |rules| market.with_rules(rules, interrupt))
    }

    /// Each predicted stock's score and probability of going up on each target day, from all of the run's seeds. It refuses
    /// [`Stale`] data.
    pub fn predict(&self, gpu: &Gpu, market: &Market, targets: Targets) -> Result<Vec<Prediction>> {
        Ok(self.forecast(gpu, market, targets, Stale::Refuse)?.predictions)
    }

    /// Predicts, and tells what from: the last bar, the posts, and the stocks that were left out.
    pub fn forecast(&self, gpu: &Gpu, market: &Market, targets: Targets, stale: Stale) -> Result<Forecast> {
        self.forecast_with_progress(gpu, market, targets, stale, |_| {})
    }

    /// The same, and tells `report` how far a sentence model has come with the posts.
    pub fn forecast_with_progress(
        &self,
        gpu: &Gpu,
        market: &Market,
        targets: Targets,
        stale: Stale,
        mut report: impl FnMut(Event),
    ) -> Result<Forecast> {
        predictor::forecast(self, gpu, market, targets, stale, &mut report)
    }

    /// Opens the run's sentence model, if it has one.
    pub fn explainer<'a>(
        &'a self,
        gpu: &'a Gpu,
        market: &'a Market,
        mut report: impl FnMut(Event),
    ) -> Result<Explainer<'a>> {
        Predictor::new(self, gpu, market, &mut report).map(Explainer)
    }

    /// What the Python package's `to_torch` is made from.
    #[doc(hidden)]
    pub fn torch_batch<'a>(
        &'a self,
        gpu: &'a Gpu,
        market: &'a Market,
        targets: Targets,
        mut report: impl FnMut(Event),
    ) -> Result<TorchBatch<'a>> {
        torch_batch::torch_batch(&Predictor::new(self, gpu, market, &mut report)?, targets, &mut report)
    }
}
