//! A model's logits, gradients and losses against PyTorch's.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Finding;
use crate::market::{Market, Rules, Scale, Standardise};
use crate::models::WORD_VECTORS;
use crate::run::layout::read_json;
use crate::run::{read_arrays, read_weights};
use crate::schedule::{Loss, Observations, Observed, Optimiser, PostVectors, Scheduler, Work, blocks};
use crate::text::Vocabulary;
use crate::{Array, Error, Gpu, Model, Result, StockNetSettings, Variant, Weights};

/// What an adapter computed for one test case.
#[derive(Clone, Debug)]
pub struct Answers {
    /// How they compare with the known ones.
    pub findings: Vec<Finding>,
    /// Of the first block of days, before training.
    pub logits: Vec<f32>,
    /// Whether training left the word vectors as they were, if the model has any.
    pub kept_words: Option<bool>,
    /// The most in a training step.
    pub dispatches_per_step: usize,
}

#[derive(Deserialize)]
struct Case {
    hidden: usize,
    heads: usize,
    dropout: f64,
    lookback: usize,
    batch_days: usize,
    seed: u32,
    learning_rate: f64,
    model: Variant,
    weight_decay: f64,
    clip_norm: f64,
    frozen_words: bool,
    word_width: usize,
    word_hidden: usize,
    output_width: usize,
    max_words: usize,
    annealing: f64,
    loss: Loss,
    /// The columns of `features.csv`.
    features: usize,
    /// The kinds in `relations.csv`.
    kinds: usize,
    learning_rate_decay: f64,
    average_steps: usize,
}

/// A case's market and weights.
pub(super) struct Fixture {
    directory: PathBuf,
    case: Case,
    market: Market,
    weights: Weights,
    scale: Scale,
}

impl Fixture {
    pub fn read(directory: &Path) -> Result<Self> {
        let case: Case = read_json(&directory.join("case.json"))?;
        let market = Market::read(directory, &Rules { lookback: case.lookback, ..Rules::default().paper() })?;
        let (weights, scale) = read_weights(&directory.join("model.safetensors"))?;
        Ok(Self { directory: directory.to_owned(), case, market, weights, scale })
    }

    pub fn model(&self) -> Model {
        let Case { word_width, word_hidden, output_width, max_words, annealing, heads, dropout, .. } = self.case;
        let settings = StockNetSettings { word_width, word_hidden, output_width, ..StockNetSettings::default() };
        let word_vectors = self.case.frozen_words.then(PathBuf::new);
        let stocknet = StockNetSettings { max_words, annealing, word_vectors, ..settings };
        Model { name: self.case.model, hidden: Some(self.case.hidden), heads, dropout, stocknet, ..Model::default() }
    }

    /// The model's inputs, and work that trains on every block of days and predicts the first.
    pub fn prepare(&self) -> Result<(Observed<'_>, Work)> {
        let Self { directory, case, market, scale, .. } = self;
        let mut data = Observed::new(market, *scale, PostVectors::for_variant(market, case.model)?)?;
        let targets = case.lookback + 1..market.dates().len();
        if case.model.reads_words() {
            data = data.with_words(
                targets.clone(),
                &Vocabulary::read(&directory.join("vocabulary.txt"))?,
                case.max_words,
            )?;
        }
        if case.features > 0 {
            let names = market.feature_names(&["file".into()], targets.clone())?;
            data = data.with_named_features(&names, Standardise::Stocks, targets.clone())?;
        }
        data = data.with_relation_kinds((0..case.kinds).map(|kind| format!("kind{kind}")).collect());
        let Case { learning_rate, weight_decay, clip_norm, learning_rate_decay, average_steps, loss, .. } = *case;
        let mut present = blocks(targets.clone(), case.batch_days, data.stocks(), |window| data.present(window));
        present.truncate(1);
        let work = Work {
            train: blocks(targets, case.batch_days, data.stocks(), |window| data.has_outcome(window, loss)),
            loss,
            predict: vec![present],
            optimiser: Optimiser { learning_rate, weight_decay, clip_norm, learning_rate_decay, average_steps },
            ..Work::default()
        };
        Ok((data, work))
    }
}

/// Checks the case in `folder`: a market, a model's weights, and what PyTorch computes from them.
pub fn model(gpu: &Gpu, folder: &Path) -> Result<Answers> {
    let fixture = Fixture::read(folder)?;
    let (Fixture { case, weights, .. }, (data, work)) = (&fixture, fixture.prepare()?);
    let (known, _) = read_arrays(&folder.join("expected.safetensors"))?;
    let values = |name: &str| known.get(name).map_or(&[][..], |array| &array.values);

    let mut scheduler = Scheduler::new(gpu, &data, &fixture.model(), &work, 1)?;
    scheduler.start(case.seed, std::slice::from_ref(weights))?;
    if scheduler.weights(0)? != *weights {
        return Err(Error::Gpu(format!("{} gives back other weights than it was given", gpu.adapter().name)));
    }

    let logits: Vec<f32> = scheduler.predict(0)?[0].iter().flat_map(|output| output.logits).collect();
    let mut gradients = scheduler.gradients(0)?.remove(0);
    gradients.retain(|tensor, _| !(case.frozen_words && tensor == WORD_VECTORS));
    let gradient = |(name, array): (&String, &Array)| Some((name.strip_prefix("gradient.")?.to_owned(), array.clone()));
    let mut losses = Vec::new();
    while losses.len() < values("losses").len() {
        scheduler.train(&[0, 1], &mut |_| {})?;
        losses.extend(scheduler.losses()?[0].iter().map(|&loss| loss as f32));
    }
    let mut findings = vec![
        Finding::of_values("logits", &logits, values("logits")),
        Finding::of_gradients(&gradients, &known.iter().filter_map(gradient).collect()),
        Finding::of_values("losses under Adam", &losses, values("losses")),
    ];
    let trained = case.model.reads_words().then(|| scheduler.weights(0)).transpose()?;
    if work.optimiser.averages() {
        scheduler.start(case.seed, &[scheduler.averaged_weights(0)?])?;
        let logits: Vec<f32> = scheduler.predict(0)?[0].iter().flat_map(|output| output.logits).collect();
        findings.push(Finding::of_values("averaged weights", &logits, values("averaged_logits")));
    }
    let kept_words = trained.map(|trained| trained[WORD_VECTORS] == weights[WORD_VECTORS]);
    Ok(Answers { findings, logits, kept_words, dispatches_per_step: scheduler.dispatches_per_step() })
}
