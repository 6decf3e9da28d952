//! Timing the candidate tiles on one adapter, and remembering the winners.

use std::fmt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{RandomMarket, Shape, Workload};
use crate::gpu::{Candidate, Tiles};
use crate::{Gpu, Model, Result, Variant, Weights};

/// A candidate must be this much faster than the best so far, in two races, which noise alone seldom makes it.
const LEAST_SPEED_UP: f64 = 1.02;
/// Each side is timed this often, in turn, and its best time counts.
const ROUNDS: usize = 3;
/// A round repeats a short epoch for this long.
const ROUND: Duration = Duration::from_millis(30);

/// One candidate, beside the best tiles before it.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// The kernels that it is for, and its sizes.
    pub candidate: String,
    /// The old time of a training step over the new one: the geometric mean over the test markets.
    pub speed_up: f64,
    /// Whether training gave the same weights to the bit. A candidate that does not is never taken.
    pub same_bits: bool,
    /// Whether it became the best so far.
    pub won: bool,
}

/// What tuning found.
#[derive(Clone, Debug, Serialize)]
pub struct Tuned {
    /// The adapter.
    pub adapter: String,
    /// In the order in which they ran.
    pub trials: Vec<Trial>,
    /// Of the winners together over the default tiles, in a race of its own; `None` if there are no winners.
    pub speed_up: Option<f64>,
    /// The candidates for which no time was left.
    pub untried: usize,
    /// Where the winners are remembered.
    pub file: PathBuf,
}

/// Tries one candidate at a time on small models' training steps, and starts none after `limit`.
pub fn tune(gpu: &Gpu, limit: Duration, report: &mut dyn FnMut(&Trial)) -> Result<Tuned> {
    let started = Instant::now();
    let (defaults, markets) = (gpu.default_config, test_markets(gpu.config.is_cpu)?);
    let (candidates, mut best) = (defaults.candidates(), defaults.tiles);
    let (mut trials, mut winners) = (Vec::new(), Vec::new());
    for &candidate in candidates.iter().take_while(|_| started.elapsed() < limit) {
        let (mut speed_up, same_bits) = race(gpu, [best, candidate.apply(best)], &markets)?;
        if same_bits && speed_up > LEAST_SPEED_UP {
            speed_up = speed_up.min(race(gpu, [best, candidate.apply(best)], &markets)?.0);
        }
        let won = same_bits && speed_up > LEAST_SPEED_UP;
        if won {
            best = candidate.apply(best);
            winners.push(candidate);
        }
        let trial = Trial { candidate: candidate.to_string(), speed_up, same_bits, won };
        report(&trial);
        trials.push(trial);
    }
    winners.retain(|winner: &Candidate| winner.apply(best) == best);
    let (adapter, untried) = (gpu.adapter().to_string(), candidates.len() - trials.len());
    let speed_up = if winners.is_empty() { None } else { Some(race(gpu, [defaults.tiles, best], &markets)?.0) };
    Ok(Tuned { adapter, trials, speed_up, untried, file: gpu.remember(&winners)? })
}

/// A small market and a large one for MAN-SF, and one for StockNet. A software adapter takes so long to compile that
/// it gets only the first.
fn test_markets(software: bool) -> Result<Vec<(RandomMarket, Variant)>> {
    let shape = |stocks, days, posts_per_day| Shape { stocks, days, posts_per_day, degree: 14, ..Shape::default() };
    let all = [
        (shape(88, 32, 2.0), Variant::ManSf),
        (shape(500, 8, 8.0), Variant::ManSf),
        (shape(32, 8, 2.0), Variant::Stocknet),
    ];
    let few = [(shape(88, 8, 2.0), Variant::ManSf)];
    let markets = if software { &few[..] } else { &all };
    markets.iter().map(|&(shape, variant)| Ok((RandomMarket::new(shape)?, variant))).collect()
}

/// The speed-up of the second tiles over the first, and whether both train to the same bits.
fn race(gpu: &Gpu, tiles: [Tiles; 2], markets: &[(RandomMarket, Variant)]) -> Result<(f64, bool)> {
    let gpus = tiles.map(|tiles| gpu.with_tiles(tiles));
    let (mut speed_up, mut same_bits) = (1.0, true);
    for (market, name) in markets {
        let model = Model { name: *name, ..Model::default() };
        let [old, new] = gpus.each_ref().map(|gpu| trained(gpu, market, &model));
        let ((old, old_weights), (new, new_weights)) = (old?, new?);
        same_bits &= old_weights == new_weights;
        let mut sides = [(old, f64::INFINITY), (new, f64::INFINITY)];
        for _ in 0..ROUNDS {
            for (workload, least) in &mut sides {
                *least = least.min(workload.epoch_seconds()?);
            }
        }
        speed_up *= (sides[0].1 / sides[1].1).powf(1.0 / markets.len() as f64);
    }
    Ok((speed_up, same_bits))
}

fn trained(gpu: &Gpu, market: &RandomMarket, model: &Model) -> Result<(Workload, Weights)> {
    let mut workload = Workload::training(gpu, market, model)?;
    workload.warm_up()?;
    let weights = workload.scheduler.weights(0)?;
    Ok((workload, weights))
}

impl Workload {
    /// The mean over one round.
    fn epoch_seconds(&mut self) -> Result<f64> {
        let (started, mut epochs) = (Instant::now(), 0.0);
        while started.elapsed() < ROUND {
            self.scheduler.train(&self.order, &mut |_| {})?;
            epochs += 1.0;
        }
        Ok(started.elapsed().as_secs_f64() / epochs)
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match (self.won, self.same_bits) {
            (true, _) => ": the best so far",
            (_, false) => ": refused, because this driver rounds differently with it",
            _ => "",
        };
        write!(f, "{:5.2}x  {}{verdict}", self.speed_up, self.candidate)
    }
}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tried {} of {} candidates. ", self.trials.len(), self.trials.len() + self.untried)?;
        match self.speed_up {
            Some(speed_up) => writeln!(f, "The winners make the test steps {speed_up:.2} times as fast.")?,
            None => writeln!(f, "None beat the default tiles.")?,
        }
        write!(f, "Later runs on this adapter read the result from {}", self.file.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StockNetSettings;
    use crate::gpu::{GpuOptions, KernelTarget};

    /// Each candidate is tried in one of a few sets of tiles, so that few kernels are compiled.
    #[test]
    fn no_candidate_changes_a_bit() {
        // The posts are so many that their projection takes the largest tile, and the days' the medium one.
        let shape = Shape { stocks: 250, days: 4, posts_per_day: 10.0, degree: 3, embedding: 40, ..Shape::default() };
        let large = (RandomMarket::new(shape).unwrap(), Model { hidden: Some(44), heads: 2, ..Model::default() });
        let stocknet = StockNetSettings { word_width: 6, word_hidden: 70, output_width: 7, ..Default::default() };
        let words = Model { name: Variant::Stocknet, hidden: Some(10), stocknet, ..Model::default() };
        let small = (RandomMarket::new(Shape { stocks: 9, days: 2, posts_per_day: 1.0, ..shape }).unwrap(), words);
        for target in [KernelTarget::Gpu, KernelTarget::Cpu] {
            let gpu = Gpu::with_options(&GpuOptions { target: Some(target), ..GpuOptions::default() }).unwrap();
            let train = |tiles| {
                let gpu = gpu.with_tiles(tiles);
                [&large, &small].map(|(market, model)| trained(&gpu, market, model).unwrap().1)
            };
            let (defaults, mut untried) = (gpu.default_config.tiles, gpu.default_config.candidates());
            let expected = train(defaults);
            while !untried.is_empty() {
                let (tiles, compiled) =
                    (untried.iter().fold(defaults, |tiles, next| next.apply(tiles)), gpu.compiled_kernels(false));
                assert!(train(tiles) == expected, "{tiles:?}");
                assert!(gpu.compiled_kernels(false).len() > compiled.len(), "{tiles:?} changed no kernel");
                untried.retain(|candidate| candidate.apply(tiles) != tiles);
            }
        }
    }
}
