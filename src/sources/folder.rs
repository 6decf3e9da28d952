//! A market from the files of a folder.

use std::path::Path;

use jiff::Timestamp;
use jiff::civil::Date;

use crate::market::{Extent, Graph, Holdings, Market, PredictionFile, Rules, Source, Tables};
use crate::{Interrupt, Result};

impl Market {
    /// Reads a StockNet checkout or a data folder, however few days it holds.
    pub fn read(folder: &Path, rules: &Rules) -> Result<Self> {
        Self::read_at(folder, rules, Timestamp::now())
    }

    /// Reads it as at the time `now`: a bar whose close is still to come is left out.
    pub fn read_at(folder: &Path, rules: &Rules, now: Timestamp) -> Result<Self> {
        Self::read_part(folder, rules, Extent { now, posts_since: Some(Date::MIN) })
    }

    /// Reads no posts and no graph, which is enough to score and trade predictions.
    pub fn read_prices(folder: &Path, rules: &Rules) -> Result<Self> {
        let rules = Rules { graph: Some(Graph::None), ..rules.clone() };
        Self::read_part(folder, &rules, Extent { now: Timestamp::now(), posts_since: None })
    }

    fn read_part(folder: &Path, rules: &Rules, extent: Extent) -> Result<Self> {
        Self::from_part(Tables::find(folder)?, rules, extent, &Interrupt::default())
    }

    /// Reads a file as [`predictions_from`](Self::predictions_from) does any table.
    pub fn read_predictions(&self, path: &Path) -> Result<PredictionFile> {
        self.predictions_from(Source::file(path))
    }

    /// Reads a file as [`holdings_from`](Self::holdings_from) does any table. An empty file, such as a log on its first
    /// evening, holds nothing.
    pub fn read_holdings(&self, path: &Path) -> Result<Holdings> {
        if path.metadata().is_ok_and(|about| about.is_file() && about.len() == 0) {
            return Ok(self.no_holdings());
        }
        self.holdings_from(Source::file(path))
    }
}
