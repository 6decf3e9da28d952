//! `generate`.

use clap::Args;

use crate::sources::synthetic::{Recipe, Signal};

#[derive(Args)]
pub struct GenerateOptions {
    /// How many stocks
    #[arg(long, value_name = "N", default_value_t = Recipe::default().stocks)]
    stocks: usize,
    /// Trading days
    #[arg(long, value_name = "N", default_value_t = Recipe::default().days)]
    days: usize,
    /// The mean number of posts about a stock
    #[arg(long, value_name = "N", default_value_t = Recipe::default().posts_per_day)]
    posts_per_day: f64,
    /// The same seed gives the same market
    #[arg(long, default_value_t = Recipe::default().seed)]
    seed: u64,
    /// The signals to plant, of price, text, interaction, neighbour, feature and dated-edge
    #[arg(long, value_delimiter = ',', default_values_t = Signal::ALL)]
    signals: Vec<Signal>,
    /// How many days after its date the planted feature acts
    #[arg(long, value_name = "DAYS", default_value_t = Recipe::default().horizon)]
    horizon: usize,
    /// Plant no signal, so that every direction is a coin toss
    #[arg(long, conflicts_with = "signals")]
    no_signal: bool,
}

impl GenerateOptions {
    pub fn recipe(self) -> Recipe {
        let Self { stocks, days, posts_per_day, seed, signals, horizon, no_signal } = self;
        Recipe { stocks, days, posts_per_day, seed, signals: if no_signal { Vec::new() } else { signals }, horizon }
    }
}
