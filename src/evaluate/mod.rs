//! What predictions are worth: scores with intervals, baselines, and a backtest. This module knows no model.

mod attribution;
mod backtest;
mod baselines;
mod bootstrap;
mod characteristics;
mod costs;
mod cross_section;
mod evaluation;
mod fills;
mod ledger;
mod measures;
mod performance;
mod portfolio;
mod positions;
mod ranking;
mod samples;
mod sessions;
mod strategy;
mod survival;
mod text;
mod verdict;

pub use attribution::Attribution;
pub use backtest::{Backtest, DailyReturn, Trading};
pub use baselines::{Baseline, Fitted};
pub use bootstrap::{Estimate, Finding};
pub use costs::{AnnualCosts, Costs};
pub use evaluation::{Bin, Evaluation, Group, Rival, Scoring};
pub use fills::{Entry, LeftOut};
pub use ledger::{Position, Suspect};
pub use measures::{Estimates, Measure};
pub use performance::Performance;
pub use ranking::{DailyIc, Decay, Ranking, Turnover};
pub(crate) use strategy::MIN_DOLLAR_VOLUME;
pub use strategy::{Neutral, Picks, Strategy};
pub use verdict::{Skill, Skills};

pub use crate::numbers::scores::Scores;
