//! A sentence model's vectors against those of sentence-transformers.

use std::path::Path;

use super::{Finding, relative_error};
use crate::run::layout::read_json;
use crate::run::read_arrays;
use crate::sentence::{Runner, SentenceModel};
use crate::{Error, Gpu, Result};

/// Checks a model that `folder` has vectors for: one within it, or else one of the hub.
pub fn encoder(gpu: &Gpu, folder: &Path, name: &str) -> Result<Finding> {
    let (path, within) = (folder.join("vectors.safetensors"), folder.join(name));
    let known = read_arrays(&path)?.0.remove(name).ok_or_else(|| Error::file(&path, format!("it has no {name}")))?;
    let model =
        SentenceModel::open(&if within.is_dir() { within.to_string_lossy() } else { name.into() }, &mut |_| {})?;
    let vectors = Runner::new(gpu, &model)?.encode(&read_json::<Vec<String>>(&folder.join("texts.json"))?)?;
    let whole = known.shape == [vectors.len(), model.width()];
    let errors =
        vectors.iter().zip(known.values.chunks(model.width())).map(|(ours, known)| relative_error(ours, known, 0.0));
    // A ten-thousandth of a vector's length keeps the cosine above 0.99999999, and pins the length too. f16 has 11 bits.
    let (what, tolerance) =
        if gpu.is_half { ("sentence encoder: vectors in f16", 1e-2) } else { ("sentence encoder: vectors", 1e-4) };
    Ok(Finding::new(what, errors.filter(|_| whole), tolerance))
}
