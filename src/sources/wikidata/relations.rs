//! From claims to links between stocks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::claims::{Claim, Id, Span};
use super::paths::Paths;
use crate::market::tickers::Tickers;
use crate::table::output::{csv_bytes, inert};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Relation<'a> {
    pub source: usize,
    pub target: usize,
    property: Id,
    /// In a second-order relation, the target's claim on the entity in between.
    back: Option<&'a Claim>,
    /// When its claims hold together.
    pub span: Span,
}

pub fn derive<'a>(
    claims: &'a [Claim],
    items: &BTreeMap<usize, Id>,
    paths: &Paths,
    left_out: &[Id],
    max_companies: Option<usize>,
) -> Vec<Relation<'a>> {
    let mut by_value = BTreeMap::<Id, Vec<&Claim>>::new();
    for claim in claims {
        by_value.entry(claim.value).or_default().push(claim);
    }
    let mut relations = Vec::new();
    for (&target, item) in items {
        let direct = by_value.get(item).into_iter().flatten().filter(|claim| paths.allows(claim.property, None));
        relations.extend(direct.filter_map(|claim| {
            let span = claim.span.meet(claim.span)?;
            Some(Relation { source: claim.stock, target, property: claim.property, back: None, span })
        }));
    }
    for (value, claims) in &by_value {
        let companies = claims.iter().map(|claim| claim.item).collect::<BTreeSet<_>>().len();
        if left_out.contains(value) || max_companies.is_some_and(|most| companies > most) {
            continue;
        }
        for (from, back) in claims.iter().flat_map(|from| claims.iter().map(move |&back| (from, back))) {
            // Where the path is allowed from both ends, one row says it all.
            let is_repeat = from.stock > back.stock && paths.allows(back.property, Some(from.property));
            if paths.allows(from.property, Some(back.property))
                && !is_repeat
                && let Some(span) = from.span.meet(back.span)
            {
                relations.push(Relation {
                    source: from.stock,
                    target: back.stock,
                    property: from.property,
                    back: Some(back),
                    span,
                });
            }
        }
    }
    relations.retain(|relation| relation.source != relation.target);
    relations.sort_unstable();
    relations
}

/// The middle entities that make the most relations.
pub fn busiest(relations: &[Relation], count: usize) -> Vec<(String, usize)> {
    let mut entities = BTreeMap::new();
    for claim in relations.iter().filter_map(|relation| relation.back) {
        entities.entry(claim.value).or_insert_with(|| (format!("{} {}", claim.value, claim.label), 0)).1 += 1;
    }
    let mut entities: Vec<_> = entities.into_values().collect();
    entities.sort_by_key(|&(_, relations)| Reverse(relations));
    entities.truncate(count);
    entities
}

pub fn to_csv(relations: &[Relation], tickers: &Tickers) -> std::io::Result<Vec<u8>> {
    let cells = |&Relation { source, target, property, back, span }: &Relation| {
        let [start, end] = span.cells();
        let [source, target] = [source, target].map(|stock| inert(&tickers.names()[stock]).into_owned());
        match back {
            Some(back) => [
                source,
                target,
                format!("{property}_{}", back.property),
                back.value.to_string(),
                back.label.clone(),
                start,
                end,
            ],
            None => [source, target, property.to_string(), String::new(), String::new(), start, end],
        }
    };
    csv_bytes(["source", "target", "relation", "via", "via_label", "start", "end"], relations.iter().map(cells))
}
