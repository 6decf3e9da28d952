//! Whether predictions can be told from chance: their ranking of the stocks, and their direction, each on its own.

use serde::Serialize;

use super::bootstrap::FEWEST_DAYS;
use super::measures::Measured;
use super::{Baseline, Entry, Finding, Measure};

/// What the days show of one kind of skill.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Skill {
    /// Against chance.
    pub chance: Finding,
    /// The baseline with the highest score.
    pub best_baseline: Option<Baseline>,
    /// Against that one.
    pub baseline: Option<Finding>,
}

/// Both kinds of skill. Each is `None` if the predictions do not try it, or there are too few days.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Skills {
    /// Putting each day's stocks in order, by the rank IC.
    pub ranking: Option<Skill>,
    /// Telling up from down, by the MCC over all moves. The papers' MCC would not do, because their label band picks
    /// samples by their outcome.
    pub direction: Option<Skill>,
    /// Whether the ranking earns anything that the known factors do not explain.
    pub beyond_factors: Option<Finding>,
}

impl Skill {
    pub(super) fn new(measure: Measure, ours: &Measured, baselines: &[(Baseline, Measured)]) -> Option<Self> {
        let scored = baselines.iter().filter_map(|one| Some((one.1[measure].estimate().value?, one)));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best);
        Some(Self {
            chance: ours.against_chance(measure)?,
            best_baseline: best.map(|(name, _)| *name),
            baseline: best.and_then(|(_, theirs)| ours[measure].minus(&theirs[measure]).finding()),
        })
    }

    fn clause(&self) -> String {
        let words = |finding| match finding {
            Finding::Better => "is better than",
            Finding::Worse => "is worse than",
            Finding::Unclear => "cannot be told from",
        };
        match (self.chance, self.best_baseline, self.baseline) {
            (Finding::Better, Some(name), Some(lead)) => {
                format!("is better than chance, and {} the best baseline, {name}", words(lead))
            }
            _ => format!("{} chance", words(self.chance)),
        }
    }
}

impl Skills {
    /// The verdict. `overlap` consecutive days share some of their returns.
    pub(super) fn sentences(&self, days: usize, overlap: usize, entry: Entry) -> String {
        let needed = FEWEST_DAYS * overlap;
        if days < needed {
            let reason = if overlap > 1 { "The returns overlap, so it" } else { "It" };
            return format!("{reason} takes {needed} days to tell a model from chance, and there are {days}.");
        }
        let ranking = self.ranking.map(|skill| format!("ranking of stocks {}.", skill.clause()));
        let direction = self.direction.map(|skill| format!("prediction of direction {}.", skill.clause()));
        let mut findings = Vec::from_iter(ranking.into_iter().chain(direction)).join(" Its ");
        if findings.is_empty() {
            findings = "scores, or the returns, differ on too few days to be judged.".into();
        }
        let basis = match entry {
            Entry::Open => "",
            Entry::Close => ", from a close at which nobody could have traded,",
        };
        let factors = match (self.ranking.map(|skill| skill.chance), self.beyond_factors) {
            (Some(Finding::Better), Some(Finding::Better)) => {
                " The ranking earns a return that market, size, momentum and reversal do not explain."
            }
            (Some(Finding::Better), Some(_)) => {
                " After market, size, momentum and reversal, no gain from the ranking can be shown."
            }
            _ => "",
        };
        format!("Over these {days} days{basis} the model's {findings}{factors}")
    }
}
