//! What a model's own files say about how it is run.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::files::Files;
use super::hub::is_plain_path;
use crate::layers::Pooling;
use crate::models::{BertShape, Family};
use crate::{Mention, Result};

const CONFIG: &str = "config.json";
const MODULES: &str = "modules.json";
const USAGE: &str = "config_sentence_transformers.json";

/// What DistilBERT calls the settings of a BERT.
const DISTILBERT_NAMES: [(&str, &str); 5] = [
    ("hidden_size", "dim"),
    ("num_hidden_layers", "n_layers"),
    ("num_attention_heads", "n_heads"),
    ("intermediate_size", "hidden_dim"),
    ("hidden_act", "activation"),
];

/// The switches of older pooling files, in the order in which their vectors are joined.
const POOLING_SWITCHES: [(&str, Pooling); 6] = [
    ("pooling_mode_cls_token", Pooling::First),
    ("pooling_mode_max_tokens", Pooling::Max),
    ("pooling_mode_mean_tokens", Pooling::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", Pooling::Root),
    ("pooling_mode_weightedmean_tokens", Pooling::Weighted),
    ("pooling_mode_lasttoken", Pooling::Last),
];

pub(super) struct Settings {
    pub shape: BertShape,
    pub pooling: Vec<Pooling>,
    /// Whether vectors are scaled to unit length.
    pub normalise: bool,
    /// Goes before every text.
    pub prompt: String,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    prompts: HashMap<String, Option<String>>,
    default_prompt_name: Option<String>,
    truncate_dim: Option<usize>,
}

impl Settings {
    pub fn read(files: &mut Files) -> Result<Self> {
        let (shape, prompt) = (read_shape(files)?, read_prompt(files)?);
        // As in sentence-transformers, a plain BERT gives the mean of its tokens.
        let mut settings = Self { shape, pooling: vec![Pooling::Mean], normalise: false, prompt };
        let modules: Vec<Module> = files.optional_json(MODULES)?;
        for (place, Module { path, class }) in modules.iter().enumerate() {
            match (place, class.strip_prefix("sentence_transformers.").and_then(|name| name.rsplit('.').next())) {
                (0, Some("Transformer")) if path.is_empty() && modules.len() > 1 => {}
                (1, Some("Pooling")) if is_plain_path(path) => settings.read_pooling(files, path)?,
                (2, Some("Normalize")) => settings.normalise = true,
                _ => {
                    let cause = format!(
                        "the module {class} in {path:?} is not supported: a model must be a Transformer in its top \
                         folder, then Pooling, then optionally Normalize"
                    );
                    return Err(files.fault(MODULES, cause));
                }
            }
        }
        Ok(settings)
    }

    fn read_pooling(&mut self, files: &mut Files, folder: &str) -> Result<()> {
        let file = format!("{folder}/{CONFIG}");
        let config: Value = files.json(&file)?;
        let modes = match &config["pooling_mode"] {
            Value::Null => Ok(POOLING_SWITCHES.iter().filter(|(key, _)| config[key] == true).map(|on| on.1).collect()),
            list @ Value::Array(_) => Vec::deserialize(list),
            one => Pooling::deserialize(one).map(|mode| vec![mode]),
        };
        let modes = modes.map_err(|error| files.fault(&file, format!("pooling_mode: {error}")))?;
        if modes.len() > POOLING_SWITCHES.len() {
            return Err(files.fault(&file, "pooling_mode repeats a mode"));
        }
        if !modes.is_empty() {
            self.pooling = modes;
        }
        if config["include_prompt"] == false && !self.prompt.is_empty() {
            return Err(files.fault(&file, "pooling that leaves out the prompt is not supported"));
        }
        Ok(())
    }
}

fn read_shape(files: &mut Files) -> Result<BertShape> {
    let mut config = Value::Object(files.json(CONFIG)?);
    let advice = "Choose a model such as sentence-transformers/all-MiniLM-L6-v2, or give each post its own embedding";
    let family = config["model_type"].as_str().map_or(Ok(Family::Bert), str::parse::<Family>);
    let family =
        family.map_err(|error| files.fault(CONFIG, format!("{}. {advice}", Mention::unmarked(&error.to_string()))))?;
    if family == Family::DistilBert {
        DISTILBERT_NAMES.into_iter().for_each(|(usual, own)| config[usual] = config[own].clone());
    }
    let supported = [
        ("hidden_act", json!("gelu")),
        ("position_embedding_type", json!("absolute")),
        ("is_decoder", json!(false)),
        ("auto_map", Value::Null),
    ];
    if let Some((key, wanted)) = supported.iter().find(|(key, wanted)| !config[key].is_null() && config[key] != *wanted)
    {
        return Err(files.fault(CONFIG, format!("{key} is {}, and only {wanted} is supported. {advice}", config[key])));
    }
    let mut shape = BertShape::deserialize(&config).map_err(|error| files.fault(CONFIG, error))?;
    shape.family = family;
    shape.check().map_err(|error| files.fault(CONFIG, Mention::unmarked(&error.to_string())))?;
    Ok(shape)
}

fn read_prompt(files: &mut Files) -> Result<String> {
    let mut usage: Usage = files.optional_json(USAGE)?;
    if usage.truncate_dim.is_some() {
        return Err(files.fault(USAGE, "truncate_dim is not supported"));
    }
    let Some(name) = usage.default_prompt_name else { return Ok(String::new()) };
    let prompt =
        usage.prompts.remove(&name).ok_or_else(|| files.fault(USAGE, format!("there is no prompt {name:?}")))?;
    Ok(prompt.unwrap_or_default())
}
