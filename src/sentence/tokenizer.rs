//! From a text to token ids that the model's tables hold.

use std::path::PathBuf;

use serde_json::{Map, Value, json};
use tokenizers::{EncodeOptions, Override, TruncationDirection, TruncationParams};

use super::files::Files;
use super::overrides::Overrides;
use super::settings::Settings;
use crate::{Error, Result};

const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

/// Settings of `tokenizer_config.json`, and the fields of a `BertNormalizer` that Python overwrites with them.
const NORMALIZER_SETTINGS: [(&str, &str); 3] = [
    ("do_lower_case", "lowercase"),
    ("strip_accents", "strip_accents"),
    ("tokenize_chinese_chars", "handle_chinese_chars"),
];

pub(super) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    options: EncodeOptions,
    path: PathBuf,
    prompt: String,
    words: usize,
    /// The most tokens in a text.
    pub longest: usize,
}

impl Tokenizer {
    pub fn read(files: &mut Files, settings: &Settings) -> Result<Self> {
        let overrides = Overrides::read(files, settings.shape.family)?;
        let mut config: Map<_, _> = files.optional_json(TOKENIZER_CONFIG)?;
        config.extend(overrides.tokenizer);
        let config = Value::Object(config);
        let mut definition: Value = files.json(TOKENIZER)?;
        if let Some(normalizer) = definition.get_mut("normalizer") {
            adjust(normalizer, &config, overrides.lower_case);
        }
        if definition["pre_tokenizer"]["type"] == "ByteLevel" && config["add_prefix_space"].is_boolean() {
            definition["pre_tokenizer"]["add_prefix_space"] = config["add_prefix_space"].clone();
        }
        let inner = tokenizers::from_str(&definition.to_string()).map_err(|error| files.fault(TOKENIZER, error))?;

        // A tokenizer without a limit states one of 1e30.
        let stated = overrides.length.or(config["model_max_length"].as_f64().map(|length| length as usize));
        let longest = stated.unwrap_or(usize::MAX).min(settings.shape.longest());
        if longest < 3 {
            let file = if overrides.length.is_some() { &overrides.file } else { TOKENIZER_CONFIG };
            return Err(files.fault(file, format!("a length of {longest} tokens leaves no room for text")));
        }
        let mut truncation = TruncationParams::new(longest);
        if config["truncation_side"] == "left" {
            truncation.direction = TruncationDirection::Left;
        }
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, truncation.into());
        let (path, prompt, words) = (files.path(TOKENIZER), settings.prompt.clone(), settings.shape.vocab_size);
        Ok(Self { inner, options, path, prompt, words, longest })
    }

    /// The kernels index with these ids and their number unchecked.
    pub fn ids(&self, text: &str) -> Result<Vec<u32>> {
        let encodings = self.inner.encode(format!("{}{text}", self.prompt), &self.options).wait();
        let encodings = encodings.map_err(|error| Error::file(&self.path, error))?;
        let ids = encodings.first().map_or(&[][..], |encoding| encoding.ids());
        Error::within("a text's number of tokens", ids.len(), 1..=self.longest)
            .and_then(|()| {
                ids.iter().try_for_each(|&id| Error::within("a token's id", id as usize, 0..=self.words - 1))
            })
            .map_err(|error| Error::file(&self.path, format!("it does not suit the model: {error}")))?;
        Ok(ids.to_vec())
    }
}

fn adjust(normalizer: &mut Value, config: &Value, lower_case: bool) {
    if normalizer["type"] == "BertNormalizer" {
        for (setting, field) in NORMALIZER_SETTINGS.into_iter().filter(|(setting, _)| config[setting].is_boolean()) {
            normalizer[field] = config[setting].clone();
        }
    }
    if lower_case {
        let steps: Vec<_> =
            [json!({"type": "Lowercase"}), normalizer.take()].into_iter().filter(Value::is_object).collect();
        *normalizer = json!({"type": "Sequence", "normalizers": steps});
    }
}
