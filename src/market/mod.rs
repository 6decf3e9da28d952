//! Prices, posts and company relations, taken from tables and laid out by trading day and stock.

mod assembly;
mod cache;
mod calendar;
mod cleaning;
mod clock;
mod collector;
mod companies;
mod correlation;
mod coverage;
mod dropped;
pub(crate) mod exchange;
pub(crate) mod features;
mod fingerprint;
pub(crate) mod graph;
mod histories;
mod holdings;
pub(crate) mod input;
pub(crate) mod links;
mod memo;
mod posts;
mod predictions;
mod presence;
mod prices;
mod returns;
mod rules;
pub(crate) mod splits;
mod stock_splits;
mod summary;
mod tables;
pub(crate) mod tickers;
mod tiled;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use jiff::civil::Date;

pub(crate) use self::assembly::Extent;
use self::cache::{DayCache, KeyedCache};
use self::calendar::Calendar;
pub use self::cleaning::Fault;
use self::companies::Company;
pub(crate) use self::coverage::is_suspect;
pub use self::coverage::{Coverage, Jump};
pub(crate) use self::dropped::examples;
pub use self::dropped::{Dropped, Glitch};
pub use self::features::{FeatureSummary, FeatureTable, Features, Standardise};
pub(crate) use self::fingerprint::Digests;
use self::fingerprint::HashCache;
pub use self::holdings::Holdings;
pub(crate) use self::links::Links;
pub use self::links::Relation;
pub(crate) use self::memo::Memo;
pub use self::posts::Posts;
pub use self::predictions::{IndexedPrediction, IndexedScore, PredictionFile, Unplaced};
pub use self::presence::Absence;
use self::presence::WindowFlags;
use self::prices::Prices;
pub use self::prices::{Quote, Scale};
use self::rules::BarRules;
pub use self::rules::{Cutoff, Graph, Labels, Rules};
pub use self::splits::{SplitDates, Splits};
pub use self::stock_splits::{SplitGap, StockDay};
pub use self::summary::{PerSplit, Summary};
pub use self::tables::Tables;
use self::tickers::Tickers;
#[doc(no_inline)]
pub use crate::sources::{synthetic, wikidata};
pub use crate::table::output::{Cells, Table};
pub use crate::table::{Filter, OutputFile, Source};
use crate::{Error, Result};

/// A market in memory.
///
/// A *day* indexes [`dates`](Self::dates) and a *stock* indexes [`tickers`](Self::tickers). A *target* is the
/// day predicted, from the last [`Rules::lookback`] bars before it; the target `dates().len()` is tomorrow. A clone
/// shares the bars and the posts.
#[derive(Clone, Debug)]
pub struct Market {
    tables: Arc<Tables>,
    /// The names of its tables.
    inputs: Vec<PathBuf>,
    stocknet: bool,
    /// When it was read.
    now: Timestamp,
    /// As in [`Extent`].
    posts_since: Option<Date>,
    rules: Rules,
    bar_rules: BarRules,
    tickers: Tickers,
    calendar: Arc<Calendar>,
    prices: Prices,
    /// Shared with every market of the same data and the same rules for windows and labels.
    cache: Arc<SampleCache>,
    companies: Vec<Company>,
    graph: Graph,
    links: Option<Links>,
    edges: Vec<(u32, u32)>,
    posts: Arc<Posts>,
    has_post_files: bool,
    feature_table: Arc<OnceLock<FeatureTable>>,
    precomputed_features: Option<Arc<Features>>,
    unadjusted_files: usize,
    applied_splits: usize,
    split_gaps: Vec<SplitGap>,
    dropped: Dropped,
    /// If it is resident.
    memo: Option<Arc<Memo>>,
}

/// What is derived from the bars, the posts and the rules for windows and labels. Each slice is indexed by stock.
#[derive(Debug)]
struct SampleCache {
    /// It has an entry for tomorrow too.
    windows: DayCache<Box<[WindowFlags]>>,
    labels: DayCache<Box<[Option<bool>]>>,
    /// NaN where a stock has none.
    forward_returns: DayCache<Box<[f64]>>,
    median_outcomes: DayCache<f64>,
    /// By range of input days.
    price_scales: KeyedCache<Range<usize>, Scale>,
    hashes: HashCache,
}

impl SampleCache {
    fn new(day_count: usize) -> Arc<Self> {
        Arc::new(Self {
            windows: DayCache::new(day_count + 1),
            labels: DayCache::new(day_count),
            forward_returns: DayCache::new(day_count),
            median_outcomes: DayCache::new(day_count),
            price_scales: KeyedCache::default(),
            hashes: HashCache::default(),
        })
    }
}

impl Market {
    /// Makes the market keep its computed features, and keep them and its post vectors on the adapter. A later call on
    /// the same days, by any run, then neither computes nor uploads them.
    pub fn resident(self) -> Self {
        Self { memo: Some(self.memo.unwrap_or_default()), ..self }
    }

    /// Frees what a [resident](Self::resident) market has kept so far.
    pub fn release(&self) {
        self.memo.iter().for_each(|memo| memo.clear());
    }

    pub(crate) fn memo(&self) -> Option<&Memo> {
        self.memo.as_deref()
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.tables
    }

    /// Refuses days whose posts were passed over.
    pub(crate) fn check_posts_from(&self, day: usize) -> Result<()> {
        if day >= self.posts.first_day {
            return Ok(());
        }
        Err(Error::Setting(format!(
            "this market was read without its posts before {}",
            self.dates()[self.posts.first_day]
        )))
    }

    /// The folder that it was read from, or else the name of its [`Tables`].
    pub fn folder(&self) -> &Path {
        &self.tables.name
    }

    /// The names of all of its tables, which for files are their paths.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Which exchanges' hours it goes by and why, in words.
    pub fn exchanges(&self) -> String {
        let clocks =
            std::collections::BTreeSet::from_iter(self.calendar.venues.iter().map(|venue| venue.clock.to_string()));
        Vec::from_iter(clocks).join("; ")
    }

    /// The gaps that were taken for splits, the latest first.
    pub fn split_gaps(&self) -> &[SplitGap] {
        &self.split_gaps
    }

    /// The stock's place when all are ordered by their first bar. Unlike its index, no later listing changes it.
    pub fn listing_rank(&self, stock: usize) -> usize {
        self.prices.listing(stock).rank
    }

    pub(crate) fn ticker_index(&self) -> &Tickers {
        &self.tickers
    }

    /// The stock's Wikidata item, as the table of companies writes it.
    pub(crate) fn wikidata_item(&self, stock: usize) -> Option<&str> {
        self.companies[stock].wikidata.as_deref()
    }

    /// Whether it is StockNet's own data, and not just laid out like it.
    pub fn is_stocknet(&self) -> bool {
        self.stocknet
    }

    /// The rules that it was read by.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// The stocks, sorted, as the price files spell them but in capitals and without `$`.
    pub fn tickers(&self) -> &[String] {
        self.tickers.names()
    }

    /// The stock with this ticker, in any spelling.
    pub fn stock(&self, ticker: &str) -> Option<usize> {
        self.tickers.find(ticker)
    }

    /// The trading days, in order.
    pub fn dates(&self) -> &[Date] {
        self.calendar.dates()
    }

    /// Adjusted close, high and low as returns on the last bar's close: clipped, not standardised.
    #[inline]
    pub fn features(&self, day: usize, stock: usize) -> Option<[f32; 3]> {
        self.prices.get(day, stock).map(|change| change.features)
    }

    /// The unclipped return from the day before's adjusted close. There is none across a missing bar or a [`SplitGap`].
    #[inline]
    pub fn day_return(&self, day: usize, stock: usize) -> Option<f64> {
        self.prices.get(day, stock)?.day_return()
    }

    /// The stock's bar, if it has one on that day.
    #[inline]
    pub fn quote(&self, day: usize, stock: usize) -> Option<Quote> {
        self.prices.quote(day, stock)
    }

    /// The stock's sector, in lower case.
    pub fn sector(&self, stock: usize) -> Option<&str> {
        self.companies.get(stock)?.sector.as_deref()
    }

    /// Each pair of stocks that is linked on any day once, the lower first, sorted and without self-loops.
    pub fn edges(&self) -> &[(u32, u32)] {
        &self.edges
    }

    /// Where the edges came from.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The posts that were kept.
    pub fn posts(&self) -> &Posts {
        &self.posts
    }

    /// The features' mean and standard deviation over the input days of these targets.
    pub fn price_scale(&self, train: Range<usize>) -> Scale {
        let days = train.start.saturating_sub(self.rules.lookback)..train.end.saturating_sub(1);
        self.cache.price_scales.get_or_compute(days.clone(), || self.prices.scale(days))
    }
}
