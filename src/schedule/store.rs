//! The post vectors and the features of some days, uploaded once for any number of schedulers.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Observations;
use crate::gpu::{Engine, Gpu, Memory, Pool, Storage, vec4_count};
use crate::hash_map::HashMap;
use crate::layers::Pages;
use crate::{Result, Variant};

/// A market's part of an adapter's memory.
pub(crate) struct Store {
    pub gpu: Gpu,
    pub posts: Arc<PostRows>,
    /// Unset, each scheduler uploads the features of its own days.
    pub features: Option<Arc<Rows>>,
}

/// Rows that belong to some days, and their buffers once they are uploaded.
pub(crate) struct Rows {
    pub days: Range<usize>,
    pool: Pool,
    count: usize,
    /// In vec4s.
    width: usize,
    adapter: u64,
    buffers: OnceLock<Vec<Storage>>,
}

pub(crate) struct PostRows {
    pub rows: Rows,
    first_post: usize,
    /// Each post's row of vectors.
    post_rows: Vec<u32>,
    /// The post whose vector each row holds.
    row_posts: Vec<usize>,
}

impl Rows {
    fn new(gpu: &Gpu, pool: Pool, days: Range<usize>, count: usize, width: usize) -> Self {
        Self { days, pool, count, width, adapter: gpu.id, buffers: OnceLock::new() }
    }

    /// A row for each day and stock. There are none for the papers' three features: they are so small that a copy in each
    /// seed's scratch is worth the dispatches that it saves.
    pub fn of_features(gpu: &Gpu, data: &dyn Observations, days: Range<usize>) -> Option<Arc<Self>> {
        let (count, width) = (days.len() * data.stocks(), vec4_count(data.feature_count()));
        (width > 1).then(|| Arc::new(Self::new(gpu, Pool::Features, days, count, width)))
    }

    /// Whether they are on this adapter, and give the bits that rows made for these `days` would. A gradient is summed in the
    /// order of the rows and page by page, so for training they must also start on the same day.
    pub fn serve(&self, gpu: &Gpu, days: &Range<usize>, is_training: bool) -> bool {
        let covers = self.days.start <= days.start && days.end <= self.days.end;
        self.adapter == gpu.id
            && self.buffers.get().is_some()
            && covers
            && (self.days.start == days.start || !is_training)
    }

    /// Adds their arenas to a plan, and to `kept` the buffers that those have already.
    pub(super) fn place(&self, memory: &mut Memory, kept: &mut Vec<Option<Storage>>) -> Pages {
        let pages = Pages::allocate(memory, self.pool, self.count, self.width);
        kept.extend(self.buffers.get().into_iter().flatten().cloned().map(Some));
        kept.resize(memory.arena_count(), None);
        pages
    }

    /// Calls `upload` and keeps the buffers that it has filled, unless the engine took them from here.
    pub(super) fn fill(&self, engine: &Engine, upload: impl FnOnce() -> Result<()>) -> Result<()> {
        if let Some(fresh) = engine.get_created_buffers(self.pool) {
            upload()?;
            _ = self.buffers.set(fresh);
        }
        Ok(())
    }
}

impl PostRows {
    /// They are empty for a variant that reads no vectors.
    pub fn new(gpu: &Gpu, data: &dyn Observations, days: Range<usize>, variant: Variant) -> Arc<Self> {
        let width = vec4_count(data.post_width()).max(1);
        let posts = if variant.reads_vectors() { data.posts_on(days.clone()) } else { 0..0 };
        let page_rows = Memory::new(gpu.binding_limit).max_rows(width).max(1);
        let mut row_posts = Vec::new();
        // Repeats are looked for within a page, so that a day's posts stay in one or two.
        let mut in_page = HashMap::default();
        let row_of = |post: usize| {
            let new_row = row_posts.len() as u32;
            let row = data.post_content(post).map_or(new_row, |content| *in_page.entry(content).or_insert(new_row));
            if row == new_row {
                row_posts.push(post);
                if row_posts.len() % page_rows == 0 {
                    in_page.clear();
                }
            }
            row
        };
        let post_rows = posts.clone().map(row_of).collect();
        let rows = Rows::new(gpu, Pool::Market, days, row_posts.len(), width);
        Arc::new(Self { rows, first_post: posts.start, post_rows, row_posts })
    }

    pub(super) fn row(&self, post: usize) -> u32 {
        self.post_rows[post - self.first_post]
    }

    pub(super) fn upload(&self, data: &dyn Observations, engine: &Engine, pages: &Pages) -> Result<()> {
        let vector =
            |row: usize, floats: &mut [f32]| data.post_vector(self.row_posts[row], &mut floats[..data.post_width()]);
        self.rows.fill(engine, || pages.upload(engine, vector))
    }
}
