//! Every setting of a run, as `config.toml` holds them.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::training::{StopOn, Training};
use crate::market::{Graph, Market, Rules, Splits};
use crate::{Error, Model, Result};

const UNSET: &str = "unset";

/// All that a run is made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The market's folder. It is empty for a run that was trained on tables in memory.
    pub data: PathBuf,
    /// How the market is read.
    pub rules: Rules,
    /// The model's shape.
    pub model: Model,
    /// How it is trained.
    pub training: Training,
}

impl Config {
    /// What a run on this market stores: checked, resolved, with the split dates, the graph and the features, and with absolute paths.
    pub(crate) fn for_market(market: &Market, model: &Model, training: &Training) -> Result<Self> {
        let (is_folder, rules) = (market.tables().is_folder(), market.resolved_rules()?);
        let data = if is_folder { market.folder().to_owned() } else { PathBuf::new() };
        let features = market.feature_names(&model.features, market.splits()?.train)?;
        let given = Self { data, rules, model: Model { features, ..model.clone() }, training: training.clone() };
        given.check()?;
        market.precompute_forward_returns();
        let mut config = given.resolved();
        let data = is_folder.then_some(&mut config.data);
        for path in
            [data, config.model.stocknet.word_vectors.as_mut(), config.training.init.as_mut()].into_iter().flatten()
        {
            *path = std::path::absolute(&path).map_err(|error| Error::file(path, error))?;
        }
        Ok(config)
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        self.rules.check()?;
        self.model.check()?;
        self.training.check()
    }

    /// The same run with the model's own defaults filled in, and the settings that it has no use for at theirs.
    pub fn resolved(&self) -> Self {
        Self { model: self.model.resolved(), training: self.training.resolved(self.model.name), ..self.clone() }
    }

    /// A hash of all that a run of these settings reads of the market. Days added after the splits do not change it.
    pub(crate) fn fingerprint(&self, market: &Market, splits: &Splits) -> Result<String> {
        Ok(market.fingerprint(splits) + &self.further_fingerprint(market, splits, splits.test.end)?)
    }

    /// The part of it that is empty for the papers' settings on undated edges.
    pub(super) fn further_fingerprint(&self, market: &Market, splits: &Splits, end: usize) -> Result<String> {
        let quotes =
            self.training.loss.ranks() || self.training.stop_on == StopOn::RankIc || self.rules.horizon.is_some();
        market.further_fingerprint(end, &self.relation_kinds(market, splits), &self.model.features, quotes)
    }

    /// The kinds of relation that a model with these training days learns a bias for.
    pub(super) fn relation_kinds(&self, market: &Market, splits: &Splits) -> Vec<String> {
        let links = market.links().filter(|_| self.model.relation_bias);
        links
            .map(|links| links.commonest_kinds(market, splits.train.start - 1..splits.train.end - 1))
            .unwrap_or_default()
    }

    /// The settings that are set, and that the model has no use for.
    pub fn unused(&self) -> Vec<String> {
        let differences = self.differences(&self.resolved()).into_iter();
        differences.filter(|difference| difference.from != UNSET).map(|difference| difference.name).collect()
    }

    /// The settings that would make `other` a different run. The paths of the data and the edges do not count, since
    /// those are compared by content. Neither does a width that a file of vectors sets.
    pub(crate) fn changes(&self, other: &Self) -> Vec<Difference> {
        let both = |has: fn(&Self) -> bool| has(self) && has(other);
        let mut changes = self.differences(other);
        changes.retain(|difference| match difference.name.as_str() {
            "data" => false,
            "graph" => !both(|config| matches!(config.rules.graph, None | Some(Graph::File(_)))),
            "word_width" => !both(|config| config.model.stocknet.word_vectors.is_some()),
            _ => true,
        });
        changes
    }

    /// Each setting's name, and its value as it would be typed.
    pub(crate) fn values(&self) -> Vec<(String, String)> {
        leaves("", serde_json::to_value(self).unwrap_or_default())
    }

    /// Each setting that has another value in `other`.
    pub(crate) fn differences(&self, other: &Self) -> Vec<Difference> {
        let differing = self.values().into_iter().zip(other.values()).filter(|(from, to)| from != to);
        differing.map(|((name, from), (_, to))| Difference { name, from, to }).collect()
    }
}

/// A setting's two values, as they would be typed.
pub(crate) struct Difference {
    pub name: String,
    pub from: String,
    pub to: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "its {} is {} and not {}", self.name, self.from, self.to)
    }
}

/// Every value within nested objects, under its own key.
fn leaves(key: &str, value: Value) -> Vec<(String, String)> {
    match value {
        Value::Object(fields) if key != "columns" => {
            fields.into_iter().flat_map(|(key, value)| leaves(&key, value)).collect()
        }
        Value::Null => vec![(key.into(), UNSET.into())],
        Value::String(text) => vec![(key.into(), text)],
        Value::Array(names) if key == "features" => {
            let names = Vec::from_iter(names.iter().filter_map(Value::as_str)).join("+");
            vec![(key.into(), if names.is_empty() { "paper".into() } else { names })]
        }
        number => vec![(key.into(), number.to_string())],
    }
}
