//! Laying a market out in the adapter's memory, and uploading it.

use std::ops::Range;

use super::neighbours::neighbours;
use super::{Observations, Store};
use crate::Result;
use crate::gpu::{Engine, Memory, Pool, Storage, vec4_count};
use crate::layers::Pages;
use crate::market::Relation;
use crate::models::Resident;

/// Where each price, post and edge of some days lies.
pub(super) struct Residence<'a> {
    pub resident: Resident,
    pub store: &'a Store,
    pub rows: FeatureRows,
    /// By arena, the buffers that the store has filled already.
    pub kept: Vec<Option<Storage>>,
}

impl<'a> Residence<'a> {
    /// `memory` is empty.
    pub fn new(
        data: &dyn Observations,
        relations: Vec<Relation>,
        days: Range<usize>,
        store: &'a Store,
        memory: &mut Memory,
    ) -> Result<Self> {
        let (stocks, mut kept) = (data.stocks(), Vec::new());
        let vectors = store.posts.rows.place(memory, &mut kept);
        let (prices, feature_days) = match &store.features {
            Some(rows) => (rows.place(memory, &mut kept), rows.days.clone()),
            None => (
                Pages::allocate(memory, Pool::Scratch, days.len() * stocks, vec4_count(data.feature_count())),
                days.clone(),
            ),
        };
        let directions = Pages::allocate(memory, Pool::Scratch, 2, 1);
        memory.retain_scratch();
        let graph = neighbours(data, relations, days, memory)?;
        let rows = FeatureRows { pages: prices.clone(), days: feature_days, stocks };
        Ok(Self { resident: Resident { prices, vectors, directions, graph }, store, rows, kept })
    }

    pub fn price_row(&self, day: usize, stock: usize) -> u32 {
        ((day - self.rows.days.start) * self.rows.stocks + stock) as u32
    }

    /// Uploads all that the store does not hold yet.
    pub fn upload(&self, data: &dyn Observations, engine: &Engine) -> Result<()> {
        let Resident { directions, graph, vectors, .. } = &self.resident;
        engine.write(graph.resident, 0, &graph.lists.indices);
        engine.write_all(directions.pages[0], &[[1.0f32, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]);
        let features = || self.rows.upload(data, engine);
        self.store.features.as_ref().map_or_else(features, |rows| rows.fill(engine, features))?;
        self.store.posts.upload(data, engine, vectors)
    }
}

/// The features of some days, a row for each day and stock.
pub(super) struct FeatureRows {
    pages: Pages,
    days: Range<usize>,
    stocks: usize,
}

impl FeatureRows {
    pub fn upload(&self, data: &dyn Observations, engine: &Engine) -> Result<()> {
        self.pages.upload(engine, |row, floats| {
            data.write_features(
                self.days.start + row / self.stocks,
                row % self.stocks,
                &mut floats[..data.feature_count()],
            );
            Ok(())
        })
    }
}
