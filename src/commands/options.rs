//! Options that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::FalseyValueParser;
use jiff::civil::Date;

use super::defaults::with_default;
use super::frontend::Frontend;
use super::reading::ReadingOptions;
use crate::gpu::{GpuOptions, KernelTarget, missing_gpu};
use crate::market::splits::SHARES;
use crate::market::{Cutoff, Graph, Labels, Market, Rules, Standardise, Tables};
use crate::schedule::Loss;
use crate::sentence::Encoder;
use crate::train::preset::FEWEST_STOCKS;
use crate::train::{Config, Prepared, Preset, Settings, StopOn};
use crate::{Error, Gpu, Model, Result, Targets, Training};

#[derive(Args)]
pub struct AdapterOptions {
    /// The adapter to use: its number in `mansf adapters`, or a part of its name
    #[arg(long, env = "MANSF_ADAPTER", display_order = 900)]
    adapter: Option<String>,
    /// Hold at most this many gigabytes on the adapter [default: as much as it has free]
    #[arg(long, value_name = "GB", display_order = 900)]
    max_memory: Option<f64>,
    /// Keep to wgpu's default limits and use no optional feature, which is slower, for a driver that fails otherwise
    #[arg(long, env = "MANSF_PORTABLE", value_parser = FalseyValueParser::new(), display_order = 900)]
    portable: bool,
    /// Let a sentence model multiply in f16; its vectors change by about 0.1%
    #[arg(long, env = "MANSF_HALF", value_parser = FalseyValueParser::new(), display_order = 900)]
    half: bool,
    /// Build the kernels for `hardware` or `software` adapters, to test them [default: as suits this one]
    #[arg(long, env = "MANSF_SHAPES", value_name = "KIND", display_order = 900)]
    shapes: Option<KernelTarget>,
}

impl AdapterOptions {
    pub fn open(&self, front: &dyn Frontend) -> Result<Gpu> {
        self.open_with(front, |_| {})
    }

    /// Lets the front end start to open the adapter.
    pub fn preload(&self, front: &dyn Frontend) {
        front.preload(self.to_gpu_options());
    }

    fn to_gpu_options(&self) -> GpuOptions {
        GpuOptions {
            adapter: self.adapter.clone(),
            memory_limit: self.max_memory.map(|gigabytes| (gigabytes * 1e9) as u64),
            portable: self.portable,
            half: self.half,
            target: self.shapes,
            ..GpuOptions::default()
        }
    }

    pub fn open_with(&self, front: &dyn Frontend, change: impl FnOnce(&mut GpuOptions)) -> Result<Gpu> {
        let mut options = self.to_gpu_options();
        change(&mut options);
        let gpu = front.open(&options)?.interruptible(&front.interrupt());
        front.note(&format!("adapter: {}", gpu.adapter()));
        // Real GPUs are listed first, so there is none if this is the first.
        if self.adapter.is_none() && gpu.adapter().index == 0 {
            missing_gpu(std::slice::from_ref(gpu.adapter())).into_iter().for_each(|advice| front.warn(advice));
        }
        Ok(gpu)
    }
}

#[derive(Args, Clone)]
#[command(mut_args(with_default))]
pub struct DataOptions {
    /// A StockNet checkout, or a folder with prices and optionally posts, features, relations and companies (CSV, JSON or Parquet)
    data: Option<PathBuf>,
    /// Take the settings from a file, such as a run's config.toml; options overrule it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(help = format!(
        "`ranking` learns to rank each day's stocks from many features. `paper` predicts up or down, with the papers' inputs and rules [default: ranking; the papers' settings for StockNet's data and models, and for under {FEWEST_STOCKS} stocks]"
    ))]
    #[arg(long, value_name = "NAME")]
    preset: Option<Preset>,
    /// An edge file, `sector`, `correlation` or `none` [default: relations.csv, else sectors, else none]
    #[arg(long, help_heading = "Data")]
    graph: Option<Graph>,
    /// With the correlation graph, how many stocks each one picks {default}
    #[arg(long, value_name = "N", help_heading = "Data")]
    neighbours: Option<usize>,
    /// How many past days each prediction reads {default}
    #[arg(long, value_name = "DAYS", help_heading = "Data")]
    lookback: Option<usize>,
    /// Predict the return from the next open to the open this many trading days later [ranking: 1; paper: the next
    /// day's, from close to close]
    #[arg(long, value_name = "DAYS", help_heading = "Data")]
    horizon: Option<usize>,
    /// `band` labels only returns beyond the bounds for up and down; `sign` labels all; `relative` is the band on the return minus the day's median {default}
    #[arg(long, help_heading = "Data")]
    labels: Option<Labels>,
    /// A return above this is up {default}
    #[arg(long, value_name = "RETURN", allow_negative_numbers = true, help_heading = "Data")]
    up: Option<f64>,
    /// A return at or below this is down {default}
    #[arg(long, value_name = "RETURN", allow_negative_numbers = true, help_heading = "Data")]
    down: Option<f64>,
    /// Keep at most this many posts for each stock and day, the latest first {default}
    #[arg(long, value_name = "N", help_heading = "Data")]
    max_posts: Option<usize>,
    /// Read a day's posts until its `close`, or until just before the next `open` {default}
    #[arg(long, help_heading = "Data")]
    cutoff: Option<Cutoff>,
    #[arg(help = format!("Still predict a stock if up to this many bars in a row are missing from its lookback [default: {}]", Rules::usual_missing_bars()))]
    #[arg(long, value_name = "N", help_heading = "Data")]
    missing_bars: Option<usize>,
    /// The first training day
    #[arg(long, value_name = "DATE", help_heading = "Data")]
    train_from: Option<Date>,
    #[arg(help = format!("The first validation day [default: after {}% of the days]", SHARES[0]))]
    #[arg(long, value_name = "DATE", help_heading = "Data")]
    valid_from: Option<Date>,
    #[arg(help = format!("The first test day [default: after {}% of the days]", SHARES[0] + SHARES[1]))]
    #[arg(long, value_name = "DATE", help_heading = "Data")]
    test_from: Option<Date>,
    /// The day after the last test day
    #[arg(long, value_name = "DATE", help_heading = "Data")]
    test_until: Option<Date>,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl DataOptions {
    /// Reads the folder, unless a market is `given`, and settles the configuration. `earlier` stands in for a config file, and
    /// `change` applies the command's other options.
    pub fn prepare(
        &self,
        given: Option<&Market>,
        earlier: Option<Config>,
        change: impl Fn(&mut Config),
        front: &dyn Frontend,
    ) -> Result<Prepared> {
        if given.is_none() && self.data.is_none() && self.config.is_none() && earlier.is_none() {
            return Err(Error::Setting("name a data folder: there is no run to resume".into()));
        }
        let (settings, options) = (self.settings(earlier)?, |config: &mut Config| {
            self.apply(config);
            change(config);
        });
        match given {
            Some(market) => {
                settings.prepare_with(options, |config| market.with_rules(&config.rules, &front.interrupt()))
            }
            None => settings.prepare(options),
        }
    }

    /// Reads all of the tables, as a market for any number of commands.
    pub fn read(&self, tables: Tables, front: &dyn Frontend) -> Result<Market> {
        let mut config = self.settings(None)?.config();
        self.apply(&mut config);
        let market = Market::from_tables_interruptible(tables, &config.rules, &front.interrupt())?.resident();
        market.feature_table()?;
        front.warn_about(&market);
        Ok(market)
    }

    fn settings(&self, earlier: Option<Config>) -> Result<Settings> {
        let settings = self.config.as_deref().map(Settings::read).transpose()?.or(earlier.map(Settings::from));
        Ok(self.preset.into_iter().fold(settings.unwrap_or_default(), Settings::with_preset))
    }

    fn apply(&self, config: &mut Config) {
        let options = self.clone();
        options.reading.apply(&mut config.rules);
        overrule!(config, options, data);
        overrule!(config.rules, options, graph, lookback, horizon, labels, up, down, max_posts, cutoff, missing_bars);
        overrule!(config.rules, options, neighbours, train_from, valid_from, test_from, test_until);
    }
}

#[derive(Args, Clone)]
#[command(mut_args(with_default))]
pub struct ModelOptions {
    /// What the price encoder reads: `all`, `built-in`, `file`, `paper`, or features and groups by name, such as
    /// returns,volume,file.earnings {default}
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Model")]
    features: Option<Vec<String>>,
    /// Standardise each feature against the day's `stocks`, or the stock's own `history` {default}
    #[arg(long, value_name = "AGAINST", help_heading = "Model")]
    standardise: Option<Standardise>,
    /// The width of MAN-SF's layers, or of StockNet's decoder and z {default}
    #[arg(long, value_name = "N", help_heading = "Model")]
    hidden: Option<usize>,
    /// Heads in each graph attention layer {default}
    #[arg(long, value_name = "N", help_heading = "Model")]
    heads: Option<usize>,
    /// The share of units dropped before each graph layer, or from StockNet's words and days {default}
    #[arg(long, value_name = "RATE", help_heading = "Model")]
    dropout: Option<f64>,
    /// Take the words' vectors from a GloVe text file, and do not train them
    #[arg(long, value_name = "FILE", conflicts_with = "word_width", help_heading = "StockNet")]
    word_vectors: Option<PathBuf>,
    /// The width of a learned word vector {default}
    #[arg(long, value_name = "N", help_heading = "StockNet")]
    word_width: Option<usize>,
    /// The width of the GRUs over words {default}
    #[arg(long, value_name = "N", help_heading = "StockNet")]
    word_hidden: Option<usize>,
    /// Read only this many words of each post {default}
    #[arg(long, value_name = "N", help_heading = "StockNet")]
    max_words: Option<usize>,
    /// The weight of the earlier days in the loss {default}
    #[arg(long, value_name = "WEIGHT", help_heading = "StockNet")]
    alpha: Option<f64>,
}

impl ModelOptions {
    pub fn apply(self, model: &mut Model) {
        overrule!(model, self, features, standardise, hidden, heads, dropout);
        overrule!(model.stocknet, self, word_vectors, word_width, word_hidden, max_words, alpha);
    }
}

#[derive(Args, Clone)]
#[command(mut_args(with_default))]
pub struct TrainingOptions {
    /// What turns text into vectors: `hashed`, or a sentence model's folder or name on huggingface.co, such as
    /// sentence-transformers/all-MiniLM-L6-v2 {default}
    #[arg(long, value_name = "NAME|FOLDER", help_heading = "Model")]
    encoder: Option<Encoder>,
    /// The first seed {default}
    #[arg(long, help_heading = "Training")]
    seed: Option<u32>,
    /// Train this many seeds together, and predict with their mean {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    seeds: Option<usize>,
    /// The most passes over the training days {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    epochs: Option<usize>,
    /// `rank` is the squared error to the rank of each return in its day, `correlation` maximises the correlation with those ranks, and `cross-entropy` classifies up and down. With a longer lookback, the ranking preset takes `correlation` {default}
    #[arg(long, help_heading = "Training")]
    loss: Option<Loss>,
    /// Keep the epoch with the best validation `rank-ic`, `mcc` or `loss` {default}
    #[arg(long, value_name = "SCORE", help_heading = "Training")]
    stop_on: Option<StopOn>,
    /// Stop after this many epochs without a better validation score {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    patience: Option<usize>,
    /// Keep the mean of the weights of this many epochs, ending with the best {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    average: Option<usize>,
    /// Validate and keep a moving average of the weights, over about this many steps. The ranking preset divides its number by the days in a step {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    average_steps: Option<usize>,
    /// The batch size of MAN-SF, in consecutive days of all stocks. The ranking preset takes more as the lookback grows {default}
    #[arg(long, value_name = "DAYS", help_heading = "Training")]
    batch_days: Option<usize>,
    /// The batch size of StockNet, in samples {default}
    #[arg(long, value_name = "N", help_heading = "Training")]
    batch_samples: Option<usize>,
    /// Scale larger gradients down to this norm; 0 for no limit {default}
    #[arg(long, value_name = "NORM", help_heading = "Training")]
    clip_norm: Option<f64>,
    /// Adam's learning rate {default}
    #[arg(long, value_name = "RATE", help_heading = "Training")]
    learning_rate: Option<f64>,
    /// Lower the learning rate by this share after each epoch {default}
    #[arg(long, value_name = "SHARE", help_heading = "Training")]
    learning_rate_decay: Option<f64>,
    /// The L2 penalty, as in PyTorch's Adam {default}
    #[arg(long, value_name = "RATE", help_heading = "Training")]
    weight_decay: Option<f64>,
}

impl TrainingOptions {
    pub fn apply(self, training: &mut Training) {
        overrule!(training, self, encoder, seed, seeds, epochs, patience, batch_days, batch_samples);
        overrule!(training, self, stop_on, average, learning_rate, clip_norm, weight_decay);
        overrule!(training, self, loss, average_steps, learning_rate_decay);
    }
}

#[derive(Args)]
pub struct DayOptions {
    /// The first target date
    #[arg(long = "from", value_name = "DATE")]
    start: Option<Date>,
    /// The last target date
    #[arg(long = "to", value_name = "DATE")]
    end: Option<Date>,
}

impl DayOptions {
    pub fn resolve(&self) -> Result<Option<Targets>> {
        match (self.start, self.end) {
            (None, None) => Ok(None),
            (Some(start), Some(end)) if start > end => {
                Err(Error::Setting(format!("`start={start}` is after `end={end}`")))
            }
            (start, end) => Ok(Some(Targets::Between(start.unwrap_or(Date::MIN), end.unwrap_or(Date::MAX)))),
        }
    }
}

/// Says which preset was taken, and how it was suited to the market.
pub(super) fn tell_preset(Prepared { preset, notes, .. }: &Prepared, front: &dyn Frontend) {
    preset.iter().for_each(|preset| front.note(&format!("preset: {preset}")));
    notes.iter().for_each(|text| front.note(&format!("note: {text}")));
}
