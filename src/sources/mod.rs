//! Where markets come from: a data folder, StockNet's layout, Wikidata and the generator.

mod folder;
mod layout;
pub mod synthetic;
pub mod wikidata;
