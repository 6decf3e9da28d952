//! What `tools/make_encoder_fixtures.py` writes.

use std::fs;
use std::path::{Path, PathBuf};

use mansf::sentence::{Runner, SentenceModel};
use mansf::{Gpu, Result};
use serde_json::Value;

pub use crate::copy::copy;

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/known-answers/encoders").join(name)
}

pub fn texts() -> Vec<String> {
    serde_json::from_slice(&fs::read(fixture("texts.json")).unwrap()).unwrap()
}

pub fn encode(gpu: &Gpu, model: impl AsRef<Path>, texts: &[String]) -> Result<Vec<Vec<f32>>> {
    Runner::new(gpu, &SentenceModel::open(model.as_ref().to_str().unwrap(), &mut |_| {})?)?.encode(texts)
}

/// Sets the value at a path of keys and indices, such as `2/type`, in a JSON file.
pub fn edit(file: &Path, path: &str, value: Value) {
    let mut json: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    *path.split('/').fold(&mut json, |json, step| match step.parse::<usize>() {
        Ok(index) => &mut json[index],
        Err(_) => &mut json[step],
    }) = value;
    fs::write(file, json.to_string()).unwrap();
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should say {parts:?}");
}
