//! A sparse table by day and stock, which is quick to scan along either axis.

use rayon::prelude::*;

const TILE_DAY_COUNT: usize = 8;
/// [`limits::STOCKS`](crate::limits::STOCKS) keeps every real slot below it.
const NO_SLOT: u16 = u16::MAX;

/// A scan of one day has a constant stride, and a scan of one stock reads whole cache lines. Only the stocks that are
/// listed on a tile's days have cells in it, so memory goes by the bars.
#[derive(Debug)]
pub(super) struct TiledTable<T>(Vec<Tile<T>>);

/// [`TILE_DAY_COUNT`] consecutive days.
#[derive(Debug)]
struct Tile<T> {
    /// By stock, its index in `cells`.
    slots: Vec<u16>,
    cells: Vec<[Option<T>; TILE_DAY_COUNT]>,
}

impl<T: Copy + Send + Sync> TiledTable<T> {
    /// `columns` has each stock's first day, and its values from that day on.
    pub fn new(columns: Vec<(usize, Vec<Option<T>>)>, day_count: usize) -> Self {
        let build_tile = |start_day: usize| {
            let is_listed = |(first_day, values): &(usize, Vec<_>)| {
                *first_day < start_day + TILE_DAY_COUNT && start_day < first_day + values.len()
            };
            let mut cells = Vec::with_capacity(columns.iter().filter(|column| is_listed(column)).count());
            let add_stock = |column @ (first_day, values): &(usize, Vec<Option<T>>)| {
                if !is_listed(column) {
                    return NO_SLOT;
                }
                let get_value = |offset: usize| *values.get((start_day + offset).checked_sub(*first_day)?)?;
                match start_day.checked_sub(*first_day).and_then(|start| values[start..].first_chunk()) {
                    Some(full_tile) => cells.push(*full_tile),
                    None => cells.push(std::array::from_fn(get_value)),
                }
                (cells.len() - 1) as u16
            };
            Tile { slots: columns.iter().map(add_stock).collect(), cells }
        };
        Self((0..day_count).into_par_iter().step_by(TILE_DAY_COUNT).map(build_tile).collect())
    }

    #[inline]
    pub fn get(&self, day: usize, stock: usize) -> Option<&T> {
        let tile = self.0.get(day / TILE_DAY_COUNT)?;
        tile.cells.get(usize::from(*tile.slots.get(stock)?))?[day % TILE_DAY_COUNT].as_ref()
    }
}
