//! Each stock's lists of neighbours: one for each run of days on which its edges stay the same.

use std::ops::Range;

use super::Observations;
use crate::gpu::{Memory, Pool, vec4_count};
use crate::layers::{Neighbours, Ragged};
use crate::market::Relation;
use crate::{Error, Result, limits};

/// One end of a relation.
#[derive(Clone, Copy)]
struct Link {
    /// As in [`Neighbours::lists`].
    word: u32,
    days: [u32; 2],
}

/// The lists for windows that end on `days`. An edge that starts later changes no earlier list.
pub(super) fn neighbours(
    data: &dyn Observations,
    relations: Vec<Relation>,
    days: Range<usize>,
    memory: &mut Memory,
) -> Result<Neighbours> {
    let (stocks, kinds) = (data.stocks(), data.relation_kinds());
    Error::within("the number of kinds of relation", kinds, 0..=limits::RELATION_KINDS)?;
    let mut links: Vec<Vec<Link>> = (0..stocks as u32).map(|word| vec![Link { word, days: [0, u32::MAX] }]).collect();
    for Relation { stocks: (a, b), days: [first, end], kind } in relations.into_iter().filter(|one| one.meets(&days)) {
        Error::within("a linked stock", a.max(b) as usize, 0..=stocks - 1)?;
        let (days, kind) = ([first.max(days.start as u32), end], kind.filter(|&kind| usize::from(kind) < kinds));
        links[a as usize].push(Link { word: Neighbours::word(b, kind), days });
        links[b as usize].push(Link { word: Neighbours::word(a, kind), days });
    }

    let ranks: Vec<_> = (0..stocks).map(|stock| data.listing_rank(stock)).collect();
    let (mut lists, mut first_days) = (Ragged::default(), Ragged::default());
    for mut links in links {
        let changes =
            links.iter().flat_map(|link| link.days).filter(|&day| (days.start + 1..days.end).contains(&(day as usize)));
        let mut changes = Vec::from_iter(changes.chain([days.start as u32]));
        changes.sort_unstable();
        changes.dedup();
        links.sort_by_key(|link| link.days[0]);
        let (mut coming, mut current) = (links.into_iter().peekable(), Vec::<Link>::new());
        for &day in &changes {
            current.extend(std::iter::from_fn(|| coming.next_if(|link| link.days[0] <= day)));
            current.retain(|link| day < link.days[1]);
            current.sort_by_key(|link| ranks[Neighbours::stock(link.word)]);
            let by_stock = current.chunk_by(|a, b| Neighbours::stock(a.word) == Neighbours::stock(b.word));
            lists.push(by_stock.map(|same| same.iter().fold(0, |word, link| word | link.word)));
            limits::check_count(
                "neighbours, counted on each day that a stock's edges change",
                lists.indices.len(),
                limits::LISTED_NEIGHBOURS,
            )
            .map_err(Error::Setting)?;
        }
        first_days.push(changes);
    }
    let mut by_rank = Vec::from_iter(0..stocks);
    by_rank.sort_by_key(|&stock| ranks[stock]);
    let resident = memory.allocate(Pool::Graph, vec4_count(lists.indices.len()), 1);
    Ok(Neighbours { lists, first_days, ranks, by_rank, resident })
}
