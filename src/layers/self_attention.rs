//! Multi-head self-attention over texts that lie end to end.

use super::{Activation, Dense, Frozen, Ragged, Tape};
use crate::Result;
use crate::gpu::{KernelLaunch, Output, Tensor, vec4_count};

pub(crate) struct SelfAttention {
    /// Queries, keys and values in one product.
    project: Dense,
    merge: Dense,
    heads: usize,
    head_floats: usize,
}

/// MPNet's bias of a score, by head and by how far the key lies from the query. All layers share it.
pub(crate) struct DistanceBias(Vec<f32>);

impl DistanceBias {
    /// Keys that lie further away share the bias of this distance.
    const REACH: i32 = 128;

    /// The model has 16 buckets for each direction: one for each distance below 8, then two for each doubling.
    pub fn new(frozen: &Frozen, heads: usize) -> Result<Self> {
        let table = frozen.checkpoint.tensor("encoder.relative_attention_bias.weight", &[32, heads])?;
        let bucket = |offset: i32| {
            let distance = offset.unsigned_abs();
            (if distance < 8 { distance } else { ((distance * distance).ilog2() + 2).min(15) }) as usize
                + 16 * usize::from(offset > 0)
        };
        let indices =
            (0..heads).flat_map(|head| (-Self::REACH..=Self::REACH).map(move |offset| bucket(offset) * heads + head));
        Ok(Self(indices.map(|offset| table[offset]).collect()))
    }
}

/// The blocks of queries in a batch, which every layer shares.
#[derive(Clone, Copy)]
pub(crate) struct Blocks {
    table: u32,
    /// The table of a [`DistanceBias`].
    bias: Option<u32>,
    count: usize,
    max_length: usize,
    /// Of a query and a key.
    pairs: usize,
}

impl SelfAttention {
    /// The widest head whose loops every compiler unrolls.
    pub const MAX_HEAD_FLOATS: usize = 128;

    pub fn new(frozen: &mut Frozen, module: &str, width: usize, heads: usize) -> Result<Self> {
        let head_floats = width / heads;
        let plain: Vec<_> = (0..width).map(Some).collect();
        // Each head starts on a vec4.
        let pad =
            |head| (0..4 * vec4_count(head_floats)).map(move |k| (k < head_floats).then_some(head * head_floats + k));
        let padded: Vec<_> = (0..heads).flat_map(pad).collect();
        let parts = ["query", "key", "value"].map(|part| format!("{module}.self.{part}"));
        Ok(Self {
            project: Dense::arranged(frozen, "queries, keys and values", &parts, &plain, &padded)?,
            merge: Dense::arranged(frozen, "heads", &[format!("{module}.output.dense")], &padded, &plain)?,
            heads,
            head_floats,
        })
    }

    /// Vec4s in a row of the scratch that it needs.
    pub fn scratch_width(&self) -> usize {
        self.project.width() / 3 * 4
    }

    pub fn blocks(tape: &mut Tape, texts: &Ragged, bias: Option<&DistanceBias>) -> Blocks {
        let queries = tape.config.queries;
        let of_text = |&[start, end]: &[u32; 2]| (start..end).step_by(queries).map(move |first| [first, start, end, 0]);
        let blocks: Vec<_> = texts.offsets.array_windows().flat_map(of_text).collect();
        Blocks {
            count: blocks.len(),
            table: tape.table(blocks.into_flattened()),
            bias: bias.map(|bias| tape.table(bias.0.iter().map(|value| value.to_bits()).collect::<Vec<_>>())),
            max_length: texts.lengths().max().unwrap_or(0),
            pairs: texts.lengths().map(|length| length * length).sum(),
        }
    }

    /// Adds to each of the tokens what it attends to.
    pub fn add_to(&self, tape: &mut Tape, tokens: Tensor, blocks: Blocks, scratch: Tensor) {
        let projected = scratch.columns(0..self.project.width());
        let attended = scratch.columns(projected.width..self.scratch_width());
        self.project.apply(tape, tokens, Activation::Identity, Output::store(projected));

        let kernel = tape.config.kernel("self_attention");
        let invocations = blocks.count.next_multiple_of(kernel.workgroup) * self.heads;
        let kernel = kernel.with("WIDTH", vec4_count(self.head_floats)).with("QUERIES", tape.config.queries);
        let kernel = kernel.with("REACH", blocks.bias.map_or(0, |_| DistanceBias::REACH as usize));
        let launch = KernelLaunch::new(kernel, "tokens", invocations)
            .read("projected", projected)
            .write("output", attended)
            .set("count", blocks.count)
            .set("heads", self.heads)
            .float("scale", (self.head_floats as f32).sqrt().recip())
            .set("blocks", blocks.table)
            .set("bias", blocks.bias.unwrap_or(0))
            .costs(8 * blocks.pairs * attended.width, blocks.max_length * (1 + tape.config.queries));
        tape.push(launch);
        self.merge.apply(tape, attended, Activation::Identity, Output::add_to(tokens));
    }
}
