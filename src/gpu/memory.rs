//! Allocating tensors in buffers, before any buffer exists.
//!
//! Tensors share a few large buffers, called arenas, so that launches on different tensors can share a dispatch. A
//! plan is made for one model; an arena is repeated for each further one. So a model's arithmetic does not depend on
//! how many others run beside it.

use std::ops::Range;

use super::storage::{Storage, VEC4_BYTES};

/// What an arena holds. A dispatch cannot bind one buffer both read-only and writable, hence the separation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pool {
    /// What all models share, and one engine can leave to the next: post vectors, or a sentence model.
    Market,
    /// The features, which all models share, and one engine can leave to the next.
    Features,
    /// The edges, which all models share too. They alone are integers.
    Graph,
    Parameters,
    /// Gradients and Adam's moments.
    Optimiser,
    /// What the host reads when an epoch ends.
    Results,
    /// Used again by every recording.
    Scratch,
    /// Large scratch tensors. In an arena with the many small ones, they would push those into separate arenas.
    Bulk,
}

/// A rectangle of vec4s within an allocation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tensor {
    pub(super) arena: usize,
    /// Where the allocation starts in its arena.
    origin: usize,
    first_row: usize,
    first_column: usize,
    pub row_stride: usize,
    pub rows: usize,
    pub width: usize,
}

impl Tensor {
    pub fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows, "rows {rows:?} of {}", self.rows);
        Self { first_row: self.first_row + rows.start, rows: rows.len(), ..self }
    }

    pub fn columns(self, columns: Range<usize>) -> Self {
        assert!(columns.end <= self.width, "columns {columns:?} of {}", self.width);
        Self { first_column: self.first_column + columns.start, width: columns.len(), ..self }
    }

    /// The same whole allocation as this many longer rows.
    pub fn reshaped(self, rows: usize) -> Self {
        assert_eq!(
            (self.first_row, self.first_column, self.row_stride),
            (0, 0, self.width),
            "only a whole tensor is reshaped"
        );
        let width = self.rows * self.width / rows;
        Self { rows, width, row_stride: width, ..self }
    }

    /// Its columns and those of the tensor that follows it directly in the same rows.
    pub fn joined(self, next: Self) -> Self {
        let get_rows = |tensor: Self| (tensor.arena, tensor.origin, tensor.first_row, tensor.rows);
        assert!(
            get_rows(self) == get_rows(next) && self.column_offset(next) == self.width,
            "the tensors do not lie side by side"
        );
        Self { width: self.width + next.width, ..self }
    }

    /// The rectangles of it that lie outside `other`.
    pub fn without(self, other: &Self) -> Vec<Self> {
        if !self.overlaps(other) {
            return vec![self];
        }
        let within = |first: usize, count: usize, other_first: usize, other_count: usize| {
            other_first.saturating_sub(first)..(other_first + other_count - first).min(count)
        };
        let rows = within(self.first_row, self.rows, other.first_row, other.rows);
        let columns = within(self.first_column, self.width, other.first_column, other.width);
        let beside =
            [0..columns.start, columns.end..self.width].map(|columns| self.rows(rows.clone()).columns(columns));
        let around = [self.rows(0..rows.start), self.rows(rows.end..self.rows)].into_iter().chain(beside);
        around.filter(|piece| piece.bytes() > 0).collect()
    }

    /// How many vec4s further along a row `other` starts.
    pub fn column_offset(&self, other: Self) -> usize {
        other.first_column - self.first_column
    }

    /// Its first vec4's index in the arena.
    pub(super) fn first(&self) -> usize {
        self.origin + self.first_row * self.row_stride + self.first_column
    }

    /// The indices of its vec4s in the arena. Its rows must follow each other directly.
    pub(super) fn contiguous_range(&self) -> Range<usize> {
        assert_eq!(self.row_stride, self.width, "only whole rows are copied");
        self.first()..self.first() + self.rows * self.width
    }

    pub(super) fn bytes(&self) -> u64 {
        (self.rows * self.width) as u64 * VEC4_BYTES
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let overlap = |a: usize, a_count: usize, b: usize, b_count: usize| a < b + b_count && b < a + a_count;
        (self.arena, self.origin) == (other.arena, other.origin)
            && self.bytes().min(other.bytes()) > 0
            && overlap(self.first_row, self.rows, other.first_row, other.rows)
            && overlap(self.first_column, self.width, other.first_column, other.width)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Arena {
    pub pool: Pool,
    /// In vec4s, for one model.
    pub size: usize,
    used: usize,
    /// How much of a scratch arena no recording reuses.
    retained: usize,
}

impl Arena {
    /// The graph holds indices, and an image only floats.
    pub fn is_image(&self, images: bool) -> bool {
        images && self.pool != Pool::Graph
    }

    pub fn model_stride(&self) -> usize {
        if matches!(self.pool, Pool::Market | Pool::Features | Pool::Graph) { 0 } else { self.size }
    }

    pub fn bytes(&self, model_count: usize) -> u64 {
        (self.size + self.model_stride() * (model_count - 1)) as u64 * VEC4_BYTES
    }
}

/// A plan of the adapter's memory.
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub(super) arenas: Vec<Arena>,
    /// The largest arena, in vec4s.
    limit: usize,
    overflow: Option<String>,
    /// The rows that the next allocation of results takes: see [`Self::fork`].
    reserved_results: Option<Tensor>,
}

/// See [`Memory::fork`].
pub(crate) struct Fork {
    pub memory: Memory,
    arena_count: usize,
}

impl Memory {
    pub fn new(binding_limit: u64) -> Self {
        Self {
            arenas: Vec::new(),
            limit: (binding_limit / VEC4_BYTES) as usize,
            overflow: None,
            reserved_results: None,
        }
    }

    pub fn arena_count(&self) -> usize {
        self.arenas.len()
    }

    /// The most rows of this width that one tensor can have.
    pub fn max_rows(&self, width: usize) -> usize {
        self.limit / width
    }

    /// Allocates a tensor in the first arena that has space. One that fits no arena is noted for [`Self::take_overflow`].
    pub fn allocate(&mut self, pool: Pool, rows: usize, width: usize) -> Tensor {
        if let Some(reserved) = self.reserved_results.take_if(|_| pool == Pool::Results) {
            return reserved.rows(0..rows).columns(0..width);
        }
        // Kernels read row 0 in place of rows that do not exist. Allocations start on a cache line.
        let size = (rows.max(1) * width).next_multiple_of(4);
        if rows * width > self.limit {
            let (needed, limit) = (size as u64 * VEC4_BYTES, self.limit as u64 * VEC4_BYTES);
            self.reject(format!("one tensor needs {needed} bytes, and the adapter binds at most {limit}"));
        }
        let arena = self.arenas.iter().position(|arena| arena.pool == pool && arena.used + size <= self.limit);
        let arena = arena.unwrap_or_else(|| {
            self.arenas.push(Arena { pool, size: 0, used: 0, retained: 0 });
            self.arenas.len() - 1
        });
        let Arena { size: arena_size, used, .. } = &mut self.arenas[arena];
        let origin = *used;
        *used += size;
        *arena_size = (*arena_size).max(*used);
        Tensor { arena, origin, first_row: 0, first_column: 0, row_stride: width, rows, width }
    }

    /// A copy in which another thread can record a step, whose only results are at most `result_rows` vec4s.
    pub fn fork(&mut self, result_rows: usize) -> Fork {
        let reserved_results = Some(self.allocate(Pool::Results, result_rows, 1));
        Fork {
            memory: Self { reserved_results, overflow: self.overflow.take(), ..self.clone() },
            arena_count: self.arenas.len(),
        }
    }

    /// Grows the scratch to hold a fork's. Returns false, and does nothing, if the fork has overflowed or has added an arena.
    pub fn join(&mut self, Fork { memory, arena_count }: &Fork) -> bool {
        let can_join = memory.overflow.is_none() && memory.arenas.len() == *arena_count;
        for (arena, forked) in self.arenas.iter_mut().zip(&memory.arenas).filter(|_| can_join) {
            arena.size = arena.size.max(forked.size);
        }
        can_join
    }

    /// Notes that the work being planned is too large to run.
    pub fn reject(&mut self, message: String) {
        self.overflow.get_or_insert(message);
    }

    /// Why the work planned since the last call cannot run, if it cannot.
    pub fn take_overflow(&mut self) -> Option<String> {
        self.overflow.take()
    }

    /// Makes the scratch allocated so far resident. A small tensor there binds like the scratch around it, so its
    /// launches need no dispatches of their own.
    pub fn retain_scratch(&mut self) {
        self.arenas.iter_mut().for_each(|arena| arena.retained = arena.used);
    }

    pub fn release_scratch(&mut self) {
        self.arenas
            .iter_mut()
            .filter(|arena| matches!(arena.pool, Pool::Scratch | Pool::Bulk))
            .for_each(|arena| arena.used = arena.retained);
    }

    /// How many models fit the bindings.
    pub fn max_models(&self) -> usize {
        self.limit / self.arenas.iter().map(Arena::model_stride).max().unwrap_or(0).clamp(1, self.limit)
    }

    pub fn market_bytes(&self) -> u64 {
        self.arenas.iter().filter(|arena| arena.model_stride() == 0).map(|arena| arena.bytes(1)).sum()
    }

    /// What its arenas take on this adapter.
    pub fn bytes(&self, images: bool, model_count: usize) -> u64 {
        self.arenas.iter().map(|arena| Storage::rounded(arena.bytes(model_count), arena.is_image(images))).sum()
    }
}
