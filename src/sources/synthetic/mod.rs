//! Made-up markets with planted signals, for which the best possible accuracy is known.

mod files;
mod sentences;
mod simulation;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use self::files::Output;
pub use self::files::is_generated;
use self::simulation::Simulation;
use crate::market::{Rules, splits};
use crate::{Error, Result, limits};

/// The fewest days at which each default split has a target.
const MIN_DAYS: usize = 16;
const MAX_DAYS: usize = 25_000;
/// As many as there are tickers of `Z` and three letters.
const MAX_STOCKS: usize = 26 * 26 * 26;
/// The variants of [`Signal`].
const SIGNALS: usize = 6;
const MAX_POSTS_PER_DAY: f64 = 500.0;

/// Something on a window's last day that shifts the odds of the next day's direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signal {
    /// The last return's sign tends to repeat.
    Price,
    /// A bullish or bearish post.
    Text,
    /// A post that says whether the last move will hold or reverse.
    Interaction,
    /// A linked stock's very large move spills over.
    Neighbour,
    /// The sign of a column in `features.csv` tells the direction [`Recipe::horizon`] days on.
    Feature,
    /// The same spill-over along other edges, which have dates and are drawn anew each quarter.
    #[serde(rename = "dated-edge")]
    DatedEdge,
}
named!(
    Signal,
    "signal",
    Price = "price",
    Text = "text",
    Interaction = "interaction",
    Neighbour = "neighbour",
    Feature = "feature",
    DatedEdge = "dated-edge"
);

impl Signal {
    /// Those that are planted by default: one for each part of MAN-SF.
    pub const ALL: [Self; 4] = [Self::Price, Self::Text, Self::Interaction, Self::Neighbour];

    /// What it adds to the logit, or takes from it, when it fires.
    fn weight(self) -> f64 {
        match self {
            Self::Price => 0.9,
            Self::Text | Self::Interaction | Self::Feature => 2.0,
            Self::Neighbour | Self::DatedEdge => 2.5,
        }
    }
}

/// What to generate.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    /// The number of stocks.
    pub stocks: usize,
    /// The number of trading days.
    pub days: usize,
    /// The mean number of posts for each stock and day.
    pub posts_per_day: f64,
    /// One seed always gives the same bytes.
    pub seed: u64,
    /// With none, each direction is a fair coin.
    pub signals: Vec<Signal>,
    /// How many days after its date [`Signal::Feature`] acts.
    pub horizon: usize,
}

impl Default for Recipe {
    fn default() -> Self {
        Self { stocks: 48, days: 400, posts_per_day: 1.5, seed: 0, signals: Signal::ALL.to_vec(), horizon: 1 }
    }
}

impl Recipe {
    fn check(&self) -> Result<()> {
        let cause = if !(1..=MAX_STOCKS).contains(&self.stocks) {
            format!("`stocks` must be from 1 to {MAX_STOCKS}, not {}", self.stocks)
        } else if !(MIN_DAYS..=MAX_DAYS).contains(&self.days) {
            format!("`days` must be from {MIN_DAYS} to {MAX_DAYS}, not {}", self.days)
        } else if !(0.0..=MAX_POSTS_PER_DAY).contains(&self.posts_per_day) {
            format!("`posts_per_day` must be from 0 to {MAX_POSTS_PER_DAY}, not {}", self.posts_per_day)
        } else if self.horizon != 1 && !self.signals.contains(&Signal::Feature) {
            "`horizon` goes with `signals=feature`".into()
        } else {
            return Error::within("horizon", self.horizon, 1..=limits::HORIZON);
        };
        Err(Error::Setting(cause))
    }
}

/// What was written, and how well it can be predicted.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Planted {
    /// The number of stocks.
    pub stocks: usize,
    /// The number of trading days.
    pub days: usize,
    /// The number of posts.
    pub posts: usize,
    /// The number of linked pairs.
    pub edges: usize,
    /// The labelled test samples under the default [`Rules`].
    pub test_samples: usize,
    /// The accuracy, from 0 to 1, that the true probabilities score on those samples. Even odds score a half.
    pub best_accuracy: f64,
    /// The same with each planted signal hidden in turn.
    pub best_accuracy_without: BTreeMap<Signal, f64>,
}

impl fmt::Display for Planted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} stocks, {} days, {} posts, {} edges", self.stocks, self.days, self.posts, self.edges)?;
        write!(f, "best accuracy on {} test samples: {:.1}%", self.test_samples, 100.0 * self.best_accuracy)?;
        for (signal, accuracy) in &self.best_accuracy_without {
            write!(f, "\n  without the {signal} signal: {:.1}%", 100.0 * accuracy)?;
        }
        Ok(())
    }
}

/// Writes a data folder, and beside the data a `truth.csv` of what was planted. The folder must be new or empty.
pub fn generate(folder: &Path, recipe: &Recipe) -> Result<Planted> {
    recipe.check()?;
    fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;
    if fs::read_dir(folder).map_err(|error| Error::file(folder, error))?.next().is_some() {
        return Err(Error::file(folder, "the folder is not empty; generate into a new one"));
    }

    // Part of a market must not pass for a whole one.
    write_market(folder, recipe).inspect_err(|_| {
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    })
}

fn write_market(folder: &Path, recipe: &Recipe) -> Result<Planted> {
    let mut simulation = Simulation::new(recipe);
    let mut output = Output::create(folder, &simulation)?;
    let rules = Rules::default();
    let (mut posts, mut post_days) = (0, None::<std::ops::Range<usize>>);
    // For each day, the labelled samples and their hits: with every signal, then without each.
    let mut scores = vec![(0, [0.0; 1 + SIGNALS]); recipe.days];
    for (day, (samples, hits)) in scores.iter_mut().enumerate() {
        for (stock, today) in simulation.step().iter().enumerate() {
            output.write(day, stock, today)?;
            posts += today.posts.len();
            if !today.posts.is_empty() {
                post_days.get_or_insert(day..day).end = day + 1;
            }
            let Some(up) = rules.label(today.day_return) else { continue };
            *samples += 1;
            let logit = today.causes.logit();
            hits[0] += hit(logit, up);
            // A hidden term is as often positive as negative, so the sign of the rest is still the best prediction.
            hits[1..].iter_mut().zip(today.causes.terms).for_each(|(hits, term)| *hits += hit(logit - term, up));
        }
    }
    output.finish()?;

    let [.., test_from, test_until] =
        splits::bounds(splits::covered_targets(recipe.days, rules.lookback, post_days), [None; 4]);
    let test = scores.get(test_from..test_until).unwrap_or_default();
    let test_samples: usize = test.iter().map(|(samples, _)| samples).sum();
    let accuracy = |slot: usize| match test_samples {
        0 => 0.5,
        samples => test.iter().map(|(_, hits)| hits[slot]).sum::<f64>() / samples as f64,
    };
    Ok(Planted {
        stocks: recipe.stocks,
        days: recipe.days,
        posts,
        edges: simulation.pairs(),
        test_samples,
        best_accuracy: accuracy(0),
        best_accuracy_without: recipe.signals.iter().map(|&signal| (signal, accuracy(1 + signal as usize))).collect(),
    })
}

fn hit(logit: f64, up: bool) -> f64 {
    if logit.abs() < 1e-9 { 0.5 } else { f64::from((logit > 0.0) == up) }
}
