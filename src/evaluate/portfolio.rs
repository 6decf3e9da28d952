//! From one day's scores to weights.

use super::{Picks, Strategy};
use crate::market::IndexedScore;
use crate::numbers::regression::{add, dot};
use crate::numbers::{mean, ranks, rising_order};

/// Capping a weight upsets neutrality and the reverse, so the two take turns, at most this often.
const MOST_ROUNDS: usize = 100;
/// A portfolio that neutrality has shrunk to this share of its size is rounding error.
const VANISHED: f64 = 1e-9;

/// A stock that can be picked.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub prediction: &'a IndexedScore,
    /// The share of the capital that it has now.
    pub held: f64,
    /// The weights of one group sum to zero in a balanced portfolio: a sector, or all stocks.
    pub group: usize,
    pub beta: f64,
}

/// Each candidate's share of the capital, negative for a short. They are in order of stock.
pub(super) fn weights(strategy: &Strategy, candidates: &[Candidate]) -> Vec<f64> {
    let each = |of: &dyn Fn(&IndexedScore) -> f64| Vec::from_iter(candidates.iter().map(|one| of(one.prediction)));
    let (cap, least) = (strategy.max_weight.unwrap_or(f64::MAX), if strategy.long_only { 0.0 } else { f64::MIN });
    let mut weights = match strategy.picks {
        Some(Picks::Weights) => return each(&|one| one.weight.unwrap_or(0.0).clamp(-cap, cap)),
        Some(Picks::Paper) | None => each(&|one| if one.p_up > Some(0.5) { 1.0 } else { -1.0 }),
        Some(Picks::TopK) => top_k(strategy, candidates, each(&|one| one.score)),
        Some(Picks::Score) => {
            // Counted from the first score, so that equal scores give exactly zero.
            let scores = each(&|one| one.score - candidates[0].prediction.score);
            let centre = mean(scores.iter().copied());
            scores.iter().map(|score| score - centre).collect()
        }
    };
    weights.iter_mut().for_each(|weight| *weight = weight.max(least));
    if !strategy.neutral.any() && strategy.max_weight.is_none() {
        scale_to_capital(&mut weights);
        return weights;
    }

    let picked: Vec<usize> = (0..weights.len()).filter(|&index| weights[index] != 0.0).collect();
    let members: Vec<Candidate> = picked.iter().map(|&index| candidates[index]).collect();
    let constrained = constrain(strategy, &members, picked.iter().map(|&index| weights[index]).collect(), cap);
    picked.into_iter().zip(constrained).for_each(|(index, weight)| weights[index] = weight);
    weights
}

/// 1 for a long, -1 for a short, else 0.
fn top_k(strategy: &Strategy, candidates: &[Candidate], mut scores: Vec<f64>) -> Vec<f64> {
    if strategy.neutral.any() {
        // Stocks are ranked against their peers, so that the picks are nearly neutral before they are weighted.
        scores = ranks(&scores);
        Neutraliser::new(strategy, candidates).apply(&mut scores);
    }
    // Equal scores keep their order, so ties go by ticker.
    let mut order = rising_order(&Vec::from_iter(scores.iter().map(|score| -score)));
    let most = if strategy.long_only { order.len() } else { order.len() / 2 };
    let k = strategy.k.unwrap_or(order.len() / 10).max(1).min(most);
    let reach = ((k as f64 * strategy.buffer.unwrap_or(1.0)).round() as usize).min(most);

    let mut sides = vec![0.0; order.len()];
    for &side in if strategy.long_only { &[1.0][..] } else { &[1.0, -1.0] } {
        let mut best: Vec<usize> = order[..reach].to_vec();
        best.sort_by_key(|&index| candidates[index].held * side <= 0.0);
        best[..k].iter().for_each(|&index| sides[index] = side);
        order.reverse();
    }
    sides
}

/// Makes a portfolio neutral, and spreads what is over the cap among the other stocks. The rest stays in cash.
fn constrain(strategy: &Strategy, members: &[Candidate], mut weights: Vec<f64>, cap: f64) -> Vec<f64> {
    let neutraliser = strategy.is_balanced().then(|| Neutraliser::new(strategy, members));
    let largest = |weights: &[f64]| weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
    let mut before = f64::MAX;
    scale_to_capital(&mut weights);
    for round in 1..=MOST_ROUNDS {
        if let Some(neutraliser) = &neutraliser {
            neutraliser.apply(&mut weights);
        }
        if largest(&weights) < VANISHED {
            return vec![0.0; weights.len()];
        }
        scale_to_capital(&mut weights);
        let now = largest(&weights);
        if now <= cap || now >= before * (1.0 - 1e-12) || round == MOST_ROUNDS {
            break;
        }
        before = now;
        weights.iter_mut().for_each(|weight| *weight = weight.clamp(-cap, cap));
    }
    let shrink = (cap / largest(&weights)).min(1.0);
    weights.into_iter().map(|weight| weight * shrink).collect()
}

/// Makes the longs and the shorts add up to the capital.
pub(super) fn scale_to_capital(weights: &mut [f64]) {
    let gross: f64 = weights.iter().map(|weight| weight.abs()).sum();
    if gross > 0.0 {
        weights.iter_mut().for_each(|weight| *weight /= gross);
    }
}

/// Regresses a number for each stock on the stocks' groups and betas, and keeps the residuals.
struct Neutraliser {
    groups: Vec<usize>,
    /// Each stock's beta minus its group's mean; empty if beta is to stay.
    betas: Vec<f64>,
}

impl Neutraliser {
    fn new(strategy: &Strategy, members: &[Candidate]) -> Self {
        let by_group = Self { groups: members.iter().map(|one| one.group).collect(), betas: Vec::new() };
        let mut betas: Vec<f64> = members.iter().filter(|_| strategy.neutral.beta).map(|one| one.beta).collect();
        by_group.apply(&mut betas);
        Self { betas, ..by_group }
    }

    fn apply(&self, values: &mut [f64]) {
        let mut totals = vec![[0.0; 2]; self.groups.iter().max().map_or(0, |last| last + 1)];
        for (value, &group) in values.iter().zip(&self.groups) {
            totals[group] = [totals[group][0] + value, totals[group][1] + 1.0];
        }
        values.iter_mut().zip(&self.groups).for_each(|(value, &group)| *value -= totals[group][0] / totals[group][1]);
        let spread = dot(&self.betas, &self.betas);
        if spread > VANISHED {
            add(values, -dot(values, &self.betas) / spread, &self.betas);
        }
    }
}
