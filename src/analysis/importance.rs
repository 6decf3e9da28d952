//! How much of a run's rank IC rests on each feature.

use std::fmt;

use jiff::civil::Date;
use serde::Serialize;

use crate::evaluate::Estimate;
use crate::market::Market;
use crate::run::{Predictor, Run, prediction_steps};
use crate::schedule::{Output, Permutations, Scheduler, Work};
use crate::train::Event;
use crate::train::calibration::ensemble;
use crate::train::inputs::Reuse;
use crate::train::outcomes::{Outcomes, mean_ic};
use crate::{Gpu, Grid, Result};

/// By default, importance is measured on as many days as make features x seeds x windows x lookback about this large.
const BUDGET: usize = 24_000_000;
/// A window with posts takes about this many times as long as one of prices alone.
const COST_WITH_POSTS: usize = 20;
const FEWEST_DAYS: usize = 20;

/// Permutation importance on the validation days.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Importance {
    /// The first day that it was measured on.
    pub from: Date,
    /// The last.
    pub to: Date,
    /// The rank IC on those days with nothing shuffled.
    pub rank_ic: f64,
    /// The most important first.
    pub features: Vec<FeatureImportance>,
}

/// One feature's importance.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FeatureImportance {
    /// Its name in the run.
    pub feature: String,
    /// The rank IC that is lost when it is shuffled among each day's stocks.
    #[serde(flatten)]
    pub loss: Estimate,
}

impl Importance {
    pub(super) fn measure(
        run: &Run,
        gpu: &Gpu,
        market: &Market,
        days: Option<usize>,
        report: &mut dyn FnMut(Event),
    ) -> Result<Option<Self>> {
        let (names, fold, stocks) = (&run.config.model.features, run.metrics.folds() - 1, market.tickers().len());
        let (fit, lookback) = (&run.models.fits[fold], run.config.rules.lookback);
        let valid = market.returns_within(market.targets(fit.dates.valid_from, fit.dates.test_from));
        let window_cost = lookback * if run.config.model.name.reads_posts() { COST_WITH_POSTS } else { 1 };
        let day_cost = names.len() * run.config.training.seeds * stocks * window_cost;
        let days = days.unwrap_or((BUDGET / day_cost.max(1)).max(FEWEST_DAYS));
        let targets = valid.end.saturating_sub(days).max(valid.start)..valid.end;
        let steps = prediction_steps(market, targets.clone());
        if names.is_empty() || steps.is_empty() {
            return Ok(None);
        }
        let loaded = Predictor::new(run, gpu, market, report)?.load(fold, targets.clone(), Reuse::Never, report)?;
        let (Some(features), outcomes) = (loaded.data.features(), Outcomes::new(&loaded.data, steps.concat())) else {
            return Ok(None);
        };

        // For each seed, its outputs with each feature shuffled in turn, and then with none.
        let shuffle_each = |scheduler: &Scheduler| {
            let mut by_seed: Vec<Vec<Vec<Output>>> = Vec::new();
            for feature in (0..names.len()).map(Some).chain([None]) {
                let predict = || scheduler.predict(0);
                let permuted = |feature| {
                    scheduler.with_permuted_feature(feature, features.is_permuted_over_days(feature).into(), predict)
                };
                let outputs = feature.map_or_else(predict, permuted)?;
                by_seed.resize(outputs.len(), Vec::new());
                by_seed.iter_mut().zip(outputs).for_each(|(all, outputs)| all.push(outputs));
            }
            Ok(by_seed)
        };
        let work = Work { predict: vec![steps], ..Work::default() };
        let tables = [false, true].map(|is_over_days| features.draw_permutation(is_over_days)).into();
        let permutations = Permutations { days: features.days(), tables };
        let mut by_seed = loaded.for_all_seeds_with(&work, Some(permutations), shuffle_each)?;
        let mut last_daily_ic = || -> Result<_> {
            let estimates =
                ensemble(&Vec::from_iter(by_seed.iter_mut().filter_map(Vec::pop)), fit.calibration.as_ref())?;
            Ok(outcomes.daily_rank_ic(|window| estimates[window].score))
        };
        let (whole, mut features) = (last_daily_ic()?, Vec::new());
        for name in names.iter().rev() {
            let lost = whole.iter().zip(last_daily_ic()?).map(|(whole, shuffled)| Some((*whole)? - shuffled?));
            let loss = Estimate::of_daily(lost, run.config.rules.horizon.unwrap_or(1));
            features.insert(0, FeatureImportance { feature: name.clone(), loss });
        }
        features.sort_by(|a, b| b.loss.value.unwrap_or(0.0).total_cmp(&a.loss.value.unwrap_or(0.0)));
        let [from, to] = [targets.start, targets.end - 1].map(|day| market.dates()[day]);
        Ok(mean_ic(whole).map(|rank_ic| Self { from, to, rank_ic, features }))
    }

    /// What the figures are.
    pub fn caption(&self) -> String {
        format!(
            "On the validation days from {} to {} the rank IC is {:.3}. Each figure is the rank IC that is lost when \
             one feature is shuffled among each day's stocks, or a market-wide feature among the days. Features that \
             carry the same information stand in for each other, so each looks small.",
            self.from, self.to, self.rank_ic
        )
    }

    /// A row for each feature.
    pub fn grid(&self) -> Grid {
        let row = |FeatureImportance { feature, loss }: &FeatureImportance| {
            let value = loss.value.map_or("-".into(), |value| format!("{value:.4}"));
            vec![
                feature.escape_debug().to_string(),
                value,
                loss.interval.map_or("-".into(), |[low, high]| format!("{low:.4} to {high:.4}")),
            ]
        };
        Grid::new(["feature", "rank IC lost", "95% interval"], self.features.iter().map(row))
    }
}

impl fmt::Display for Importance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n\n{}", self.grid(), self.caption())
    }
}
