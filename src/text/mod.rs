//! Post text as vectors, and as words.

mod glove;
mod hashed;
mod tokens;
mod words;

pub use glove::WordVectors;
pub use hashed::{HASHED_WIDTH, hashed};
pub use words::{Vocabulary, words};
