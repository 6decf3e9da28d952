//! The settings that shape a model.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{GraphLayers, Variant};
use crate::market::Standardise;
use crate::market::features::counts_posts;
use crate::{Error, Result};

const MOST_HIDDEN: usize = 256;
const MOST_HEADS: usize = 64;

/// A model and its shape.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Model {
    /// Which one.
    pub name: Variant,
    /// In MAN-SF the width of every GRU, of the fusion and of a graph layer's head; unset, 64. In StockNet the width
    /// of the decoder's state and of z; unset, 150.
    pub hidden: Option<usize>,
    /// Heads in each graph attention layer.
    pub heads: usize,
    /// The share of units dropped: in MAN-SF before each graph layer, in StockNet from words and from days.
    pub dropout: f64,
    /// What the price encoder reads: features and groups of them, such as `all`, `momentum` or `file.earnings`. With
    /// none, it reads the papers' three returns. A run stores each by its name.
    pub features: Vec<String>,
    /// What those features are standardised against.
    pub standardise: Standardise,
    /// Whether graph attention learns a bias for each kind of relation.
    pub relation_bias: bool,
    /// What only StockNet has.
    pub stocknet: StockNetSettings,
}

/// StockNet's other widths, its words and its objective.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StockNetSettings {
    /// Floats in a word's vector.
    pub word_width: usize,
    /// A GloVe text file. Its vectors are not trained, and set `word_width`.
    pub word_vectors: Option<PathBuf>,
    /// The most words in the vocabulary, counting the one that stands for all others.
    pub vocabulary: usize,
    /// Read only this many words of each post, from its start.
    pub max_words: usize,
    /// The width of the GRUs over words, and so of a post and of a day's posts.
    pub word_hidden: usize,
    /// The width of g, from which a day is predicted.
    pub output_width: usize,
    /// The weight of the earlier days in the loss.
    pub alpha: f64,
    /// The weight of the KL term grows by this with each step, up to 1.
    pub annealing: f64,
}

impl Default for Model {
    fn default() -> Self {
        Self {
            name: Variant::ManSf,
            hidden: None,
            heads: 8,
            dropout: 0.3,
            features: Vec::new(),
            standardise: Standardise::Stocks,
            relation_bias: false,
            stocknet: StockNetSettings::default(),
        }
    }
}

impl Default for StockNetSettings {
    fn default() -> Self {
        Self {
            word_width: 50,
            word_vectors: None,
            vocabulary: 30_000,
            max_words: 40,
            word_hidden: 100,
            output_width: 50,
            alpha: 0.5,
            annealing: 0.005,
        }
    }
}

impl Model {
    /// The hidden width, set or not.
    pub fn hidden(&self) -> usize {
        self.hidden.unwrap_or(self.name.needs().hidden)
    }

    /// Refuses settings that are out of range.
    pub fn check(&self) -> Result<()> {
        let stocknet = &self.stocknet;
        Error::within("hidden", self.hidden(), 1..=MOST_HIDDEN)?;
        Error::within("heads", self.heads, 1..=MOST_HEADS)?;
        Error::within("dropout", self.dropout, 0.0..=0.99)?;
        Error::within("word_width", stocknet.word_width, 1..=1024)?;
        Error::within("vocabulary", stocknet.vocabulary, 1..=1_000_000)?;
        Error::within("max_words", stocknet.max_words, 1..=1000)?;
        Error::within("word_hidden", stocknet.word_hidden, 1..=MOST_HIDDEN)?;
        Error::within("output_width", stocknet.output_width, 1..=MOST_HIDDEN)?;
        Error::within("alpha", stocknet.alpha, 0.0..=100.0)?;
        Error::within("annealing", stocknet.annealing, 0.0..=1.0)
    }

    /// The same model with its width set, and every setting that it has no use for at its default.
    pub(crate) fn resolved(&self) -> Self {
        let (name, design, given) = (self.name, self.name.design(), &self.stocknet);
        let mut model = Self { name, hidden: Some(self.hidden()), ..Self::default() };
        if design.graph == Some(GraphLayers::Gat) {
            (model.heads, model.relation_bias) = (self.heads, self.relation_bias);
        }
        if design.prices && !self.features.is_empty() {
            model.features = self.features.iter().filter(|name| design.posts || !counts_posts(name)).cloned().collect();
            model.standardise = self.standardise;
        }
        if design.graph.is_some() || design.stocknet {
            model.dropout = self.dropout;
        }
        if design.stocknet {
            let unused = StockNetSettings::default();
            model.stocknet = StockNetSettings {
                output_width: given.output_width,
                alpha: if name == Variant::StocknetIndependent { unused.alpha } else { given.alpha },
                annealing: if name == Variant::StocknetDiscriminative { unused.annealing } else { given.annealing },
                ..if design.posts { given.clone() } else { unused }
            };
        }
        model
    }
}
