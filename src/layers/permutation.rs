//! Permutes one column of a resident matrix at a time, by an index table: `permute_column.wgsl`.

use super::{Pages, Tape};
use crate::gpu::{KernelLaunch, Memory, NONE, Pool, Tensor, vec4_count};

pub(crate) struct ColumnPermutation {
    matrix: Pages,
    /// The column's original values, page by page.
    saved: Tensor,
}

impl ColumnPermutation {
    pub fn new(memory: &mut Memory, matrix: Pages) -> Self {
        let width = matrix.pages.iter().map(|page| vec4_count(page.rows)).sum();
        Self { matrix, saved: memory.allocate(Pool::Results, 1, width) }
    }

    /// Saves the column, and gives each row the value of its row in `source_rows`.
    pub fn permute(&self, tape: &mut Tape, source_rows: &[u32]) {
        for (page, launch) in self.build_launches(tape, NONE) {
            tape.push(launch.read("matrix", page).write("saved", self.saved));
        }
        let page_rows = self.matrix.page_rows();
        let padded_rows = page_rows.next_multiple_of(4);
        let pad_page = |rows: &[u32]| {
            let indices = Vec::from_iter(rows.iter().map(|row| row / page_rows * padded_rows + row % page_rows));
            indices.into_iter().chain(std::iter::repeat_n(0, (padded_rows - page_rows) as usize))
        };
        let table = tape.table(source_rows.chunks(page_rows as usize).flat_map(pad_page));
        self.scatter(tape, table);
    }

    /// Gives the column its saved values back.
    pub fn restore(&self, tape: &mut Tape) {
        self.scatter(tape, NONE);
    }

    fn scatter(&self, tape: &mut Tape, source_rows: u32) {
        for (page, launch) in self.build_launches(tape, source_rows) {
            tape.push(launch.with("SCATTER", true).write("matrix", page).read("saved", self.saved));
        }
    }

    fn build_launches(&self, tape: &Tape, source_rows: u32) -> Vec<(Tensor, KernelLaunch)> {
        let padded_rows = self.matrix.page_rows().next_multiple_of(4) as usize;
        let build = |(index, &page): (usize, &Tensor)| {
            let launch = KernelLaunch::new(tape.config.kernel("permute_column"), "features", vec4_count(page.rows));
            (
                page,
                launch.set("rows", page.rows).set("first_index", index * padded_rows).set("source_rows", source_rows),
            )
        };
        self.matrix.pages.iter().enumerate().map(build).collect()
    }
}
