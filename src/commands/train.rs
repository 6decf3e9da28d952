//! `train` and `walk-forward`.

use std::path::PathBuf;

use clap::Args;

use super::frontend::Frontend;
use super::options::{AdapterOptions, DataOptions, ModelOptions, TrainingOptions, tell_preset};
use super::progress::reporter;
use crate::market::{Market, Splits};
use crate::run::{Destination, Existing};
use crate::schedule::PostVectors;
use crate::sentence::Encoder;
use crate::train::{Config, Event, Prepared};
use crate::{Gpu, Result, Run, Training, Variant};

/// The test days of a fold: about a quarter.
const EVERY: usize = 63;

#[derive(Args)]
pub struct TrainOptions {
    /// The run folder to write
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    /// Replace the run that is in the folder
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Continue a stopped training from the folder's checkpoint, with the settings that it started with
    #[arg(long, requires = "out")]
    resume: bool,
    /// Start from this run's weights and settings, for one epoch unless more are asked for
    #[arg(long, value_name = "RUN", help_heading = "Training")]
    init: Option<PathBuf>,
    /// After scoring, train again up to the latest day, for the epochs that validation chose; `predict` uses that model
    #[arg(id = "final", long = "final", help_heading = "Training")]
    refit: bool,
    /// man-sf; its ablations price, text, price-gcn, text-gcn, price-gat, concat, attention and price-text; stocknet; or its variants
    /// stocknet-technical, stocknet-fundamental, stocknet-independent and stocknet-discriminative [default: man-sf, without the layers that the data has nothing for]
    #[arg(id = "model", long = "model", value_name = "NAME", help_heading = "Model")]
    name: Option<Variant>,
    #[command(flatten)]
    data: DataOptions,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    training: TrainingOptions,
    #[command(flatten)]
    adapter: AdapterOptions,
}

#[derive(Args)]
pub struct WalkForwardOptions {
    #[arg(long, value_name = "DAYS", help = format!("Retrain after this many test days [default: {EVERY}]"))]
    every: Option<usize>,
    /// Train on at most this many days before each fold's validation days [default: all]
    #[arg(long, value_name = "DAYS")]
    window: Option<usize>,
    #[command(flatten)]
    train: TrainOptions,
}

impl TrainOptions {
    /// Trains on the folder, unless a market is `given`. Returns the market too, as the run reads it.
    pub fn run(&self, given: Option<&Market>, front: &dyn Frontend) -> Result<(Run, Market)> {
        self.run_with(given, front, |_| {})
    }

    fn run_with(
        &self,
        given: Option<&Market>,
        front: &dyn Frontend,
        change: impl Fn(&mut Training),
    ) -> Result<(Run, Market)> {
        let destination = self.destination()?;
        let earlier = match (destination.as_ref().map_or(Ok(None), Destination::settings)?, &self.init) {
            (None, Some(run)) => Some(Run::refit_config(run)?),
            (resumed, _) => resumed,
        };
        let options = |config: &mut Config| {
            config.training.refit |= self.refit;
            config.training.init = self.init.clone().or(config.training.init.take());
            change(&mut config.training);
            config.model.name = self.name.unwrap_or(config.model.name);
            self.model.clone().apply(&mut config.model);
            self.training.clone().apply(&mut config.training);
        };
        self.adapter.preload(front);
        let prepared = self.data.prepare(given, earlier, options, front)?;
        tell_preset(&prepared, front);
        let Prepared { market, config, unused, .. } = prepared;
        for setting in unused {
            front.warn(&format!("the model {} has no use for {setting}", config.model.name));
        }
        train(&self.adapter.open(front)?, &market, &config, destination.as_ref(), front).map(|run| (run, market))
    }

    fn destination(&self) -> Result<Option<Destination>> {
        let Some(out) = &self.out else { return Ok(None) };
        let existing = match (self.resume, self.overwrite) {
            (false, false) => Existing::Refuse,
            (false, true) => Existing::Overwrite,
            // The stopped command had not yet begun to replace the old run.
            (true, true) if !Destination::new(out, Existing::Resume)?.is_unfinished() => Existing::Overwrite,
            (true, _) => Existing::Resume,
        };
        Destination::new(out, existing).map(Some)
    }
}

impl WalkForwardOptions {
    /// As [`TrainOptions::run`].
    pub fn run(&self, given: Option<&Market>, front: &dyn Frontend) -> Result<(Run, Market)> {
        self.train.run_with(given, front, |training| {
            training.retrain_every = self.every.or(training.retrain_every).or(Some(EVERY));
            training.window = self.window.or(training.window);
        })
    }
}

/// Says what is trained on, and trains. Without a destination nothing is written.
pub fn train(
    gpu: &Gpu,
    market: &Market,
    config: &Config,
    destination: Option<&Destination>,
    front: &dyn Frontend,
) -> Result<Run> {
    describe(market, config, front)?;
    let (Config { model, training, .. }, mut has_checkpoint) = (config, false);
    let mut report = reporter(training, front);
    let Some(destination) = destination else { return Run::train(gpu, market, model, training, report) };
    let run = Run::train_in(destination, gpu, market, model, training, |event| {
        has_checkpoint |= matches!(event, Event::Epoch { .. } | Event::Resumed { .. });
        report(event);
    });
    let run = run.map_err(|error| {
        if has_checkpoint { error.followed_by("The last checkpoint is kept, for `resume`") } else { error }
    })?;
    front.note(&format!("the run is in {}", destination.folder().display()));
    Ok(run)
}

fn describe(market: &Market, config: &Config, front: &dyn Frontend) -> Result<()> {
    let Splits { train, dates, .. } = market.splits()?;
    let features = market.feature_names(&config.model.features, train)?;
    front.warn_about(market);
    if features.is_empty() && market.has_feature_table() {
        front.warn("the table of features is not read: to use it, pass `preset=ranking` or `features=all`");
    }
    let (stocks, posts, edges) = (market.tickers().len(), market.posts().len(), market.edges().len());
    let name = config.model.name;
    let vectors = match &config.training.encoder {
        Encoder::Model(encoder) if name.reads_vectors() => format!("encoder: {encoder}"),
        _ if posts > 0 && !name.reads_posts() => "not used".into(),
        _ => PostVectors::for_variant(market, name)?.to_string(),
    };
    let graph = match market.undated_edges() {
        _ if !name.reads_graph() => "not used".into(),
        0 => format!("graph: {}", market.graph()),
        undated => format!("graph: {}; {undated} have no start date, so they count on all days", market.graph()),
    };
    let counted = |count: usize, what: &str, how: &str| match count {
        0 => format!("no {what}"),
        _ => format!("{count} {what} ({how})"),
    };
    let (posts, edges) = (counted(posts, "posts", &vectors), counted(edges, "edges", &graph));
    front.note(&format!("training the model {name} on {stocks} stocks, with {posts} and {edges}"));
    if !features.is_empty() {
        let own = features.iter().filter(|name| name.contains('.')).count();
        front.note(&format!("features: {} built in, {own} of your own", features.len() - own));
    }
    front.note(&format!("exchange: {}\n{dates}", market.exchanges()));
    Ok(())
}
