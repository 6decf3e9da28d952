//! A model that trains in a moment.

use std::sync::LazyLock;

use mansf::market::Market;
use mansf::{Gpu, Model, Run, Training};

pub static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open().unwrap());

pub fn train(market: &Market) -> Run {
    let model = Model { hidden: Some(4), heads: 1, ..Model::default() };
    Run::train(&GPU, market, &model, &Training { epochs: 1, ..Training::default() }, |_| {}).unwrap()
}
