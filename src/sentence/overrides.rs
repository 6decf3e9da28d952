//! `sentence_bert_config.json`: what sentence-transformers changes about a model's tokenizer. Each setting there is either
//! honoured, harmless, or refused.

use serde_json::{Map, Value};

use super::files::Files;
use crate::Result;
use crate::models::Family;

/// The settings of `tokenizer_config.json` that may be overruled.
const TOKENIZER_SETTINGS: [&str; 6] = [
    "model_max_length",
    "do_lower_case",
    "strip_accents",
    "tokenize_chinese_chars",
    "truncation_side",
    "add_prefix_space",
];
/// These say how Python loads a model or in which precision it runs, and not what it computes.
const HARMLESS: [&str; 5] = ["trust_remote_code", "use_fast", "dtype", "torch_dtype", "attn_implementation"];

#[derive(Default)]
pub(super) struct Overrides {
    /// The file that they came from.
    pub file: String,
    /// The most tokens in a text.
    pub length: Option<usize>,
    /// Whether texts are put in lower case before the tokenizer's own steps.
    pub lower_case: bool,
    /// They overrule `tokenizer_config.json`.
    pub tokenizer: Map<String, Value>,
}

impl Overrides {
    pub fn read(files: &mut Files, family: Family) -> Result<Self> {
        // Older models name the file after their family.
        let (mut file, mut config) = (String::new(), Map::new());
        for name in [Family::Bert, family] {
            if config.is_empty() {
                file = format!("sentence_{name}_config.json");
                config = files.optional_json(&file)?;
            }
        }
        let overrides =
            Self::of(&config).map_err(|setting| files.fault(&file, format!("{setting} is not supported")))?;
        if !overrides.tokenizer.is_empty()
            || config.get("processing_kwargs").is_some_and(|all| entries(all).next().is_some())
        {
            // A cache may hold vectors that an older mansf made without these settings, and those must not be found.
            files.add_to_fingerprint(b"overrides");
        }
        Ok(Self { file, ..overrides })
    }

    /// The error is a setting with its value.
    fn of(config: &Map<String, Value>) -> std::result::Result<Self, String> {
        let get = |key: &str| config.get(key).unwrap_or(&Value::Null);
        let refuse = |place: &str, key: &str, value: &Value| Err(format!("{place}{key} = {value}"));
        let length = |key: &str, value: &Value| match value.as_f64() {
            None if !value.is_null() => Err(format!("{key} = {value}")),
            length => Ok(length.map(|length| length as usize)),
        };
        let mut overrides = Self { lower_case: get("do_lower_case") == true, ..Self::default() };
        overrides.length = length("max_seq_length", get("max_seq_length"))?;

        for group in
            ["tokenizer_args", "processor_kwargs", "model_args", "model_kwargs", "config_args", "config_kwargs"]
        {
            let is_tokenizers = ["tokenizer_args", "processor_kwargs"].contains(&group);
            for (key, value) in entries(get(group)).filter(|(key, _)| !HARMLESS.contains(&key.as_str())) {
                match key.as_str() {
                    "padding_side" if value == "right" => {}
                    key if is_tokenizers && TOKENIZER_SETTINGS.contains(&key) => {
                        _ = overrides.tokenizer.insert(key.into(), value.clone())
                    }
                    _ => return refuse(&format!("{group}."), key, value),
                }
            }
        }
        if let Some(value) = overrides.tokenizer.get("model_max_length") {
            overrides.length = length("model_max_length", value)?;
        }
        for group in ["text", "common"] {
            for (key, value) in entries(&get("processing_kwargs")[group]) {
                match key.as_str() {
                    "max_length" => overrides.length = length(key, value)?.or(overrides.length),
                    "truncation" if value == true || value == "longest_first" => {}
                    "padding" if value == true || value == "longest" || value == "max_length" => {}
                    "add_special_tokens" if value == true => {}
                    _ => return refuse(&format!("processing_kwargs.{group}."), key, value),
                }
            }
        }
        for (key, usual) in [("transformer_task", "feature-extraction"), ("tokenizer_name_or_path", "")] {
            if !get(key).is_null() && get(key) != usual {
                return refuse("", key, get(key));
            }
        }
        Ok(overrides)
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
