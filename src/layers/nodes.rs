//! The graph as the kernels walk it: `common/gat.wgsl`, `common/edges.wgsl`.

use std::cmp::Reverse;

use super::attention_weights::AttentionIndex;
use super::{Ragged, Tape};
use crate::gpu::{KernelConfig, KernelLaunch, NONE, Tensor};

/// Edges per group of invocations: a node with more is split over several groups.
const EDGES_PER_SPLIT: usize = 8;

fn get_split_count(config: &KernelConfig, degree: usize, slices: usize) -> usize {
    config.split_count(degree.div_ceil(EDGES_PER_SPLIT), slices)
}

/// An undirected graph over stocks, with self-loops, and its resident copy.
pub(crate) struct Neighbours {
    /// Each stock's lists of neighbours, one stock after the other. A list has a [word](Self::word) for each
    /// neighbour, in the order in which they listed.
    pub lists: Ragged,
    /// For each stock, the first day of each of its lists.
    pub first_days: Ragged,
    /// Each stock's index in that order, and the stock at each index.
    pub ranks: Vec<usize>,
    pub by_rank: Vec<usize>,
    pub resident: Tensor,
}

impl Neighbours {
    /// See `common/edges.wgsl`. The words of one stock are joined by a bitwise or.
    pub fn word(stock: u32, kind: Option<u8>) -> u32 {
        stock | kind.map_or(0, |kind| 1 << (16 + kind))
    }

    pub fn stock(word: u32) -> usize {
        word as usize & 0xffff
    }

    /// The index in `lists` of the stock's neighbours for this target.
    pub fn list(&self, target: usize, stock: usize) -> usize {
        let begun = self.first_days.get(stock).partition_point(|&day| (day as usize) < target);
        self.first_days.offsets[stock] as usize + begun - 1
    }

    /// The stocks of a list.
    pub fn stocks(&self, list: usize) -> impl Iterator<Item = usize> {
        self.lists.get(list).iter().map(|&word| Self::stock(word))
    }

    /// The words of a list's stocks that have a row on `day`, and those rows.
    pub fn present(&self, list: usize, day: &[u32]) -> impl Iterator<Item = (u32, u32)> {
        self.lists.get(list).iter().map(|&word| (word, day[Self::stock(word)])).filter(|&(_, row)| row != NONE)
    }
}

/// A batch's rows as nodes of one graph for each day.
pub(crate) struct Nodes {
    neighbours: Tensor,
    /// A table of (row, first edge, end edge, the table of its day). The nodes that are split over the most groups of
    /// invocations come first.
    table: u32,
    degrees: Vec<usize>,
    /// The edges of the rows whose attention is read out.
    pub(super) explained: Vec<AttentionIndex>,
}

/// Launches over all nodes, for a layer with `heads` vectors of `width` vec4s.
pub(super) struct GraphLaunchBuilder<'a> {
    pub nodes: &'a Nodes,
    pub config: KernelConfig,
    pub training: bool,
    pub label: &'a str,
    pub heads: usize,
    pub width: usize,
}

impl Nodes {
    /// `rows` gives each row's index in `days` and its list of neighbours; `days` gives each stock's row on a day. Edges to stocks
    /// that are not yet `listed` on it are left out, since even skipping them would change how a sum is split.
    pub fn new(
        tape: &mut Tape,
        graph: &Neighbours,
        rows: &[(usize, usize)],
        days: &[Vec<u32>],
        listed: &[usize],
    ) -> Self {
        let edges = |&list: &u32| {
            let (day, neighbours) = rows[list as usize];
            graph.present(neighbours, &days[day]).map(move |(word, other)| AttentionIndex {
                list,
                rows: [list, other],
                kinds: word >> 16,
            })
        };
        let explained = tape.explained.iter().flat_map(edges).collect();
        let days: Vec<u32> = days.iter().map(|day| tape.table(day.iter().copied())).collect();
        let offsets = &graph.lists.offsets;
        let describe = |(row, &(day, list)): (u32, &(usize, usize))| {
            let degree =
                graph.lists.get(list).partition_point(|&word| graph.ranks[Neighbours::stock(word)] < listed[day]);
            [row, offsets[list], offsets[list] + degree as u32, days[day]]
        };
        let mut nodes: Vec<[u32; 4]> = (0..).zip(rows).map(describe).collect();
        // A day's nodes read each other's rows, so nodes with the same number of groups stay together by day.
        nodes.sort_by_key(|node| (Reverse(get_split_count(&tape.config, (node[2] - node[1]) as usize, 1)), node[3]));
        Self {
            neighbours: graph.resident,
            explained,
            degrees: nodes.iter().map(|node| (node[2] - node[1]) as usize).collect(),
            table: tape.table(nodes.into_iter().flatten()),
        }
    }
}

impl GraphLaunchBuilder<'_> {
    /// For a kernel that follows no edge.
    pub fn over_nodes(&self, shader: &'static str) -> KernelLaunch {
        let rows = self.nodes.degrees.len();
        self.launch(shader, 1, 0, rows, 1).costs(8 * rows * self.heads * self.width, self.config.slices(self.width))
    }

    /// Sorts the nodes by how many groups of invocations share their edges, and makes a launch for each number.
    pub fn over_edges(&self, shader: &'static str) -> impl Iterator<Item = KernelLaunch> {
        let slices = self.config.slices(self.width);
        let get_split_count = move |degree: usize| get_split_count(&self.config, degree, slices);
        // The workgroup is the same for every batch, so that the kernel is compiled once.
        let max_split_count = self.config.split_count(usize::MAX / 2, slices);
        let mut first = 0;
        self.nodes.degrees.chunk_by(move |&a, &b| get_split_count(a) == get_split_count(b)).map(move |degrees| {
            let (count, split_count) = (degrees.len(), get_split_count(degrees[0]));
            first += count;
            self.launch(shader, max_split_count, first - count, count, split_count)
                .read("neighbours", self.nodes.neighbours)
                .costs(
                    8 * self.heads * self.width * degrees.iter().sum::<usize>(),
                    degrees.iter().max().map_or(0, |degree| degree / split_count) + 4 * self.width * split_count,
                )
                .disjoint_within(self.nodes.table)
        })
    }

    fn launch(
        &self,
        shader: &'static str,
        max_split_count: usize,
        first: usize,
        count: usize,
        split_count: usize,
    ) -> KernelLaunch {
        let Self { config, heads, width, .. } = *self;
        let slices = config.slices(width);
        let kernel = config.slice_kernel(shader, width, max_split_count);
        KernelLaunch::new(kernel.with("TRAINING", self.training), self.label, count * heads * split_count * slices)
            .set("count", count)
            .set("split_count", split_count)
            .set("heads", heads)
            .set("nodes", self.nodes.table as usize + 4 * first)
    }
}
