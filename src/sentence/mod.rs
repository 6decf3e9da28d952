//! Pretrained sentence models: finding one, running it on the adapter, and keeping its vectors on disk.

mod cache;
mod checkpoint;
mod files;
mod hub;
mod hub_settings;
mod model;
mod overrides;
mod posts;
mod runner;
mod settings;
mod tokenizer;

use serde::{Deserialize, Serialize};

pub use cache::Vectors;
pub use model::SentenceModel;
pub use runner::Runner;

pub use crate::cache_folder::cache_folder;

const HASHED: &str = "hashed";

/// What turns a post's text into a vector.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Encoder {
    /// [`text::hashed`](crate::text::hashed).
    Hashed,
    /// A sentence model's folder, or else its name on the Hugging Face hub: `owner/model` or `owner/model@revision`.
    Model(String),
}

impl From<String> for Encoder {
    fn from(name: String) -> Self {
        if name.eq_ignore_ascii_case(HASHED) { Self::Hashed } else { Self::Model(name) }
    }
}

impl From<Encoder> for String {
    fn from(encoder: Encoder) -> Self {
        match encoder {
            Encoder::Hashed => HASHED.into(),
            Encoder::Model(name) => name,
        }
    }
}

/// How far a sentence model has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// One of its files is arriving.
    Download {
        /// Bytes so far.
        done: usize,
        /// Of how many.
        bytes: usize,
    },
    /// The cache has been searched.
    Lookup {
        /// The different texts that are needed.
        distinct: usize,
        /// How many of them it has.
        cached: usize,
    },
    /// The others are being encoded.
    Encoding {
        /// How many so far.
        done: usize,
        /// Of how many.
        texts: usize,
    },
}
