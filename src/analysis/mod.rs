//! Joins a run to [`evaluate`](crate::evaluate): its track record, its trades, and the importance of its features.

mod importance;
mod source;
mod track_record;
mod trades;

pub use importance::{FeatureImportance, Importance};
pub use source::RecordSource;
pub use track_record::TrackRecord;
pub use trades::Trade;

use crate::evaluate::Strategy;
use crate::market::{Holdings, Market};
use crate::run::{Prediction, Run};
use crate::train::Event;
use crate::{Gpu, Result};

impl Run {
    /// The predictions for the test days, of all folds, ready to be scored and traded.
    pub fn track_record(&self, market: &Market) -> Result<TrackRecord> {
        TrackRecord::of_run(self, market)
    }

    /// Measures the features' importance on the last `days` validation days of the last fold; unset, on as many as take a few
    /// seconds on a CPU. There is none for a run on the papers' three features, or for one without a rank IC.
    pub fn importance(
        &self,
        gpu: &Gpu,
        market: &Market,
        days: Option<usize>,
        mut report: impl FnMut(Event),
    ) -> Result<Option<Importance>> {
        Importance::measure(self, gpu, market, days, &mut report)
    }

    /// Gives this run's predictions the weights that a backtest would hold. With [`Strategy::hold`] or a horizon it predicts the
    /// earlier days whose picks are still held, so `market` must have their posts.
    pub fn weigh(&self, gpu: &Gpu, market: &Market, predictions: &mut [Prediction], strategy: Strategy) -> Result<()> {
        trades::weigh(self, gpu, market, predictions, strategy)
    }

    /// The trades that take `holdings` to the weights for tomorrow's predictions, for each stock that is predicted or
    /// held.
    pub fn trades(
        &self,
        gpu: &Gpu,
        market: &Market,
        predictions: &[Prediction],
        strategy: Strategy,
        holdings: &Holdings,
    ) -> Result<Vec<Trade>> {
        trades::trades(self, gpu, market, predictions, strategy, holdings)
    }
}
