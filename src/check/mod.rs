//! Known-answer tests of an adapter: small models whose results PyTorch has computed.
//!
//! The answers lie in `assets/known-answers`, where `tools/make_fixtures.py` and `tools/make_encoder_fixtures.py`
//! write them.

mod encoder;
mod model;
mod reproducibility;

use std::fmt;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Serialize;

#[doc(hidden)]
pub use encoder::encoder;
#[doc(hidden)]
pub use model::{Answers, model};
pub use reproducibility::BitCheck;

use crate::{Error, Gpu, Result, Weights};

/// Together, these models run every kernel of training and prediction.
const MODELS: [(&str, Dir); 7] = [
    ("man-sf", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/paper")),
    ("man-sf with dropout", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/dropout")),
    ("text-gcn", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/text-gcn")),
    ("rank loss", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/rank")),
    ("correlation loss", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/correlation")),
    ("default model", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/fused-rank")),
    ("stocknet", include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/models/stocknet")),
];
const ENCODERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/known-answers/encoders");

/// How far some results are from the known ones.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// Which results.
    pub what: String,
    /// The largest error; infinite, or in JSON null, for a result that is not a number.
    pub error: f64,
    /// The largest error that rounding explains.
    pub tolerance: f64,
    /// Whether the error is within it.
    pub passed: bool,
}

impl Finding {
    fn new(what: &str, errors: impl Iterator<Item = f64>, tolerance: f64) -> Self {
        let largest = errors.map(|error| if error.is_nan() { f64::INFINITY } else { error }).reduce(f64::max);
        let error = largest.unwrap_or(f64::INFINITY);
        Self { what: what.into(), error, tolerance, passed: error <= tolerance }
    }

    /// Compares logits or losses, by their largest difference.
    pub fn of_values(what: &str, found: &[f32], known: &[f32]) -> Self {
        let gaps = found.iter().zip(known).map(|(found, known)| f64::from((found - known).abs()));
        Self::new(what, gaps.filter(|_| found.len() == known.len()), 1e-4)
    }

    /// Compares each gradient relative to its norm, or to a thousandth of the largest norm for one that is near zero.
    pub fn of_gradients(found: &Weights, known: &Weights) -> Self {
        let largest = known.values().map(|array| norm(array.values.iter().copied())).fold(0.0, f64::max);
        let errors = known.iter().map(|(name, known)| {
            let found = found.get(name).filter(|found| found.shape == known.shape);
            found.map_or(f64::NAN, |found| relative_error(&found.values, &known.values, 1e-3 * largest))
        });
        Self::new("gradients", errors.filter(|_| found.len() == known.len()), 1e-3)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = if self.passed { "ok" } else { "WRONG" };
        write!(f, "{verdict:5}  {:38} off by {:.1e}, of {:.0e} allowed", self.what, self.error, self.tolerance)
    }
}

/// Compares the built-in cases with their known answers.
pub fn adapter(gpu: &Gpu) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (name, files) in &MODELS {
        let found = unpacked(files, |folder| model(gpu, folder))?.findings.into_iter();
        findings.extend(found.map(|finding| Finding { what: format!("{name}: {}", finding.what), ..finding }));
    }
    findings.push(unpacked(&ENCODERS, |folder| encoder(gpu, folder, "tiny"))?);
    Ok(findings)
}

/// Checks whether the adapter's results depend on the batch, the tiles, or the seeds that run together.
pub fn reproducibility(gpu: &Gpu) -> Result<Vec<BitCheck>> {
    let mut checks = Vec::new();
    for (name, files) in MODELS.iter().filter(|(name, _)| ["man-sf", "default model", "stocknet"].contains(name)) {
        let results = unpacked(files, |directory| reproducibility::check_bits(gpu, directory))?.into_iter();
        checks.extend(results.map(|check| BitCheck { what: format!("{name}: {}", check.what), ..check }));
    }
    Ok(checks)
}

fn unpacked<T>(files: &Dir, check: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let folder = tempfile::tempdir().and_then(|folder| files.extract(&folder).map(|()| folder));
    check(folder.map_err(|error| Error::file(&std::env::temp_dir(), error))?.path())
}

fn norm(values: impl Iterator<Item = f32>) -> f64 {
    values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
}

fn relative_error(found: &[f32], known: &[f32], floor: f64) -> f64 {
    norm(found.iter().zip(known).map(|(found, known)| found - known)) / (norm(known.iter().copied()) + floor)
}
