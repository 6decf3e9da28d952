//! What `bench` and `profile` run.

use std::ops::Range;
use std::path::PathBuf;

use clap::Args;

use super::Outcome;
use crate::bench::{RandomMarket, Shape, Topology};
use crate::commands::ModelOptions;
use crate::commands::ReadingOptions;
use crate::market::{Graph, Market, Rules};
use crate::schedule::{Loss, Observations, Observed, PostVectors, vocabulary};
use crate::{Model, Training, Variant};

#[derive(Args)]
pub struct WorkloadOptions {
    /// Use this market's training days, and not a random market
    #[arg(conflicts_with_all = ["stocks", "days", "posts_per_day", "degree", "topology", "embedding", "feature_count"])]
    data: Option<PathBuf>,
    /// With DATA: an edge file, `sector` or `none`
    #[arg(long, requires = "data")]
    graph: Option<Graph>,
    /// How many stocks
    #[arg(long, value_name = "N", default_value_t = Shape::default().stocks)]
    stocks: usize,
    /// Target days
    #[arg(long, value_name = "N", default_value_t = Shape::default().days)]
    days: usize,
    /// The mean for a stock
    #[arg(long, value_name = "N", default_value_t = Shape::default().posts_per_day)]
    posts_per_day: f64,
    /// The mean number of neighbours
    #[arg(long, value_name = "N", default_value_t = Shape::default().degree)]
    degree: usize,
    /// `random`; `hub`, which also links one stock to all; or `complete`
    #[arg(long, default_value_t = Shape::default().topology)]
    topology: Topology,
    /// Floats in a post's vector
    #[arg(long, value_name = "N", default_value_t = Shape::default().embedding)]
    embedding: usize,
    /// Floats that the price encoder reads; with DATA, name them with --features
    #[arg(long, value_name = "N", default_value_t = Shape::default().features, conflicts_with = "features")]
    feature_count: usize,
    /// How many past days each prediction reads
    #[arg(long, value_name = "DAYS", default_value_t = Shape::default().lookback)]
    lookback: usize,
    /// The loss, as in `train`
    #[arg(long, default_value_t = Loss::default())]
    loss: Loss,
    /// Keep a moving average of the weights, as in `train`
    #[arg(long, value_name = "N", default_value_t = 0)]
    average_steps: usize,
    /// The model, as in `train`
    #[arg(long = "model", value_name = "NAME", default_value_t = Variant::default())]
    name: Variant,
    /// The batch size of StockNet, in samples
    #[arg(long, value_name = "N", default_value_t = Training::default().batch_samples)]
    batch_samples: usize,
    /// Consecutive target days in a step of MAN-SF
    #[arg(long, value_name = "DAYS", default_value_t = Training::default().batch_days)]
    batch_days: usize,
    /// Seeds to train
    #[arg(long, value_name = "N", default_value_t = 1)]
    seeds: usize,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl WorkloadOptions {
    /// Reads or draws the market, and passes it on with its target days.
    pub fn with_market(
        self,
        work: impl FnOnce(&dyn Observations, Range<usize>, &Model, &Training) -> Outcome,
    ) -> Outcome {
        let Self { stocks, days, posts_per_day, degree, topology, embedding, lookback, name, .. } = self;
        let Self { feature_count: features, batch_days, batch_samples, seeds, loss, average_steps, .. } = self;
        let mut model = Model { name, ..Model::default() };
        let training = Training { batch_days, batch_samples, seeds, loss, average_steps, ..Training::default() };
        self.model.apply(&mut model);
        let Some(folder) = self.data else {
            if !model.features.is_empty() {
                return Err("--features goes with DATA: give a random market a --feature-count".into());
            }
            let market = RandomMarket::new(Shape {
                stocks,
                days,
                posts_per_day,
                degree,
                topology,
                embedding,
                features,
                lookback,
            })?;
            return work(&market, market.targets(), &model, &training);
        };
        // PyTorch's side takes windows of consecutive days.
        let mut rules = Rules { graph: self.graph, lookback, ..Rules::default().paper() };
        self.reading.apply(&mut rules);
        let market = Market::read(&folder, &rules)?;
        let targets = market.splits()?.train;
        let vectors = PostVectors::for_variant(&market, name)?;
        let mut data = Observed::new(&market, market.price_scale(targets.clone()), vectors)?;
        let names = market.feature_names(&model.features, targets.clone())?;
        data = data.with_named_features(&names, model.standardise, targets.clone())?;
        if vectors == PostVectors::Words {
            let words = vocabulary(&market, targets.clone(), &model.stocknet)?;
            data = data.with_words(targets.clone(), &words, model.stocknet.max_words)?;
        }
        work(&data, targets, &model, &training)
    }
}
