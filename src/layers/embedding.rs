//! BERT's first layer: a token's word and position, added and normalised.

use super::{Frozen, LayerNorm, Ragged, Tape};
use crate::Result;
use crate::gpu::{Tensor, padded_stride, vec4_count};

pub(crate) struct Embedding {
    /// The word vectors, in pages, since a large vocabulary does not fit in one GPU buffer. All pages but the last have
    /// the same number of rows.
    words: Vec<Tensor>,
    positions: Tensor,
    /// The padding token's id, if positions are counted from just after it, as in RoBERTa. That token takes no
    /// position.
    padding: Option<u32>,
    norm: LayerNorm,
}

impl Embedding {
    /// `rows` are those of the tables of words and of positions, and `types` those of the token types, if it has any.
    pub fn new(
        frozen: &mut Frozen,
        rows: [usize; 2],
        types: Option<usize>,
        padding: Option<u32>,
        width: usize,
        epsilon: f32,
    ) -> Result<Self> {
        let table =
            |name, rows| frozen.checkpoint.tensor(&format!("embeddings.{name}_embeddings.weight"), &[rows, width]);
        let (words, positions) = (table("word", rows[0])?, table("position", rows[1])?);
        let types = types.map_or(Ok(vec![0.0; width]), |rows| table("token_type", rows))?;
        let page_rows = frozen.memory.max_rows(padded_stride(vec4_count(width))).max(1);
        let page = |page: &[f32]| frozen.matrix(page.len() / width, width, |row, column| page[row * width + column]);
        Ok(Self {
            words: words.chunks(page_rows * width).map(page).collect(),
            // Every token of a single text has the first type.
            positions: frozen.matrix(rows[1], width, |row, column| positions[row * width + column] + types[column]),
            padding,
            norm: LayerNorm::new(frozen, "embeddings", width, epsilon)?,
        })
    }

    /// `texts` lists each text's token ids. Ids and lengths must lie within the tables.
    pub fn apply(&self, tape: &mut Tape, texts: &Ragged, output: Tensor) {
        let page_rows = self.words[0].rows as u32;
        let mut by_page = vec![Vec::new(); self.words.len()];
        for text in 0..texts.len() {
            let mut positions = self.padding.map_or(0, |padding| padding + 1)..;
            for (row, &id) in (texts.offsets[text]..).zip(texts.get(text)) {
                let position = self.padding.filter(|&padding| padding == id).or_else(|| positions.next()).unwrap_or(0);
                by_page[(id / page_rows) as usize].push([row, id % page_rows, position, 0]);
            }
        }
        for (&words, tokens) in self.words.iter().zip(by_page) {
            let launch = self.norm.launch(&tape.config, "embedding", output, tokens.len());
            let tokens = tape.table(tokens.into_flattened());
            tape.push(
                launch.read("words", words).read("positions", self.positions).set("tokens", tokens).disjoint_within(0),
            );
        }
    }
}
