//! Rows that layers read by their numbers.

use rayon::prelude::*;

use super::{Tape, Variable};
use crate::Result;
use crate::gpu::{Engine, Memory, Output, Pool, Tensor};

/// Rows are made and uploaded this many floats at a time, so the host never holds them all.
const SLAB_FLOATS: usize = 1 << 20;

/// Rows of input, in tensors that each hold as many as the first.
#[derive(Clone)]
pub(crate) struct Pages {
    pub pages: Vec<Tensor>,
    pub(super) gradient: RowGradient,
}

/// Where the rows' gradients go. Rows that need any lie in one page.
#[derive(Clone, Copy)]
pub(super) enum RowGradient {
    None,
    /// It builds up until Adam clears it.
    Parameter(Tensor),
    Variable(Variable),
}

impl RowGradient {
    pub fn is_needed(self) -> bool {
        !matches!(self, Self::None)
    }

    /// Where the next launch gives a gradient to this many distinct rows.
    pub fn output(self, tape: &mut Tape, rows: usize) -> Option<Output> {
        match self {
            Self::None => None,
            Self::Parameter(gradient) => Some(Output::add_to(gradient)),
            Self::Variable(variable) if rows == variable.data.rows => Some(tape.accumulate_grad(variable)),
            Self::Variable(variable) => Some(tape.scatter_grad(variable)),
        }
    }
}

impl Pages {
    /// Rows that need no gradient, in pages no larger than a binding.
    pub fn allocate(memory: &mut Memory, pool: Pool, rows: usize, width: usize) -> Self {
        let page_rows = memory.max_rows(width).max(1);
        let page = |first| memory.allocate(pool, page_rows.min(rows - first), width);
        Self { pages: (0..rows.max(1)).step_by(page_rows).map(page).collect(), gradient: RowGradient::None }
    }

    /// `fill` writes the floats of the row with that number.
    pub fn upload(&self, engine: &Engine, fill: impl Fn(usize, &mut [f32]) -> Result<()> + Sync) -> Result<()> {
        let mut slab = Vec::new();
        let mut rows_before = 0;
        for page in &self.pages {
            let floats = 4 * page.width;
            let slab_rows = SLAB_FLOATS.div_ceil(floats);
            for first in (0..page.rows).step_by(slab_rows) {
                let rows = first..page.rows.min(first + slab_rows);
                slab.resize(rows.len() * floats, 0.0);
                slab.par_chunks_mut(floats)
                    .enumerate()
                    .try_for_each(|(row, floats)| fill(rows_before + first + row, floats))?;
                engine.write_all(page.rows(rows), &slab);
            }
            rows_before += page.rows;
        }
        engine.flush()
    }

    pub(super) fn page_rows(&self) -> u32 {
        self.pages[0].rows.max(1) as u32
    }
}

impl From<Variable> for Pages {
    fn from(variable: Variable) -> Self {
        Self { pages: vec![variable.data], gradient: RowGradient::Variable(variable) }
    }
}
