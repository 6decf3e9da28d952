//! A market as a run reads it: by the run's rules, and with the edges that suit it.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;

use super::layout::EDGES;
use super::prediction::Targets;
use super::stored::Run;
use crate::market::features::counts_posts;
use crate::market::{Extent, Graph, Market, Rules, Standardise, Tables};
use crate::{Error, Interrupt, Model, Result};

/// The first target whose posts must be read, to predict these.
pub(super) fn posts_since(Model { features, standardise, .. }: &Model, targets: Targets) -> Date {
    match targets {
        _ if *standardise == Standardise::History && features.iter().any(|name| counts_posts(name)) => Date::MIN,
        Targets::Between(from, _) => from,
        Targets::Tomorrow => Date::MAX,
    }
}

pub(super) fn read(run: &Run, data: Option<&Path>, now: Timestamp, since: Date) -> Result<Market> {
    let data = data.unwrap_or(&run.config.data);
    if data.is_empty() {
        return Err(Error::Setting("this run was trained on tables in memory: name its market with `data`".into()));
    }
    if !data.exists() && data == run.config.data {
        return Err(Error::file(data, "no such folder: if the run's market has moved, name it with `data`"));
    }
    let (tables, extent) = (Tables::find(data)?, Extent { now, posts_since: Some(since) });
    by_rules(run, &tables, |rules| Market::from_part(tables.clone(), rules, extent, &Interrupt::default()))
}

/// `read` makes a market of `tables`.
pub(super) fn by_rules(run: &Run, tables: &Tables, read: impl FnOnce(&Rules) -> Result<Market>) -> Result<Market> {
    let mut rules = run.config.rules.clone();
    let Some(links) = &run.models.newest_learned().links else { return read(&rules) };
    if let Some(path) = own_edges(run, tables) {
        return read(&Rules { graph: Some(Graph::File(path)), ..rules });
    }
    let graph = rules.graph.replace(Graph::None).unwrap_or(Graph::File(EDGES.into()));
    read(&rules)?.with_links(graph, links)
}

/// If the run's edges came with its market, the table that stands in their place among these.
fn own_edges(run: &Run, tables: &Tables) -> Option<PathBuf> {
    let own = tables.relations_name().map(Path::to_owned);
    let Some(graph) = &run.config.rules.graph else { return own };
    let Graph::File(path) = graph else { return None };
    let within = path.strip_prefix(&run.config.data).ok().filter(|within| within.is_relative())?;
    if tables.is_folder() {
        return Some(tables.name.join(within)).filter(|moved| moved.is_file());
    }
    own.filter(|_| within.to_string_lossy().to_lowercase().starts_with("relations."))
}
