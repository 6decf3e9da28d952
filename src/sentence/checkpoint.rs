//! A sentence model's `model.safetensors`, under the names that BERT gives its tensors.

use std::path::Path;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

use crate::layers::Checkpoint;
use crate::models::Family;
use crate::{Error, Result};

/// Parts of BERT's names, and what another family has in their place. They are replaced in this order.
const DISTILBERT_NAMES: &[(&str, &str)] = &[
    ("encoder.layer", "transformer.layer"),
    ("self.query", "q_lin"),
    ("self.key", "k_lin"),
    ("self.value", "v_lin"),
    ("attention.output.dense", "attention.out_lin"),
    ("attention.output.LayerNorm", "sa_layer_norm"),
    ("intermediate.dense", "ffn.lin1"),
    ("output.dense", "ffn.lin2"),
    ("output.LayerNorm", "output_layer_norm"),
];
const MPNET_NAMES: &[(&str, &str)] = &[
    ("self.query", "attn.q"),
    ("self.key", "attn.k"),
    ("self.value", "attn.v"),
    ("attention.output.dense", "attention.attn.o"),
    ("attention.output.LayerNorm", "attention.LayerNorm"),
];

pub(super) struct TensorFile<'a> {
    path: &'a Path,
    family: Family,
    tensors: SafeTensors<'a>,
}

impl<'a> TensorFile<'a> {
    pub fn new(path: &'a Path, bytes: &'a [u8], family: Family) -> Result<Self> {
        let damaged = |error| Error::file(path, format!("the file is damaged ({error}): delete it and fetch it again"));
        Ok(Self { path, family, tensors: SafeTensors::deserialize(bytes).map_err(damaged)? })
    }
}

impl Checkpoint for TensorFile<'_> {
    fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let (prefix, renamed) = match self.family {
            Family::Bert => ("bert", &[][..]),
            Family::Roberta | Family::XlmRoberta => ("roberta", &[][..]),
            Family::DistilBert => ("distilbert", DISTILBERT_NAMES),
            Family::MpNet => ("mpnet", MPNET_NAMES),
        };
        let name = renamed.iter().fold(name.to_owned(), |name, (berts, own)| name.replace(berts, own));
        let fault = |cause: String| Error::file(self.path, format!("the tensor {name} {cause}"));
        // A model saved with a task's head has a prefix, and one converted from TensorFlow has its names for norms.
        let older = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        let names = [name.clone(), format!("{prefix}.{name}"), format!("{prefix}.{older}"), older];
        let tensor = names.iter().find_map(|name| self.tensors.tensor(name).ok());
        let tensor = tensor.ok_or_else(|| fault("is missing".into()))?;
        if tensor.shape() != shape {
            return Err(fault(format!("has the shape {:?}, and config.json calls for {shape:?}", tensor.shape())));
        }
        let halves = tensor.data().as_chunks().0.iter();
        let values: Vec<f32> = match tensor.dtype() {
            Dtype::F32 => bytemuck::pod_collect_to_vec(tensor.data()),
            Dtype::F16 => halves.map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
            Dtype::BF16 => halves.map(|&bytes| bf16::from_le_bytes(bytes).into()).collect(),
            other => return Err(fault(format!("holds {other}, and only F32, F16 and BF16 are supported"))),
        };
        if !values.iter().all(|value| value.is_finite()) {
            return Err(fault("holds a value that is not finite".into()));
        }
        Ok(values)
    }
}
