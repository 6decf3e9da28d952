//! BERT (Devlin et al., 2019) as a sentence encoder: the forward pass alone, on texts packed end to end.
//!
//! RoBERTa, DistilBERT and MPNet have the same layers. They differ in how positions are counted and in having no token types,
//! and MPNet adds a bias by distance to its attention.

use serde::Deserialize;

use crate::gpu::{Memory, Output, Pool, Tensor, padded_stride, vec4_count};
use crate::layers::{
    Activation, Dense, DistanceBias, Embedding, Frozen, LayerNorm, Pooling, Ragged, SelfAttention, Tape, pool,
};
use crate::{Error, Result};

/// A model's `model_type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Family {
    #[default]
    Bert,
    Roberta,
    XlmRoberta,
    DistilBert,
    MpNet,
}
named!(
    Family,
    "model_type",
    Bert = "bert",
    Roberta = "roberta",
    XlmRoberta = "xlm-roberta",
    DistilBert = "distilbert",
    MpNet = "mpnet"
);

/// A BERT's sizes, under their names in its `config.json`.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct BertShape {
    #[serde(skip)]
    pub family: Family,
    pub vocab_size: usize,
    max_position_embeddings: usize,
    pub hidden_size: usize,
    type_vocab_size: Option<usize>,
    pad_token_id: Option<u32>,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    #[serde(default = "usual_epsilon")]
    layer_norm_eps: f32,
}

fn usual_epsilon() -> f32 {
    1e-12
}

impl BertShape {
    /// The padding token, in the families whose positions start after its id.
    fn padding(&self) -> Option<u32> {
        match self.family {
            Family::Bert | Family::DistilBert => None,
            Family::Roberta | Family::XlmRoberta => Some(self.pad_token_id.unwrap_or(1)),
            Family::MpNet => Some(1),
        }
    }

    fn token_types(&self) -> Option<usize> {
        (!matches!(self.family, Family::DistilBert | Family::MpNet)).then_some(self.type_vocab_size.unwrap_or(2))
    }

    /// The most tokens that it has positions for.
    pub fn longest(&self) -> usize {
        self.max_position_embeddings.saturating_sub(self.padding().map_or(0, |padding| padding as usize + 1))
    }

    /// Refuses sizes that the kernels cannot run.
    pub fn check(&self) -> Result<()> {
        let (hidden, heads) = (self.hidden_size, self.num_attention_heads);
        Error::within("vocab_size", self.vocab_size, 1..=1 << 24)?;
        Error::within("max_position_embeddings", self.max_position_embeddings, 1..=8192)?;
        Error::within("type_vocab_size", self.token_types().unwrap_or(1), 1..=1024)?;
        Error::within("hidden_size", hidden, 4..=8192)?;
        Error::within("num_hidden_layers", self.num_hidden_layers, 1..=256)?;
        Error::within("num_attention_heads", heads, hidden.div_ceil(SelfAttention::MAX_HEAD_FLOATS)..=hidden)?;
        Error::within("intermediate_size", self.intermediate_size, 1..=32_768)?;
        Error::within("layer_norm_eps", self.layer_norm_eps, 0.0..=1.0)?;
        if !hidden.is_multiple_of(4) || !hidden.is_multiple_of(heads) {
            return Err(Error::Setting(format!(
                "hidden_size {hidden} must be a multiple of 4 and of the {heads} heads"
            )));
        }
        Ok(())
    }
}

struct Layer {
    attention: SelfAttention,
    attention_norm: LayerNorm,
    expand: Dense,
    contract: Dense,
    output_norm: LayerNorm,
}

pub(crate) struct Bert {
    embedding: Embedding,
    distance_bias: Option<DistanceBias>,
    layers: Vec<Layer>,
    pooling: Vec<Pooling>,
    /// Quads in a token's state.
    width: usize,
}

/// Room for a batch: a row of each tensor for each token, or each text.
#[derive(Clone, Copy)]
pub(crate) struct Activations {
    tokens: Tensor,
    /// Attention and the feed-forward layer take turns in it.
    scratch: Tensor,
    pub vectors: Tensor,
}

impl Bert {
    pub fn new(frozen: &mut Frozen, shape: &BertShape, pooling: &[Pooling]) -> Result<Self> {
        let BertShape { hidden_size: hidden, intermediate_size: inner, layer_norm_eps: epsilon, .. } = *shape;
        let tables = [shape.vocab_size, shape.max_position_embeddings];
        let embedding = Embedding::new(frozen, tables, shape.token_types(), shape.padding(), hidden, epsilon)?;
        let distance_bias = (shape.family == Family::MpNet)
            .then(|| DistanceBias::new(frozen, shape.num_attention_heads))
            .transpose()?;
        let layer = |index| {
            let name = |module| format!("encoder.layer.{index}.{module}");
            Ok(Layer {
                attention: SelfAttention::new(frozen, &name("attention"), hidden, shape.num_attention_heads)?,
                attention_norm: LayerNorm::new(frozen, &name("attention.output"), hidden, epsilon)?,
                expand: Dense::new(frozen, "expand", &name("intermediate.dense"), hidden, inner)?,
                contract: Dense::new(frozen, "contract", &name("output.dense"), inner, hidden)?,
                output_norm: LayerNorm::new(frozen, &name("output"), hidden, epsilon)?,
            })
        };
        let layers = (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        Ok(Self { embedding, distance_bias, layers, pooling: pooling.to_vec(), width: vec4_count(hidden) })
    }

    /// Makes room for `wanted` tokens or as many as a binding holds, and at least for `longest`.
    pub fn activations(&self, memory: &mut Memory, wanted: usize, longest: usize) -> Activations {
        let scratch = self.layers[0].attention.scratch_width().max(self.layers[0].expand.width());
        let widths = [padded_stride(self.width), padded_stride(scratch), self.pooling.len() * self.width];
        let rows = widths.iter().map(|&width| memory.max_rows(width)).fold(wanted, usize::min).max(longest);
        let [tokens, scratch, vectors] = widths.map(|width| memory.allocate(Pool::Scratch, rows, width));
        Activations { tokens: tokens.columns(0..self.width), scratch, vectors }
    }

    /// Records the pass over these texts' token ids, and returns a row for each text.
    pub fn encode(&self, tape: &mut Tape, room: Activations, texts: &Ragged) -> Tensor {
        let [x, scratch] = [room.tokens, room.scratch].map(|tensor| tensor.rows(0..texts.indices.len()));
        let blocks = SelfAttention::blocks(tape, texts, self.distance_bias.as_ref());
        self.embedding.apply(tape, texts, x);
        for layer in &self.layers {
            layer.attention.add_to(tape, x, blocks, scratch);
            layer.attention_norm.apply(tape, x);
            let inner = scratch.columns(0..layer.expand.width());
            layer.expand.apply(tape, x, Activation::Gelu, Output::store(inner));
            layer.contract.apply(tape, inner, Activation::Identity, Output::add_to(x));
            layer.output_norm.apply(tape, x);
        }
        let vectors = room.vectors.rows(0..texts.len());
        pool(tape, &self.pooling, texts, x, vectors);
        vectors
    }
}
