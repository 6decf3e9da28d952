//! Named sets of settings, and what becomes of them on a market that they do not suit.

use serde::{Deserialize, Serialize};

use super::config::Config;
use super::training::{StopOn, Training};
use super::usual::present_stocks;
use crate::market::{Market, Rules, Standardise};
use crate::numbers::median;
use crate::schedule::Loss;
use crate::sentence::Encoder;
use crate::{Model, Result, Variant};

/// The fewest stocks on a usual day that are worth ranking.
pub(crate) const FEWEST_STOCKS: usize = 20;
/// The fewest validation days that give a rank IC to stop on.
const FEWEST_DAYS: usize = 3;

/// A named set of settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// The papers' inputs, labels and training, with a strict window on one calendar, and halts and gaps taken as they
    /// are written.
    Paper,
    /// All features, a loss on each day's ranks, and an ensemble of averaged weights. docs/results.md tells how these
    /// were chosen.
    Ranking,
}
named!(Preset, "preset", Paper = "paper", Ranking = "ranking");

impl Preset {
    /// Overrules the settings in which the preset differs from [`Config::default`].
    pub fn apply(self, config: &mut Config) {
        self.apply_with(config, 1);
    }

    fn apply_with(self, config: &mut Config, lookback: usize) {
        let Config { rules, model, training, .. } = config;
        // The days of a step share the projections of their features, which are most of a long window's cost.
        let batch_days = lookback.div_ceil(8).clamp(1, 8);
        match self {
            Self::Paper => *rules = std::mem::take(rules).paper(),
            Self::Ranking => {
                rules.lookback = lookback;
                *model = Model {
                    hidden: Some(32),
                    heads: 2,
                    dropout: 0.1,
                    features: vec!["all".into()],
                    relation_bias: true,
                    ..model.clone()
                };
                *training = Training {
                    // Over several days, regression spends its first epochs on the level of each day's scores, which a
                    // correlation ignores.
                    loss: if lookback == 1 { Loss::Rank } else { Loss::Correlation },
                    stop_on: StopOn::RankIc,
                    seeds: 3,
                    epochs: 6,
                    patience: 2,
                    batch_days,
                    learning_rate: Some(5e-3),
                    average_steps: 1000 / batch_days,
                    ..training.clone()
                };
            }
        }
    }
}

/// The settings that lie under a file's and the options'.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    /// The papers' settings, but with the rules for bars that suit the data.
    Defaults,
    Preset(Preset),
    /// The defaults, and the user's own features beside the papers' three.
    OwnFeatures,
}

impl Base {
    /// `lookback` is the one that the user has chosen, if any.
    pub fn config(self, lookback: Option<usize>) -> Config {
        let mut config = Config::default();
        match self {
            Self::Defaults => {}
            Self::Preset(preset) => preset.apply_with(&mut config, lookback.unwrap_or(1)),
            Self::OwnFeatures => {
                config.model.features = ["close_return", "high_return", "low_return", "file"].map(String::from).into();
                config.model.standardise = Standardise::History;
            }
        }
        config
    }

    /// What stands in for the ranking preset, and why, if the market does not suit that.
    pub fn instead_of_ranking(market: &Market) -> Result<Option<(Self, Option<String>)>> {
        // What is wrong with the splits is said when they are needed.
        let Ok(splits) = market.splits() else { return Ok(Some((Self::Defaults, None))) };
        let stocks = median(splits.train.map(|target| present_stocks(market, target) as f64).collect()) as usize;
        let cause = match market.returns_within(splits.valid).len() {
            _ if stocks < FEWEST_STOCKS => {
                format!("a usual day has {stocks} stocks, and a ranking needs {FEWEST_STOCKS}")
            }
            days if days < FEWEST_DAYS => {
                format!("{days} validation days have a return, and a ranking needs {FEWEST_DAYS}")
            }
            _ => return Ok(None),
        };
        let note = format!("{cause}, so the model predicts each stock's direction, with the papers' settings");
        Ok(Some(match market.feature_table()? {
            Some(_) => {
                (Self::OwnFeatures, Some(note + ". Your features are standardised against each stock's own last year"))
            }
            None => (Self::Defaults, Some(note)),
        }))
    }
}

/// MAN-SF without the layers that would have nothing to read on the training days.
pub(super) fn model_for(market: &Market, config: &Config) -> Variant {
    let Ok(train) = market.splits().map(|splits| splits.train) else { return Variant::ManSf };
    // Naming an encoder for a market without posts is a mistake, so the model is kept for training to report it.
    let has_posts = market.has_posts(train.clone()) || config.training.encoder != Encoder::Hashed;
    Variant::man_sf_for(has_posts, !market.edges_on(0..train.end - 1).is_empty())
}

/// What the user should know of the ranking preset on this market, for which `name` is the model that suits.
pub(super) fn notes_on(market: &Market, Config { rules, model, training, .. }: &Config, name: Variant) -> Vec<String> {
    let mut notes = Vec::new();
    let missing = [(name.reads_vectors(), "posts"), (name.reads_graph(), "edges")].into_iter().filter(|part| !part.0);
    let missing = Vec::from_iter(missing.map(|part| part.1)).join(" or ");
    if model.name == name && !missing.is_empty() {
        notes.push(format!("the training days have no {missing}, so the model is {name}: MAN-SF without those layers"));
    }
    if training.loss.ranks() && market.splits().is_ok_and(|splits| !market.has_opens(splits.train)) {
        notes.push(
            "the prices have no opens, so no feature is made of them, and the model learns the return from the close of \
             the target day, which is the first price that could be traded"
                .into(),
        );
    }
    let labelling = |rules: &Rules| (rules.labels, rules.up, rules.down);
    if training.loss.ranks() && labelling(rules) != labelling(&Rules::default()) {
        notes.push("the model learns ranks, and not labels: to train on those, pass `loss=cross-entropy`".into());
    }
    notes
}
