//! What to say when a published score is printed beside ours.

use crate::market::Graph;
use crate::sentence::Encoder;
use crate::train::Config;

/// How a run on the StockNet data differs from its paper's, a sentence each.
pub fn departures(config: &Config) -> Vec<String> {
    let (name, mut notes) = (config.model.name, Vec::new());
    if config.training.loss.ranks() || config.rules.horizon.is_some() || !config.model.features.is_empty() {
        notes.push("Features and target: not the paper's three returns and next-day label.".into());
    }
    if name.reads_graph() {
        let graph = match config.rules.graph.as_ref().unwrap_or(&Graph::None) {
            Graph::File(path) => path.file_name().unwrap_or_default().display().to_string(),
            other => other.to_string(),
        };
        notes.push(format!("Graph: {graph}. MAN-SF's own Wikidata graph was not published."));
    }
    if name.reads_vectors() {
        let encoder = match &config.training.encoder {
            Encoder::Hashed => "hashed words",
            Encoder::Model(name) => name,
        };
        notes.push(format!("Post vectors: {encoder}. MAN-SF has the Universal Sentence Encoder."));
    }
    if name.reads_words() && config.model.stocknet.word_vectors.is_none() {
        notes.push("Word vectors: learned. StockNet has GloVe's.".into());
    }
    if name.is_stocknet() {
        notes.push(
            "StockNet's code scores a filtered part of the test samples, so it is not scored on the same ones.".into(),
        );
    }
    notes
}
