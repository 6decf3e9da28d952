//! The rows of a table of relations: edges by ticker, with their dates and kinds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::civil::Date;

use super::input::columns::{END, RELATION, RELATIONS, SOURCE, START, TARGET};
use super::{Dropped, Market, tickers};
use crate::table::Source;
use crate::table::output::{csv_bytes, inert, unguarded};
use crate::table::spelling::{Dates, is_null};
use crate::{Result, limits};

/// An edge between two stocks, and when it counts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relation {
    /// The stocks, the lower first.
    pub stocks: (u32, u32),
    /// It counts for a window whose last input day is from the first of these days up to, but not including, the second.
    pub days: [u32; 2],
    /// Its place among the kinds of relation that the model has a bias for.
    pub kind: Option<u8>,
}

impl Relation {
    /// One that always counts, and is of no kind.
    pub fn plain(stocks: (u32, u32)) -> Self {
        Self { stocks, days: [0, u32::MAX], kind: None }
    }

    /// Whether it counts on any of these days.
    pub(crate) fn meets(&self, days: &Range<usize>) -> bool {
        (self.days[0] as usize).max(days.start) < (self.days[1] as usize).min(days.end)
    }
}

/// Edges by ticker, so that they carry over to a market with other stocks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Links(Vec<Link>);

#[derive(Clone, Debug, Default)]
struct Link {
    tickers: [String; 2],
    /// In lower case.
    kind: Option<String>,
    start: Option<Date>,
    end: Option<Date>,
}

impl Links {
    pub fn of(market: &Market, edges: &[(u32, u32)]) -> Self {
        let names = |&(a, b): &(u32, u32)| [a, b].map(|stock| market.tickers()[stock as usize].clone());
        Self(edges.iter().map(|edge| Link { tickers: names(edge), ..Link::default() }).collect())
    }

    pub fn read(source: &Source) -> Result<Self> {
        let (mut table, dates) = (source.open(RELATIONS)?, Dates::new(source, RELATIONS, &[START, END]));
        let mut links = Vec::new();
        while let Some(row) = table.next_row()? {
            let (start, end) = (dates.get(&row, START)?, dates.get(&row, END)?);
            if let Some((start, end)) = start.zip(end).filter(|(start, end)| end < start) {
                return Err(row.error(format!("end {end} is before start {start}")));
            }
            let tickers = [row.filled(SOURCE)?, row.filled(TARGET)?].map(|ticker| unguarded(&ticker).to_owned());
            let kind =
                Some(row.get(RELATION)).filter(|kind| !is_null(kind)).map(|kind| unguarded(&kind).to_lowercase());
            links.push(Link { tickers, kind, start, end });
        }
        Ok(Self(links))
    }

    /// It has columns for kinds and dates only if some row has any.
    pub fn to_csv(&self) -> std::io::Result<Vec<u8>> {
        let columns = if self.has_dates() { 5 } else { 2 + usize::from(self.0.iter().any(|link| link.kind.is_some())) };
        let cells = |link: &Link| {
            let [source, target] = link.tickers.each_ref().map(|ticker| inert(&tickers::name(ticker)).into_owned());
            let [start, end] = [link.start, link.end].map(|date| date.map(|date| date.to_string()).unwrap_or_default());
            [source, target, inert(link.kind.as_deref().unwrap_or_default()).into_owned(), start, end]
                .into_iter()
                .take(columns)
        };
        csv_bytes(["source", "target", "relation", "start", "end"].into_iter().take(columns), self.0.iter().map(cells))
    }

    pub fn has_dates(&self) -> bool {
        self.0.iter().any(|link| link.start.or(link.end).is_some())
    }

    /// Whether there are some, and none touches a stock of the market.
    pub fn are_foreign_to(&self, market: &Market) -> bool {
        !self.0.is_empty() && self.0.iter().flat_map(|link| &link.tickers).all(|ticker| market.stock(ticker).is_none())
    }

    /// These links, but from the date `from` on the rows that have a start are those of `newer`. Such a row says itself
    /// when it counts, so it cannot reach back.
    pub fn continued_by(&self, newer: &Self, from: Date) -> Self {
        let eve = from.yesterday().unwrap_or(from);
        let until = |link: &Link| match link.start {
            Some(_) => Link { end: Some(link.end.map_or(eve, |end| end.min(eve))), ..link.clone() },
            None => link.clone(),
        };
        let since = |link: &Link| Some(Link { start: Some(link.start?.max(from)), ..link.clone() });
        Self(self.0.iter().map(until).chain(newer.0.iter().filter_map(since)).collect())
    }

    /// Those between two of the market's stocks, each with its row.
    fn among(&self, market: &Market) -> impl Iterator<Item = (Relation, &Link)> {
        self.0.iter().filter_map(|link| {
            let [a, b] = [market.stock(&link.tickers[0])?, market.stock(&link.tickers[1])?].map(|stock| stock as u32);
            let first = link.start.map_or(0, |start| market.dates().partition_point(|&date| date < start) as u32);
            let days = [first, link.end.map_or(u32::MAX, |end| market.day_after(end) as u32)];
            (a != b).then_some((Relation { stocks: (a.min(b), a.max(b)), days, kind: None }, link))
        })
    }

    /// The same, with their places among `kinds`.
    pub fn relations(&self, market: &Market, kinds: &[String]) -> Vec<Relation> {
        let place =
            |link: &Link| kinds.iter().position(|kind| Some(kind) == link.kind.as_ref()).map(|place| place as u8);
        self.among(market).map(|(relation, link)| Relation { kind: place(link), ..relation }).collect()
    }

    /// The pairs that are linked on any of these days.
    pub fn edges(&self, market: &Market, days: Range<usize>) -> Vec<(u32, u32)> {
        pairs(self.among(market).filter(|(relation, _)| relation.meets(&days)))
    }

    /// The pairs that a row without a start links.
    pub(super) fn undated_edges(&self, market: &Market) -> usize {
        let days = 0..market.dates().len();
        pairs(self.among(market).filter(|(relation, link)| link.start.is_none() && relation.meets(&days))).len()
    }

    /// The kinds that link the most pairs on these days, as many as a model can have a bias for.
    pub fn commonest_kinds(&self, market: &Market, days: Range<usize>) -> Vec<String> {
        let mut linked = BTreeMap::<&String, BTreeSet<_>>::new();
        for (relation, link) in self.among(market).filter(|(relation, _)| relation.meets(&days)) {
            link.kind.iter().for_each(|kind| _ = linked.entry(kind).or_default().insert(relation.stocks));
        }
        let mut kinds: Vec<_> = linked.into_iter().collect();
        kinds.sort_by_key(|(_, pairs)| Reverse(pairs.len()));
        kinds.into_iter().take(limits::RELATION_KINDS).map(|(kind, _)| kind.clone()).collect()
    }

    /// What the market has dropped, with the rows of this table that give it no edge.
    pub(super) fn with_unused_counted(&self, market: &Market) -> Dropped {
        let (relations_of_unknown_tickers, unknown_related_tickers, self_relations) = Default::default();
        let mut dropped =
            Dropped { relations_of_unknown_tickers, unknown_related_tickers, self_relations, ..market.dropped.clone() };
        for link in &self.0 {
            let unknown: Vec<_> = link.tickers.iter().filter(|ticker| market.stock(ticker).is_none()).collect();
            if !unknown.is_empty() {
                dropped.relations_of_unknown_tickers += 1;
                dropped.unknown_related_tickers.extend(unknown.into_iter().map(|ticker| tickers::name(ticker)));
            } else if market.stock(&link.tickers[0]) == market.stock(&link.tickers[1]) {
                dropped.self_relations += 1;
            }
        }
        let days = 0..market.dates().len();
        dropped.relations_on_other_days = self.among(market).filter(|(relation, _)| !relation.meets(&days)).count();
        dropped
    }
}

fn pairs<'a>(relations: impl Iterator<Item = (Relation, &'a Link)>) -> Vec<(u32, u32)> {
    undirected(relations.map(|(Relation { stocks: (a, b), .. }, _)| (a as usize, b as usize)).collect())
}

/// Each pair once, the lower first, and sorted.
pub(crate) fn undirected(pairs: Vec<(usize, usize)>) -> Vec<(u32, u32)> {
    let mut edges: Vec<_> = pairs.into_iter().map(|(a, b)| (a.min(b) as u32, a.max(b) as u32)).collect();
    edges.sort_unstable();
    edges.dedup();
    edges
}
