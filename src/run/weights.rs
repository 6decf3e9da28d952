//! Safetensors files. `model.safetensors` has the model's tensors under PyTorch's names, and the scale of its prices.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::market::Scale;
use crate::train::progress::not_finite;
use crate::{Array, Error, Result, Weights};

const MEAN: &str = "price_mean";
const STD: &str = "price_std";

/// The texts in a file's header.
type Notes = HashMap<String, String>;

/// Reads a file of finite `f32` tensors, two of which are `price_mean` and `price_std`.
pub fn read_weights(path: &Path) -> Result<(Weights, Scale)> {
    let (mut weights, _) = read_arrays(path)?;
    if let Some(name) = not_finite(&weights) {
        return Err(Error::file(path, format!("{name:?} must hold finite numbers")));
    }
    let mut take = |name: &str| {
        let values = weights.remove(name).and_then(|array| array.values.try_into().ok());
        values.ok_or_else(|| Error::file(path, format!("{name} must be there, with three values")))
    };
    let scale = Scale { mean: take(MEAN)?, std: take(STD)? };
    Ok((weights, scale))
}

pub(super) fn encode_weights(weights: &Weights, scale: &Scale) -> std::result::Result<Vec<u8>, SafeTensorError> {
    let [mean, std] = [scale.mean, scale.std].map(|values| Array { shape: vec![3], values: values.into() });
    let model = weights.iter().map(|(name, array)| (name.clone(), array));
    encode_arrays(model.chain([(MEAN.into(), &mean), (STD.into(), &std)]), None)
}

pub(crate) fn read_arrays(path: &Path) -> Result<(Weights, Notes)> {
    let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
    let damaged = |error| Error::file(path, format!("not whole weights: {error}"));
    let mut arrays = Weights::new();
    for (name, tensor) in SafeTensors::deserialize(&bytes).map_err(damaged)?.iter() {
        if tensor.dtype() != Dtype::F32 {
            return Err(Error::file(path, format!("{name:?} must hold 32-bit floats")));
        }
        let values = bytemuck::pod_collect_to_vec(tensor.data());
        arrays.insert(name.to_owned(), Array { shape: tensor.shape().to_vec(), values });
    }
    let (_, header) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
    Ok((arrays, header.metadata().clone().unwrap_or_default()))
}

pub(super) fn encode_arrays<'a>(
    arrays: impl Iterator<Item = (String, &'a Array)>,
    notes: Option<Notes>,
) -> std::result::Result<Vec<u8>, SafeTensorError> {
    let views = arrays.map(|(name, Array { shape, values })| {
        Ok((name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?))
    });
    safetensors::serialize(views.collect::<std::result::Result<Vec<_>, SafeTensorError>>()?, notes)
}
