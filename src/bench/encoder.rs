//! The wall time of a sentence model, from texts to vectors on the host, with no cache.

use std::path::Path;
use std::{fmt, fs};

use serde::Serialize;

use super::timing::{check_repeats, seconds_of};
use crate::numbers::median;
use crate::sentence::{Runner, SentenceModel};
use crate::{Error, Gpu, Result};

/// This many texts are encoded first, untimed, while the driver compiles.
const WARM_UP_TEXTS: usize = 64;

/// How fast a sentence model ran.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct EncoderTiming {
    /// The adapter.
    pub adapter: String,
    /// The arithmetic of the products.
    pub precision: &'static str,
    /// Each pass over all the texts.
    pub seconds: Vec<f64>,
    /// The first texts' vectors, to compare with another library's.
    pub vectors: Vec<Vec<f32>>,
    #[serde(skip)]
    texts: usize,
}

impl EncoderTiming {
    /// Times `repeats` passes over the texts in a file that holds a JSON list of them.
    pub fn measure(gpu: &Gpu, model: &SentenceModel, texts: &Path, repeats: usize) -> Result<Self> {
        check_repeats(repeats)?;
        let texts = read_texts(texts)?;
        let runner = Runner::new(gpu, model)?;
        let vectors = runner.encode(&texts[..texts.len().min(WARM_UP_TEXTS)])?;
        let seconds = seconds_of(repeats, || runner.encode(&texts).map(drop))?;
        Ok(Self {
            adapter: gpu.adapter().to_string(),
            precision: runner.precision(),
            seconds,
            vectors,
            texts: texts.len(),
        })
    }
}

fn read_texts(path: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
    let texts: Vec<String> = serde_json::from_slice(&bytes)
        .map_err(|error| Error::file(path, format!("this is not a JSON list of texts: {error}")))?;
    if texts.is_empty() { Err(Error::file(path, "this list has no texts")) } else { Ok(texts) }
}

impl fmt::Display for EncoderTiming {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let seconds = median(self.seconds.clone());
        writeln!(f, "texts       {}", self.texts)?;
        writeln!(f, "precision   {}", self.precision)?;
        writeln!(f, "passes      {}", self.seconds.len())?;
        write!(f, "median      {seconds:.4} s, {:.0} texts a second", self.texts as f64 / seconds)
    }
}
