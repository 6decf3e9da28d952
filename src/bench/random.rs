//! A market of noise with a given shape.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Distribution, LogNormal, Poisson, StandardNormal};

use crate::schedule::{Observations, TokenIds, Window};
use crate::{Error, Result, limits};

const MAX_POSTS: usize = 30;
const VOCABULARY: usize = 20_000;

/// How stocks are linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// Each pair by chance.
    Random,
    /// The same, and the first stock to all others.
    Hub,
    /// Every pair.
    Complete,
}
named!(Topology, "topology", Random = "random", Hub = "hub", Complete = "complete");

/// The size of a [`RandomMarket`]. The default is StockNet's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// Stocks.
    pub stocks: usize,
    /// Target days.
    pub days: usize,
    /// The mean for a stock, before the cap of 30.
    pub posts_per_day: f64,
    /// The mean number of neighbours.
    pub degree: usize,
    /// How they are linked.
    pub topology: Topology,
    /// Floats in a post's vector.
    pub embedding: usize,
    /// Floats that the price encoder reads for a stock and day.
    pub features: usize,
    /// How many past days each prediction reads.
    pub lookback: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            stocks: 88,
            days: 398,
            posts_per_day: 2.3,
            degree: 8,
            topology: Topology::Random,
            embedding: 384,
            features: 3,
            lookback: 5,
        }
    }
}

/// Every stock is present and labelled on every day, and no two posts are alike. Vectors and words are made on demand.
pub struct RandomMarket {
    shape: Shape,
    features: Vec<f32>,
    labels: Vec<bool>,
    first_posts: Vec<usize>,
    edges: Vec<(u32, u32)>,
}

impl RandomMarket {
    /// The same shape gives the same market.
    pub fn new(shape: Shape) -> Result<Self> {
        Error::within("stocks", shape.stocks, 1..=10_000)?;
        Error::within("days", shape.days, 1..=20_000)?;
        Error::within("posts_per_day", shape.posts_per_day, 0.0..=1000.0)?;
        Error::within("features", shape.features, 3..=limits::FEATURES)?;
        Error::within("lookback", shape.lookback, 1..=1000)?;
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let (stocks, cells) = (shape.stocks, (shape.days + shape.lookback) * shape.stocks);

        let spread = LogNormal::new(0.0, 1.2).expect("the deviation is positive");
        let popularity: Vec<f64> = spread.sample_iter(&mut random).take(stocks).collect();
        let scale = shape.posts_per_day * stocks as f64 / popularity.iter().sum::<f64>();
        let counts: Vec<_> = popularity.iter().map(|share| Poisson::new(share * scale).ok()).collect();
        let mut first_posts = vec![0];
        for cell in 0..cells {
            let count = counts[cell % stocks].map_or(0, |count| count.sample(&mut random) as usize);
            first_posts.push(first_posts[cell] + count.min(MAX_POSTS));
        }

        let chance = (shape.degree as f64 / stocks as f64).min(1.0);
        let pairs = (0..stocks as u32).flat_map(|a| (a + 1..stocks as u32).map(move |b| (a, b)));
        let linked = |&(a, _): &(u32, u32)| match shape.topology {
            Topology::Complete => true,
            Topology::Hub if a == 0 => true,
            _ => random.random_bool(chance),
        };
        let edges = pairs.filter(linked).collect();
        let features = (0..cells * shape.features).map(|_| random.sample(StandardNormal)).collect();
        Ok(Self { shape, features, labels: random.random_iter().take(cells).collect(), first_posts, edges })
    }

    /// Its target days.
    pub fn targets(&self) -> Range<usize> {
        self.shape.lookback..self.shape.lookback + self.shape.days
    }
}

impl Observations for RandomMarket {
    fn stocks(&self) -> usize {
        self.shape.stocks
    }

    fn lookback(&self) -> usize {
        self.shape.lookback
    }

    fn prices(&self, day: usize, stock: usize) -> [f32; 3] {
        std::array::from_fn(|feature| self.features[(day * self.stocks() + stock) * self.shape.features + feature])
    }

    fn feature_count(&self) -> usize {
        self.shape.features
    }

    fn write_features(&self, day: usize, stock: usize, features: &mut [f32]) {
        features.copy_from_slice(&self.features[(day * self.stocks() + stock) * features.len()..][..features.len()]);
    }

    fn forward_return(&self, window: Window) -> Option<f64> {
        self.present(window).then(|| self.prices(window.target, window.stock)[0].into())
    }

    fn present(&self, window: Window) -> bool {
        self.targets().contains(&window.target)
    }

    fn label(&self, window: Window) -> Option<bool> {
        self.present(window).then(|| self.labels[window.target * self.stocks() + window.stock])
    }

    fn rose(&self, day: usize, stock: usize) -> bool {
        self.prices(day, stock)[0] >= 0.0
    }

    fn edges(&self) -> &[(u32, u32)] {
        &self.edges
    }

    fn posts(&self, day: usize, stock: usize) -> Range<usize> {
        let cell = day * self.stocks() + stock;
        self.first_posts[cell]..self.first_posts[cell + 1]
    }

    fn post_width(&self) -> usize {
        self.shape.embedding
    }

    fn post_vector(&self, post: usize, vector: &mut [f32]) -> Result<()> {
        // Uniform values of this spread give a length near 1.
        let spread = (12.0 / vector.len() as f32).sqrt();
        let mut random = ChaCha8Rng::seed_from_u64(post as u64);
        vector.fill_with(|| (random.random::<f32>() - 0.5) * spread);
        Ok(())
    }

    fn post_content(&self, _post: usize) -> Option<u128> {
        None
    }

    fn vocabulary(&self) -> usize {
        VOCABULARY
    }

    /// A word's chance falls with its rank, by Zipf's law.
    fn post_words(&self, post: usize) -> Result<TokenIds> {
        let mut random = ChaCha8Rng::seed_from_u64(post as u64);
        let length = random.random_range(6..=28);
        let words = (0..length).map(|_| (VOCABULARY as f64).powf(random.random()) as u32 - 1).collect();
        Ok(TokenIds { words, symbol: Some(random.random_range(0..length)) })
    }
}
