//! The edges between stocks.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::companies::Company;
use super::{Graph, Links, Market};
use crate::table::Source;
use crate::{Error, Result, limits};

pub(super) fn default(relations: Option<&Source>, companies: &[Company]) -> Graph {
    match relations {
        Some(source) => Graph::File(source.name().to_owned()),
        None if has_sectors(companies) => Graph::Sector,
        None => Graph::None,
    }
}

fn has_sectors(companies: &[Company]) -> bool {
    companies.iter().any(|company| company.sector.is_some())
}

fn within_sectors(companies: &[Company]) -> std::result::Result<Vec<(u32, u32)>, String> {
    let mut sectors = HashMap::<&String, Vec<u32>>::new();
    for (stock, company) in (0..).zip(companies) {
        company.sector.iter().for_each(|sector| sectors.entry(sector).or_default().push(stock));
    }
    let pairs = sectors.values().map(|stocks| stocks.len() * (stocks.len() - 1) / 2).sum();
    limits::check_count("pairs of stocks in one sector", pairs, limits::SECTOR_EDGES)?;
    let peers = |(stock, company): (u32, &Company)| {
        let all = company.sector.as_ref().map_or(&[][..], |sector| &sectors[sector]);
        all[all.partition_point(|&peer| peer <= stock)..].iter().map(move |&peer| (stock, peer))
    };
    Ok((0..).zip(companies).flat_map(peers).collect())
}

impl Market {
    /// Makes the edges that its graph calls for. Correlations need the splits, which need the posts.
    pub(super) fn link(&mut self) -> Result<()> {
        let refuse = |cause: &str| Error::file(self.folder(), cause);
        self.edges = match (&self.graph, &self.links) {
            (_, Some(links)) => links.edges(self, 0..self.dates().len()),
            (Graph::Sector, _) if has_sectors(&self.companies) => within_sectors(&self.companies)
                .map_err(|cause| refuse(&format!("{cause}; train with another `graph`")))?,
            (Graph::Sector, _) => {
                return Err(refuse("the sector graph needs a table of companies (companies.csv) with a sector column"));
            }
            (Graph::Correlation, _) => self.correlated(self.splits()?.train),
            (Graph::File(_) | Graph::None, _) => Vec::new(),
        };
        self.dropped = self.links.as_ref().unwrap_or(&Links::default()).with_unused_counted(self);
        Ok(())
    }

    /// Takes edges that came from `graph` at an earlier time.
    pub(crate) fn with_links(mut self, graph: Graph, links: &Links) -> Result<Self> {
        (self.rules.graph, self.graph, self.links) = (Some(graph.clone()), graph, Some(links.clone()));
        self.link().map(|()| self)
    }

    /// The pairs that are linked on any of these days.
    pub(crate) fn edges_on(&self, days: Range<usize>) -> Vec<(u32, u32)> {
        self.links.as_ref().map_or_else(|| self.edges.clone(), |links| links.edges(self, days))
    }

    /// How many of the edges come from a row without a start. They count on all days, even before they came to be.
    pub fn undated_edges(&self) -> usize {
        self.links.as_ref().filter(|_| self.graph != Graph::Correlation).map_or(0, |links| links.undated_edges(self))
    }

    /// The rows of the table of relations that its edges came from, those of stocks without prices too.
    pub(crate) fn links(&self) -> Option<&Links> {
        self.links.as_ref()
    }

    /// Each stock's sector.
    pub(crate) fn sectors(&self) -> Sectors {
        let named = self.tickers().iter().zip(&self.companies);
        named.map(|(ticker, company)| (ticker.clone(), company.sector.clone())).collect()
    }

    /// The sector graph, in which the stocks of `earlier` are in the sectors that they were in then.
    pub(crate) fn sector_edges(&self, earlier: &Sectors) -> Result<Vec<(u32, u32)>> {
        let mut companies = self.companies.clone();
        for (ticker, sector) in earlier {
            self.stock(ticker).into_iter().for_each(|stock| companies[stock].sector.clone_from(sector));
        }
        within_sectors(&companies).map_err(|cause| Error::file(self.folder(), cause))
    }
}

/// Sectors by ticker.
pub(crate) type Sectors = BTreeMap<String, Option<String>>;
