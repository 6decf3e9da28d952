//! Which features a list of names and groups stands for.

use std::ops::Range;

use super::built_in::{BUILT_IN, BuiltIn, MARKET, Source};
use super::{FeatureTable, HISTORY, Standardise};
use crate::market::{Market, examples};
use crate::{Error, Result};

/// Marks a column of the user's table, as in `file.earnings`.
const FILE: &str = "file.";
/// Marks one that is the same for all stocks, as in `market.vix`.
const MARKET_WIDE: &str = "market.";

#[derive(Clone, Copy)]
pub(super) enum Feature<'a> {
    BuiltIn(&'static BuiltIn),
    Column(&'a FeatureTable, usize),
}

fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|feature| feature.name.eq_ignore_ascii_case(name))
}

/// The heading of the column that a name stands for, if it is marked as one.
fn heading(name: &str) -> Option<&str> {
    name.strip_prefix(FILE).or(name.strip_prefix(MARKET_WIDE))
}

/// What a feature is standardised against. Among a day's stocks, one that they all share would come to nothing.
pub(super) fn standard_for(name: &str, usual: Standardise) -> Standardise {
    let is_shared = name.starts_with(MARKET_WIDE) || built_in(name).is_some_and(|feature| feature.group == MARKET);
    if is_shared { Standardise::History } else { usual }
}

/// Whether a feature of this name is made from posts.
pub(crate) fn counts_posts(name: &str) -> bool {
    built_in(name).is_some_and(|feature| feature.source == Source::Posts)
}

/// The most bars that any of these features looks back.
pub(crate) fn longest_window(names: &[String], standardise: Standardise) -> usize {
    let bars = |name: &String| {
        let history = if standard_for(name, standardise) == Standardise::History { HISTORY } else { 0 };
        history + built_in(name).map_or(0, |feature| feature.bars)
    };
    names.iter().map(bars).max().unwrap_or(0)
}

impl Market {
    /// The features that these names and groups stand for, each once and by the name that a run stores. A group leaves
    /// out what the market has no data for before the training targets end.
    pub fn feature_names(&self, wanted: &[String], train: Range<usize>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for name in wanted {
            let found = self.expand(name.trim(), train.clone())?;
            names.extend(Vec::from_iter(found.into_iter().filter(|name| !names.contains(name))));
        }
        if names.is_empty() && wanted.iter().any(|name| !name.eq_ignore_ascii_case("paper")) {
            let cause = format!("there is no data for the features {} on the training days", wanted.join(", "));
            return Err(Error::file(self.folder(), cause));
        }
        Ok(names)
    }

    fn expand(&self, name: &str, train: Range<usize>) -> Result<Vec<String>> {
        if let Some(feature) = built_in(name) {
            return Ok(vec![feature.name.into()]);
        }
        let built_in = |keep: &dyn Fn(&BuiltIn) -> bool| {
            let sources = [Source::Prices, Source::Opens, Source::Volumes, Source::Posts];
            let known = sources.map(|source| self.has(source, train.clone()));
            let usable = BUILT_IN.iter().filter(|feature| keep(feature) && known[feature.source as usize]);
            Vec::from_iter(usable.map(|feature| feature.name.to_owned()))
        };
        let end = train.end.saturating_sub(1);
        let stored = |table: &FeatureTable, column: usize| {
            let mark = if table.is_shared_before(end, column) { MARKET_WIDE } else { FILE };
            format!("{mark}{}", table.columns()[column])
        };
        let columns = || -> Result<Vec<String>> {
            let table = self.feature_table()?.into_iter();
            Ok(table.flat_map(|table| table.usable_before(end).map(|column| stored(table, column))).collect())
        };
        let group = name.to_lowercase();
        match group.as_str() {
            "paper" => return Ok(Vec::new()),
            "built-in" => return Ok(built_in(&|_| true)),
            "file" => return columns(),
            "all" => return Ok([built_in(&|_| true), columns()?].concat()),
            _ => {}
        }
        if let Some(table) = self.feature_table()?
            && let Some(column) = table.column(heading(name).unwrap_or(name))
        {
            let marked =
                heading(name).map(|heading| [&name[..name.len() - heading.len()], &table.columns()[column]].concat());
            return Ok(vec![marked.unwrap_or_else(|| stored(table, column))]);
        } else if BUILT_IN.iter().any(|feature| feature.group == group) {
            return Ok(built_in(&|feature| feature.group == group));
        }
        let mut groups = Vec::from_iter(BUILT_IN.iter().map(|feature| feature.group));
        groups.dedup();
        Err(Error::Setting(format!(
            "{name:?} is not a built-in feature or a numeric column of the table of features{}. The groups are all, \
             built-in, file, paper, {}",
            examples(self.feature_table()?.iter().flat_map(|table| table.columns())),
            groups.join(", ")
        )))
    }

    /// Whether the stocks have opens on the last input days of these targets.
    pub(crate) fn has_opens(&self, targets: Range<usize>) -> bool {
        self.has(Source::Opens, targets)
    }

    /// The same for posts.
    pub(crate) fn has_posts(&self, targets: Range<usize>) -> bool {
        self.has(Source::Posts, targets)
    }

    fn has(&self, source: Source, targets: Range<usize>) -> bool {
        let mut cells =
            targets.flat_map(|target| (0..self.tickers().len()).map(move |stock| (target.saturating_sub(1), stock)));
        cells.any(|(day, stock)| match source {
            Source::Prices => true,
            Source::Opens => self.quote(day, stock).is_some_and(|bar| bar.open.is_some()),
            Source::Volumes => self.quote(day, stock).is_some_and(|bar| bar.dollar_volume.is_some()),
            Source::Posts => !self.posts().rows(day, stock).is_empty(),
        })
    }

    /// The features that a run has stored the names of. It refuses those that the market lacks.
    pub(super) fn find_features(&self, names: &[String]) -> Result<Vec<Feature<'_>>> {
        let table = if names.iter().any(|name| heading(name).is_some()) { self.feature_table()? } else { None };
        let find = |name: &String| match heading(name) {
            Some(heading) => table.and_then(|table| Some(Feature::Column(table, table.column(heading)?))),
            None => built_in(name).map(Feature::BuiltIn),
        };
        let missing: Vec<_> = names.iter().filter(|name| find(name).is_none()).collect();
        if missing.is_empty() {
            return Ok(names.iter().filter_map(find).collect());
        }
        let missing = examples(missing.iter().map(|name| heading(name).unwrap_or(name)));
        Err(match table {
            Some(table) => {
                Error::file(table.name(), format!("the run reads features that have no numeric column here{missing}"))
            }
            None => Error::file(
                self.folder(),
                format!("the run reads features{missing}, and there is no table of features"),
            ),
        })
    }

    /// Those of the features that are made from opens or volumes, and have none on the last input day of `target`.
    pub(crate) fn features_without_bars<'a>(&self, names: &'a [String], target: usize) -> Vec<&'a String> {
        let is_missing = |source| source != Source::Posts && !self.has(source, target..target + 1);
        names.iter().filter(|name| built_in(name).is_some_and(|feature| is_missing(feature.source))).collect()
    }
}
