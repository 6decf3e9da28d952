//! Sequences in the order in which the GRU's kernels read them.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Pages, Ragged, Tape};
use crate::gpu::{NONE, Tensor};
use crate::hash_map::HashMap;

/// An input that more steps read is projected again, so that no invocation of `gather` runs long.
const MAX_READERS: usize = 16;

/// A page of the source, the inputs that lie in it, and a table of their rows there.
pub(super) type Page = (Tensor, Range<usize>, u32);

/// Splits the sequences into chunks of `max_rows` rows. A sequence takes a row for each step, and one for itself.
pub(super) fn chunks(sequences: &Ragged, max_rows: usize) -> Vec<Vec<u32>> {
    let mut order = Vec::from_iter(0..sequences.len() as u32);
    if sequences.indices.len() + sequences.len() > max_rows {
        // A stock's windows overlap, but can share projections only within a chunk. So the sequences are ordered such
        // that each continues another.
        let mut chain_ending = HashMap::default();
        let chain = |&sequence: &u32| {
            let [.., before, last] = *sequences.get(sequence as usize) else { return sequence };
            let chain = chain_ending.remove(&before).filter(|_| before != NONE).unwrap_or(sequence);
            chain_ending.insert(last, chain);
            chain
        };
        let chains = Vec::from_iter(order.iter().map(chain));
        order.sort_by_key(|&sequence| chains[sequence as usize]);
    }
    let (mut chunks, mut used) = (Vec::<Vec<u32>>::new(), 0);
    for sequence in order {
        let rows = sequences.get(sequence as usize).len() + 1;
        match chunks.last_mut().filter(|_| used + rows <= max_rows) {
            Some(chunk) => {
                chunk.push(sequence);
                used += rows;
            }
            None => {
                chunks.push(vec![sequence]);
                used = rows;
            }
        }
    }
    chunks
}

/// A chunk of sequences as `common/gru.wgsl` lays them out.
pub(super) struct Packing {
    /// The sequences, longest first.
    pub order: Vec<u32>,
    pub lengths: Vec<u32>,
    /// The first item of each step, then the number of items.
    pub offsets: Vec<u32>,
    /// The source's rows that are read, in order, [`NONE`] last.
    pub inputs: Vec<u32>,
    /// The index in `inputs` that each item reads.
    pub input_of: Vec<u32>,
    /// The items that read each input.
    pub readers: Ragged,
}

impl Packing {
    /// With `once`, no row of the source is listed twice, since two invocations would add to its gradient.
    pub fn new(sequences: &Ragged, mut order: Vec<u32>, once: bool) -> Self {
        let steps = |sequence: u32| sequences.get(sequence as usize);
        order.sort_by_key(|&sequence| Reverse(steps(sequence).len()));
        let lengths: Vec<u32> = order.iter().map(|&sequence| steps(sequence).len() as u32).collect();

        let mut offsets = vec![0];
        let mut reads = Vec::new();
        for step in 0..lengths[0] as usize {
            for &row in order.iter().map_while(|&sequence| steps(sequence).get(step)) {
                reads.push((row, reads.len() as u32));
            }
            offsets.push(reads.len() as u32);
        }
        reads.sort_unstable();

        let (mut inputs, mut input_of, mut readers) = (Vec::new(), vec![0; reads.len()], Ragged::default());
        for same_row in reads.chunk_by(|a, b| a.0 == b.0) {
            let row = same_row[0].0;
            for group in same_row.chunks(if once && row != NONE { usize::MAX } else { MAX_READERS }) {
                group.iter().for_each(|&(_, item)| input_of[item as usize] = inputs.len() as u32);
                readers.push(group.iter().map(|&(_, item)| item));
                inputs.push(row);
            }
        }
        Self { order, lengths, offsets, inputs, input_of, readers }
    }

    /// The indices in `inputs` that the sequence of this rank reads.
    pub fn inputs_of(&self, rank: usize) -> impl Iterator<Item = u32> {
        self.offsets[..self.lengths[rank] as usize].iter().map(move |&start| self.input_of[start as usize + rank])
    }

    /// Whether each item has an input to itself, in the same order.
    pub fn reads_in_order(&self) -> bool {
        self.input_of.iter().copied().eq(0..self.input_of.len() as u32)
    }

    /// For sequences of one step, lists an input again for each further one that reads it. Returns the sequence of each.
    pub fn give_each_its_input(&mut self) -> Vec<u32> {
        let inputs = self.inputs.iter().zip(self.readers.lengths());
        self.inputs = inputs.flat_map(|(&row, readers)| std::iter::repeat_n(row, readers)).collect();
        self.readers.indices.iter().map(|&item| self.order[item as usize]).collect()
    }

    /// Each page that is read.
    pub fn by_page(&self, tape: &mut Tape, source: &Pages) -> Vec<Page> {
        let page_rows = source.page_rows();
        // The zero rows go with the last page.
        let last = self.inputs.iter().rfind(|&&row| row != NONE).map_or(0, |row| row / page_rows);
        let page_of = |row: u32| (row / page_rows).min(last);
        let mut end = 0;
        let describe = |rows: &[u32]| {
            end += rows.len();
            let table = tape.table(rows.iter().map(|&row| if row == NONE { NONE } else { row % page_rows }));
            (source.pages[page_of(rows[0]) as usize], end - rows.len()..end, table)
        };
        self.inputs.chunk_by(|&a, &b| page_of(a) == page_of(b)).map(describe).collect()
    }
}
