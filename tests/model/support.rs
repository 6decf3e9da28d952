//! Small workloads, and comparing what they give.

use mansf::bench::{RandomMarket, Shape};
use mansf::check::Finding;
use mansf::schedule::{Observations, Optimiser, Work, blocks};
use mansf::{Gpu, Model, StockNetSettings, Variant};

use crate::adapters::{HARDWARE, NATIVE};

/// The shape of most fixtures, so that its kernels are compiled once.
pub fn small(name: Variant) -> Model {
    let stocknet = StockNetSettings { word_width: 6, word_hidden: 9, output_width: 7, ..StockNetSettings::default() };
    Model { name, hidden: Some(10), heads: 3, dropout: 0.3, stocknet, ..Model::default() }
}

/// A model of each family.
pub const BOTH: [Variant; 2] = [Variant::ManSf, Variant::Stocknet];

pub fn each_target_and_family() -> impl Iterator<Item = (&'static Gpu, Variant)> {
    [&*NATIVE, &*HARDWARE].into_iter().flat_map(|gpu| BOTH.map(|name| (gpu, name)))
}

pub fn market(stocks: usize, days: usize, posts_per_day: f64) -> RandomMarket {
    RandomMarket::new(Shape { stocks, days, posts_per_day, degree: 4, embedding: 10, ..Shape::default() }).unwrap()
}

/// Trains on and predicts every block of `days` days.
pub fn work(market: &RandomMarket, days: usize) -> Work {
    let steps = blocks(market.targets(), days, market.stocks(), |_| true);
    let optimiser = Optimiser { learning_rate: 1e-2, ..Optimiser::default() };
    Work { train: steps.clone(), predict: vec![steps], optimiser, ..Work::default() }
}

#[track_caller]
pub fn assert_passed(finding: &Finding, case: &str) {
    assert!(finding.passed, "{case}: {finding}");
}
