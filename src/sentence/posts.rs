//! The vectors that a sentence model gives a market's posts.

use std::ops::Range;
use std::path::Path;

use super::{Progress, Runner, SentenceModel, Vectors};
use crate::market::Posts;
use crate::{Gpu, Result};

impl SentenceModel {
    /// The vectors of these rows of `posts`. Texts that the cache in the folder `cache` lacks are encoded and added.
    pub fn encode_posts(
        &self,
        gpu: &Gpu,
        posts: &Posts,
        rows: Range<usize>,
        cache: &Path,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vectors> {
        let folder =
            cache.join("vectors").join(format!("{}{}", self.fingerprint(), if gpu.is_half { "-f16" } else { "" }));
        let mut vectors = Vectors::open(folder, self.width(), rows.clone().map(|row| posts.content(row)))?;
        let missing = vectors.missing(rows, |row| posts.content(row));
        progress(Progress::Lookup { distinct: vectors.distinct(), cached: vectors.distinct() - missing.len() });
        if !missing.is_empty() {
            let texts = missing.iter().map(|&row| posts.text(row));
            let store = |places: &[usize], floats: &[f32]| {
                vectors.append(&places.iter().map(|&place| posts.content(missing[place])).collect::<Vec<_>>(), floats)
            };
            let mut progress = |done| progress(Progress::Encoding { done, texts: missing.len() });
            Runner::new(gpu, self)?.stream(texts, store, &mut progress)?;
        }
        Ok(vectors)
    }
}
