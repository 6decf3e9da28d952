//! Options that say how predictions are scored and traded.

use clap::{Args, ValueEnum};

use crate::Result;
use crate::evaluate::{Costs, Entry, MIN_DOLLAR_VOLUME, Neutral, Picks, Scoring, Strategy, Trading};

#[derive(Args)]
pub struct StrategyOptions {
    /// `paper` buys each stock that is predicted to rise and shorts the others; `top-k` buys the k highest and shorts the k lowest;
    /// `score` holds each in proportion to its score; `weights` holds a file's own [default: weights if the file has
    /// them; else paper; top-k if k is given, and for rankings, raw scores and relative labels]
    #[arg(long, value_name = "NAME", help_heading = "Portfolio")]
    strategy: Option<Picks>,
    /// The stocks on each side of top-k [default: a tenth of them]
    #[arg(long, value_name = "N", help_heading = "Portfolio")]
    k: Option<usize>,
    /// Short nothing, and put all capital on the stocks that are bought
    #[arg(long, help_heading = "Portfolio")]
    long_only: bool,
    /// Hold each day's picks for this many days, so that the portfolios of several days overlap [default: until the next predictions, or their
    /// target date]
    #[arg(long, value_name = "DAYS", help_heading = "Portfolio")]
    hold: Option<usize>,
    /// With top-k, keep a stock until its rank is worse than k times this number
    #[arg(long, value_name = "TIMES", help_heading = "Portfolio")]
    buffer: Option<f64>,
    /// Make the portfolio neutral to sectors, to beta, or to both
    #[arg(long, value_delimiter = ',', value_name = "EXPOSURE", help_heading = "Portfolio")]
    neutral: Vec<Exposure>,
    /// Put at most this share of the capital on one stock, such as 0.02
    #[arg(long, value_name = "SHARE", help_heading = "Portfolio")]
    max_weight: Option<f64>,
    #[arg(help = format!(
        "Pick no stock whose mean dollar volume over the last month is lower [default: {MIN_DOLLAR_VOLUME}; 0 for a file's own weights]"
    ))]
    #[arg(long, value_name = "AMOUNT", help_heading = "Portfolio")]
    min_dollar_volume: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Exposure {
    Sector,
    Beta,
}

impl StrategyOptions {
    pub fn resolve(&self) -> Result<Strategy> {
        let Self { strategy: picks, k, long_only, hold, buffer, ref neutral, max_weight, min_dollar_volume } = *self;
        let neutral = Neutral { sector: neutral.contains(&Exposure::Sector), beta: neutral.contains(&Exposure::Beta) };
        let strategy = Strategy { picks, k, long_only, hold, buffer, neutral, max_weight, min_dollar_volume };
        strategy.check()?;
        Ok(strategy)
    }
}

#[derive(Args)]
pub struct EntryOption {
    /// Measure returns from the next `open`, or from the `close` as the paper does, although nobody can trade at that price
    #[arg(long, default_value_t = Entry::default())]
    pub entry: Entry,
}

#[derive(Args)]
pub struct TradingOptions {
    #[command(flatten)]
    entry: EntryOption,
    #[command(flatten)]
    strategy: StrategyOptions,
    /// The cost of each amount bought or sold, in basis points
    #[arg(long, value_name = "BP", default_value_t = Costs::default().cost_bps, help_heading = "Costs")]
    cost_bps: f64,
    /// The yearly fee for borrowing the stocks that are sold short, in basis points
    #[arg(long, value_name = "BP", default_value_t = Costs::default().borrow_bps, help_heading = "Costs")]
    borrow_bps: f64,
    /// Also charge the market impact of trading this much capital, such as 1e7; it grows with a trade's share of the day's volume
    #[arg(long, value_name = "AMOUNT", help_heading = "Costs")]
    capital: Option<f64>,
    /// How far trading a whole day's volume moves a price, in daily standard deviations
    #[arg(long, value_name = "TIMES", default_value_t = Costs::default().impact, requires = "capital")]
    #[arg(help_heading = "Costs")]
    impact: f64,
}

impl TradingOptions {
    pub fn resolve(&self) -> Result<Trading> {
        let Self { entry: EntryOption { entry }, ref strategy, cost_bps, borrow_bps, capital, impact } = *self;
        let trading =
            Trading { strategy: strategy.resolve()?, entry, costs: Costs { cost_bps, borrow_bps, capital, impact } };
        trading.check()?;
        Ok(trading)
    }
}

#[derive(Args)]
pub struct ScoringOptions {
    /// Score by the return over this many days [default: their horizon, or up to the target date, or else to the next predictions]
    #[arg(long, value_name = "DAYS")]
    horizon: Option<usize>,
    /// Cut each day's stocks into this many groups by their score
    #[arg(long, value_name = "N", default_value_t = Scoring::default().quantiles)]
    quantiles: usize,
}

impl ScoringOptions {
    pub fn resolve(&self, entry: Entry, min_dollar_volume: Option<f64>) -> Result<Scoring> {
        let scoring =
            Scoring { entry, horizon: self.horizon, quantiles: self.quantiles, min_dollar_volume, by_group: true };
        scoring.check()?;
        Ok(scoring)
    }
}

#[derive(Args)]
pub struct ImportanceOption {
    /// Measure the importance of a run's features on this many validation days; 0 for none [default: as many as take a
    /// few seconds on a CPU]
    #[arg(long, value_name = "DAYS")]
    pub importance_days: Option<usize>,
}
