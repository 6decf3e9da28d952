//! A sentence model on the host.

use std::path::PathBuf;

use super::files::Files;
use super::hub::WEIGHTS;
use super::settings::Settings;
use super::tokenizer::Tokenizer;
use super::{Encoder, Progress};
use crate::Result;

/// A BERT, RoBERTa, DistilBERT or MPNet model with its tokenizer and pooling, as sentence-transformers saves one.
pub struct SentenceModel {
    pinned: Encoder,
    fingerprint: String,
    pub(super) settings: Settings,
    pub(super) tokenizer: Tokenizer,
    pub(super) weights: Vec<u8>,
    pub(super) weights_path: PathBuf,
}

impl SentenceModel {
    /// Reads the model in the folder `name`, or else fetches the one of that name from the Hugging Face hub.
    pub fn open(name: &str, progress: &mut dyn FnMut(Progress)) -> Result<Self> {
        let mut files = Files::open(name, progress)?;
        // The weights come last, so that a model which is refused costs no long download.
        let settings = Settings::read(&mut files)?;
        let tokenizer = Tokenizer::read(&mut files, &settings)?;
        let weights = files.bytes(WEIGHTS)?;
        let (pinned, fingerprint) = (Encoder::Model(files.pinned()), files.fingerprint());
        Ok(Self { pinned, fingerprint, settings, tokenizer, weights, weights_path: files.path(WEIGHTS) })
    }

    /// Its name with its commit, or its folder's absolute path.
    pub fn pinned(&self) -> &Encoder {
        &self.pinned
    }

    /// A hash of every file that its vectors depend on.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Floats in a text's vector.
    pub fn width(&self) -> usize {
        self.settings.shape.hidden_size * self.settings.pooling.len()
    }
}
