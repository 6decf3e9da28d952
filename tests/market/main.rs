//! Reading markets: the data rules, files as people save them, and bad input.

mod backtest;
mod bars;
mod calendar;
mod columns;
mod errors;
mod exchanges;
mod exports;
mod fast_paths;
mod features;
mod folder;
mod formats;
mod fuzz;
mod intervals;
mod ledger;
mod portfolios;
mod posts;
mod properties;
mod real;
mod samples;
mod saved;
mod tables;
mod tape;
mod tiny;
mod tomorrow;
mod verdict;
mod wikidata;
