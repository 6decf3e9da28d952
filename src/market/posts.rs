//! Posts by trading day and stock.

use std::ops::Range;

use rayon::prelude::*;

use super::Dropped;
use super::collector::{Collector, Entry, Key, NO_ID};
use crate::Result;
use crate::table::Spill;

/// The posts that are kept, in rows ordered by day, stock, time and id. Their texts and vectors stay on disk.
#[derive(Debug)]
pub struct Posts {
    stocks: usize,
    days: usize,
    /// The posts before it were passed over.
    pub(crate) first_day: usize,
    /// The first row of each stock-day, as far as the last that has one.
    first_rows: Vec<u32>,
    rows: Vec<Stored>,
    /// The stock-days that had more posts than are kept, in order, each with its number of posts.
    over_cap: Vec<(usize, usize)>,
    embedding_width: Option<usize>,
    spill: Spill,
}

/// What is left of an [`Entry`] once it has its place.
#[derive(Debug)]
struct Stored {
    content: Key,
    start: u64,
    text_bytes: u32,
}

impl Posts {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether the market has no posts.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows of one stock's day, oldest first.
    ///
    /// # Panics
    /// If the market has no such day or stock.
    #[inline]
    pub fn rows(&self, day: usize, stock: usize) -> Range<usize> {
        assert!(day < self.days && stock < self.stocks, "there is no stock {stock} on day {day}");
        let first_row = |cell: usize| self.first_rows.get(cell).map_or(self.len(), |&row| row as usize);
        first_row(day * self.stocks + stock)..first_row(day * self.stocks + stock + 1)
    }

    /// How many posts the stock's day had, before the cap.
    pub(super) fn written(&self, day: usize, stock: usize) -> usize {
        let found = self.over_cap.binary_search_by_key(&(day * self.stocks + stock), |&(cell, _)| cell);
        found.map_or_else(|_| self.rows(day, stock).len(), |place| self.over_cap[place].1)
    }

    /// The post as written; empty if it has only a vector.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn text(&self, row: usize) -> Result<String> {
        let Stored { start, text_bytes, .. } = self.rows[row];
        let vector_bytes = size_of::<f32>() * self.embedding_width.unwrap_or(0);
        let mut bytes = vec![0; text_bytes as usize];
        self.spill.read(start + vector_bytes as u64, &mut bytes)?;
        // Validating is several times as fast as the lossy conversion, which valid text does not need.
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| error.into_utf8_lossy()))
    }

    /// The 128-bit XXH3 hash of the post's own vector, or without one of its text.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn content(&self, row: usize) -> u128 {
        let [high, low] = self.rows[row].content;
        u128::from(high) << 64 | u128::from(low)
    }

    /// The width of the posts' own vectors. Every post has one, or none has.
    pub fn embedding_width(&self) -> Option<usize> {
        self.embedding_width
    }

    /// Writes the post's own vector.
    ///
    /// # Panics
    /// If there is no such row, or `vector` is not [`embedding_width`](Self::embedding_width) long.
    pub fn embedding(&self, row: usize, vector: &mut [f32]) -> Result<()> {
        assert_eq!(Some(vector.len()), self.embedding_width, "the width of the posts' own vectors");
        self.spill.read(self.rows[row].start, bytemuck::cast_slice_mut(vector))
    }

    /// From the first day with a post to the last.
    pub(crate) fn days(&self) -> Option<Range<usize>> {
        let day = |row| (self.first_rows.partition_point(|&first| first as usize <= row) - 1) / self.stocks;
        let last = self.len().checked_sub(1)?;
        Some(day(0)..day(last) + 1)
    }

    pub(super) fn none(stocks: usize, days: usize, first_day: usize) -> Self {
        let (first_rows, rows, over_cap) = Default::default();
        Self { stocks, days, first_day, first_rows, rows, over_cap, embedding_width: None, spill: Spill::default() }
    }

    /// Takes the posts that were collected, and the width of their embeddings.
    pub(super) fn fill(&mut self, (posts, width): (Collector, Option<usize>), max_posts: usize, dropped: &mut Dropped) {
        let (mut entries, spill) = posts.finish();
        self.over_cap = select(&mut entries, max_posts, dropped);
        for (row, entry) in entries.iter().enumerate() {
            self.first_rows.resize(entry.cell as usize + 1, row as u32);
        }
        let stored = |Entry { content, start, text_bytes, .. }| Stored { content, start, text_bytes };
        self.rows = entries.into_iter().map(stored).collect();
        self.rows.shrink_to_fit();
        (self.embedding_width, self.spill) = (width, spill);
    }
}

/// Orders the entries, and drops repeats and those over the cap. It works in place, as they may be millions. Returns
/// the stock-days that were over the cap, with their counts.
fn select(entries: &mut Vec<Entry>, max_posts: usize, dropped: &mut Dropped) -> Vec<(usize, usize)> {
    let read = entries.len();
    entries.par_sort_unstable_by_key(|entry| (entry.cell, entry.id, entry.microsecond, entry.content));
    entries.dedup_by(|a, b| a.id != NO_ID && (a.cell, a.id) == (b.cell, b.id));
    dropped.duplicate_posts += read - entries.len();

    let (mut start, mut kept, mut over_cap) = (0, 0, Vec::new());
    while let Some(&Entry { cell, .. }) = entries.get(start) {
        let count = entries[start..].iter().take_while(|entry| entry.cell == cell).count();
        let (end, latest) = (start + count, count.min(max_posts));
        over_cap.extend((count > latest).then_some((cell as usize, count)));
        // The sort is stable, so posts of one instant stay in order of id.
        entries[start..end].sort_by_key(|entry| entry.microsecond);
        entries.copy_within(end - latest..end, kept);
        (start, kept) = (end, kept + latest);
    }
    dropped.posts_over_cap += entries.len() - kept;
    entries.truncate(kept);
    over_cap
}
