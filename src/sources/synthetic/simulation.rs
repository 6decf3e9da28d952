//! The process behind a generated market, one trading day at a time.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::sentences::{BEARISH, BULLISH, CHATTER, HOLDS, REVERSES};
use super::{Recipe, SIGNALS, Signal};
use crate::market::Rules;

pub const SECTORS: [&str; 4] = ["Energy", "Finance", "Health", "Technology"];
/// One stock in this many has no neighbour.
const ISOLATED_EVERY: usize = 16;
/// The days for which a dated edge holds.
pub const QUARTER: usize = 63;
const MEAN_DEGREE: f64 = 3.5;

/// The sizes of moves, with gaps between them that make each kind plain to see.
const QUIET: Range<f64> = 0.002..0.004;
const USUAL: Range<f64> = 0.008..0.02;
const LARGE: Range<f64> = 0.06..0.08;
const QUIET_SHARE: f64 = 0.05;
const LARGE_SHARE: f64 = 0.1;

/// Midnight to 17:00 UTC falls after the last close in New York and before the next, even on a half day.
const POSTING_SECONDS: u32 = 17 * 3600;

/// Why a stock moves as it does on one day, all of it from the day before.
#[derive(Clone, Copy, Default)]
pub struct Causes {
    /// Each signal's term in the logit, in the order of their variants.
    pub terms: [f64; SIGNALS],
    pub post: Option<u64>,
    pub neighbour: Option<usize>,
}

impl Causes {
    pub fn logit(&self) -> f64 {
        self.terms.iter().sum()
    }

    pub fn p_up(&self) -> f64 {
        1.0 / (1.0 + (-self.logit()).exp())
    }
}

pub struct Post {
    pub id: u64,
    /// Since midnight UTC.
    pub second: u32,
    pub sentence: &'static str,
}

/// One stock on one day.
#[derive(Default)]
pub struct StockDay {
    pub causes: Causes,
    pub day_return: f64,
    /// Open, high, low and close.
    pub bar: [f64; 4],
    pub posts: Vec<Post>,
    /// The planted feature and two decoys, if that signal is on.
    pub features: Option<[f64; 3]>,
    /// The id and signal of the post that takes a view, and 1 for bullish or hold, else -1.
    view: Option<(u64, Signal, f64)>,
    large: bool,
}

pub struct Simulation<'a> {
    pub recipe: &'a Recipe,
    random: ChaCha8Rng,
    neighbours: Vec<BTreeSet<usize>>,
    /// For each quarter, if that signal is on.
    pub suppliers: Vec<Vec<BTreeSet<usize>>>,
    /// For each stock, its planted feature on the last `horizon` days.
    features: Vec<VecDeque<f64>>,
    day: usize,
    latest: Vec<StockDay>,
    max_posts: usize,
    posts_written: u64,
}

impl<'a> Simulation<'a> {
    pub fn new(recipe: &'a Recipe) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(recipe.seed);
        let neighbours = link(recipe.stocks, &mut random);
        let listed = |_| StockDay { bar: [random.random_range(20.0..200.0); 4], ..StockDay::default() };
        let latest = (0..recipe.stocks).map(listed).collect();
        let quarters = if recipe.signals.contains(&Signal::DatedEdge) { recipe.days.div_ceil(QUARTER) } else { 0 };
        let suppliers = (0..quarters).map(|_| pair_off(recipe.stocks, &mut random)).collect();
        let features = vec![VecDeque::from(vec![0.0; recipe.horizon]); recipe.stocks];
        Self {
            recipe,
            random,
            neighbours,
            suppliers,
            features,
            day: 0,
            latest,
            max_posts: Rules::default().max_posts,
            posts_written: 0,
        }
    }

    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        edges(&self.neighbours)
    }

    /// How many pairs are ever linked.
    pub fn pairs(&self) -> usize {
        BTreeSet::from_iter(self.edges().chain(self.suppliers.iter().flat_map(|quarter| edges(quarter)))).len()
    }

    /// The next day of every stock.
    pub fn step(&mut self) -> &[StockDay] {
        self.latest = (0..self.recipe.stocks).map(|stock| self.trade(stock)).collect();
        self.day += 1;
        &self.latest
    }

    fn causes(&self, stock: usize) -> Causes {
        let last_move = |stock: usize| sign(self.latest[stock].day_return);
        let mut causes = Causes::default();
        let mut fire = |signal: Signal, direction: f64| {
            let fires = direction != 0.0 && self.recipe.signals.contains(&signal);
            if fires {
                causes.terms[signal as usize] = direction * signal.weight();
            }
            fires
        };
        fire(Signal::Price, last_move(stock));
        let post = self.latest[stock].view.filter(|&(_, signal, view)| {
            fire(signal, if signal == Signal::Interaction { view * last_move(stock) } else { view })
        });
        fire(Signal::Feature, sign(self.features[stock][0]));
        let (suppliers, mut neighbour) = (self.suppliers.get(self.day.saturating_sub(1) / QUARTER), None);
        for (signal, graph) in [(Signal::Neighbour, Some(&self.neighbours)), (Signal::DatedEdge, suppliers)] {
            let mut movers =
                graph.into_iter().flat_map(|graph| &graph[stock]).copied().filter(|&other| self.latest[other].large);
            let spill = sign(movers.clone().map(last_move).sum());
            if fire(signal, spill) {
                neighbour = movers.find(|&other| last_move(other) == spill);
            }
        }
        Causes { post: post.map(|(id, ..)| id), neighbour, ..causes }
    }

    fn trade(&mut self, stock: usize) -> StockDay {
        let causes = self.causes(stock);
        let previous = self.latest[stock].bar[3];
        // The size is drawn apart from the direction, so the label band does not bend the odds.
        let kind: f64 = self.random.random();
        let large = kind < LARGE_SHARE;
        let sizes = if large {
            LARGE
        } else if kind < LARGE_SHARE + QUIET_SHARE {
            QUIET
        } else {
            USUAL
        };
        let growth = 1.0 + self.random.random_range(sizes);
        let up = self.random.random::<f64>() < causes.p_up();
        let close = quoted(if up { previous * growth } else { previous / growth });
        let open = quoted(previous + (close - previous) * self.random.random_range(0.0..0.5));
        let high = quoted(open.max(close) * self.random.random_range(1.0..1.003));
        let low = quoted(open.min(close) / self.random.random_range(1.0..1.003));
        let (posts, view) = self.write_posts();
        let draw = |()| quoted(self.random.random_range(-1.0..1.0));
        let features = self.recipe.signals.contains(&Signal::Feature).then(|| [(); 3].map(draw));
        self.features[stock].rotate_left(1);
        self.features[stock][self.recipe.horizon - 1] = features.map_or(0.0, |[planted, ..]| planted);
        StockDay {
            causes,
            features,
            day_return: close / previous - 1.0,
            bar: [open, high, low, close],
            posts,
            view,
            large,
        }
    }

    /// A day with posts has one that takes a view, even if its signal is off: then the words are a decoy.
    fn write_posts(&mut self) -> (Vec<Post>, Option<(u64, Signal, f64)>) {
        let count = poisson(self.recipe.posts_per_day, &mut self.random);
        let mut seconds: Vec<u32> = (0..count).map(|_| self.random.random_range(0..POSTING_SECONDS)).collect();
        // A post at an exact midnight, in any zone, would be read as a date.
        seconds.iter_mut().filter(|second| **second % 3600 == 0).for_each(|second| *second += 1);
        seconds.sort_unstable();
        let mut posts = Vec::with_capacity(count);
        for second in seconds {
            self.posts_written += 1;
            posts.push(Post { id: self.posts_written, second, sentence: pick(CHATTER, &mut self.random) });
        }
        if posts.is_empty() {
            return (posts, None);
        }
        let views = [
            (Signal::Text, 1.0, BULLISH),
            (Signal::Text, -1.0, BEARISH),
            (Signal::Interaction, 1.0, HOLDS),
            (Signal::Interaction, -1.0, REVERSES),
        ];
        let (signal, view, sentences) = pick(&views, &mut self.random);
        // It is among the latest, so that the daily cap keeps it.
        let planted = self.random.random_range(count.saturating_sub(self.max_posts)..count);
        posts[planted].sentence = pick(sentences, &mut self.random);
        let id = posts[planted].id;
        (posts, Some((id, signal, view)))
    }
}

/// A ring through the linked stocks, with random chords up to the mean degree.
fn link(stocks: usize, random: &mut ChaCha8Rng) -> Vec<BTreeSet<usize>> {
    let linked: Vec<usize> = (0..stocks).filter(|stock| (stock + 1) % ISOLATED_EVERY != 0).collect();
    let ring = linked.iter().copied().zip(linked.iter().copied().cycle().skip(1));
    let chords = (linked.len() as f64 * (MEAN_DEGREE / 2.0 - 1.0)) as usize;
    let chords = (0..chords).map(|_| (pick(&linked, random), pick(&linked, random)));
    let mut neighbours = vec![BTreeSet::new(); stocks];
    for (a, b) in ring.chain(chords).filter(|(a, b)| a != b) {
        neighbours[a].insert(b);
        neighbours[b].insert(a);
    }
    neighbours
}

/// Links each stock to one other.
fn pair_off(stocks: usize, random: &mut ChaCha8Rng) -> Vec<BTreeSet<usize>> {
    let (mut order, mut partners) = (Vec::from_iter(0..stocks), vec![BTreeSet::new(); stocks]);
    order.shuffle(random);
    for &[a, b] in order.as_chunks().0 {
        (partners[a], partners[b]) = ([b].into(), [a].into());
    }
    partners
}

pub fn edges(neighbours: &[BTreeSet<usize>]) -> impl Iterator<Item = (usize, usize)> {
    neighbours.iter().enumerate().flat_map(|(a, others)| others.range(a..).map(move |&b| (a, b)))
}

fn pick<T: Copy>(choices: &[T], random: &mut ChaCha8Rng) -> T {
    choices[random.random_range(0..choices.len())]
}

fn poisson(mean: f64, random: &mut ChaCha8Rng) -> usize {
    let floor = (-mean).exp();
    let mut product = 1.0;
    let above_floor = |_: &usize| {
        product *= random.random::<f64>();
        product > floor
    };
    (0..).take_while(above_floor).count()
}

/// Rounded to the six digits that are written, so that the returns here are those that a reader finds.
fn quoted(price: f64) -> f64 {
    format!("{price:.5e}").parse().unwrap_or(price)
}

fn sign(value: f64) -> f64 {
    f64::from(value > 0.0) - f64::from(value < 0.0)
}
