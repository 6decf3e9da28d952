//! The tables that a market is made from.

use std::path::{Path, PathBuf};
use std::slice;
use std::sync::Arc;

use super::input::columns::{COMPANIES, FEATURES, POSTS, PRICES, RELATIONS, TABLES};
use super::{Graph, Rules};
use crate::Result;
use crate::table::whole::is_among;
use crate::table::{ReadOptions, Source};

/// The tables that a market is made from. Each may be in memory or a file, and the same rules read both.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    /// What messages call the market. For a data folder it is that folder.
    pub name: PathBuf,
    /// One for all stocks, with a ticker column, or one for each, [labelled](Source::labelled) with its ticker.
    pub prices: Vec<Source>,
    /// Any number.
    pub posts: Vec<Source>,
    /// The user's own features: numeric columns by date and ticker.
    pub features: Option<Source>,
    /// The edges, by `source` and `target`.
    pub relations: Option<Source>,
    /// Each stock's sector, and the dates between which it belongs to the market.
    pub companies: Option<Source>,
    /// Whether they are laid out as in a StockNet checkout, where a table of posts is always labelled with its stock.
    pub stocknet_layout: bool,
    /// What lay beside them and is not read, for the summary to name.
    pub passed_over: Vec<PathBuf>,
}

impl Tables {
    /// Whether they are the files of the folder that is their name.
    pub(crate) fn is_folder(&self) -> bool {
        self.all().all(Source::is_file) && self.name.is_dir()
    }

    pub(crate) fn relations_name(&self) -> Option<&Path> {
        self.relations.as_ref().map(Source::name)
    }

    /// The same, with the edge file that the rules name in place of its own relations.
    pub(super) fn with_graph(&self, rules: &Rules) -> Self {
        let mut tables = self.clone();
        if let Some(Graph::File(path)) = &rules.graph
            && self.relations_name() != Some(path)
        {
            tables.passed_over.extend(tables.relations.replace(Source::file(path)).map(|own| own.name().to_owned()));
            tables.passed_over.retain(|other| !is_same(path, other));
        }
        tables
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Source> {
        self.prices.iter().chain(&self.posts).chain(&self.features).chain(&self.relations).chain(&self.companies)
    }

    /// Refuses a heading in the options that no table has.
    pub(super) fn with_options(self, options: ReadOptions) -> Result<Self> {
        let options = Arc::new(options);
        let set = |source: Source| source.with_options(&options);
        let tables = Self {
            prices: self.prices.into_iter().map(set).collect(),
            posts: self.posts.into_iter().map(set).collect(),
            features: self.features.map(set),
            relations: self.relations.map(set),
            companies: self.companies.map(set),
            ..self
        };
        let kinds = [
            (PRICES, &tables.prices[..]),
            (POSTS, &tables.posts),
            (FEATURES, tables.features.as_slice()),
            (RELATIONS, tables.relations.as_slice()),
            (COMPANIES, tables.companies.as_slice()),
        ];
        for (heading, names) in options.named(&TABLES) {
            let kinds = kinds.iter().filter(|(wanted, _)| names.contains(&wanted.table));
            let sources = kinds.flat_map(|&(wanted, sources)| sources.iter().map(move |source| (wanted, source)));
            Source::check_heading(heading, &Vec::from_iter(sources))?;
        }
        Ok(tables)
    }
}

pub(super) fn is_same(table: &PathBuf, other: &PathBuf) -> bool {
    table == other || is_among(table, slice::from_ref(other))
}
