//! A benchmark's market as tensors, so that `tools/bench_torch.py` does the same work.

use std::ops::Range;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::models::Sampler;
use crate::schedule::tensors::{self, HostTensor, Values};
use crate::schedule::{Observations, Window};
use crate::{Error, Result, Training, Variant};

/// Writes a new safetensors file: the inputs of every stock on the input days, the outcomes of the targets, and the `pairs`
/// of linked stocks. Where the steps are drawn at random, `samples` holds each sample's step, target and stock.
pub fn export(
    data: &dyn Observations,
    targets: Range<usize>,
    variant: Variant,
    training: &Training,
    path: &Path,
) -> Result<()> {
    if path.exists() {
        return Err(Error::file(path, "this file exists already"));
    }
    let stocks = data.stocks();
    let days = targets.start - data.lookback()..targets.end - 1;
    let cells = |days: Range<usize>| days.flat_map(move |day| (0..stocks).map(move |stock| (day, stock)));
    let windows = Vec::from_iter(cells(targets.clone()).map(|(target, stock)| Window { target, stock }));
    let mut all = tensors::inputs(data, &Vec::from_iter(cells(days)), stocks, variant)?;
    all.extend(tensors::outcomes(data, &windows, stocks));
    all.push(HostTensor::integers("pairs", &[2], data.edges().iter().flat_map(|&(a, b)| [a as i32, b as i32])));
    if variant.needs().sampler == Sampler::Random {
        let mut samples = Vec::new();
        for (step, windows) in training.steps(variant, data, targets.clone()).iter().enumerate() {
            samples.extend(
                windows.iter().flat_map(|window| [step, window.target - targets.start, window.stock].map(|n| n as i32)),
            );
        }
        all.push(HostTensor::integers("samples", &[3], samples));
    }
    let views = all.iter().map(|tensor| {
        let dtype = if matches!(tensor.values, Values::Floats(_)) { Dtype::F32 } else { Dtype::I32 };
        TensorView::new(dtype, tensor.shape(), tensor.bytes()).map(|view| (tensor.name, view))
    });
    let views = views.collect::<std::result::Result<Vec<_>, _>>();
    views.and_then(|views| safetensors::serialize_to_file(views, None, path)).map_err(|error| Error::file(path, error))
}
