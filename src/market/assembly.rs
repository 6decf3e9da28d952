//! Builds a market from its tables. Every market is made here.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;

use super::calendar::Calendar;
use super::features::USUAL_POST_DAYS;
use super::histories::Histories;
use super::input::posts::PostReader;
use super::prices::Prices;
use super::tables::is_same;
use super::{Dropped, Graph, Links, Market, Posts, Rules, SampleCache, Tables, companies, graph};
use crate::table::Source;
use crate::{Error, Interrupt, Result, limits};

/// How much of the tables is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// A bar whose close comes after this is left out.
    pub now: Timestamp,
    /// Only the posts that targets from this date on can read are kept. Unset, no posts are read.
    pub posts_since: Option<Date>,
}

impl Market {
    /// Makes a market of tables, however few days they hold.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
    /// use mansf::market::{Market, Rules, Source, Tables};
    ///
    /// let closes: ArrayRef = Arc::new(Float64Array::from(vec![100.0, 125.0]));
    /// let prices = RecordBatch::try_from_iter([
    ///     ("ticker", Arc::new(StringArray::from(vec!["AAA", "AAA"])) as ArrayRef),
    ///     ("date", Arc::new(StringArray::from(vec!["2024-01-02", "2024-01-03"]))),
    ///     ("high", closes.clone()),
    ///     ("low", closes.clone()),
    ///     ("close", closes),
    /// ])?;
    /// let tables = Tables { prices: vec![Source::batches("prices", [prices])?], ..Tables::default() };
    /// let market = Market::from_tables(tables, &Rules::default())?;
    /// assert_eq!(market.day_return(1, 0), Some(0.25));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_tables(tables: Tables, rules: &Rules) -> Result<Self> {
        Self::from_tables_interruptible(tables, rules, &Interrupt::default())
    }

    /// The same, until `interrupt` is cancelled.
    pub fn from_tables_interruptible(tables: Tables, rules: &Rules, interrupt: &Interrupt) -> Result<Self> {
        Self::from_part(tables, rules, Extent { now: Timestamp::now(), posts_since: Some(Date::MIN) }, interrupt)
    }

    pub(crate) fn from_part(given: Tables, rules: &Rules, extent: Extent, interrupt: &Interrupt) -> Result<Self> {
        rules.check()?;
        let (Extent { now, posts_since }, mut options) = (extent, rules.read_options()?);
        options.interrupt = interrupt.clone();
        let (tables, mut dropped) = (given.with_graph(rules).with_options(options)?, Dropped::default());
        let histories = Histories::read(&tables, rules, now, &mut dropped)?;
        let Histories { tickers, bars, bar_rules, .. } = histories;
        let calendar = Calendar::new(tickers.names(), &bars, rules, bar_rules.missing_bars == 0)?;
        let (stocks, days) = (tickers.names().len(), calendar.dates().len());
        limits::check_count("trading days", days, limits::DAYS)
            .and(limits::check_count("stocks times days", stocks * days, limits::STOCK_DAYS))
            .map_err(|cause| Error::file(&tables.name, cause))?;
        let prices = Prices::new(bars, &calendar, rules, bar_rules.missing_bars, &mut dropped);
        let companies = companies::read(tables.companies.as_ref(), &tickers, &mut dropped)?;

        let graph = rules.graph.clone().unwrap_or_else(|| graph::default(tables.relations.as_ref(), &companies));
        let links = match (&graph, &tables.relations) {
            (Graph::File(_), Some(relations)) => Some(Links::read(relations)?),
            _ => None,
        };

        let first_target = calendar.dates().partition_point(|&date| Some(date) < posts_since);
        let first_day = prices.first_input_day(first_target).saturating_sub(USUAL_POST_DAYS);
        let mut posts = Posts::none(stocks, days, first_day);
        let has_post_files = posts_since.is_some() && !tables.posts.is_empty();
        if has_post_files {
            let reader = PostReader::new(&tables, &tickers, &calendar, &prices, rules, posts.first_day)?;
            posts.fill(reader.read(&mut dropped)?, rules.max_posts, &mut dropped);
        }
        interrupt.check()?;
        let market = Self {
            tables: given.into(),
            inputs: Vec::new(),
            stocknet: histories.is_stocknet,
            now,
            posts_since,
            rules: rules.clone(),
            bar_rules,
            tickers,
            calendar: calendar.into(),
            cache: SampleCache::new(days),
            prices,
            companies,
            graph,
            links,
            edges: Vec::new(),
            posts: posts.into(),
            has_post_files,
            feature_table: Arc::default(),
            precomputed_features: None,
            unadjusted_files: histories.unadjusted_files,
            applied_splits: histories.applied_splits,
            split_gaps: histories.split_gaps,
            dropped,
            memo: None,
        };
        market.with_graph_tables(tables)
    }

    /// The same market as if it had been read by these rules.
    ///
    /// Its tables are not read again for another window, horizon, label, graph or split. For any other change they are,
    /// until `interrupt` is cancelled, and a [resident](Self::resident) market keeps the latest such reading.
    pub fn with_rules(&self, rules: &Rules, interrupt: &Interrupt) -> Result<Self> {
        rules.check()?;
        let is_read_alike = |market: &Self| market.rules.for_reading(self.stocknet) == rules.for_reading(self.stocknet);
        let alike = Some(self).filter(|market| is_read_alike(market)).cloned();
        let Some(mut market) = alike.or_else(|| self.memo()?.find(is_read_alike).as_deref().cloned()) else {
            let extent = Extent { now: self.now, posts_since: self.posts_since };
            let market = Self::from_part(self.tables().clone(), rules, extent, interrupt)?;
            let Some(memo) = self.memo() else { return Ok(market) };
            let market = market.resident();
            memo.keep(Arc::new(market.clone()), true);
            return Ok(market);
        };
        let tables = self.tables.with_graph(rules);
        let graph = rules.graph.clone().unwrap_or_else(|| graph::default(tables.relations.as_ref(), &market.companies));
        market.links = match (&graph, &market.graph, &tables.relations) {
            (Graph::File(new), Graph::File(old), _) if is_same(new, old) => market.links,
            (Graph::File(_), _, Some(relations)) => Some(Links::read(&market.with_read_options(relations.clone())?)?),
            _ => None,
        };
        market.prices.set_window(rules);
        if !market.rules.has_same_samples(rules) {
            market.cache = SampleCache::new(market.dates().len());
        }
        Self { rules: rules.clone(), graph, ..market }.with_graph_tables(tables)
    }

    /// Sets what depends on the graph: the names of the input tables, and the edges.
    fn with_graph_tables(mut self, tables: Tables) -> Result<Self> {
        self.inputs = tables.all().map(|source| source.name().to_owned()).collect();
        self.dropped.files = tables.passed_over;
        self.link().map(|()| self)
    }

    /// The table, to be read with this market's column names, row filters and encoding.
    pub(super) fn with_read_options(&self, source: Source) -> Result<Source> {
        Ok(source.with_options(&self.rules.read_options()?.into()))
    }
}
